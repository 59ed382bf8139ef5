#include "tools/base/cmd.h"

#include <gtest/gtest.h>

#include "tools/diagnosis/rerun.h"

namespace gpushim {
namespace {

TEST(CmdWord, KeepsTextFromActing) {
  EXPECT_EQ(cmd_word(R"(C:\work\train.py)"), R"(C:\work\train.py)");
  EXPECT_EQ(cmd_word(""), R"("")");
  EXPECT_EQ(cmd_word(R"(C:\My Files\)"), R"("C:\My Files\\")");
  EXPECT_EQ(cmd_word("a&calc"), R"("a&calc")");
  EXPECT_EQ(cmd_word(R"(a"&calc)"), R"(^"a\^"^&calc^")");
  EXPECT_EQ(cmd_word("%PATH%"), R"(^"^%PATH^%^")");
  EXPECT_EQ(cmd_word("a\ncalc"), R"(a\x0acalc)");
}

using enum Variable::Change;

TEST(Rerun, SetsVariablesAsCmdDoes) {
  const auto line = [](const Rerun& rerun, const std::vector<std::string>& words = {"x"}) {
    return command_line(rerun, {.words = words, .is_for_windows = true});
  };
  EXPECT_EQ(line({}, {"python", "my train.py"}), R"(gpushim run -- python "my train.py")");
  EXPECT_EQ(line({{}, {{"A", "1"}, {"B", "2"}}, {"tool", "--name", "kne=?k@@Y"}}),
            R"(set "A=1" && set "B=2" && tool --name kne=?k@@Y x)");
  EXPECT_EQ(line({.environment = {{"A", "1"}}}), R"(set "A=1" && x)");
  EXPECT_EQ(line({.environment = {{"A", "", kUnset}}}), R"(set "A=" && x)");
  EXPECT_EQ(line({.environment = {{"A", "", kNewFolder}}}, {}),
            R"(set "A=%TEMP%\gpushim-%RANDOM%")");
}

TEST(Rerun, KeepsTheJobsOwnSettingsAndFolderInAShell) {
  const JobCommand job{
      {"python", "a b.py"}, "/my work", {{"GPUSHIM_LIMIT", "8G"}, {"GPUSHIM_GROWTH", "on"}}};
  EXPECT_EQ(command_line({{{"GPUSHIM_GROWTH", "off"}}}, job),
            "cd '/my work' && gpushim run --limit 8G --growth off -- python 'a b.py'");
  EXPECT_EQ(command_line({.environment = {{"P", "/a b", kPrependFolder}}}, {{"x"}}),
            "P='/a b'${P:+:$P} x");
}

}  // namespace
}  // namespace gpushim
