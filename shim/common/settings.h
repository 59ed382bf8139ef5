// The GPUSHIM_ variables. The shim and `gpushim run` share one table and one parser, so that they
// cannot disagree about a value. Nothing here allocates or depends on the locale.
#pragma once

#include <span>
#include <string_view>

#include "shim/format/settings.h"

namespace gpushim::common {

constexpr format::Settings default_settings() {
  format::Settings settings{};
  settings.growth = format::Growth::kAuto;
  return settings;
}

struct Setting {
  const char* variable;
  // The flag of `gpushim run`.
  const char* flag;
  const char* help;
  // Completes "it takes ...".
  const char* accepts;
  bool is_switch;
  // Leaves the settings alone and returns false if the value is bad.
  bool (*parse)(std::string_view value, format::Settings& settings);

  // Takes a value as typed: in any case, with blanks around it, or empty for the default.
  bool apply(std::string_view value, format::Settings& settings) const;
};

inline constexpr std::string_view kSettingPrefix = "GPUSHIM_";

std::span<const Setting> all_settings();
const Setting* find_setting(std::string_view variable);

}  // namespace gpushim::common
