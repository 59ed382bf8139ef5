// Which versions of NVIDIA's software go with each other, and with which GPU. A question that the
// tables cannot answer gets no answer, never a guess.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpushim {

// Of CUDA, cuDNN or the PTX ISA; also a GPU's compute capability.
struct Version {
  uint32_t major = 0;
  uint32_t minor = 0;

  auto operator<=>(const Version&) const = default;
  // "12.8".
  std::string text() const;
};

// From the number that cuDriverGetVersion and cudaRuntimeGetVersion give, such as 12080.
constexpr Version cuda_version(uint32_t number) { return {number / 1000, number % 1000 / 10}; }

// The first two numbers of "9.10.2.21", "580.65.06" or "12".
std::optional<Version> parse_version(std::string_view text);

// "9.1.0" from libcudnn.so.9.1.0, and "9" from cudnn64_9.dll.
std::string_view version_in_name(std::string_view path);
// "9.1.0" may be the same release as "9.1.0.70".
bool may_be_same_release(std::string_view one, std::string_view other);

struct Architecture {
  Version capability;
  // "Ampere".
  const char* name;
  // The first CUDA that can build for exactly this GPU.
  Version first_cuda;
  // The first CUDA whose machine code runs on it, which may have been built for an earlier GPU of
  // the same major capability. Anything older runs only through PTX, if it carries any.
  Version first_compatible_cuda;
  // The first CUDA that no longer supports it.
  std::optional<Version> dropped_by_cuda;
  // The first cuDNN with machine code that runs on it.
  std::optional<Version> first_cudnn;
};

// Null for a GPU that is newer than the table, or older than Kepler.
const Architecture* find_architecture(Version capability);

// The driver branch, such as 570, that came with a release of CUDA. Its PTX and its newest calls
// need that one.
std::optional<uint32_t> driver_branch_of(Version cuda);
// The oldest branch on which a release's runtime starts.
std::optional<uint32_t> oldest_driver_branch_for(Version cuda);
// Whether a runtime starts on a driver that reports `driver_cuda`. From CUDA 11 on, the same major
// version is enough.
constexpr bool runtime_starts_on(Version runtime, Version driver_cuda) {
  return runtime.major >= 11 ? driver_cuda.major >= runtime.major : driver_cuda >= runtime;
}

// The newest PTX that the driver of a release of CUDA can compile.
std::optional<Version> newest_ptx_of(Version cuda);
// The first release of CUDA whose driver can compile this PTX.
std::optional<Version> first_cuda_for_ptx(Version ptx);

}  // namespace gpushim
