#pragma once

namespace gpushim::common {

inline constexpr const char* kProductVersion = "0.4.0";

}  // namespace gpushim::common
