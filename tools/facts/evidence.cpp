#include "tools/facts/evidence.h"

#include <fmt/core.h>

#include <algorithm>

#include "tools/base/escape.h"
#include "tools/base/words.h"

namespace gpushim {
namespace {

using format::NoteKind;

// Only a damaged trace has more, and several of these lists are compared with each other.
constexpr size_t kMaxOfAKind = 1024;

std::string text_of(const Trace& trace, format::Text text) {
  return std::string(trace.text(text).substr(0, 8192));
}

std::string uuid_text(const std::array<uint8_t, 16>& uuid) {
  if (uuid == std::array<uint8_t, 16>{}) return {};
  std::string text = "GPU";
  for (size_t index = 0; index < uuid.size(); ++index) {
    const bool starts_group = index == 0 || (index >= 4 && index <= 10 && index % 2 == 0);
    text += fmt::format("{}{:02x}", starts_group ? "-" : "", uuid[index]);
  }
  return text;
}

// "8.9.7" from libcudnn.so.8.9.7, and "9" from cudnn64_9.dll.
std::string_view version_in_name(std::string_view path) {
  const std::string_view name = base_name(path);
  if (const size_t at = name.find(".so."); at != std::string_view::npos) return name.substr(at + 4);
  const size_t at = name.find("64_");
  if (at == std::string_view::npos) return {};
  const std::string_view rest = name.substr(at + 3);
  return rest.substr(0, rest.find_first_not_of("0123456789"));
}

// "libcudnn_ops" from /lib/libcudnn_ops.so.9.
std::string_view part_of(std::string_view path) {
  const std::string_view name = base_name(path);
  return name.substr(0, name.find('.'));
}

// Programs try several names for one library: libcudnn_ops.so.9.1.0, then .so.9.1, then .so.9.
bool stands_in_for(const Library& library, std::string_view wanted) {
  if (common::is_driver(library.family)) return common::is_driver(common::library_family(wanted));
  const auto major = [](std::string_view path) {
    const std::string_view version = version_in_name(path);
    return version.substr(0, version.find('.'));
  };
  return part_of(library.path) == part_of(wanted) &&
         (major(wanted).empty() || major(library.path).empty() ||
          major(library.path) == major(wanted));
}

// The loader names the file that it could not find, which may be a dependency of the one asked for.
std::string missing_file(const Load& load) {
  const std::string first = load.loader_text.substr(0, load.loader_text.find(": "));
  const bool names_file = contains(load.loader_text, "cannot open shared object") ||
                          contains(load.loader_text, " map ") ||
                          in_lower_case(first).ends_with(".dll");
  return names_file ? first : load.name;
}

// The DLL in the shim's "undefined symbol: NAME, which DLL lacks". Linux's loader names none.
std::string file_lacking_symbol(std::string_view text) {
  constexpr std::string_view kBefore = ", which ";
  constexpr std::string_view kAfter = " lacks";
  const size_t at = text.rfind(kBefore);
  if (at == std::string_view::npos || !text.ends_with(kAfter)) return {};
  text.remove_suffix(kAfter.size());
  return std::string(text.substr(std::min(at + kBefore.size(), text.size())));
}

// glibc's, and Windows' numbers for too little memory, resources and paging file.
constexpr std::array kNoMemoryWords = {"failed to map segment",  "cannot map zero-fill pages",
                                       "Cannot allocate memory", "(error 8)",
                                       "(error 1450)",           "(error 1455)"};

void judge_load(const Trace& trace, const Evidence& evidence, Load& load) {
  const auto has_loaded = [&](std::string_view wanted) {
    return trace.section(format::Section::kLibraries).dropped != 0 ||
           std::any_of(evidence.libraries.begin(), evidence.libraries.end(),
                       [&](const Library& each) { return stands_in_for(each, wanted); });
  };
  if (load.loader_text.empty()) {
    // The driver would have been noticed at its first lookup, even if nobody looked at the end.
    const bool is_settled = trace.process.libraries_listed > load.time ||
                            common::is_driver(common::library_family(load.name));
    if (is_settled && !has_loaded(load.name)) load.missing = load.name;
    return;
  }
  const size_t version = load.loader_text.find("version `");
  load.lacks_symbol =
      contains(load.loader_text, "undefined symbol") ||
      (version != std::string::npos && load.loader_text.compare(version + 9, 3, "lib") == 0);
  if (!load.lacks_symbol) load.missing = missing_file(load);
  load.outdated = file_lacking_symbol(load.loader_text);
  load.lacks_memory = std::ranges::any_of(
      kNoMemoryWords, [&](const char* words) { return contains(load.loader_text, words); });
  load.was_replaced = has_loaded(load.name) || (!load.lacks_symbol && has_loaded(load.missing));
}

void add_load(const Trace& trace, TraceSymbols& symbols, const format::NoteRecord& note,
              std::vector<Load>& loads) {
  if (loads.size() >= kMaxOfAKind) return;
  const std::string name = text_of(trace, note.name);
  std::erase_if(loads,
                [&](const Load& each) { return each.name == name && each.loader_text.empty(); });
  loads.push_back(
      {name, text_of(trace, note.value), note.thread, note.time, symbols.stack(note.stacks)});
}

void read_notes(const Trace& trace, TraceSymbols& symbols, Evidence& evidence) {
  for (const format::NoteRecord& note : trace.notes) {
    const auto name = [&] { return text_of(trace, note.name); };
    const auto value = [&] { return text_of(trace, note.value); };
    switch (note.kind) {
      case NoteKind::kLoadAttempt:
      case NoteKind::kLoadFailure:
        add_load(trace, symbols, note, evidence.loads);
        break;
      case NoteKind::kKernelModule:
        evidence.kernel_module = value();
        break;
      case NoteKind::kDeviceNode:
        if (evidence.nodes.size() >= kMaxOfAKind) break;
        evidence.nodes.push_back({name(), static_cast<int32_t>(note.number), value()});
        break;
      case NoteKind::kSuspended:
        evidence.suspended_ns = note.number;
        break;
      case NoteKind::kVisibleDevices:
        evidence.visible_devices = value();
        break;
      case NoteKind::kFirstInit:
        evidence.first_init = symbols.stack(note.stacks);
        break;
      case NoteKind::kInitialisedBy:
        evidence.initialised_by = static_cast<uint32_t>(note.number);
        break;
      case NoteKind::kJitCache:
        evidence.cache = {static_cast<format::CacheState>(note.number), name(), value(),
                          text_of(trace, note.detail)};
        break;
      case NoteKind::kException:
        if (evidence.exceptions.size() >= kMaxOfAKind) break;
        evidence.exceptions.push_back({name(), value(), symbols.stack(note.stacks), note.time});
        break;
      default:
        break;
    }
  }
}

void read_libraries(const Trace& trace, Evidence& evidence) {
  for (const format::LibraryRecord& record : trace.libraries) {
    Library library;
    library.path = text_of(trace, record.path);
    library.family = common::library_family(library.path);
    if (library.family == nullptr || evidence.libraries.size() >= kMaxOfAKind) continue;
    library.real_path =
        record.real_path.size != 0 ? text_of(trace, record.real_path) : library.path;
    library.version = record.version.size != 0 ? text_of(trace, record.version)
                                               : std::string(version_in_name(library.real_path));
    if (library.version.empty()) library.version = version_in_name(library.path);
    // Every driver is libcuda.so.1.
    if (common::is_driver(library.family) && library.version == "1") library.version.clear();
    library.seen = record.seen;
    library.needed_by = text_of(trace, record.needed_by);
    for (const Load& load : evidence.loads) {
      if (library.asked_at.empty() && load.loader_text.empty() && load.time <= record.seen &&
          (load.name == library.path || load.name == base_name(library.path))) {
        library.asked_at = load.stack;
      }
    }
    evidence.libraries.push_back(std::move(library));
  }
}

std::optional<uint64_t> reading(uint64_t one_more) {
  return one_more != 0 ? std::optional(one_more - 1) : std::nullopt;
}

}  // namespace

std::string Library::text() const {
  const bool is_plain = version.empty() || real_path.ends_with(".so." + version);
  return is_plain ? real_path : fmt::format("{} ({})", real_path, version);
}

std::string PythonException::headline() const {
  constexpr size_t kLongest = 320;
  for (const std::string& line : split(message, '\n')) {
    const size_t start = line.find_first_not_of(" \t\r");
    if (start != std::string::npos) return clipped(type + ": " + line.substr(start), kLongest);
  }
  return type;
}

const Gpu* Evidence::gpu(std::optional<int32_t> device) const {
  for (const Gpu& each : gpus) {
    if (device ? each.record.ordinal == *device : gpus.size() == 1) return &each;
  }
  return nullptr;
}

const Library* Evidence::driver() const {
  for (const Library& library : libraries) {
    if (common::is_driver(library.family)) return &library;
  }
  return nullptr;
}

const Load* Evidence::missing_driver() const {
  const auto found = std::find_if(loads.rbegin(), loads.rend(), [](const Load& load) {
    return common::is_driver(common::library_family(load.missing)) && !load.lacks_memory;
  });
  return found != loads.rend() && driver() == nullptr ? &*found : nullptr;
}

bool Evidence::exception_mentions(std::string_view words) const {
  return std::any_of(exceptions.begin(), exceptions.end(), [&](const PythonException& each) {
    return contains(in_lower_case(each.type + ": " + each.message), in_lower_case(words));
  });
}

bool Evidence::exception_names_gpu() const {
  constexpr std::array kWords = {"cuda", "gpu",    "nvidia", "dnn",     "cublas",
                                 "nccl", "cuinit", "cufft",  "cusolver"};
  return std::any_of(exceptions.begin(), exceptions.end(), [&](const PythonException& each) {
    const std::string text = in_lower_case(each.type + ": " + each.message);
    // The rest of such a message is a path, with any words in it.
    if (each.message.starts_with("[Errno ")) return contains(text, "nvidia");
    return std::any_of(kWords.begin(), kWords.end(),
                       [&](const char* word) { return contains(text, word); });
  });
}

bool Evidence::has_unrelated_exception() const {
  constexpr std::array<std::string_view, 10> kTypes = {
      "KeyError",           "IndexError",     "AttributeError",      "NameError",
      "TypeError",          "EOFError",       "ModuleNotFoundError", "ZeroDivisionError",
      "UnicodeDecodeError", "JSONDecodeError"};
  const auto is_unrelated = [&](const PythonException& each) {
    return each.message.starts_with("[Errno ") ||
           std::find(kTypes.begin(), kTypes.end(), each.type) != kTypes.end();
  };
  return !exceptions.empty() && !exception_names_gpu() &&
         std::all_of(exceptions.begin(), exceptions.end(), is_unrelated);
}

bool Evidence::may_have_failed_over_gpu() const {
  if (exceptions.empty() || exception_names_gpu()) return true;
  return !has_unrelated_exception() &&
         (exception_mentions("driver") || exception_mentions("device") ||
          exception_mentions("accelerator"));
}

bool Evidence::has_uncaught_exception() const {
  if (exceptions.empty() || exceptions[0].type == "KeyboardInterrupt") return false;
  const std::vector<Frame> frames = exceptions[0].stack.python_frames();
  if (frames.empty()) return false;
  const Frame& outermost = frames.back();
  return outermost.function == "_run_module_as_main" ||
         (outermost.function == "<module>" && !outermost.file.starts_with("<stdin") &&
          !outermost.file.starts_with("<python-input"));
}

Evidence find_evidence(const Trace& trace, TraceSymbols& symbols) {
  Evidence evidence;
  for (const format::GpuRecord& card : trace.cards) {
    if (evidence.gpus.size() >= kMaxOfAKind) break;
    evidence.gpus.push_back(
        {card, text_of(trace, card.name), uuid_text(card.uuid), text_of(trace, card.pci_address)});
  }
  for (format::Id id = 1; id <= trace.handles.size(); ++id) {
    const format::HandleRecord& handle = *trace.handles.find(id);
    if (handle.count == 0 || evidence.handles.size() >= kMaxOfAKind) continue;
    evidence.handles.push_back(
        {id, trace.call_name(handle.call), handle.status, text_of(trace, handle.library),
         handle.device >= 0 ? std::optional(handle.device) : std::nullopt, handle.thread,
         handle.entered, handle.left, reading(handle.free_before), reading(handle.free_after)});
  }
  read_notes(trace, symbols, evidence);
  read_libraries(trace, evidence);
  for (Load& load : evidence.loads) judge_load(trace, evidence, load);
  return evidence;
}

}  // namespace gpushim
