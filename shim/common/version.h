#pragma once

namespace gpushim::common {

inline constexpr const char* kProductVersion = "0.2.0";

}  // namespace gpushim::common
