// The bytes behind the simulator's memory, at host addresses equal to the device's.
#pragma once

#include <map>

#include "tests/sim/driver/core.h"

namespace cudasim {

// Queued work shares ownership of the pages that it touches, so freeing a block never has to wait.
class Pages {
 public:
  // In memory that only the device reaches, a long run of one value is noted and not written, so a
  // GPU's worth costs nothing. The host would read zeros there: it must use copies.
  enum Reach { kDeviceOnly, kHostToo };

  Pages(size_t size, Reach reach, size_t alignment = 1);
  // Stands for memory that the host uses directly: the program's own, or that of `owner`.
  explicit Pages(std::shared_ptr<Pages> owner = nullptr) : owner_(std::move(owner)) {}
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  CUdeviceptr address() const { return address_; }

  // The byte at address A takes byte A % 4 of the word.
  void fill(CUdeviceptr start, size_t size, uint32_t word);
  void copy_from(const Pages& source, CUdeviceptr from, CUdeviceptr to, size_t size);

 private:
  struct Run {
    CUdeviceptr end;
    uint32_t word;
  };
  void forget_runs(CUdeviceptr start, CUdeviceptr end);
  void copy_bytes(CUdeviceptr from, CUdeviceptr to, size_t size);

  std::shared_ptr<Pages> owner_;
  Reach reach_ = kHostToo;
  size_t mapped_size_ = 0;
  void* mapping_ = nullptr;
  CUdeviceptr address_ = 0;
  std::map<CUdeviceptr, Run> runs_;
};

}  // namespace cudasim
