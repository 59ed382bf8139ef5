#pragma once

#include "tests/sim/driver/core.h"

namespace cudasim {

struct Device {
  size_t allocated = 0;  // The exact sum of the live allocations.
  size_t peak = 0;
  size_t overhead = 0;  // Contexts, pools' caches and graphs' memory.
  CUcontext primary = nullptr;
  int primary_references = 0;
  CUmemoryPool default_pool = nullptr;
  CUmemoryPool current_pool = nullptr;

  size_t free_bytes() const;
};

Device& device(CUdevice ordinal);
int device_attribute(CUdevice_attribute attribute, CUdevice ordinal = 0);

// Bytes accounted for, for as long as it lives.
class Charge {
 public:
  Charge() = default;
  Charge(size_t& account, size_t bytes) : account_(&account), bytes_(bytes) { account += bytes; }
  Charge(Charge&& other) noexcept { *this = std::move(other); }
  Charge& operator=(Charge&& other) noexcept {
    std::swap(account_, other.account_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Charge() {
    if (account_) *account_ -= bytes_;
  }
  size_t bytes() const { return bytes_; }

 private:
  size_t* account_ = nullptr;
  size_t bytes_ = 0;
};

// These fail when the device has too little free.
Charge charge_allocation(CUdevice ordinal, size_t bytes);
Charge charge_overhead(CUdevice ordinal, size_t bytes);

inline size_t pinned_bytes = 0;
inline size_t reserved_bytes = 0;

}  // namespace cudasim
