#include "tools/diagnosis/rules/case.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "shim/common/settings.h"
#include "tools/base/cmd.h"
#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim {
namespace {

constexpr size_t kMaxFilters = 3;

bool uses_pytorch(const Trace& trace) {
  return std::any_of(trace.modules.begin(), trace.modules.end(), [&](const auto& module) {
    const std::string_view name = base_name(trace.text(module.path));
    return name.starts_with("libtorch") || name == "torch_cuda.dll";
  });
}

Advice sanitizer_advice(const Case& facts, const std::set<std::string>& kernels) {
  // An access that strays within PyTorch's pool looks valid to the sanitizer.
  std::string prefix = uses_pytorch(facts.trace) ? "PYTORCH_NO_CUDA_MEMORY_CACHING=1 " : "";
  prefix += "compute-sanitizer";
  for (const std::string& kernel : kernels)
    prefix += " --kernel-name " + shell_word("kne=" + kernel);
  return {"Find the instruction and the address:", facts.rerun(prefix)};
}

// Without them the rerun would be another job: one with no limit, say.
std::string with_own_settings(const Trace& trace, std::string_view prefix) {
  constexpr std::string_view kRun = "gpushim run";
  const size_t at = prefix.find(kRun);
  std::string line(prefix);
  if (at == std::string_view::npos) return line;
  for (const char* name : {"GPUSHIM_HEADROOM", "GPUSHIM_LIMIT", "GPUSHIM_GROWTH"}) {
    const std::string_view flag = common::find_setting(name)->flag;
    const std::string_view value = trace.variable(name).value_or("");
    if (value.empty() || contains(prefix, flag) || contains(prefix, name)) continue;
    line.insert(at + kRun.size(), fmt::format(" {} {}", flag, shell_word(value)));
  }
  return line;
}

}  // namespace

const Error* Case::fatal_error() const {
  const std::optional<Error>& failure = process.failure;
  const bool is_fatal =
      process.has_fault() ||
      (failure && failure->outcome == Outcome::kUnrecovered && !process.ending.killed());
  return is_fatal ? &*failure : nullptr;
}

const Error* Case::fatal_driver_error() const {
  const Error* error = fatal_error();
  if (error == nullptr || error->code != 0) return error;
  const Error* inner = nullptr;
  for (const Error& each : process.errors) {
    if (each.outcome == Outcome::kInner && each.handle->id == error->handle->id) inner = &each;
  }
  return inner;
}

bool Case::has_every_error() const {
  return !trace.has_lost_records && trace.section(format::Section::kErrors).dropped == 0;
}

std::string Case::rerun(std::string_view given_prefix) const {
  const std::string prefix = with_own_settings(trace, given_prefix);
  const bool is_known = !invocation.command.empty();
  std::string line;
  if (!is_known && !process.directory.empty() &&
      process.directory != invocation.working_directory) {
    line = process.ran_on_windows ? "cd /d " + cmd_word(process.directory)
                                  : "cd " + shell_word(process.directory);
    line += " && ";
  }
  const std::vector<std::string>& words = is_known ? invocation.command : process.arguments;
  if (process.ran_on_windows) return line + cmd_command(prefix, words);
  const std::string command = shell_command(words);
  return fmt::format("{}{} {}", line, prefix, command.empty() ? "COMMAND" : command);
}

std::string gpu_text(std::optional<int32_t> device) {
  return device ? fmt::format("GPU {}", *device) : "the GPU";
}

std::vector<std::string> error_evidence(const Process& process, const Error& error) {
  std::vector<std::string> evidence = {
      fmt::format("{}, {} into the run.", error.text(),
                  duration_text(elapsed(process.began, error.record.time)))};
  const std::string_view description = error_description(error.code);
  if (error.code != 0 && !description.empty())
    evidence.push_back(fmt::format("cuda.h says: {}", description));
  return evidence;
}

std::vector<Advice> suspect_advice(const Case& facts) {
  const Window& window = facts.process.window;
  const format::Settings& settings = facts.process.settings;
  std::set<std::pair<const KernelName*, Stack>> sites;
  std::set<std::string> kernels;
  bool are_all_named = !window.is_incomplete;
  bool has_stacks = true;
  for (const Suspect& suspect : window.suspects) {
    sites.emplace(suspect.kernel, suspect.stack);
    has_stacks &= !suspect.stack.empty();
    are_all_named &= suspect.kernel != nullptr;
    if (suspect.kernel != nullptr) kernels.insert(suspect.kernel->mangled);
  }
  if (settings.blame == format::Blame::kWindow && (sites.size() != 1 || window.is_incomplete)) {
    return {{"Name the kernel:", facts.rerun("gpushim run --blame markers --")}};
  }
  if (!are_all_named || kernels.size() > kMaxFilters) kernels.clear();
  std::vector<Advice> advice;
  if (!has_stacks && settings.stacks == format::StackCapture::kFailures) {
    advice.push_back(
        {"Find the line that launched it:", facts.rerun("gpushim run --stacks all --")});
  }
  advice.push_back(sanitizer_advice(facts, kernels));
  return advice;
}

}  // namespace gpushim
