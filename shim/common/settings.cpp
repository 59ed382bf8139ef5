#include "shim/common/settings.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <optional>

namespace gpushim::common {
namespace {

using namespace format;

// A carriage return comes from job scripts and .env files saved on Windows, and quotes from
// `docker run --env-file`, which keeps them.
std::string_view trim(std::string_view text) {
  constexpr std::string_view kPadding = " \t\r\n\"'";
  text.remove_prefix(std::min(text.find_first_not_of(kPadding), text.size()));
  text.remove_suffix(text.size() - (text.find_last_not_of(kPadding) + 1));
  return text;
}

bool is_any_of(std::string_view text, std::initializer_list<std::string_view> words) {
  const auto same = [](char typed, char lower) {
    return (typed >= 'A' && typed <= 'Z' ? typed - 'A' + 'a' : typed) == lower;
  };
  return std::any_of(words.begin(), words.end(), [&](std::string_view word) {
    return std::equal(text.begin(), text.end(), word.begin(), word.end(), same);
  });
}

bool means_on(std::string_view text) { return is_any_of(text, {"1", "true", "on", "yes"}); }
bool means_off(std::string_view text) { return is_any_of(text, {"0", "false", "off", "no"}); }

// Removes a decimal number from the front of the text. strtod would follow the host's locale.
std::optional<double> take_number(std::string_view& text) {
  double digits = 0;
  double divisor = 1;
  bool seen_digit = false;
  bool seen_point = false;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (text[0] == '.' && !seen_point) {
      seen_point = true;
    } else if (text[0] >= '0' && text[0] <= '9') {
      seen_digit = true;
      digits = digits * 10 + (text[0] - '0');
      divisor *= seen_point ? 10 : 1;
    } else {
      break;
    }
  }
  return seen_digit ? std::optional(digits / divisor) : std::nullopt;
}

std::optional<int> unit_shift(std::string_view unit) {
  if (is_any_of(unit, {"b"})) return 0;
  if (is_any_of(unit, {"k", "kb", "ki", "kib"})) return 10;
  if (is_any_of(unit, {"m", "mb", "mi", "mib"})) return 20;
  if (is_any_of(unit, {"g", "gb", "gi", "gib"})) return 30;
  if (is_any_of(unit, {"t", "tb", "ti", "tib"})) return 40;
  return std::nullopt;
}

std::optional<Amount> parse_amount(std::string_view text) {
  if (is_any_of(text, {"none", "off"})) return Amount{};
  const std::optional<double> number = take_number(text);
  if (!number) return std::nullopt;
  // A size copied from a web page has a no-break space before its unit.
  for (const std::string_view space : {"\u00a0", "\u202f"}) {
    if (text.starts_with(space)) text.remove_prefix(space.size());
  }
  const std::string_view unit = trim(text);
  Amount amount{};
  if (unit == "%" && *number <= 100) {
    amount.millionths = static_cast<uint64_t>(*number * 1e4 + 1e-6);
  } else if (const std::optional<int> shift = unit_shift(unit)) {
    const double bytes = *number * static_cast<double>(uint64_t{1} << *shift);
    if (!(bytes < 0x1p60)) return std::nullopt;
    amount.bytes = static_cast<uint64_t>(bytes);
  } else if (!unit.empty()) {
    return std::nullopt;
  }
  // Refuses a bare number, and one so small that it would read as "none".
  return amount.is_set() || *number == 0 ? std::optional(amount) : std::nullopt;
}

template <typename Value>
bool assign(Value& field, Value value) {
  field = value;
  return true;
}

template <Amount Settings::*Field>
bool set_amount(std::string_view text, Settings& settings) {
  const std::optional<Amount> amount = parse_amount(text);
  return amount && assign(settings.*Field, *amount);
}

template <uint8_t Settings::*Field>
bool set_switch(std::string_view text, Settings& settings) {
  return (means_on(text) || means_off(text)) && assign<uint8_t>(settings.*Field, means_on(text));
}

bool set_growth(std::string_view text, Settings& settings) {
  if (means_on(text)) return assign(settings.growth, Growth::kOn);
  if (means_off(text)) return assign(settings.growth, Growth::kOff);
  if (is_any_of(text, {"auto"})) return assign(settings.growth, Growth::kAuto);
  return is_any_of(text, {"strict"}) && assign(settings.growth, Growth::kStrict);
}

bool set_blame(std::string_view text, Settings& settings) {
  if (is_any_of(text, {"window"})) return assign(settings.blame, Blame::kWindow);
  if (is_any_of(text, {"dump"})) return assign(settings.blame, Blame::kDump);
  const size_t colon = std::min(text.find(':'), text.size());
  if (is_any_of({text.data(), colon}, {"markers"})) {
    const char* const end = text.data() + text.size();
    uint8_t interval = 1;
    if (colon != text.size()) {
      const auto read = std::from_chars(text.data() + colon + 1, end, interval);
      if (read.ec != std::errc{} || read.ptr != end || interval == 0) return false;
    }
    settings.marker_interval = interval;
    return assign(settings.blame, Blame::kMarkers);
  }
  return is_any_of(text, {"sync"}) && assign(settings.blame, Blame::kSync);
}

bool set_stacks(std::string_view text, Settings& settings) {
  if (is_any_of(text, {"all"})) return assign(settings.stacks, StackCapture::kAll);
  return is_any_of(text, {"failures"}) && assign(settings.stacks, StackCapture::kFailures);
}

bool set_trace_size(std::string_view text, Settings& settings) {
  const std::optional<Amount> amount = parse_amount(text);
  return amount && amount->bytes >= kMinTraceSize && amount->bytes <= kMaxTraceSize &&
         assign(settings.requested_trace_size, amount->bytes);
}

// The folder and the run's name are read where they are used: see run_folder.h.
bool accept_any(std::string_view /*text*/, Settings& /*settings*/) { return true; }

constexpr const char* kAmounts = "a size with its unit, such as 8G, 7.5GiB or 8192M, or 50%";
constexpr const char* kSwitches = "1, 0, true, false, on, off, yes or no";

constexpr std::array<Setting, 10> kSettings = {{
    {"GPUSHIM_DIR", "--dir", "Where to save gpushim's recordings (traces)", "a folder", false,
     accept_any},
    {"GPUSHIM_RUN", "--run", "What to call the run; use the same on every node of a job", "a name",
     false, accept_any},
    {"GPUSHIM_GROWTH", "--growth",
     "Make TensorFlow and JAX allocate GPU memory as needed, not all at startup (auto does so for "
     "TensorFlow only; strict also refuses oversized requests)",
     "auto, on, strict or off", false, set_growth},
    {"GPUSHIM_LIMIT", "--limit", "The most memory that a process may use on each GPU", kAmounts,
     false, set_amount<&Settings::limit>},
    {"GPUSHIM_HEADROOM", "--headroom",
     "GPU memory to keep free, so that cuDNN and cuBLAS can start", kAmounts, false,
     set_amount<&Settings::headroom>},
    {"GPUSHIM_BLAME", "--blame",
     "How to find the kernel that crashed (window lists the unfinished ones; markers has the GPU "
     "record each one that finishes; dump reads a GPU core dump; sync waits after each, which is "
     "slow)",
     "window, markers, markers:8, dump or sync", false, set_blame},
    {"GPUSHIM_STACKS", "--stacks", "Which kernel launches have their call stack recorded",
     "all or failures", false, set_stacks},
    {"GPUSHIM_TRACE_SIZE", "--trace-size", "The size of each process's trace file",
     "a size from 1MiB to 1GiB, with its unit", false, set_trace_size},
    {"GPUSHIM_QUIET", "--quiet", "Print none of gpushim's own messages", kSwitches, true,
     set_switch<&Settings::quiet>},
    {"GPUSHIM_DISABLE", "--disable", "Turn gpushim off", kSwitches, true,
     set_switch<&Settings::disable>},
}};

}  // namespace

bool Setting::apply(std::string_view value, Settings& settings) const {
  value = trim(value);
  return value.empty() || parse(value, settings);
}

std::span<const Setting> all_settings() { return kSettings; }

const Setting* find_setting(std::string_view variable) {
  const auto found = std::find_if(kSettings.begin(), kSettings.end(),
                                  [&](const Setting& row) { return variable == row.variable; });
  return found == kSettings.end() ? nullptr : &*found;
}

}  // namespace gpushim::common
