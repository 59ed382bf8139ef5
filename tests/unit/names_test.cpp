// From a trace's bytes to words on a screen.
#include "tools/symbols/names.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdio>
#include <deque>
#include <random>

#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/symbols/python_lines.h"
#include "tools/symbols/user_code.h"

namespace gpushim {
namespace {

using namespace std::string_view_literals;

TEST(Names, AreDemangledOnlyIfTheyAreMangled) {
  EXPECT_EQ(demangled("_Z6reduceIfEvPT_i"), "void reduce<float>(float*, int)");
  for (const char* name : {"f", "triton_poi_fused_add_0", "_Z", "_Zbroken", ""}) {
    EXPECT_EQ(demangled(name), name);
  }
}

TEST(Names, StayMangledIfTheyStandForTerabytes) {
  // Each parameter is a pair of the one before it.
  std::string name = "_Z4bomb1A1BIS_S_E";
  for (const char part : "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"sv) {
    name += std::string("S0_IS") + part + "_S" + part + "_E";
    if (part == '1') {
      EXPECT_EQ(demangled(name), "bomb(A, B<A, A>, B<B<A, A>, B<A, A> >)");
    }
  }
  EXPECT_EQ(demangled(name), name);
  EXPECT_EQ(short_kernel_name(name), "bomb");
}

TEST(Names, OfFunctionsLoseTheirTypes) {
  const std::pair<const char*, const char*> names[] = {
      {"main", "main"},
      {"std::vector<int> ns::Model<float>::step<2>(int) const", "ns::Model::step"},
      {"(anonymous namespace)::run(char**) [clone .cold]", "run"},
      {"ns::Less::operator()(int, int) const", "ns::Less::operator()"},
      {"ns::operator<<(std::ostream&, int)", "ns::operator<<"}};
  for (const auto& [whole, brief] : names) EXPECT_EQ(short_function_name(whole), brief);
}

TEST(Names, OfKernelsKeepWhatTellsThemApart) {
  const std::pair<const char*, const char*> names[] = {
      {"void ns::reduce<float, 4>(float*, int)", "reduce<float, 4>"},
      {"ampere_sgemm_128x64_nn", "ampere_sgemm_128x64_nn"},
      {"void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, "
       "std::array<char*, 3ul> >(int, at::native::CUDAFunctor_add<float>, std::array<char*, 3ul>)",
       "vectorized_elementwise_kernel<CUDAFunctor_add>"}};
  for (const auto& [whole, brief] : names) EXPECT_EQ(short_kernel_name(whole), brief);
  EXPECT_EQ(short_kernel_name("_ZN7cutlass7Kernel2I" + std::string(2000, 'x')), "Kernel2");
}

// What CPython 3.9, 3.10 and 3.13 give for one function: a loop on lines 2 and 3, and a call that
// spans lines 204 and 205.
TEST(PythonLines, MatchTheInterpretersOwn) {
  using Starts = std::vector<std::pair<int32_t, uint32_t>>;
  const Starts old_starts = {{0, 2}, {6, 2}, {8, 3}, {16, 3}, {18, 204}, {20, 205}, {22, 204}};
  const std::tuple<uint32_t, std::string_view, Starts> tables[] = {
      {309, "\x00\x01\x08\x01\x0a\x7f\x00\x4a\x02\x01\x02\xff"sv, old_starts},
      {310, "\x08\x01\x0a\x01\x00\x7f\x02\x4a\x02\x01\x04\xff"sv, old_starts},
      {313,
       "\x80\x00\xdb\x0d\x0e\x88\x01\xdc\x08\x09\x88\x21\x8e\x04\xf1\x03\x00\x0e\x0f\xf4\x54\x06"
       "\x00\x0c\x0d\xd8\x08\x09\xf3\x03\x01\x0c\x0b\xf0\x00\x01\x05\x0b"sv,
       {{0, 1}, {2, 2}, {12, 3}, {36, 3}, {38, 2}, {42, 204}, {52, 205}, {54, 204}, {1000, 0}}}};
  for (const auto& [version, table, starts] : tables) {
    EXPECT_EQ(python_line(version, table, 1, -1), 1);
    for (const auto& [position, line] : starts) {
      EXPECT_EQ(python_line(version, table, 1, position), line) << version << " at " << position;
    }
  }
}

TEST(PythonLines, HaveNamesOfEveryWidth) {
  EXPECT_EQ(python_string("caf\xe9", 1), "café");
  EXPECT_EQ(python_string("\x21\x6a\x8b\x57", 2), "模型");
  EXPECT_EQ(python_string("\x25\xf5\x01\x00"sv, 4), "\U0001F525");
  EXPECT_EQ(python_string("\xff\xdc", 2), "\xff");
}

TEST(UserLine, IsNeverTheInterpretersOrTheCLibrarys) {
  const auto place_in = [](const std::vector<std::string>& paths) {
    std::deque<Module> modules;
    std::deque<NativeCall> calls;
    for (const std::string& path : paths) {
      calls.push_back({calls.empty() ? nullptr : &calls.back(),
                       &modules.emplace_back(os::ModuleIdentity{path, "", 0, 0}), 0x10});
    }
    const std::optional<Frame> frame = user_frame({&calls.back()});
    return frame ? place_text(*frame, "") : "none";
  };
  for (const char* runtime :
       {"/opt/conda/bin/python3.12", "/opt/py/lib/libpython3.13t.so.1.0", "/opt/glibc/libc.so.6",
        "/opt/conda/lib/libffi.so.8", "/src/cpython/python", "C:/conda/python312.dll",
        "/opt/py/lib-dynload/_struct.so"}) {
    EXPECT_EQ(place_in({runtime}), "none") << runtime;
    EXPECT_EQ(place_in({"/job/python_ops.so", runtime}), "python_ops.so+0x10") << runtime;
    EXPECT_EQ(place_in({"/x/site-packages/libtorch.so", runtime}), "libtorch.so+0x10") << runtime;
  }
}

TEST(Places, AreAsShortAsTheyCanBe) {
  EXPECT_EQ(place_text({"step", "/job/model/a.py", 3, {}}, "/job"), "model/a.py:3 in step");
  EXPECT_EQ(place_text({"step", "/job2/a.py", 3, {}}, "/job"), "/job2/a.py:3 in step");
  EXPECT_EQ(place_text({"ns::f(int)", "", 0, "/opt/libops.so", 0x1a2b}, ""),
            "libops.so+0x1a2b in ns::f");
}

TEST(Escapes, LeaveWritingAloneAndDisarmTheRest) {
  EXPECT_EQ(printable("données/模型 \U0001F525"), "données/模型 \U0001F525");
  EXPECT_EQ(printable("\x1b[2J\n\x7f\0"sv), R"(\x1b[2J\x0a\x7f\x00)");
  // A C1 control, an overlong escape, a surrogate, and a character that was cut short.
  EXPECT_EQ(printable("\xc2\x9b \xc0\x9b \xed\xa0\x80 \xe6\xa8"),
            R"(\xc2\x9b \xc0\x9b \xed\xa0\x80 \xe6\xa8)");
  EXPECT_EQ(clipped("模型模型模型", 5), "模型...");
}

TEST(Escapes, GiveWordsThatBashReadsBack) {
  constexpr std::string_view kLetters = "a1f ~*?#=!$`\\\"'(){};&|<>\n\t\x1b\x7f\xc3\xa9\xff";
  std::mt19937 random(1);
  std::vector<std::string> words(500);
  std::string wanted;
  for (std::string& word : words) {
    for (size_t count = random() % 6; count > 0; --count)
      word += kLetters[random() % kLetters.size()];
    wanted += word + '/';
  }
  const std::string script = "printf %s/ " + shell_command(words);
  EXPECT_EQ(printable(script), script);
  std::FILE* shell =
      popen(("bash -c " + shell_word(script)).c_str(), "r");  // NOLINT(bugprone-command-processor)
  ASSERT_NE(shell, nullptr);
  std::string found(2 * wanted.size(), '\0');
  found.resize(std::fread(found.data(), 1, found.size(), shell));
  EXPECT_EQ(pclose(shell), 0);
  EXPECT_EQ(found, wanted);
}

TEST(Words, RoundAtTheEdgesOfTheirUnits) {
  EXPECT_EQ(bytes_text(1023), "1023 B");
  EXPECT_EQ(bytes_text((1 << 20) - 1), "1.0 MiB");
  EXPECT_EQ(bytes_text(UINT64_MAX), "16.0 EiB");
  EXPECT_EQ(duration_text(59'999'999'999), "59.9 s");
  EXPECT_EQ(duration_text(8040'000'000'000), "2h14m");
  EXPECT_EQ(number_text(48'000'100), "48,000,100");
  EXPECT_EQ(dimensions_text({4, 1, 2}), "4x1x2");
  EXPECT_EQ(counted(1, "launch", "launches"), "1 launch");
}

}  // namespace
}  // namespace gpushim
