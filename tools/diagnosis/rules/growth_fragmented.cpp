#include "tools/diagnosis/rules/failed_request.h"
#include "tools/facts/memory_pool.h"

namespace gpushim::rules {

const Rule kRule([](const Case& facts) -> Proposal {
  const std::optional<FailedRequest> request = find_failed_request(facts);
  const MemoryHolder* pool = request ? request->grown_pool() : nullptr;
  if (pool == nullptr || pool->at(request->moment).bytes == 0) return {};
  const format::Held& regions = pool->at(request->moment);
  // If the driver refused it, a pool that was small would have failed in one piece too.
  if (request->error != nullptr && request->refusal == format::Refusal::kNone &&
      (regions.bytes < request->device.total_bytes / 4 ||
       (request->free_bytes && !request->was_gpu_full()))) {
    return {};
  }
  // Its own figures can show that there was room, but not that one piece would have had no holes.
  const bool had_room =
      request->has_pool() && request->device.pool->largest_free_bytes < request->bytes;
  Verdict verdict(Cause::kGrowthFragmented, had_room ? kLikely : kPossible,
                  "{} ran out of memory on GPU {}, and gpushim may be why: it made the framework "
                  "reserve memory gradually ({} in {}), and a tensor must fit within one piece.",
                  pool->owner, request->device.device, bytes_text(regions.bytes),
                  counted(regions.blocks, "piece"));
  request->describe(verdict);
  verdict.advise("If it still fails, the job needs a smaller batch or model{}.",
                 request->was_gpu_full() ? "" : ", or a higher memory limit in the framework");
  return verdict;
});

}  // namespace gpushim::rules
