// What the rules about a GPU's memory share: the request that found no room, and phrases for it.
#pragma once

#include "tools/diagnosis/rules/rule.h"

namespace gpushim::rules {

struct FailedRequest {
  const Case& facts;
  const DeviceMemory& device;
  // The driver's error or the library's. Null if a framework's pool was full and said so itself.
  const Error* error;
  // Zero if unknown, as for a context or a module.
  uint64_t bytes;
  format::Refusal refusal;
  // The peak stands in when nothing was recorded at the failure.
  Moment moment;
  // What the GPU had free then, if that is known.
  std::optional<uint64_t> free_bytes;

  bool is_for_handle() const { return error != nullptr && error->is_library_handle(); }
  // With what the process's own pools and graphs kept.
  uint64_t held() const;
  // False if that is not known.
  bool was_gpu_full() const;
  // TensorFlow or XLA, if the request was its pool's and the shim had made that pool grow.
  const MemoryHolder* grown_pool() const;

  // "cuMemAlloc asked for 2.0 GiB", "cudnnCreate failed".
  std::string text() const;
  // Adds the error, the largest holders, a rise over the run and the framework's own figures; and
  // for a grown pool, the rerun that shows whether the shim is to blame.
  void describe(Verdict& verdict) const;
};

// Nothing unless the process ended for want of a GPU's memory, or may have.
std::optional<FailedRequest> find_failed_request(const Case& facts);

// The device whose memory was noted at the error, or null.
const DeviceMemory* device_at_failure(const Process& process, const Error& error);

}  // namespace gpushim::rules
