// The tables of causes and errors, and what is made from them.
#include "tools/output/reference/reference.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "tools/base/words.h"
#include "tools/diagnosis/cause_table.h"
#include "tools/trace/cuda_errors.h"
#include "tools/trace/error_table.h"

namespace gpushim {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string contents(const std::filesystem::path& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

// On one line, so that a test need not know where it wraps.
std::string explained(std::string_view what) {
  std::ostringstream out;
  Page page(out, false);
  if (!reference::explain(what, page)) return "nothing";
  std::istringstream words(out.str());
  return joined({std::istream_iterator<std::string>(words), {}}, " ");
}

// The string that follows each `lead` in the reader's source.
std::vector<std::string> literals_after(const std::string& lead) {
  std::vector<std::string> found;
  for (const auto& file : std::filesystem::recursive_directory_iterator("tools")) {
    const std::string text = file.path().extension() == ".cpp" ? contents(file) : "";
    for (size_t at = text.find(lead + '"'); at != text.npos; at = text.find(lead + '"', at)) {
      at += lead.size() + 1;
      found.push_back(text.substr(at, text.find('"', at) - at));
    }
  }
  return found;
}

class Sources : public testing::Test {
  void SetUp() override {
    if (!std::filesystem::exists("docs/causes.md"))
      GTEST_SKIP() << "not run from the project's root";
  }
};

TEST_F(Sources, TheManualHasTheTablesAsTheyAreNow) {
  EXPECT_TRUE(contents("docs/causes.md").ends_with(reference::causes_markdown()))
      << "run `make manual`";
  EXPECT_TRUE(contents("docs/errors.md").ends_with(reference::errors_markdown()))
      << "run `make manual`";
}

TEST_F(Sources, EveryCauseAndKindThatARuleGivesIsInTheTable) {
  for (const std::string& id : literals_after("Cause(")) EXPECT_EQ(row_of(id.c_str()).cause.id, id);
  const std::string manual = reference::causes_markdown();
  const std::vector<std::string> kinds = literals_after("verdict.kind = ");
  EXPECT_FALSE(kinds.empty());
  for (const std::string& kind : kinds)
    EXPECT_TRUE(contains(manual, "| `" + kind + "` |")) << kind << " is not in cause_table.cpp";
}

TEST(Explain, GivesACausesEntryWithoutItsMarkup) {
  EXPECT_THAT(explained("stub-driver"), AllOf(HasSubstr("Error 34"), HasSubstr("Fix Remove the")));
  for (const CauseRow& row : all_causes())
    EXPECT_THAT(explained(row.cause.id), AllOf(HasSubstr(row.title), Not(HasSubstr("]("))));
  EXPECT_EQ(explained("no-such-cause"), "nothing");
}

TEST(Explain, TakesAnErrorsNameNumberOrMessage) {
  for (const char* what :
       {"802", "CUDA error 802", "CUDA_ERROR_SYSTEM_NOT_READY", "cudaerrorsystemnotready",
        "system not yet initialized",
        "RuntimeError: cudaGetDeviceCount(). Error 802: system not yet initialized"}) {
    EXPECT_THAT(explained(what),
                AllOf(HasSubstr("CUDA 802"), HasSubstr("gpushim explain fabric-manager")))
        << what;
  }
  EXPECT_THAT(explained("4"), AllOf(HasSubstr("CUDA 4:"), HasSubstr("gpushim explain nccl 4")));
  EXPECT_THAT(explained("cudnn 4"), HasSubstr("CUDNN_STATUS_INTERNAL_ERROR"));
  EXPECT_THAT(explained("NVRM: Xid (PCI:0000:01:00): 79, pid=4"), HasSubstr("fell off"));
  EXPECT_THAT(explained("ncclSystemError"), HasSubstr("NCCL 2"));
  EXPECT_THAT(explained("no-device/hidden"), HasSubstr("CUDA_VISIBLE_DEVICES"));
  EXPECT_THAT(explained("RuntimeError: received 0 items of ancdata"), HasSubstr("ulimit -n"));
  EXPECT_THAT(explained("CUDA out of memory"),
              AllOf(HasSubstr("other-process"), HasSubstr("out-of-memory")));
  for (const char* what : {"0", "-1", "12345", "99999999999999999999", "error", " ", "cublas 802"})
    EXPECT_EQ(explained(what), "nothing") << what;
}

TEST(Explain, TakesWhatPeopleCallAFailure) {
  EXPECT_THAT(explained("OOM"), AllOf(HasSubstr("out-of-memory"), HasSubstr("host-memory")));
  EXPECT_THAT(explained("exit code 137"), HasSubstr("[killed]"));
  EXPECT_THAT(explained("Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7)"),
              HasSubstr("[hang]"));
  for (const char* what : {"oom", "segfault", "137", "deadlock", "nccl"})
    EXPECT_THAT(explained(what), AllOf(HasSubstr("Cause"), Not(HasSubstr("Unknown cause"))))
        << what;
}

TEST(Errors, EachThatTheHeadersHaveIsInTheTableUnderARealCause) {
  for (int32_t code = 1; code < 1000; ++code)
    EXPECT_TRUE(error_name(code).empty() || known_cuda_error(code) != nullptr) << error_name(code);
  for (const KnownError& error : known_errors()) {
    const std::string cause(error.cause);
    EXPECT_TRUE(cause.empty() || row_of(cause.c_str()).cause.id == cause) << cause;
    for (const std::string& name : error.names)
      EXPECT_THAT(explained(name), HasSubstr(error.meaning)) << name;
  }
}

}  // namespace
}  // namespace gpushim
