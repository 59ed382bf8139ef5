#include "tests/bench/call_sites.h"

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <string>
#include <utility>

#include "tests/bench/null_driver.h"

namespace bench {
namespace {

using Visit = CallSites::Visit;
using Frame = void(Visit&);

// Stops the call before it from becoming a jump, and equal functions from being merged.
template <int Identity>
[[gnu::always_inline]] inline void keep_frame() {
  asm volatile("" ::"i"(Identity) : "memory");
}

[[gnu::noinline]] int depth_here() {
  std::array<void*, 2 * kDepth> addresses;
  const int depth = unw_backtrace(addresses.data(), addresses.size());
  keep_frame<0>();
  return depth;
}

auto* const looked_up_launch = look_up<decltype(cuLaunchKernel)>("cuLaunchKernel");

// As the runtime's launch function is, this is under every site.
[[gnu::noinline]] void call_driver(Visit& visit) {
  const CallSites& sites = visit.sites;
  if (sites.mode() == CallSites::kUnwind) {
    std::array<void*, 2 * kDepth> addresses;
    unw_backtrace(addresses.data(), addresses.size());
  }
  auto* const launch = sites.mode() == CallSites::kShim ? looked_up_launch : bare_launch;
  launch(sites.kernel(visit.site), 1, 1, 1, 32, 1, 1, 0, sites.stream(), nullptr, nullptr);
  keep_frame<0>();
}

template <int Site>
[[gnu::noinline]] void site(Visit& visit) {
  call_driver(visit);
  keep_frame<Site>();
}

template <int... Sites>
constexpr auto make_sites(std::integer_sequence<int, Sites...> /*sites*/) {
  return std::array<Frame*, kSites>{site<Sites>...};
}
constexpr auto kSiteFunctions = make_sites(std::make_integer_sequence<int, kSites>());

// Sites also differ further out, as a framework's operators do in their dispatch.
template <int Level, int Variant>
[[gnu::noinline]] void frame(Visit& visit) {
  if (--visit.frames_left <= 0 || Level == kDepth) {
    kSiteFunctions[visit.site](visit);
  } else if constexpr (Level < kDepth) {
    const bool branches = Level % 16 == 8 && (visit.site >> (Level / 16) & 1) != 0;
    (branches ? frame<Level + 1, 1> : frame<Level + 1, 0>)(visit);
  }
  keep_frame<2 * Level + Variant>();
}

}  // namespace

[[gnu::noinline]] CallSites::CallSites(Mode mode, CUstream stream) : mode_(mode), stream_(stream) {
  // The null driver's handle for a kernel is its name's address.
  static const auto* const names = [] {
    auto* made = new std::array<std::string, kSites>;
    for (int index = 0; index < kSites; ++index) (*made)[index] = "kernel" + std::to_string(index);
    return made;
  }();
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuModuleLoadData(&module, "");
  for (int index = 0; index < kSites; ++index) {
    cuModuleGetFunction(&kernels_[index], module, (*names)[index].c_str());
  }
  // depth_here's own frame stands for call_driver's, and the site's is one more.
  frames_ = kDepth - depth_here() - 1;
}

[[gnu::noinline]] void CallSites::launch() {
  random_ = random_ * 6364136223846793005 + 1442695040888963407;
  Visit visit = {*this, static_cast<unsigned>(random_ >> 40) % kSites, frames_};
  frame<0, 0>(visit);
  keep_frame<0>();
}

CUstream new_stream() {
  CUstream stream = nullptr;
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  return stream;
}

}  // namespace bench
