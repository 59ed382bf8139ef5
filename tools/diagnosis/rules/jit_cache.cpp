#include <fmt/core.h>

#include "tools/base/escape.h"
#include "tools/diagnosis/rules/installation.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim::rules {
namespace {

using format::CacheState;

// These say what is wrong, and it is not the cache.
bool explains_itself(int32_t code) {
  return code == kOutOfMemory || code == kNoBinaryForGpu || code == kUnsupportedPtxVersion ||
         code == kInvalidPtx || code == kInvalidValue || code == kFileNotFound ||
         code == kInvalidContext || code == kNotFound;
}

std::string problem_text(const JitCache& cache) {
  if (cache.state == CacheState::kForeign) {
    return fmt::format("{} belongs to {}", cache.culprit, cache.reason);
  }
  if (cache.state == CacheState::kDiskFull)
    return fmt::format("the disk of {} is full", cache.culprit);
  return fmt::format("{} cannot be written ({})", cache.culprit, cache.reason);
}

}  // namespace

std::optional<Verdict> jit_cache(const Case& facts) {
  const std::optional<JitCache>& cache = facts.process.evidence.cache;
  const Error* error = facts.fatal_error();
  const Error* from_driver = facts.fatal_driver_error();
  if (!cache || cache->state <= CacheState::kDisabled || error == nullptr ||
      (failed_handle(facts) == nullptr && error->record.kind != format::EventKind::kModuleLoad) ||
      (from_driver != nullptr && explains_itself(from_driver->code)) ||
      handle_lacked_memory(facts) || error->name().find("INVALID_SIZE") != std::string::npos) {
    return std::nullopt;
  }
  // Many jobs run well with no cache, so only the rerun can make this sure.
  const bool was_loading =
      from_driver != nullptr && from_driver->record.kind == format::EventKind::kModuleLoad;
  Verdict verdict{
      "jit-cache", was_loading ? Confidence::kLikely : Confidence::kPossible,
      fmt::format("{} failed, and the driver's cache of compiled kernels is unusable: {}.",
                  error->call, problem_text(*cache)),
      handle_evidence(facts)};
  if (verdict.evidence.empty()) verdict.evidence.push_back(error->text() + '.');
  rule_out_memory(facts, verdict);
  verdict.advice.push_back(
      {"Rerun with an empty cache:", facts.rerun("CUDA_CACHE_PATH=$(mktemp -d)")});
  verdict.advice.push_back(
      cache->state == CacheState::kForeign
          ? Advice{"If that works, take the cache back:",
                   "sudo chown -R \"$(id -u)\" " + shell_word(cache->folder)}
          : Advice{"If that works, keep CUDA_CACHE_PATH on a disk of your own that has room."});
  return verdict;
}

}  // namespace gpushim::rules
