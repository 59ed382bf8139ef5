#include "tools/diagnosis/rules/installation.h"

namespace gpushim::rules {
namespace {

// These say what is wrong, and it is not the cache.
constexpr std::array kTellingCodes = {kOutOfMemory,    kNoBinaryForGpu, kUnsupportedPtxVersion,
                                      kInvalidPtx,     kInvalidValue,   kFileNotFound,
                                      kInvalidContext, kNotFound};

const Rule kRule([](const Case& facts) -> Proposal {
  const std::optional<JitCache>& cache = facts.evidence.cache;
  const Symptom& symptom = facts.symptom;
  const bool was_loading = symptom.driver_error != nullptr &&
                           symptom.driver_error->record.kind == format::EventKind::kModuleLoad;
  if (!cache || cache->problem().empty() || (!was_loading && symptom.failed_handle() == nullptr) ||
      std::ranges::count(kTellingCodes, symptom.code()) != 0 || format::is_sticky(symptom.code()) ||
      handle_lacked_memory(facts) || symptom.error->name() == "CUFFT_INVALID_SIZE") {
    return {};
  }
  // Many jobs run well with no cache, so only the rerun can make this sure.
  Verdict verdict(Cause::kJitCache, was_loading ? kLikely : kPossible,
                  "{} failed, and the driver's cache of compiled kernels is unusable: {}.",
                  symptom.error->call, cache->problem());
  cite_error(facts, verdict);
  verdict.rerun("Rerun with a new, empty cache folder, to see whether the cache is the cause:",
                kWithEmptyCache);
  if (cache->state == format::CacheState::kForeign) {
    verdict.suggest("If that works, make yourself the owner of the cache folder:",
                    "sudo chown -R \"$(id -u)\" " + shell_word(cache->folder));
  } else {
    verdict.advise(
        "If that works, set CUDA_CACHE_PATH to a writable folder on a disk with free space.");
  }
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
