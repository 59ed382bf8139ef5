#include "shim/common/settings.h"

#include <gtest/gtest.h>

#include <optional>
#include <string>

namespace gpushim::format {
namespace {

constexpr uint64_t kGib = uint64_t{1} << 30;

std::optional<Settings> with(const char* variable, const std::string& value) {
  Settings settings{};
  return common::find_setting(variable)->apply(value, settings) ? std::optional(settings)
                                                                : std::nullopt;
}

std::optional<uint64_t> limit_on_16_gib(const std::string& value) {
  const std::optional<Settings> settings = with("GPUSHIM_LIMIT", value);
  return settings ? std::optional(settings->limit.of(16 * kGib)) : std::nullopt;
}

TEST(Settings, TakeASizeHoweverItIsTyped) {
  for (const char* typed : {"8G", "8gb", "8 GiB", "8Gi", "8192M", "8.0g", "08G", "8388608k",
                            "8589934592B", "50%", "50 %", "50.0%", " 8G ", "8G\r", "8\tG", "\"8G\"",
                            "'8 GB'", "8\xc2\xa0GB", "8\xe2\x80\xafGiB"}) {
    EXPECT_EQ(limit_on_16_gib(typed), 8 * kGib) << typed;
  }
  EXPECT_EQ(limit_on_16_gib("7.5G"), 15 * kGib / 2);
  EXPECT_EQ(limit_on_16_gib(".5T"), 512 * kGib);
  EXPECT_EQ(limit_on_16_gib("12.5%"), 2 * kGib);
  for (const char* typed : {"", " ", "0", "0G", "None", "OFF"}) {
    EXPECT_EQ(limit_on_16_gib(typed), 0) << typed;
  }
}

TEST(Settings, RefuseASizeThatIsAmbiguousOrImpossible) {
  for (const char* typed :
       {"8", "0.5", "7,5G", "8,192M", "8 192M", "1.2.3G", "-8G", "1e9", "8GG", "8Gbit", "G", "101%",
        "0.1B", "0x10M", "99999999999999999999T", "nan", "8G # note"}) {
    EXPECT_EQ(limit_on_16_gib(typed), std::nullopt) << typed;
  }
  for (const char* typed : {"0", "1023K", "2G", "50%", "none"}) {
    EXPECT_FALSE(with("GPUSHIM_TRACE_SIZE", typed)) << typed;
  }
  EXPECT_EQ(with("GPUSHIM_TRACE_SIZE", "1 gb").value().trace_size(), kGib);
}

TEST(Settings, TakeWordsInAnyCase) {
  for (const char* typed : {"1", "True", "ON", "yes\r"}) {
    EXPECT_EQ(with("GPUSHIM_QUIET", typed).value().quiet, 1) << typed;
  }
  for (const char* typed : {"0", "FALSE", "Off", "no", ""}) {
    EXPECT_EQ(with("GPUSHIM_DISABLE", typed).value().disable, 0) << typed;
  }
  EXPECT_EQ(with("GPUSHIM_GROWTH", "Strict").value().growth, Growth::kStrict);
  EXPECT_EQ(with("GPUSHIM_GROWTH", " AUTO").value().growth, Growth::kAuto);
  EXPECT_EQ(with("GPUSHIM_GROWTH", "false").value().growth, Growth::kOff);
  EXPECT_EQ(with("GPUSHIM_BLAME", " MARKERS").value().blame, Blame::kMarkers);
  EXPECT_EQ(with("GPUSHIM_STACKS", "Failures").value().stacks, StackCapture::kFailures);
  EXPECT_FALSE(with("GPUSHIM_QUIET", "2"));
  EXPECT_FALSE(with("GPUSHIM_BLAME", "mark"));
}

}  // namespace
}  // namespace gpushim::format
