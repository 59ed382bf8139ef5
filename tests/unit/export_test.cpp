// The exports of real processes are tested in tests/user.
#include "tools/output/export/export.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>

#include "tests/unit/trace_builder.h"
#include "tools/output/json/json.h"
#include "tools/platform/host.h"

namespace gpushim {
namespace {

using testing::HasSubstr;

TEST(Export, NamesTheErrorsOfLibraries) {
  const std::vector<std::tuple<std::string, int32_t, std::string>> errors = {
      {"cublasCreate_v2", 3, "CUBLAS_STATUS_ALLOC_FAILED"},
      {"cublasLtCreate", 1, "CUBLAS_STATUS_NOT_INITIALIZED"},
      {"cudnnCreate", 4000, "CUDNN_STATUS_INTERNAL_ERROR"},
      {"cusolverDnCreate", 7, "CUSOLVER_STATUS_INTERNAL_ERROR"},
      {"cusparseCreate", 2, "CUSPARSE_STATUS_ALLOC_FAILED"},
      {"cufftCreate", 5, "CUFFT_INTERNAL_ERROR"},
      {"ncclAllReduce", 4, "ncclInvalidArgument"}};
  for (const auto& [call, status, name] : errors) {
    TraceBuilder builder;
    if (call.starts_with("nccl")) {
      format::NoteRecord& note = builder.note(format::NoteKind::kNcclError, call, "invalid root");
      note.number = status;
    } else {
      auto& handle = builder.append<format::HandleRecord>();
      handle = {builder.text(call), status, 0, 1, {}, builder.thread, 1, builder.now, 0, {}, 1, 1};
      handle.left = builder.now;
    }
    builder.end(format::Ending::kExited, 1);
    const Trace trace = builder.load();
    Symbols symbols;
    TraceSymbols names(trace, symbols);
    const Process process = analyse(trace, symbols, os::now());
    const ForEachTrace for_each = [&](const auto& add) { add({trace, names, process, 1}); };

    std::ostringstream lines, timeline, report;
    write_json_lines(for_each, lines);
    write_perfetto(for_each, timeline);
    write_json(build_report({builder.write()}), report);
    EXPECT_THAT(lines.str(), HasSubstr(R"("name":")" + name + '"'));
    EXPECT_THAT(report.str(), HasSubstr(R"("name":")" + name + '"'));
    EXPECT_THAT(timeline.str(), HasSubstr(name + " (" + std::to_string(status) + ')'));
  }
}

}  // namespace
}  // namespace gpushim
