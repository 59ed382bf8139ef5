// Each C runtime has a getenv of its own, so here TensorFlow's variable is really set.
#include "shim/memory/growth.h"

#include <cstdio>
#include <cstdlib>

#include "shim/platform.h"
#include "shim/platform/windows/lifetime.h"

namespace gpushim::platform {

void apply_growth_setting() {
  // Holds "=" and the user's own value, or "unset", for descendants.
  constexpr const char* kMemo = "_GPUSHIM_WAS_TF_FORCE_GPU_ALLOW_GROWTH";
  constexpr const char* kVariable = memory::kTensorFlowGrowthVariable;
  const char* inherited = std::getenv(kVariable);
  const char* memo = std::getenv(kMemo);
  const char* chosen = inherited;
  if (memo != nullptr && inherited != nullptr && std::string_view(inherited) == "true") {
    chosen = memo[0] == '=' ? memo + 1 : nullptr;
  }
  const char* value = memory::impose_on_tensorflow(chosen);
  if (memo == nullptr && value == chosen) return;
  std::array<char, 256> new_memo{"unset"};
  if (chosen != nullptr) std::snprintf(new_memo.data(), new_memo.size(), "=%s", chosen);
  set_variable(kMemo, value != chosen ? new_memo.data() : nullptr);
  set_variable(kVariable, value);
}

}  // namespace gpushim::platform
