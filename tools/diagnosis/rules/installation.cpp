#include "tools/diagnosis/rules/installation.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim {
namespace {

// A handle loads its library's kernels, which takes from tens to several hundreds of MiB.
constexpr uint64_t kTooLittleForHandle = uint64_t{256} << 20;
constexpr uint64_t kPlentyForHandle = uint64_t{1} << 30;

std::optional<uint64_t> free_at(const Handle& handle) {
  return handle.free_after ? handle.free_after : handle.free_before;
}

bool is_out_of_memory(const Error* error) {
  return error != nullptr && error->code == kOutOfMemory;
}

// The call in flight that a crash can be put down to, if it is the creation of a handle.
const format::ThreadRecord* crashed_creation(const Case& facts) {
  const Ending& ending = facts.process.ending;
  for (const format::ThreadRecord& thread : facts.trace.threads) {
    if (thread.thread != 0 && thread.library_entered != 0 && ending.failed() && !ending.killed() &&
        (ending.crashed_thread == 0 || ending.crashed_thread == thread.thread)) {
      return &thread;
    }
  }
  return nullptr;
}

std::string plain_folder(const Process& process, std::string_view folder) {
  return (std::filesystem::path(process.directory) / folder / "").lexically_normal().string();
}

}  // namespace

std::string_view folder_of(std::string_view path) {
  return path.substr(0, path.size() - std::min(base_name(path).size() + 1, path.size()));
}

Version capability_of(const Gpu& gpu) {
  return {static_cast<uint32_t>(gpu.record.capability_major),
          static_cast<uint32_t>(gpu.record.capability_minor)};
}

std::string card_text(const Process& process, std::optional<int32_t> device) {
  const Gpu* gpu = process.evidence.gpu(device);
  if (gpu == nullptr) return gpu_text(device);
  return fmt::format("GPU {} ({}, compute capability {})", gpu->record.ordinal, gpu->name,
                     capability_of(*gpu).text());
}

std::vector<std::string> driver_evidence(const Process& process) {
  const Library* driver = process.evidence.driver();
  std::vector<std::string> parts;
  if (driver != nullptr || !process.driver_path.empty()) {
    parts.push_back(driver != nullptr ? driver->text() : process.driver_path);
  }
  if (process.driver_version != 0) {
    parts.push_back("for CUDA " + cuda_version(process.driver_version).text());
  }
  if (parts.empty()) return {};
  return {fmt::format("The driver is {}.", joined(parts, ", "))};
}

std::vector<std::string> library_evidence(const Process& process, const LibraryFamily* family) {
  std::vector<std::string> sentences;
  std::set<std::tuple<const LibraryFamily*, std::string_view, std::string_view>> told;
  for (const Library& library : process.evidence.libraries) {
    const bool is_wanted =
        family != nullptr ? library.family == family : !is_driver(library.family);
    if (is_wanted &&
        told.emplace(library.family, folder_of(library.real_path), library.version).second) {
      sentences.push_back(fmt::format("Loaded {}{}.", library.text(),
                                      family != nullptr ? origin_text(process, library) : ""));
    }
  }
  return sentences;
}

std::string origin_text(const Process& process, const Library& library) {
  if (!library.needed_by.empty()) {
    return fmt::format(", because {} is linked to it", library.needed_by);
  }
  const std::string place = process.place(library.asked_at);
  return place.empty() ? "" : ", asked for at " + place;
}

const Error* failed_handle(const Case& facts) {
  const Error* error = facts.fatal_error();
  return error != nullptr && error->code == 0 && error->handle ? error : nullptr;
}

std::vector<std::string> handle_evidence(const Case& facts) {
  const Error* error = failed_handle(facts);
  if (error == nullptr) return {};
  const Handle& handle = *error->handle;
  std::string sentence = error->text();
  if (handle.free_before && handle.free_after && handle.free_before != handle.free_after) {
    sentence += fmt::format(", with {} free before and {} after", bytes_text(*handle.free_before),
                            bytes_text(*handle.free_after));
  } else if (const auto free = free_at(handle)) {
    sentence += fmt::format(", with {} free", bytes_text(*free));
  }
  if (const Error* inner = facts.fatal_driver_error()) sentence += "; inside it, " + inner->text();
  return {sentence + '.'};
}

bool handle_had_memory(const Case& facts) {
  const Error* error = failed_handle(facts);
  return error != nullptr && !is_out_of_memory(facts.fatal_driver_error()) &&
         free_at(*error->handle).value_or(0) >= kPlentyForHandle;
}

bool handle_lacked_memory(const Case& facts) {
  const Error* error = failed_handle(facts);
  return error != nullptr && (is_out_of_memory(facts.fatal_driver_error()) ||
                              free_at(*error->handle).value_or(UINT64_MAX) < kTooLittleForHandle);
}

void rule_out_memory(const Case& facts, Verdict& verdict) {
  if (!handle_had_memory(facts)) return;
  verdict.ruled_out.push_back(
      fmt::format("Not memory: {} was free, so memory growth will not help.",
                  bytes_text(*free_at(*failed_handle(facts)->handle))));
}

bool is_implicated(const Case& facts, const LibraryFamily& family) {
  const Process& process = facts.process;
  if (process.has_fault() || handle_lacked_memory(facts)) return false;
  if (const Error* error = facts.fatal_error()) {
    return error->code == 0 && common::family_of_symbol(error->call) == &family;
  }
  if (const format::ThreadRecord* thread = crashed_creation(facts)) {
    return common::family_of_symbol(facts.trace.text(thread->library_call)) == &family;
  }
  const NativeCall* call = process.ending.crash_stack.native;
  for (size_t depth = 0; call != nullptr && depth < format::kMaxStackDepth; ++depth) {
    if (common::library_family(call->module->path()) == &family) return true;
    call = call->caller;
  }
  // TensorFlow and XLA know two of them by other names.
  return process.evidence.exception_mentions(family.stem) ||
         (family.stem == "cudnn" && process.evidence.exception_mentions("dnn library")) ||
         (family.stem == "cublas" && process.evidence.exception_mentions("blas support"));
}

bool went_on_after(const Case& facts, format::Time time) {
  const Evidence& evidence = facts.process.evidence;
  const auto is_later_work = [&](const format::EventRecord& event) {
    return event.time > time && event.result == 0 && event.kind != format::EventKind::kFree &&
           event.kind != format::EventKind::kSynchronize;
  };
  const auto is_later_load = [&](const Load& load) { return load.time > time && !load.failed(); };
  const auto is_later_handle = [&](const Handle& each) {
    return each.left > time && each.status == 0;
  };
  return std::any_of(facts.trace.events.begin(), facts.trace.events.end(), is_later_work) ||
         std::any_of(evidence.loads.begin(), evidence.loads.end(), is_later_load) ||
         std::any_of(evidence.handles.begin(), evidence.handles.end(), is_later_handle);
}

std::optional<Confidence> blame_load(const Case& facts, const Load& load) {
  const Process& process = facts.process;
  const Evidence& evidence = process.evidence;
  if (!process.ending.failed() || process.ending.killed() || process.has_fault()) return {};
  if (!load.loader_text.empty() && evidence.exception_mentions(load.loader_text)) {
    return Confidence::kCertain;
  }
  const Error* from_driver = facts.fatal_driver_error();
  if (from_driver != nullptr && from_driver->code == kJitCompilerNotFound &&
      base_name(load.missing).starts_with("libnvidia-") && !load.was_replaced) {
    return Confidence::kCertain;
  }
  if (load.was_replaced || from_driver != nullptr || handle_lacked_memory(facts)) {
    return {};
  }
  if (const Error* error = failed_handle(facts)) {
    const Handle& handle = *error->handle;
    const bool is_inside = handle.entered <= load.time && load.time <= handle.left;
    return is_inside && handle.thread == load.thread ? std::optional(Confidence::kLikely)
                                                     : std::nullopt;
  }
  if (const format::ThreadRecord* thread = crashed_creation(facts)) {
    const bool is_inside = thread->library_entered <= load.time && thread->thread == load.thread;
    return is_inside ? std::optional(Confidence::kLikely) : std::nullopt;
  }
  if (!evidence.exceptions.empty()) {
    // Windows does not tell a program which dependency was missing, so it names what it asked for.
    const bool is_named =
        (!load.missing.empty() && evidence.exception_mentions(base_name(load.missing))) ||
        (process.ran_on_windows && load.failed() &&
         evidence.exception_mentions(base_name(load.name)));
    return is_named ? std::optional(Confidence::kLikely) : std::nullopt;
  }
  if (went_on_after(facts, load.time) || !may_have_ended_it(load.time, process.ending, evidence)) {
    return {};
  }
  // A program that gives up asks the loader why, to tell its user.
  return load.loader_text.empty() ? Confidence::kPossible : Confidence::kLikely;
}

std::optional<std::string> rerun_without_folder_of(const Case& facts, std::string_view path) {
  const Process& process = facts.process;
  const std::string unwanted = plain_folder(process, folder_of(path));
  std::vector<std::string> folders =
      split(facts.trace.variable("LD_LIBRARY_PATH").value_or(""), ':');
  const auto is_unwanted = [&](const std::string& folder) {
    return plain_folder(process, folder) == unwanted;
  };
  if (std::erase_if(folders, is_unwanted) == 0) return std::nullopt;
  return facts.rerun(folders.empty() ? "env -u LD_LIBRARY_PATH"
                                     : "LD_LIBRARY_PATH=" + shell_word(joined(folders, ":")));
}

}  // namespace gpushim
