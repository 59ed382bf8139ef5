#include "shim/memory/growth_switches.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "shim/platform.h"

namespace gpushim::memory {
namespace {

bool is_switched(const GrowthSwitch& row) {
  const char* value = std::getenv(row.variable);
  return value != nullptr && std::strcmp(value, row.value) == 0;
}

}  // namespace

bool GrowthSwitch::is_on(const char* setting) const {
  const auto is = [&](const char* word) {
    return word != nullptr && std::strcmp(setting, word) == 0;
  };
  return setting != nullptr && (is(value) || is(synonyms[0]) || is(synonyms[1]));
}

void switch_on(const GrowthSwitch& row) {
  if (is_switched(row)) return;
  const char* value = std::getenv(row.variable);
  std::array<char, 256> memo{"unset"};
  if (value != nullptr) std::snprintf(memo.data(), memo.size(), "=%s", value);
  platform::set_variable(row.memo, memo.data());
  platform::set_variable(row.variable, row.value);
}

void switch_growth_on() {
  for (const GrowthSwitch& row : kGrowthSwitches) switch_on(row);
}

void restore_growth_switches() {
  for (const GrowthSwitch& row : kGrowthSwitches) {
    const char* memo = std::getenv(row.memo);
    if (memo == nullptr) continue;
    if (is_switched(row)) platform::set_variable(row.variable, memo[0] == '=' ? memo + 1 : nullptr);
    platform::set_variable(row.memo, nullptr);
  }
}

}  // namespace gpushim::memory
