// The variables that make TensorFlow and JAX grow their pools instead of taking the GPU.
#pragma once

#include <array>

namespace gpushim::memory {

struct GrowthSwitch {
  const char* variable;
  const char* value;
  // Holds "=" and the value that the shim replaced, or "unset". Descendants inherit it.
  const char* memo;
  // Other values that the framework takes to mean the same; the rest are null.
  std::array<const char*, 2> synonyms;

  // Null stands for a variable that is not set.
  bool is_on(const char* setting) const;
};

inline constexpr GrowthSwitch kTensorFlowGrowth = {
    "TF_FORCE_GPU_ALLOW_GROWTH", "true", "_GPUSHIM_WAS_TF_FORCE_GPU_ALLOW_GROWTH", {}};
inline constexpr GrowthSwitch kXlaGrowth = {"XLA_PYTHON_CLIENT_PREALLOCATE",
                                            "false",
                                            "_GPUSHIM_WAS_XLA_PYTHON_CLIENT_PREALLOCATE",
                                            {"False", "0"}};
inline constexpr std::array kGrowthSwitches = {kTensorFlowGrowth, kXlaGrowth};

void switch_on(const GrowthSwitch& row);
void switch_growth_on();
// Undoes what an ancestor's shim did, unless something has set the variable since.
void restore_growth_switches();

}  // namespace gpushim::memory
