#include "tools/diagnosis/rules/rule.h"

#include <set>

namespace gpushim::rules {

std::string gpu_text(std::optional<int32_t> device) {
  return device ? fmt::format("GPU {}", *device) : "the GPU";
}

std::string model_text(const Case& facts, std::optional<int32_t> device) {
  const Gpu* gpu = facts.evidence.gpu(device);
  if (gpu == nullptr) return gpu_text(device);
  return fmt::format("GPU {} ({}, compute capability {})", gpu->record.ordinal, gpu->name,
                     gpu->capability.text());
}

std::string when_text(const Case& facts, const Error& error) {
  return duration_text(elapsed(facts.process.began, error.record.time)) + " into the run";
}

void suggest_kernel_log(const Case& facts, const char* text, const char* pattern,
                        Verdict& verdict) {
  if (!facts.process.ran_on_windows)
    verdict.suggest(text, "dmesg -T | grep -i " + shell_word(pattern));
}

void advise_on_suspects(const Case& facts, Verdict& verdict) {
  constexpr size_t kMaxFilters = 3;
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
    return verdict.rerun("Name the kernel:", {{{"GPUSHIM_BLAME", "markers"}}});
  }
  if (!has_stacks && settings.stacks == format::StackCapture::kFailures) {
    verdict.rerun("Find the line that launched it:", {{{"GPUSHIM_STACKS", "all"}}});
  }
  Rerun rerun{.tool = {"compute-sanitizer"}};
  // An access that strays within PyTorch's pool looks valid to the sanitizer.
  if (facts.evidence.has_pytorch) rerun.environment = {{"PYTORCH_NO_CUDA_MEMORY_CACHING", "1"}};
  if (!are_all_named || kernels.size() > kMaxFilters) kernels.clear();
  for (const std::string& name : kernels)
    rerun.tool.insert(rerun.tool.end(), {"--kernel-name", "kne=" + name});
  verdict.rerun("Find the instruction and the address:", rerun);
}

std::optional<uint64_t> watchdog_delay(const Case& facts) {
  // Windows' default, which is shorter than Linux's.
  constexpr int64_t kUsualSeconds = 2;
  const Gpu* gpu = facts.evidence.gpu(facts.symptom.error->device);
  if (gpu == nullptr || gpu->record.has_watchdog == 0) return std::nullopt;
  return std::clamp<int64_t>(facts.evidence.watchdog_delay.value_or(kUsualSeconds), 1, 86'400) *
         kOneSecond;
}

void weigh_watchdog(const Case& facts, Verdict& verdict) {
  const Error& error = *facts.symptom.error;
  const Window& window = facts.process.window;
  if (facts.evidence.gpu(error.device) == nullptr) return;
  const std::optional<uint64_t> delay = watchdog_delay(facts);
  if (!delay)
    return verdict.rule_out("Not the display's watchdog: {} has none.", gpu_text(error.device));
  // A folded suspect has the time of only one of its launches.
  const bool is_whole = !window.suspects.empty() && !window.is_incomplete &&
                        window.operations() == window.suspects.size();
  const uint64_t age = is_whole ? elapsed(window.suspects[0].time, error.record.time) : *delay;
  if (age < *delay) {
    return verdict.rule_out(
        "Not the display's watchdog: it allows {}, and the unfinished work was {} old.",
        duration_text(*delay), duration_text(age));
  }
  verdict.limit_to(kLikely);
  verdict.because("The display's watchdog can give this error too, if a kernel runs for over {}.",
                  duration_text(*delay));
}

}  // namespace gpushim::rules
