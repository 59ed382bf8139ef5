#include "tools/facts/warnings.h"

#include <fmt/core.h>

#include "tools/base/words.h"
#include "tools/facts/limitations.h"
#include "tools/facts/memory_findings.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim {
namespace {

using format::Section;

// The sites that were dropped are no gap: they are shown, as others.
constexpr std::pair<Section, const char*> kContents[] = {
    {Section::kText, "names"},
    {Section::kNotes, "notes"},
    {Section::kThreads, "threads"},
    {Section::kModules, "libraries"},
    {Section::kNativeFrames, "native stacks"},
    {Section::kPythonCodes, "Python functions"},
    {Section::kPythonFrames, "Python stacks"},
    {Section::kKernels, "kernels"},
    {Section::kContexts, "contexts"},
    {Section::kStreams, "streams"},
    {Section::kGraphNodes, "graph nodes"},
    {Section::kEvents, "events"},
    {Section::kErrors, "errors"},
    {Section::kLibraries, "CUDA libraries"},
    {Section::kHandles, "library handles"},
    {Section::kDevices, "devices"},
    {Section::kMemoryOwners, "owners of memory"},
    {Section::kMemorySeries, "histories of memory"},
};

bool is_failure_to_start(const Error& error) {
  return error.call == "cuInit" || error.code == kStubLibrary;
}

std::string ignored_error(const Process& process, const Error& error) {
  const std::string facts =
      error.text() + (error.count > 1 ? fmt::format(" {} times", number_text(error.count)) : "") +
      process.at(error.stack);
  if (error.broke_context) {
    return fmt::format(
        "{} into the run there was a fatal CUDA error, and the program reset the GPU's context and "
        "continued: {}.",
        duration_text(elapsed(process.began, error.record.time)), facts);
  }
  if (error.is_launch()) {
    return fmt::format("A launch{} failed, so the kernel never ran, but the program continued: {}.",
                       error.kernel != nullptr ? " of " + error.kernel->brief : "", facts);
  }
  if (error.code == 0)
    return fmt::format("A library failed to initialize, but the program continued: {}.", facts);
  if (is_failure_to_start(error)) {
    return fmt::format(
        "CUDA failed to initialize, so the program may have fallen back to the CPU: {}.", facts);
  }
  return fmt::format("{}, and no GPU work followed on that thread.", facts);
}

// Frameworks try these as they are imported, and use the GPU without them.
bool is_optional(const Load& load) {
  const common::LibraryFamily* family = common::library_family(load.name);
  return family != nullptr && (family->stem == "nvrtc" || family->stem == "nccl");
}

// With no context, nothing ran on a GPU. A process that failed over this gets a verdict instead.
void add_fall_back(const Process& process, std::vector<std::string>& warnings) {
  const Evidence& evidence = process.evidence;
  if (process.variable("JAX_PLATFORMS") == "cpu") return;
  // If the driver refused to start, no library would have helped.
  if (evidence.first_context || std::ranges::any_of(process.errors, is_failure_to_start)) return;
  for (const Load& load : evidence.loads) {
    if (load.missing.empty() || load.was_replaced || is_optional(load) ||
        (evidence.missing_driver() != nullptr && evidence.missing_driver() != &load) ||
        process.ending.may_be_due_to(load.time)) {
      continue;
    }
    // NVIDIA's images set the variable, whether or not the container is given a GPU.
    const bool lacks_gpus =
        evidence.missing_driver() != nullptr && !process.variable("NVIDIA_VISIBLE_DEVICES").empty();
    warnings.push_back(
        fmt::format("{} could not be loaded and no GPU was used, so the program may have fallen "
                    "back to the CPU.{}",
                    base_name(load.missing),
                    lacks_gpus ? " A container has the driver only if it is started with GPUs, as "
                                 "by `docker run --gpus all`."
                               : ""));
    return;
  }
}

void add_gaps(const Trace& trace, std::vector<std::string>& warnings) {
  if (!trace.damage.empty()) {
    warnings.push_back(
        fmt::format("{} {}; the report uses what could be recovered.", trace.path, trace.damage));
  }
  std::vector<std::string> full;
  for (const auto& [section, contents] : kContents) {
    const uint64_t dropped = trace.section(section).dropped;
    if (dropped != 0)
      full.push_back(fmt::format("{} ({} dropped)", contents, number_text(dropped)));
  }
  if (!full.empty()) {
    warnings.push_back(fmt::format(
        "The trace was full, with no room for more {}. Raise GPUSHIM_TRACE_SIZE from {}.",
        joined(full, ", "), bytes_text(trace.process.settings.trace_size())));
  }
  if (trace.process.python_stacks == format::PythonStacks::kUnsupportedVersion) {
    const uint32_t version = trace.process.python_version;
    warnings.push_back(
        fmt::format("There are no Python stacks: gpushim does not support Python {}.{}.",
                    version / 100, version % 100));
  }
}

}  // namespace

std::vector<std::string> find_warnings(const Trace& trace, const Process& process) {
  std::vector<std::string> warnings;
  for (const Error& error : process.errors) {
    const bool was_reset = error.broke_context && error.outcome == Outcome::kRecovered;
    if (error.outcome == Outcome::kIgnored || was_reset)
      warnings.push_back(ignored_error(process, error));
  }
  if (!process.driver_path.empty() && process.activity.total_calls == 0 &&
      !trace.has_lost_records && trace.note(format::NoteKind::kForkedFrom) == nullptr) {
    warnings.push_back(fmt::format(
        "The NVIDIA driver was loaded, but gpushim saw no call to it.{}",
        process.ran_on_windows
            ? ""
            : " gpushim cannot see calls from a library that is opened with RTLD_DEEPBIND."));
  }
  for (const Caught& each : process.caught) {
    const bool is_cause = process.ending.caught && process.ending.caught->last == each.last;
    if (each.sighting == format::Sighting::kEndedThread && !is_cause) {
      warnings.push_back(fmt::format("A thread died{} with {}", process.at(each.latest[0].stack),
                                     each.latest[0].headline()));
    }
  }
  add_fall_back(process, warnings);
  add_memory_warnings(process, warnings);
  add_gaps(trace, warnings);
  add_limitations(trace, warnings);
  return warnings;
}

}  // namespace gpushim
