// Lays the view out for a terminal. A section with nothing to say writes nothing.
#include "tools/output/text/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tools/base/escape.h"
#include "tools/base/lookups.h"
#include "tools/base/words.h"
#include "tools/diagnosis/job/groups.h"
#include "tools/output/view/live.h"
#include "tools/output/view/pool.h"
#include "tools/output/view/stall.h"

namespace gpushim {
namespace {

using view::first;

std::string source_of(const view::Line& line) { return clipped(line.source, 84); }
std::string place_or_none(const std::string& place) { return place.empty() ? "(no stack)" : place; }

// A kernel's row goes under its line of code. Its size is shown where a reason speaks of that.
Row row_of(const view::SuspectGroup& group, bool full) {
  const std::string reasons = joined(group.reasons, "; ");
  return {{"  " + group.label, Style::kStrong},
          {group.count > 1 ? number_text(group.count) + " times" : ""},
          {full || contains(reasons, "grid") || !group.size.starts_with("grid") ? group.size : ""},
          {group.stream},
          {reasons, Style::kNotable}};
}

class TextReport {
 public:
  TextReport(const Report& report, const TextOptions& options, std::ostream& out)
      : page_(out, options.colour), report_(report), options_(options) {}

  void write() {
    write_header();
    write_answer(report_, page_);
    view::Sites sites = view::sites(process_, full_);
    if (options_.stacks) sites.exception = view::sites(process_, true).exception;
    page_.section("Evidence");
    for (const std::string& sentence : answer_.evidence) page_.paragraph(sentence);
    for (const std::string& sentence : answer_.ruled_out) page_.paragraph(sentence);
    page_.section("Or maybe");
    for (const view::RunnerUp& each : answer_.alternatives) {
      page_.paragraph(fmt::format("{} ({}, {})", each.summary, each.cause, each.confidence));
    }

    // In a hang, how each rank ended and what it had queued are only consequences.
    const bool is_told = !report_.is_picked && write_stall() && !full_;
    if (!is_told && !report_.is_picked) write_story();
    if (!is_told) write_sites(sites.crash);
    if (!is_told && !process_.has_fault()) write_sites(sites.in_flight);
    if (!is_told || answer_.kind == "gpu-work") write_suspects();
    write_sites(sites.failure);
    write_sites(sites.exception);
    if (process_.has_fault()) write_sites(sites.in_flight);
    write_unlisted_stack(where_.line.place.empty() ? process_.position.stack : answer_.location);
    if (!is_told && !report_.is_picked) write_processes();
    if (full_ || answer_.is_healthy || report_.is_picked) write_totals();
    if (full_) write_table("Errors", view::errors(process_));
    if (full_) write_table("Caught", view::caught(process_));
    write_memory();
    page_.section("Changed");
    page_.paragraph(view::changes(process_, answer_, full_));

    page_.section("Warnings");
    for (const std::string& each : first(report_.warnings, most(4))) {
      page_.paragraph(each, Style::kNotable);
    }
    write_remainder(beyond(report_.warnings, 4), "more warning");
    write_more();
  }

 private:
  void write_header() {
    const Process& whole = representative(report_);
    const view::Headline headline = view::headline(whole);
    page_.line(fmt::format("{} ({}) {}", headline.name, headline.who, headline.ending),
               Style::kStrong);
    if (&whole != &process_)
      page_.line("The details are of " + labelled({&process_}), Style::kFaint);
    if (view::has_later_attempt(report_))
      page_.line("This is an earlier attempt. A later one is running: see `gpushim watch`.",
                 Style::kNotable);
    const uint64_t ended = view::run(report_).ended_unix_ns;
    if (ended == 0 && process_.ending.is_running()) {
      // A saved report is read long after.
      const std::string then = view::date_text(process_.unix_ns(process_.ending.time));
      return page_.line(fmt::format("{}, as of {}", run_text(report_), then), Style::kFaint);
    }
    // The newest run is an old one if the latest job left no trace.
    const uint64_t age = ended != 0 ? elapsed(ended, options_.now_unix_ns) : 0;
    if (age < 60 * kOneSecond) return page_.line(run_text(report_), Style::kFaint);
    page_.line(fmt::format("{}, ended {}", run_text(report_), view::ago_text(age)),
               age > 3600 * kOneSecond ? Style::kNotable : Style::kFaint);
  }

  void write_more() {
    if (!options_.operands || full_ || answer_.is_healthy) return;
    page_.section("More");
    const auto offer = [&](const char* what, const char* command, const std::string& flags) {
      page_.line(fmt::format("{:<17}gpushim {} {}{}", what, command, *options_.operands, flags),
                 Style::kFaint);
    };
    if (!report_.is_picked) {
      if (!options_.stacks) offer("full tracebacks:", "report", " --stacks");
      offer("every detail:", "report", " --full");
      if (process_.rank && report_.processes.size() > 1)
        offer("one rank:", "report", fmt::format(" --rank {}", *process_.rank));
    }
    if (Lookups::current() == nullptr) offer("a file to share:", "bundle", "");
  }

  // The answer has quoted its own line.
  std::string new_source(const view::Line& line) const {
    return line.place == where_.line.place ? "" : source_of(line);
  }

  // How many items to show, if `brief` of them fit the screen.
  size_t most(size_t brief) const { return full_ ? SIZE_MAX : brief; }
  size_t beyond(const auto& items, size_t brief) const {
    return items.size() - std::min(items.size(), most(brief));
  }

  void write_remainder(size_t hidden, std::string_view singular, std::string_view plural = {}) {
    if (hidden == 0) return;
    page_.line(fmt::format("... and {}; --full shows all", counted(hidden, singular, plural)),
               Style::kFaint);
  }

  void write_notes(const std::vector<view::Note>& notes) {
    for (const view::Note& note : notes) {
      page_.paragraph(note.text, note.is_warning ? Style::kNotable : Style::kPlain);
    }
  }

  void write_frames(const Stack& stack) {
    if (!full_ && !options_.stacks) return;
    const std::vector<Frame> python = stack.python_frames();
    const bool is_listed = !listed_.insert(python.empty() ? stack : Stack{{}, stack.python}).second;
    if (is_listed && !full_ && !stack.empty())
      return page_.line("    The same stack as above.", Style::kFaint);
    const auto list = [&](const char* title, const std::vector<Frame>& frames) {
      if (!frames.empty()) page_.line(title, Style::kFaint);
      for (const Frame& frame : frames) page_.line("      " + view::frame_text(process_, frame));
    };
    list(stack.python_inferred
             ? "    Python stack of another thread, when it last used CUDA (innermost call first):"
             : "    Python stack (innermost call first):",
         python);
    if (full_ || python.empty()) list("    Native stack:", stack.native_frames());
    if (stack.is_dropped) page_.line("    The trace had no room for a stack.", Style::kFaint);
  }

  void write_unlisted_stack(const Stack& stack) {
    page_.section("Stack");
    if (!listed_.contains(stack.python != nullptr ? Stack{{}, stack.python} : stack))
      write_frames(stack);
  }

  void write_sites(const std::vector<view::Site>& sites) {
    if (!sites.empty()) page_.section(sites[0].title);
    for (const view::Site& site : first(sites, most(3))) {
      const std::vector<view::Line> lines = view::own_lines(process_, site.stack, 3);
      const bool repeats_answer = site.title == "Failed" && !full_ && !options_.stacks &&
                                  lines.size() == 1 && lines[0].place == where_.line.place;
      std::vector<Row> rows;
      for (const view::Line& line : lines) {
        rows.push_back(rows.empty() ? Row{{line.place, Style::kStrong}, {new_source(line)}}
                                    : Row{{"from " + line.place, Style::kFaint},
                                          {source_of(line), Style::kFaint}});
      }
      if (!repeats_answer) {
        page_.paragraph(site.text);
        page_.table(rows);
      }
      write_frames(site.stack);
      if (site.driver_log.empty()) continue;
      page_.section("Driver");
      // The last lines are the ones about this failure.
      const size_t hidden = beyond(site.driver_log, 3);
      for (const auto& line : std::span(site.driver_log).subspan(hidden)) page_.paragraph(line);
      write_remainder(hidden, "earlier line");
    }
    write_remainder(beyond(sites, 3), "more thread");
  }

  void write_groups(const std::vector<view::SuspectGroup>& groups) {
    std::vector<Row> rows;
    for (const view::SuspectGroup& group : groups) rows.push_back(row_of(group, full_));
    const std::vector<size_t> starts = column_starts(rows);
    for (size_t index = 0; index < groups.size(); ++index) {
      const view::SuspectGroup& group = groups[index];
      const std::string& place = group.line.place;
      if (index == 0 || groups[index - 1].line.place != place)
        page_.table({{{place_or_none(place)}, {new_source(group.line)}}});
      page_.table({&rows[index], 1}, starts);
      for (const view::RelatedLine& each : group.related) {
        page_.table(
            {{{fmt::format("    {} {}", each.relation, each.line.place)}, {source_of(each.line)}}});
      }
      if (full_ && !group.full_name.empty()) page_.line("    " + group.full_name, Style::kFaint);
      if (full_) page_.line("    " + group.details, Style::kFaint);
      write_frames(group.stack);
    }
  }

  void write_lines(const view::Suspects& suspects) {
    constexpr size_t kMostLines = 60;
    std::vector<Row> rows;
    for (const view::WindowLine& each : first(suspects.lines, kMostLines)) {
      rows.push_back({{"  " + place_or_none(each.line.place)},
                      {each.work, Style::kFaint},
                      {source_of(each.line)}});
    }
    page_.paragraph(suspects.lines_heading);
    page_.table(rows);
    write_remainder(beyond(suspects.lines, kMostLines), "later line");
  }

  void write_suspects() {
    const view::Suspects suspects = view::suspects(process_, most(0));
    page_.section(suspects.title);
    page_.paragraph(suspects.heading);
    write_groups(suspects.groups);
    if (!full_) write_lines(suspects);
    // Once the kernel is proven, the others are innocent.
    if (!suspects.groups.empty() && process_.window.certainty != Certainty::kProven)
      write_remainder(suspects.left_out, "more kernel");
    for (const view::Site& launch : first(suspects.graph_launches, most(2))) {
      page_.paragraph(launch.text);
      write_frames(launch.stack);
    }
    write_notes(suspects.notes);
  }

  // Returns whether it tells the whole job's story.
  bool write_stall() {
    const std::vector<view::StallGroup> groups = view::stall(report_, full_);
    page_.section(process_.rank ? "Ranks" : "Workers");
    std::vector<Row> rows;
    for (const view::StallGroup& group : first(groups, most(6))) {
      rows.push_back({{group.names, group.is_odd ? Style::kBad : Style::kPlain},
                      {group.doing},
                      {group.silence}});
    }
    const std::vector<size_t> starts = column_starts(rows);
    for (size_t index = 0; index < rows.size(); ++index) {
      const view::StallGroup& group = groups[index];
      page_.table({&rows[index], 1}, starts);
      if (group.line.place.empty()) continue;
      page_.table({{{"  " + group.line.place, Style::kStrong},
                    {group.caveat.empty() ? "" : '(' + group.caveat + ')', Style::kFaint},
                    {new_source(group.line)}}});
      write_frames(group.stack);
      if (!full_ && !options_.stacks && group.is_odd) write_innermost(group.stack);
    }
    write_remainder(beyond(groups, 6), "other place");
    return !groups.empty() && (report_.stall || answer_.is_healthy);
  }

  // A library's own frame tells a lock from a read.
  void write_innermost(const Stack& stack) {
    const std::vector<Frame> frames = stack.python_frames();
    const std::optional<Frame> own = user_frame(stack);
    if (frames.empty() || !own || frames[0].file == own->file) return;
    page_.line("  inside " + view::frame_text(process_, frames[0]), Style::kFaint);
  }

  void write_processes() {
    // The story has said it.
    if (!full_ && !process_.rank && !report_.story.empty()) return;
    const view::Processes processes = view::processes(report_, full_);
    std::vector<Row> rows;
    for (const view::Processes::Group& group : processes.groups) {
      if (!group.is_subject_alone) rows.push_back({{group.names}, {group.fate}});
    }
    const size_t hidden = beyond(rows, 4);
    rows.resize(rows.size() - hidden);
    page_.section(processes.title);
    page_.table(rows);
    write_remainder(hidden, "other ending");
  }

  void write_totals() {
    const auto write_counts = [&](const view::Totals::Counts& counts) {
      for (const auto& [name, count] : counts) {
        const size_t width = number_text(counts[0].second).size();
        page_.table({{{fmt::format("{:>{}}", number_text(count), width)}, {name}}});
      }
    };
    const view::Totals totals = view::totals(process_, most(5));
    page_.section("Calls");
    page_.paragraph(totals.summary);
    if (full_) write_counts(totals.calls);
    page_.section("Kernels");
    write_counts(totals.kernels);
    page_.section("Lines");
    write_counts(totals.lines);
  }

  void write_table(const char* title, std::span<const std::vector<std::string>> table) {
    std::vector<Row> rows;
    for (const std::vector<std::string>& cells : table) {
      rows.emplace_back();
      for (const std::string& cell : cells) rows.back().push_back({cell});
    }
    page_.section(title);
    page_.table(rows);
  }

  void write_story() {
    const view::Table story = view::story(report_);
    write_table("Timeline", first(story, most(5)));
    write_remainder(beyond(story, 5), "later event");
  }

  void write_pool(const view::PoolUse& pool) {
    const auto size = [](uint64_t bytes) { return Cell{fmt::format("{:>12}", bytes_text(bytes))}; };
    std::vector<Row> parts, tensors;
    for (const auto& part : pool.parts) parts.push_back({size(part.bytes), {part.label}});
    for (const auto& each : pool.tensors) {
      tensors.push_back({size(each.bytes), {each.shape, Style::kFaint}, {each.label}});
    }
    if (!parts.empty()) page_.line(pool.title + ":");
    page_.table(parts);
    if (!tensors.empty()) {
      page_.line("The largest tensors:");
      tensors.insert(tensors.begin(), {{fmt::format("{:>12}", "size"), Style::kFaint},
                                       {"count and shape", Style::kFaint},
                                       {"name", Style::kFaint}});
    }
    page_.table(tensors);
    write_remainder(pool.tensors_left_out, "smaller group");
    write_notes(pool.notes);
  }

  void write_memory() {
    page_.section("Memory");
    for (const view::MemoryUse& use : view::memory(process_, answer_, full_)) {
      const bool matters = full_ || answer_.is_about_memory || answer_.is_healthy ||
                           answer_.is_unknown || report_.is_picked || !use.notes.empty() ||
                           !use.holders.empty();
      if (!matters) continue;
      page_.table({{{use.title}, {use.held}, {use.owners}}});
      if (use.device->pool) write_pool(view::pool_use(process_, *use.device, full_));
      std::vector<Row> rows;
      for (const view::MemoryUse::Holder& holder : use.holders) {
        rows.push_back({{"  " + bytes_text(holder.held.bytes)},
                        {counted(holder.held.blocks, "block"), Style::kFaint},
                        {holder.largest->owner},
                        {place_or_none(holder.place)}});
      }
      const std::vector<size_t> starts = column_starts(rows);
      for (size_t index = 0; index < rows.size(); ++index) {
        page_.table({&rows[index], 1}, starts);
        write_frames(use.holders[index].largest->stack);
      }
      write_remainder(use.holders_left_out, "more line");
      write_notes(use.notes);
    }
  }

  Page page_;
  const Report& report_;
  const TextOptions& options_;
  const bool full_ = options_.full;
  const Process& process_ = report_.subject();
  const view::Answer answer_ = view::answer(report_.verdict);
  const view::Where where_ = view::where(process_, answer_);
  std::set<Stack> listed_;
};

}  // namespace

void write_advice(const view::Answer& answer, Page& page) {
  for (const view::Step& step : answer.advice) {
    page.paragraph(step.text);
    if (!step.command.empty()) page.line("  " + step.command, Style::kCommand);
  }
  page.paragraph(answer.advice_note, Style::kFaint);
}

std::string run_text(const Report& report) {
  const view::Run run = view::run(report);
  return fmt::format("{}{}, started {}", report.run_names.size() == 1 ? "Run " : "", run.name,
                     run.started);
}

void write_answer(const Report& report, Page& page) {
  const view::Answer answer = view::answer(report.verdict);
  page.section(answer.is_healthy ? "Result" : "Cause");
  page.paragraph(answer.doubt + answer.summary, answer.is_healthy ? Style::kPlain : Style::kBad);
  const auto [line, caveat] = view::where(report.subject(), answer);
  page.subsection("Where");
  if (line.place.empty()) {
    page.paragraph(caveat);
  } else {
    page.table({{{line.place + (caveat.empty() ? "" : " (" + caveat + ')'), Style::kStrong},
                 {source_of(line)}}});
  }
  page.subsection("Next");
  write_advice(answer, page);
}

void write_text(const Report& report, const TextOptions& options, std::ostream& out) {
  TextReport(report, options, out).write();
}

}  // namespace gpushim
