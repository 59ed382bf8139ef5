// What the rules about a device's memory share: the request that found no room, and phrases for it.
#pragma once

#include "tools/diagnosis/rules/case.h"

namespace gpushim {

struct Shortfall {
  const Case& facts;
  const DeviceMemory& device;
  // The driver's error or the library's. Null if a framework's pool was full and said so itself.
  const Error* error;
  // Zero if unknown, as for a context or a module.
  uint64_t requested;
  format::Refusal refusal;
  // The peak stands in when nothing was recorded at the failure.
  Moment moment;
  std::optional<CardUse> card;

  bool is_for_handle() const { return error != nullptr && error->is_library_handle(); }
  // With what the process's own pools and graphs kept.
  uint64_t held() const;
  // Whether the card had too little free for the request. False if that is not known.
  bool was_card_full() const;
  // TensorFlow or XLA, if the request was its pool's and the shim had made that pool grow.
  const MemoryHolder* grown_pool() const;

  // "cuMemAlloc asked for 2.0 GiB", "cudnnCreate failed".
  std::string request_text() const;
  // The error, what was free, the largest holders, a rise over the run, the framework's figures.
  std::vector<std::string> evidence() const;
  // The reruns that size a grown pool in another way; none for any other.
  std::vector<Advice> growth_advice() const;
};

// Nothing unless the process ended for want of a device's memory, or may have.
std::optional<Shortfall> find_shortfall(const Case& facts);

// The device whose memory was noted at the error, or null.
const DeviceMemory* device_at_failure(const Process& process, const Error& error);

}  // namespace gpushim
