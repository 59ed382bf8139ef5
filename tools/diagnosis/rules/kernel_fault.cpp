#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/diagnosis/rules/watchdog.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim::rules {
namespace {

constexpr std::pair<int32_t, const char*> kFaults[] = {
    {700, "touched memory it should not"},      {kDeviceAssert, "failed an assertion"},
    {714, "overflowed or corrupted its stack"}, {715, "ran an illegal instruction"},
    {716, "used a misaligned address"},         {717, "used an address in the wrong address space"},
    {718, "jumped to an invalid address"},      {719, "raised an exception"},
    {721, "left tensor memory allocated"},
};

}  // namespace

std::optional<Verdict> kernel_fault(const Case& facts) {
  const Process& process = facts.process;
  if (!process.has_fault()) return std::nullopt;
  const Error& error = *process.failure;
  for (const auto& [code, deed] : kFaults) {
    if (code != error.code) continue;
    Verdict verdict{
        "kernel-fault", Confidence::kCertain,
        fmt::format("A kernel on {} {}: {}.", gpu_text(error.device), deed, error_label(code))};
    verdict.evidence.push_back(
        fmt::format("The first error came from {}, {} into the run.", error.call,
                    duration_text(elapsed(process.began, error.record.time))));
    if (process.window.finished_launches != 0) {
      verdict.ruled_out.push_back(fmt::format(
          "Not the installation or the driver's version: at least {} had finished well.",
          counted(process.window.finished_launches, "launch", "launches")));
    }
    for (const Error& earlier : process.errors) {
      const format::Failure& record = earlier.record;
      if (record.kind == format::EventKind::kAllocate && earlier.outcome != Outcome::kEcho &&
          earlier.outcome != Outcome::kFault &&
          record.next_allocation_bytes < record.detail.memory.bytes / 2) {
        verdict.evidence.push_back(
            fmt::format("Earlier, {} for {}. If that went unchecked, a kernel was given no memory.",
                        earlier.text(), bytes_text(record.detail.memory.bytes)));
      }
    }
    if (code == kLaunchFailed) weigh_watchdog(facts, verdict);
    const auto echo = std::find_if(
        process.errors.begin(), process.errors.end(),
        [](const Error& each) { return each.code == 0 && each.outcome == Outcome::kEcho; });
    if (echo != process.errors.end()) {
      verdict.ruled_out.push_back(fmt::format(
          "Not the library: {} only because the context was already broken.", echo->text()));
    }
    if (code == kDeviceAssert) {
      verdict.advice.push_back(
          {"Check the indices and labels that reach the suspects. The assertion's text is in the "
           "job's output."});
    }
    for (Advice& advice : suspect_advice(facts)) verdict.advice.push_back(std::move(advice));
    return verdict;
  }
  return std::nullopt;
}

}  // namespace gpushim::rules
