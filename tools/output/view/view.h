// What a report says, already folded, chosen and worded. The text and the page only lay it out, so
// they cannot disagree. Each part is made on demand, since naming frames is most of a report's
// time. The strings hold a trace's raw bytes: escaping is for whoever lays them out.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tools/diagnosis/job/report.h"

namespace gpushim::view {

template <typename Item>
std::span<const Item> first(const std::vector<Item>& items, size_t most) {
  return {items.data(), std::min(items.size(), most)};
}

using Table = std::vector<std::vector<std::string>>;

// A line of code. Either may be empty.
struct Line {
  std::string place;
  std::string source;
};

// The user's line in a stack and then its callers, `most` in all.
std::vector<Line> own_lines(const Process& process, const Stack& stack, size_t most);
std::string source_text(const Process& process, const Frame& frame);
// "ops.cpp:12 in gather (libops.so)".
std::string frame_text(const Process& process, const Frame& frame);

struct Step {
  std::string text;
  std::string command;
};

struct RunnerUp {
  std::string cause, confidence, summary;
};

// All that any output knows of a verdict.
struct Answer {
  std::string cause, title, kind, confidence;
  bool is_healthy = false;
  bool is_unknown = false;
  // The GPU's memory, or else the host's.
  bool is_about_memory = false;
  bool is_about_host = false;
  // "Likely: ", to go before the summary where nothing else shows the confidence.
  std::string doubt;
  std::string summary;
  // Empty unless it has a line of source to look at.
  Stack location;
  std::vector<std::string> evidence;
  std::vector<std::string> ruled_out;
  std::vector<RunnerUp> alternatives;
  std::vector<Step> advice;
  // What to know before pasting a command. Usually empty.
  std::string advice_note;
};
Answer answer(const Verdict& verdict);

// The line to look at first.
struct Where {
  // Empty if there is none.
  Line line;
  // "best guess"; with no line, where to look instead. Usually empty.
  std::string caveat;
};
Where where(const Process& process, const Answer& answer);

struct Run {
  // "slurm-4711", or "3 runs".
  std::string name;
  // In the reader's time zone: "2026-01-31 23:59:59 CET".
  std::string started;
  uint64_t started_unix_ns = 0;
  // Zero if it is still running.
  uint64_t ended_unix_ns = 0;
};
Run run(const Report& report);
std::string date_text(uint64_t unix_ns);
// "5 minutes ago", "3 days ago".
std::string ago_text(uint64_t nanoseconds);

struct Headline {
  std::string name;
  // "rank 2 of 8, pid 41 on node07".
  std::string who;
  // "aborted after 2h14m".
  std::string ending;
};
Headline headline(const Process& process);

struct Tile {
  Headline headline;
  // The rank, or else the pid.
  uint32_t number;
  std::string host, trace;
  // "first", "failed", "running" or "finished".
  std::string state;
  uint64_t launches, peak;
  // Its place in the tree: how many of its ancestors are shown, and its life on the job's clock.
  size_t depth;
  std::string label, role;
  uint64_t began_ns, ended_ns;
  // When it failed, if it did.
  std::optional<uint64_t> failed_ns;
};
Tile tile(const Diagnosis& diagnosis);
// Each parent before its children. If not all fit, those that failed stay.
std::vector<Tile> tiles(const Report& report, size_t most);

// When, counted from the first; who; and what.
Table story(const Report& report);

struct Processes {
  // Those to which the same thing happened. Launches and peak are ranges, such as "9 to 12".
  struct Group {
    std::string state, names, fate, launches, peak;
    bool is_subject_alone;
  };
  std::string title;
  size_t count;
  std::vector<Group> groups;
};
Processes processes(const Report& report, bool full);

// Where a thread was when things went wrong.
struct Site {
  std::string title;
  std::string text;
  Stack stack;
  std::vector<std::string> driver_log{};
};
// Only `in_flight` can have more than one. Unless `full`, those that add nothing are left out.
struct Sites {
  std::vector<Site> failure, crash, exception, in_flight;
};
Sites sites(const Process& process, bool full);

struct Note {
  std::string text;
  bool is_warning = false;
};

// Another line that bears on a suspect.
struct RelatedLine {
  // "forward line (inferred)", "in LlamaMLP.forward", "also compiled from".
  std::string relation;
  Line line;
};

// The suspects that share a kernel and a line of the user's code. What differs among them is the
// likeliest's.
struct SuspectGroup {
  std::string label;
  // Empty if the label says it all.
  std::string full_name;
  uint64_t count = 0;
  std::string size;
  // Empty if all the groups are on one.
  std::string stream;
  Line line;
  std::vector<RelatedLine> related;
  std::vector<std::string> reasons;
  // "cuLaunchKernel on stream 2 by thread 41, block 32, 0 B of shared memory".
  std::string details;
  Stack stack;
  std::optional<Stack> graph_launch;
  // One of the few that are shown before the reader asks for more.
  bool is_featured = false;
};

struct WindowLine {
  Line line;
  // "3 operations".
  std::string work;
};

struct Suspects {
  std::string title;
  // Empty if there are none.
  std::string heading;
  // The likeliest first; with no fault, the oldest.
  std::vector<SuspectGroup> groups;
  size_t left_out = 0;
  // Each of the user's lines once, in the order that they ran. Empty if the featured groups have
  // all that matter.
  std::string lines_heading;
  std::vector<WindowLine> lines;
  std::vector<Site> graph_launches;
  std::vector<Note> notes;
};
// Keeps the featured groups, and others up to `most` in all.
Suspects suspects(const Process& process, size_t most);

// An operation on a stream's lane, or a wait of the host's, which has no lane.
struct LaneEvent {
  std::string kind, fate, lane, label, full_name, size, error, details;
  Stack stack;
};
// The subject's last calls, oldest first: about `most`, and a few from each quiet stream.
std::vector<LaneEvent> lanes(const Report& report, const Trace& trace, size_t most);

// A GPU, pinned memory or address space.
struct MemoryUse {
  // Many stacks lead from one line of the user's.
  struct Holder {
    std::string place;
    const MemorySite* largest;
    format::Held held;
  };
  const DeviceMemory* device;
  std::string title;
  std::string held;
  std::string owners;
  // The largest first. Empty unless the details matter to the answer.
  std::vector<Holder> holders{};
  size_t holders_left_out = 0;
  std::vector<Note> notes{};
};
std::vector<MemoryUse> memory(const Process& process, const Answer& answer, bool full);

struct Totals {
  // The busiest first.
  using Counts = std::vector<std::pair<std::string, uint64_t>>;
  std::string summary, total_calls, waited;
  Counts calls, kernels, lines;
};
Totals totals(const Process& process, size_t most);

// Call, error, times, outcome and line.
Table errors(const Process& process);
// The exceptions that it caught, the latest first: what, times, how it was seen, and line.
Table caught(const Process& process);
// What, version and where.
Table libraries(const Process& process);
// Name, value and who set it.
Table variables(const Process& process);
// A sentence, if the shim made a pool grow and that may matter to the answer.
std::string changes(const Process& process, const Answer& answer, bool full);

}  // namespace gpushim::view
