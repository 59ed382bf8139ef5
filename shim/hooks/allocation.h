// The one way that allocations and frees reach the driver.
#pragma once

#include "shim/hooks/event.h"
#include "shim/memory/blocks.h"

namespace gpushim {

struct Request {
  format::MemoryKind kind;
  // Null if the call names no device, and so is bound to fail.
  memory::Device* device;
  uint64_t bytes;
  // False if the place for the result is null. That is the driver's error to give, not the shim's.
  bool is_well_formed;
  // For stream-ordered memory.
  const objects::Stream* stream = nullptr;
  CUmemoryPool pool = nullptr;
};

// The current context's, or null.
memory::Device* current_gpu(const Call& call);

class Allocation {
 public:
  // Records the call, and applies the policy.
  Allocation(const Call& call, const Request& request);

  // Calls the driver, unless the shim refuses. Returns whether there is memory to `finish` with.
  template <typename... Arguments>
  bool attempt(Arguments... arguments) {
    result_ =
        refusal_ == format::Refusal::kNone ? call_.forward(arguments...) : CUDA_ERROR_OUT_OF_MEMORY;
    return result_ == CUDA_SUCCESS && request_.is_well_formed;
  }

  // `address` is what the program was given. The size can differ from the one asked for.
  CUresult finish(uint64_t address) { return finish(address, request_.bytes); }
  CUresult finish(uint64_t address, uint64_t bytes);
  CUresult fail();

 private:
  format::Refusal decide();
  void account_for(uint64_t address, uint64_t bytes);

  const Call& call_;
  const Request request_;
  objects::Context& context_;
  const format::Stacks stacks_;
  const memory::Owner owner_;
  const Event event_;
  uint64_t admitted_ = 0;
  format::Refusal refusal_;
  CUresult result_ = CUDA_SUCCESS;
};

inline uint64_t address_of(uint64_t address) { return address; }
inline uint64_t address_of(const void* handle) { return key_of(handle); }

// For a call that writes its result through its first argument.
template <typename Result, typename... Arguments>
CUresult allocate(const Call& call, format::MemoryKind kind, memory::Device* device, uint64_t bytes,
                  Result* result, Arguments... arguments) {
  Allocation allocation(call, {kind, device, bytes, result != nullptr});
  if (!allocation.attempt(result, arguments...)) return allocation.fail();
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an attempt with a null pointer fails.
  return allocation.finish(address_of(*result));
}

// Records a call that is about to free the block, which may be unknown.
Event begin_free(const Call& call, uint64_t address, const memory::Block& block,
                 const objects::Stream* stream = nullptr);

// For a call that takes what it frees as its first argument.
template <typename Address, typename... Arguments>
CUresult free_block(const Call& call, memory::Space space, const objects::Stream* stream,
                    Address address, Arguments... arguments) {
  const memory::Block block = memory::find_block(space, address_of(address));
  const Event event = begin_free(call, address_of(address), block, stream);
  const CUresult result = event.finish(call.forward(address, arguments...));
  if (result == CUDA_SUCCESS) memory::remove_block(space, address_of(address), block);
  return result;
}

}  // namespace gpushim
