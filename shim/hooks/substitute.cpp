#include "shim/hooks/substitute.h"

#include "shim/base/per_process.h"
#include "shim/hooks.h"
#include "shim/hooks/startup.h"
#include "shim/hooks/unwrapped.h"
#include "shim/hooks/wrappers.h"
#include "shim/trace/process.h"

namespace gpushim {
namespace {

GPUSHIM_PER_PROCESS Lock lock;
// Each of the libraries in a process repeats the same 440 questions.
GPUSHIM_PER_PROCESS HandleTable<void*> answers;

// One name has several signatures and per-thread twins, so the wrapper is chosen by the address
// that the driver gave, and not by what was asked.
void* substitute_answer(const char* asked, void* address) {
  if (address == nullptr || platform::is_in_shim(address)) return address;
  if (void* known = answers.peek(key_of(address))) return known;
  const char* name = platform::exported_name(address);
  const EntryPoint entry_point =
      name != nullptr ? driver::find_entry_point(name) : EntryPoint::kNone;
  void* answer = entry_point != EntryPoint::kNone
                     ? substitute(entry_point, address)
                     : watch_unwrapped(name != nullptr ? name : asked, address);
  const Guard guard(lock);
  answers.set(key_of(address), answer);
  return answer;
}

CUresult answer(CUresult result, const char* symbol, void** function, int version) {
  fetch_max(trace::process()->newest_cuda_asked, std::max(version, 0));
  // The runtime may give up on a driver that is too old without calling cuInit.
  describe_driver();
  if (result == CUDA_SUCCESS && symbol != nullptr && function != nullptr) {
    *function = substitute_answer(symbol, *function);
  }
  return result;
}

}  // namespace

void* substitute(EntryPoint entry_point, void* address) {
  for (size_t set = 0; set < kTrampolineSets; ++set) {
    void*& target = trampoline_targets[set][static_cast<size_t>(entry_point)];
    if (compare_exchange(target, nullptr, address) || load_relaxed(target) == address) {
      return trampoline(set, entry_point);
    }
  }
  return watch_unwrapped(driver::name_of(entry_point), address);
}

void forget_unloaded_targets() {
  for (auto& set : trampoline_targets) {
    for (void*& target : set) {
      void* const address = load_relaxed(target);
      if (address != nullptr && !platform::is_in_a_module(address)) store_relaxed(target, nullptr);
    }
  }
  forget_unloaded_unwrapped();
  const Guard guard(lock);
  answers.clear();
}

CUresult hook::cuGetProcAddress(const Call& call, const char* symbol, void** function, int version,
                                cuuint64_t flags) {
  return answer(call.forward(symbol, function, version, flags), symbol, function, version);
}

CUresult hook::cuGetProcAddress_v2(const Call& call, const char* symbol, void** function,
                                   int version, cuuint64_t flags,
                                   CUdriverProcAddressQueryResult* status) {
  return answer(call.forward(symbol, function, version, flags, status), symbol, function, version);
}

}  // namespace gpushim
