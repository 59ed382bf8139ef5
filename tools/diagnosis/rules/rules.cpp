#include "tools/diagnosis/rules/rules.h"

namespace gpushim {
namespace {

constexpr std::optional<Verdict> (*kRules[])(const Case&) = {
    // A broken context explains all that fails after it.
    rules::hardware,
    rules::shared_memory_fault,
    rules::watchdog,
    rules::kernel_fault,
    // So does a driver that never started.
    rules::fork_after_init,
    rules::stub_driver,
    rules::driver_mismatch,
    rules::no_device,
    rules::driver_missing,
    rules::driver_too_old,
    // Then a failed call. For a library's handle: its files, then memory, its age and the cache.
    rules::launch_config,
    rules::library_mixed,
    rules::library_no_memory,
    rules::library_missing,
    rules::pinned_host_memory,
    rules::limit_reached,
    rules::shared_memory_pressure,
    rules::pool_starved_library,
    rules::other_process,
    rules::growth_fragmented,
    rules::out_of_memory,
    rules::library_too_old,
    rules::no_kernel_image,
    rules::ptx_too_new,
    rules::jit_cache,
    // Then what the process was doing when it stopped.
    rules::library_crash,
    rules::hang,
    rules::killed,
    // These two rest on the absence of evidence.
    rules::framework_error,
    rules::none,
};

Verdict first_verdict(const Case& facts) {
  for (const auto rule : kRules) {
    if (std::optional<Verdict> verdict = rule(facts)) return *verdict;
  }
  return rules::unknown(facts);
}

// A failed call and a later exception are joined only by time, unless the exception says more.
void weigh_exception(const Case& facts, Verdict& verdict) {
  const Evidence& evidence = facts.process.evidence;
  if (facts.fatal_error() == nullptr || facts.process.has_fault() || evidence.exceptions.empty() ||
      evidence.exception_names_gpu() || evidence.exception_mentions("out of memory")) {
    return;
  }
  verdict.confidence = std::max(verdict.confidence, Confidence::kLikely);
  const std::string headline = evidence.exceptions[0].headline();
  if (std::none_of(verdict.evidence.begin(), verdict.evidence.end(),
                   [&](const std::string& each) { return each.ends_with(headline); })) {
    verdict.evidence.push_back("Python ended with " + headline);
  }
}

void fit_to_windows(std::vector<Advice>& advice) {
  constexpr std::string_view kSudo = "sudo ";
  std::erase_if(advice, [](const Advice& each) { return each.command.starts_with("dmesg"); });
  for (Advice& each : advice) {
    if (each.command.starts_with(kSudo)) each.command.erase(0, kSudo.size());
  }
}

}  // namespace

Verdict diagnose(const Case& facts) {
  Verdict verdict = first_verdict(facts);
  weigh_exception(facts, verdict);
  if (facts.process.ran_on_windows) fit_to_windows(verdict.advice);
  return verdict;
}

}  // namespace gpushim
