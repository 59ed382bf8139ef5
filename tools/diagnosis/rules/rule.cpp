#include "tools/diagnosis/rules/rule.h"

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
    return verdict.rule_out("Not a timeout: {} has no display watchdog to end long kernels.",
                            gpu_text(error.device));
  // A folded suspect has the time of only one of its launches.
  const bool is_whole = !window.suspects.empty() && !window.is_incomplete &&
                        window.operations() == window.suspects.size();
  const uint64_t age = is_whole ? elapsed(window.suspects[0].time, error.record.time) : *delay;
  if (age < *delay) {
    return verdict.rule_out(
        "Not a timeout: the display watchdog allows a kernel {}, and the oldest unfinished one was "
        "launched only {} earlier.",
        duration_text(*delay), duration_text(age));
  }
  verdict.limit_to(kLikely);
  verdict.because(
      "A timeout can give this error too: the display watchdog ends any kernel that runs for over "
      "{}.",
      duration_text(*delay));
}

}  // namespace gpushim::rules
