#include "tools/output/html/data.h"

#include <map>

#include "shim/common/version.h"
#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/diagnosis/job/groups.h"
#include "tools/facts/memory_pool.h"
#include "tools/output/json/value.h"
#include "tools/output/text/text.h"
#include "tools/output/view/excerpt.h"
#include "tools/output/view/pool.h"
#include "tools/output/view/stall.h"
#include "tools/symbols/call_path.h"
#include "tools/symbols/user_code.h"

namespace gpushim::html {
namespace {

constexpr size_t kBriefList = 24;
constexpr size_t kLongestCommand = 400;

// The scripts get a part of the view under its members' names. The binding must name them all, in
// order, so nothing can be added for the text and kept from the page.
#define PASS_ON(Part, ...)                    \
  Json json(const view::Part& part) {         \
    const auto& [__VA_ARGS__] = part;         \
    return object(#__VA_ARGS__, __VA_ARGS__); \
  }

class Writer {
 public:
  Writer(const Report& report, size_t room, PageDetail detail)
      : report_(report), room_(room), is_brief_(detail == PageDetail::kBrief) {}

  std::string write(const std::optional<Trace>& trace) && {
    view::Answer answer = view::answer(report_.verdict);
    for (view::Step& step : answer.advice) {
      // Half a command could do something else than the whole.
      if (fitted(step.command) != step.command) step.command.clear();
    }
    const Process& whole = representative(report_);
    Json data = {
        {"version", common::kProductVersion},
        {"abridged", room_ < kFullRoom},
        {"subject", json(view::tile(report_.processes[report_.subject_index]))},
        {"is_brief", is_brief_},
        {"headline", json(view::headline(whole))},
        {"details_of", &whole != &process_ ? labelled({&process_}) : ""},
        {"run", run_text(report_)},
        {"ended_unix_ms", view::run(report_).ended_unix_ns / 1'000'000},
        {"duration_ns", process_.duration_ns()},
        {"has_fault", process_.has_fault()},
        {"verdict", json(answer)},
        {"where", json(view::where(process_, answer))},
        {"excerpt", json(view::excerpt(process_, answer.location))},
        {"changes", view::changes(process_, answer, false)},
        {"warnings", json(report_.warnings)},
        {"suspects", json(suspects())},
        {"sites", sites()},
        {"events", trace && !is_brief_ ? all(view::lanes(report_, *trace, room_)) : Json::array()},
        {"processes", json(view::processes(report_, false))},
        {"stall", json(view::stall(report_, false))},
        {"ledgers", json(view::ledgers(report_, 32))},
        {"story", json(view::story(report_))},
        {"tiles", all(view::tiles(report_, 16 * room_))},
        {"devices", devices(answer)}};
    if (!is_brief_) {
      data.update({{"command", clipped(shell_command(whole.arguments), kLongestCommand)},
                   {"totals", json(view::totals(process_, 8))},
                   {"errors", json(view::errors(process_))},
                   {"caught", json(view::caught(process_))},
                   {"libraries", json(view::libraries(process_))},
                   {"variables", json(view::variables(process_))}});
    }
    if (process_.failure)
      data["failed_ns"] = elapsed(process_.began, process_.failure->record.time);
    fit(data);
    return std::move(lines_) + dumped(data);
  }

 private:
  PASS_ON(Line, place, source)
  PASS_ON(Where, line, caveat)
  PASS_ON(Excerpt, first, marked, lines)
  PASS_ON(Step, text, command)
  PASS_ON(Note, text, is_warning)
  PASS_ON(RunnerUp, cause, confidence, summary)
  PASS_ON(Answer, cause, title, kind, confidence, is_healthy, is_unknown, is_about_memory,
          is_about_host, doubt, summary, location, evidence, ruled_out, alternatives, advice,
          advice_note)
  PASS_ON(Headline, name, who, ending)
  PASS_ON(Tile, headline, number, host, trace, state, launches, peak, depth, label, role, began_ns,
          ended_ns, failed_ns)
  PASS_ON(Processes::Group, state, names, fate, launches, peak, is_subject_alone)
  PASS_ON(Processes, title, count, groups)
  PASS_ON(StallGroup, names, doing, silence, is_odd, line, caveat, stack)
  PASS_ON(Ledgers::Cell, state, label, size, place)
  PASS_ON(Ledgers::Row, names, is_odd, cells)
  PASS_ON(Ledgers, caption, columns, rows, left_out)
  PASS_ON(Site, title, text, stack, driver_log)
  PASS_ON(Sites, failure, crash, exception, in_flight)
  PASS_ON(RelatedLine, relation, line)
  PASS_ON(SuspectGroup, label, full_name, count, size, stream, line, related, reasons, details,
          stack, graph_launch, is_featured)
  PASS_ON(WindowLine, line, work)
  PASS_ON(Suspects, title, heading, groups, left_out, lines_heading, lines, graph_launches, notes)
  PASS_ON(LaneEvent, kind, fate, lane, label, full_name, size, error, details, stack)
  PASS_ON(PoolUse::Part, id, label, bytes)
  PASS_ON(PoolUse::Tensors, role, bytes, shape, label)
  PASS_ON(PoolUse, title, asked, parts, tensors, tensors_left_out, notes)
  PASS_ON(Totals, summary, total_calls, waited, calls, kernels, lines)

  Json object(std::string_view member_names, const auto&... members) {
    const std::vector<std::string> names = split(replaced(member_names, ' ', ""), ',');
    auto name = names.begin();
    Json made;
    ((made[*name++] = json(members)), ...);
    return made;
  }

  Json json(const auto& plain) { return plain; }
  Json json(const std::optional<Stack>& stack) { return stack ? json(*stack) : Json(); }
  Json json(const std::optional<uint64_t>& number) { return number ? Json(*number) : Json(); }
  Json all(const auto& items) {
    return array_of(items, [this](const auto& item) { return this->json(item); });
  }
  template <typename Item>
  Json json(const std::vector<Item>& items) {
    return all(view::first(items, std::max<size_t>(room_, 8)));
  }

  std::string fitted(std::string_view bytes) const {
    const size_t longest = std::max<size_t>(8 * room_, 80);
    return clipped(printable(bytes.substr(0, 4 * longest + 4)), longest);
  }

  Json shared(const Json& value) {
    const auto [known, is_new] = numbers_.try_emplace(dumped(value), numbers_.size());
    if (is_new) lines_ += known->first + '\n';
    return {{"$", known->second}};
  }

  // Every text reaches the page through here.
  void fit(Json& value) {
    constexpr size_t kWorthSharing = 24;
    if (value.is_structured()) {
      for (Json& each : value) fit(each);
    } else if (value.is_string()) {
      const std::string text = fitted(value.get_ref<const std::string&>());
      value = text.size() < kWorthSharing ? Json(text) : shared(text);
    }
  }

  // Makes a value once, since that opens symbols and source files.
  Json once(Json& known, const auto& make) {
    if (!known.is_null()) return known;
    Json value = make();
    fit(value);
    return known = shared(value);
  }

  Json frames(const std::vector<Frame>& frames, const std::vector<Frame>& own) {
    return array_of(view::first(frames, room_), [&](const Frame& frame) {
      const bool is_own = std::ranges::any_of(own, [&](const Frame& other) {
        return other.line == frame.line && other.offset == frame.offset && other.file == frame.file;
      });
      const std::string place = view::frame_text(process_, frame);
      return once(frames_[{place, frame.file, is_own}], [&]() -> Json {
        const std::string source = is_own ? view::source_text(process_, frame) : "";
        return {{"place", place}, {"is_own", is_own}, {"source", source}};
      });
    });
  }

  Json json(const Stack& stack) {
    return once(stacks_[stack], [&]() -> Json {
      const std::vector<Frame> own = user_frames(stack);
      const std::vector<view::Line> lines = view::own_lines(process_, stack, 1);
      const bool has_native = !is_brief_ || stack.python == nullptr;
      return {{"line", json(lines.empty() ? view::Line{process_.place(stack), ""} : lines[0])},
              {"dropped", stack.is_dropped},
              {"inferred", stack.python_inferred},
              {"python", frames(stack.python_frames(), own)},
              {"native", has_native ? frames(stack.native_frames(), own) : Json::array()}};
    });
  }

  // The charts are drawn from numbers, which the view would only repeat.
  Json json(const MemoryHolder& holder) {
    return {{"owner", holder.owner},
            {"end", holder.live.bytes},
            {"peak", holder.at_peak.bytes},
            {"failure", holder.at_failure.bytes}};
  }

  Json json(const MemorySite& site) {
    std::vector<std::string> python, native;
    for (const CallStep& step : call_path(site.stack, process_.directory)) {
      (step.is_python ? python : native).push_back(step.name);
    }
    Json made = json(static_cast<const MemoryHolder&>(site));
    made.update({{"telling", json(view::telling_calls(process_, site.stack))},
                 {"python", json(python)},
                 {"native", json(native)},
                 {"stack", json(site.stack)}});
    return made;
  }

  Json json(const view::MemoryUse::Holder& holder) {
    return {{"place", holder.place},
            {"owner", holder.largest->owner},
            {"bytes", holder.held.bytes},
            {"blocks", holder.held.blocks}};
  }

  Json json(const MemoryPoint& point) {
    return {{"ns", point.elapsed_ns},
            {"live", point.live_bytes},
            {"highest", point.highest_bytes},
            {"by_owner", point.by_owner}};
  }

  // A block is its bytes, the id of its part of the pool, and its place among the tensors.
  Json json(const Segment& segment) {
    const auto block = [](const Segment::Block& each) {
      const char* part = each.is_in_use ? "unidentified" : "cached";
      return Json{each.bytes, each.role ? role_id(*each.role) : part,
                  each.group ? Json(*each.group) : Json()};
    };
    return {{"bytes", segment.bytes},
            {"free", segment.free_bytes},
            {"blocks", array_of(view::first(segment.blocks, 4 * room_), block)}};
  }

  // The text leaves out lines that would mislead, such as those that only made a pool grow. The
  // flame graph has them, and so it has the notes that `full` adds.
  Json device_json(const view::MemoryUse& use, const view::MemoryUse& full) {
    std::vector<view::Note> notes = use.notes, flame_notes;
    for (const view::Note& note : full.notes) {
      if (std::ranges::count(use.notes, note.text, &view::Note::text) == 0)
        (note.is_warning ? notes : flame_notes).push_back(note);
    }
    const DeviceMemory& device = *use.device;
    Json made = {{"title", use.title},
                 {"held", use.held},
                 {"owners_text", use.owners},
                 {"holders", all(view::first(use.holders, 5))},
                 {"notes", json(notes)},
                 {"flame_notes", json(flame_notes)},
                 {"name", device.name},
                 {"total", device.total_bytes},
                 {"limit", device.limit_bytes},
                 {"peak", device.peak_bytes},
                 {"peak_ns", device.peak_elapsed_ns},
                 {"owners", json(device.owners)},
                 {"sites", is_brief_ ? Json::array() : json(device.sites)},
                 {"series_owners", json(device.series_owners)},
                 {"series", all(device.series)}};
    if (device.pool) {
      made["pool"] = json(view::pool_use(process_, device, !is_brief_));
      made["pool"]["segments"] = is_brief_ ? Json::array() : json(device.pool->segments);
    }
    if (!device.failure) return made;
    made["failure"]["ns"] = device.failure->elapsed_ns;
    if (const auto& gpu = device.failure->gpu) {
      made["failure"].update(
          {{"free", gpu->free_bytes}, {"unattributed", gpu->unattributed_bytes}});
    }
    return made;
  }

  Json devices(const view::Answer& answer) {
    if (is_brief_ && !answer.is_about_memory && !answer.is_about_host) return Json::array();
    const std::vector<view::MemoryUse> briefs = view::memory(process_, answer, false);
    std::vector<view::MemoryUse> uses = is_brief_ ? briefs : view::memory(process_, answer, true);
    std::erase_if(uses, [&](const view::MemoryUse& use) {
      const bool is_unused =
          use.device->peak_bytes == 0 && !use.device->failure && !use.device->pool;
      return is_unused || use.device == &process_.memory.address_space;
    });
    std::stable_partition(uses.begin(), uses.end(),
                          [](auto& use) { return use.device->failure || use.device->pool; });
    return array_of(view::first(uses, room_ / 8 + 1), [&](const view::MemoryUse& full) {
      const auto brief = std::ranges::find(briefs, full.device, &view::MemoryUse::device);
      return device_json(brief != briefs.end() ? *brief : full, full);
    });
  }

  // With no fault, the queued work has little to do with the answer.
  view::Suspects suspects() const {
    if (!is_brief_) return view::suspects(process_, room_);
    return process_.has_fault() ? view::suspects(process_, kBriefList) : view::Suspects{};
  }

  // Every site, but of the driver's log only the lines that say something.
  Json sites() {
    view::Sites sites = view::sites(process_, !is_brief_);
    sites.failure = view::sites(process_, false).failure;
    return json(sites);
  }

  const Report& report_;
  const size_t room_;
  const bool is_brief_;
  const Process& process_ = report_.subject();
  std::string lines_;
  std::map<std::string, size_t> numbers_;
  std::map<Stack, Json> stacks_;
  std::map<std::tuple<std::string, std::string, bool>, Json> frames_;
};

}  // namespace

std::string page_data(const Report& report, const std::optional<Trace>& trace, size_t room,
                      PageDetail detail) {
  return Writer(report, room, detail).write(trace);
}

}  // namespace gpushim::html
