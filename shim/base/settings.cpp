#include "shim/base/settings.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "shim/common/settings.h"
#include "shim/platform.h"

namespace gpushim {
namespace {

// Every process of a shell script loads the shim, and one complaint is enough for them all.
constexpr const char* kComplainedVariable = "_GPUSHIM_COMPLAINED";

template <typename Visit>
void for_each_setting(Visit visit) {
  for (char** entry = platform::environment(); entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (!text.starts_with(common::kSettingPrefix) || equals == std::string_view::npos) continue;
    const std::string_view name(*entry, equals);
    visit(name, common::find_setting(name), *entry + equals + 1);
  }
}

void complain(std::string_view name, const common::Setting* setting, const char* value) {
  format::Settings unused{};
  if (setting == nullptr) {
    say("ignoring %.*s: the settings are GPUSHIM_ followed by DIR, RUN, GROWTH, LIMIT, HEADROOM, "
        "BLAME, STACKS, TRACE_SIZE, QUIET or DISABLE",
        static_cast<int>(name.size()), name.data());
  } else if (!setting->apply(value, unused)) {
    say("ignoring %s=%.80s: it takes %s", setting->variable, value, setting->accepts);
  }
}

}  // namespace

constinit format::Settings settings = common::default_settings();

void read_settings() {
  size_t mistakes = 0;
  for_each_setting([&](std::string_view name, const common::Setting* setting, const char* value) {
    if (setting != nullptr && setting->apply(value, settings)) return;
    for (const char* letter = name.data(); *letter != '\0'; ++letter) {
      mistakes = mistakes * 31 + static_cast<unsigned char>(*letter);
    }
  });
  if (mistakes == 0 || settings.disable != 0 || settings.quiet != 0) return;

  std::array<char, 24> digest{};
  std::snprintf(digest.data(), digest.size(), "%zx", mistakes);
  const char* earlier = std::getenv(kComplainedVariable);
  if (earlier != nullptr && std::string_view(earlier) == digest.data()) return;
  for_each_setting(complain);
  platform::set_variable(kComplainedVariable, digest.data());
}

void say(const char* format, ...) {
  if (settings.quiet != 0) return;
  constexpr std::string_view kPrefix = "gpushim: ";
  std::array<char, 1024> line{};
  char* const text = std::copy(kPrefix.begin(), kPrefix.end(), line.begin());
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text, line.end() - text, format, arguments);
  va_end(arguments);
  char* const end = std::find(text, line.end() - 1, '\0');
  // Paths and values are the user's text, and must not drive the terminal.
  std::replace_if(
      text, end, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, '?');
  *end = '\n';
  platform::write_to_standard_error({line.data(), end + 1});
}

}  // namespace gpushim
