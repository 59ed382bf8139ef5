#include "tools/base/cmd.h"

#include <gtest/gtest.h>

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

TEST(CmdCommand, SetsVariablesAsCmdDoes) {
  const std::vector<std::string> words = {"python", "my train.py"};
  EXPECT_EQ(cmd_command("gpushim run --", words), R"(gpushim run -- python "my train.py")");
  EXPECT_EQ(cmd_command("A=1 B=2 tool --name 'kne=?k@@Y'", {"x"}),
            R"(set "A=1" && set "B=2" && tool --name kne=?k@@Y x)");
  EXPECT_EQ(cmd_command("A=1", {"x"}), R"(set "A=1" && x)");
  EXPECT_EQ(cmd_command("env -u A", {"x"}), R"(set "A=" && x)");
  EXPECT_EQ(cmd_command("A=$(mktemp -d)", {}), R"(set "A=%TEMP%\gpushim-%RANDOM%" && COMMAND)");
}

}  // namespace
}  // namespace gpushim
