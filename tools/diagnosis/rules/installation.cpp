#include "tools/diagnosis/rules/installation.h"

#include <filesystem>
#include <set>

namespace gpushim::rules {
namespace {

// A handle loads its library's kernels, which takes from tens to several hundreds of MiB.
constexpr uint64_t kTooLittleForHandle = uint64_t{256} << 20;
constexpr uint64_t kPlentyForHandle = uint64_t{1} << 30;

std::optional<uint64_t> free_at_handle(const Case& facts) {
  const Handle* handle = facts.symptom.failed_handle();
  if (handle == nullptr) return std::nullopt;
  return handle->free_after ? handle->free_after : handle->free_before;
}

// The creation of a handle that the process never came back from.
const CallInFlight* fatal_creation(const Case& facts) {
  const uint32_t thread = facts.ending.crashed_thread;
  for (const CallInFlight& call : facts.process.activity.in_flight) {
    if (call.creation_began != 0 && (thread == 0 || thread == call.thread)) return &call;
  }
  return nullptr;
}

}  // namespace

std::string_view folder_of(std::string_view path) {
  return path.substr(0, path.size() - std::min(base_name(path).size() + 1, path.size()));
}

std::string loaded_text(const Case& facts, const Library& library) {
  const std::string at = facts.process.at(library.asked_at);
  const std::string origin = !library.needed_by.empty()
                                 ? ", because " + library.needed_by + " is linked to it"
                             : at.empty() ? ""
                                          : ", requested" + at;
  return fmt::format("Loaded {}{}.", library.text(), origin);
}

void cite_driver(const Case& facts, Verdict& verdict) {
  const Library* driver = facts.evidence.driver();
  const uint32_t version = facts.process.driver_version;
  std::vector<std::string> parts = {driver != nullptr ? driver->text() : facts.process.driver_path,
                                    version != 0 ? "for CUDA " + cuda_version(version).text() : ""};
  if (std::erase(parts, "") < 2) verdict.because("The driver is {}.", joined(parts, ", "));
}

void cite_libraries(const Case& facts, const LibraryFamily* family, Verdict& verdict) {
  std::set<std::tuple<const LibraryFamily*, std::string_view, std::string_view>> told;
  for (const Library& library : facts.evidence.libraries) {
    const bool is_wanted =
        family != nullptr ? library.family == family : !is_driver(library.family);
    if (is_wanted &&
        told.emplace(library.family, folder_of(library.real_path), library.version).second) {
      verdict.evidence.push_back(family != nullptr ? loaded_text(facts, library)
                                                   : "Loaded " + library.text() + '.');
    }
  }
}

void cite_error(const Case& facts, Verdict& verdict) {
  if (facts.symptom.error == nullptr) return;
  std::string sentence = facts.symptom.error->text();
  const Handle* handle = facts.symptom.failed_handle();
  const std::optional<uint64_t> free = free_at_handle(facts);
  if (free && handle->free_before && handle->free_before != free) {
    sentence += fmt::format(", with {} of GPU memory free before and {} after",
                            bytes_text(*handle->free_before), bytes_text(*free));
  } else if (free) {
    sentence += fmt::format(", with {} of GPU memory free", bytes_text(*free));
  }
  const Error* inner = handle != nullptr ? facts.symptom.driver_error : nullptr;
  verdict.because("{}{}.", sentence,
                  inner != nullptr ? "; inside that call, " + inner->text() : "");
  if (handle_had_memory(facts))
    verdict.rule_out("Not out of memory: the GPU had {} free.", bytes_text(*free));
}

const KnownError* known_error(const Error& error) {
  return error.code != 0 ? known_cuda_error(error.code)
                         : known_library_status(error.call, error.number());
}

bool handle_had_memory(const Case& facts) {
  return facts.symptom.code() != kOutOfMemory && free_at_handle(facts) >= kPlentyForHandle;
}

bool handle_lacked_memory(const Case& facts) {
  return facts.symptom.failed_handle() != nullptr &&
         (facts.symptom.code() == kOutOfMemory ||
          free_at_handle(facts).value_or(UINT64_MAX) < kTooLittleForHandle);
}

bool is_implicated(const Case& facts, const LibraryFamily& family) {
  if (handle_lacked_memory(facts)) return false;
  if (const Error* error = facts.symptom.error) {
    return error->code == 0 && common::family_of_symbol(error->call) == &family;
  }
  if (const CallInFlight* call = fatal_creation(facts))
    return common::family_of_symbol(call->call) == &family;
  for (const NativeCall* call = facts.ending.crash_stack.native; call != nullptr;
       call = call->caller) {
    if (common::library_family(call->module->path()) == &family) return true;
  }
  return facts.exceptions.names(family);
}

bool went_on_after(const Case& facts, format::Time time) {
  const auto is_later_load = [&](const Load& load) { return load.time > time && !load.failed(); };
  const auto is_later_handle = [&](const Handle& it) { return it.left > time && it.status == 0; };
  return facts.process.activity.last_work > time ||
         std::ranges::any_of(facts.evidence.loads, is_later_load) ||
         std::ranges::any_of(facts.evidence.handles, is_later_handle);
}

std::optional<Confidence> blame_load(const Case& facts, const Load& load) {
  const auto likely_if = [](bool is_so) { return is_so ? std::optional(kLikely) : std::nullopt; };
  const ExceptionChain& exceptions = facts.exceptions;
  if (!facts.symptom.gave_up()) return {};
  if (exceptions.quotes(load.loader_text)) return kCertain;
  if (load.was_replaced) return {};
  if (facts.symptom.code() == kJitCompilerNotFound &&
      base_name(load.missing).starts_with("libnvidia-")) {
    return kCertain;
  }
  if (facts.symptom.code() != 0 || handle_lacked_memory(facts)) return {};
  if (const Handle* handle = facts.symptom.failed_handle()) {
    return likely_if(handle->thread == load.thread && handle->entered <= load.time &&
                     load.time <= handle->left);
  }
  if (const CallInFlight* call = fatal_creation(facts)) {
    return likely_if(call->thread == load.thread && call->creation_began <= load.time);
  }
  if (!exceptions.empty()) {
    // Windows does not tell a program which dependency was missing, so it names what it asked for.
    const bool may_name_request = facts.process.ran_on_windows && load.failed();
    return likely_if(exceptions.quotes(base_name(load.missing)) ||
                     (may_name_request && exceptions.quotes(base_name(load.name))));
  }
  if (went_on_after(facts, load.time) || !facts.ending.may_be_due_to(load.time)) return {};
  // A program that gives up asks the loader why, to tell its user.
  return load.loader_text.empty() ? kPossible : kLikely;
}

std::optional<Rerun> rerun_without(const Case& facts, const Library* library) {
  const auto plain = [&](std::string_view folder) {
    return (std::filesystem::path(facts.process.directory) / folder / "").lexically_normal();
  };
  const auto has_it = [&](auto& folder) {
    return plain(folder) == plain(folder_of(library->path));
  };
  std::vector<std::string> folders = split(facts.process.variable("LD_LIBRARY_PATH"), ':');
  if (library == nullptr || std::erase_if(folders, has_it) == 0) return std::nullopt;
  const auto change = folders.empty() ? Variable::Change::kUnset : Variable::Change::kSet;
  return Rerun{.environment = {{"LD_LIBRARY_PATH", joined(folders, ":"), change}}};
}

}  // namespace gpushim::rules
