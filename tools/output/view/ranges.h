#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace gpushim::view {

// "9 to 12", or "9" where both ends read the same. Empty if there are no values.
inline std::string range_text(const std::set<uint64_t>& values, std::string (*text)(uint64_t)) {
  if (values.empty()) return {};
  const std::string lowest = text(*values.begin());
  const std::string highest = text(*values.rbegin());
  return lowest == highest ? lowest : lowest + " to " + highest;
}

}  // namespace gpushim::view
