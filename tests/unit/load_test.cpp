// The reader takes anything: what can be recovered, or a message that names the cause.
#include "tools/trace/load.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>
#include <sstream>

#include "tests/unit/trace_builder.h"
#include "tools/output/text/text.h"
#include "tools/trace/runs.h"

namespace gpushim {
namespace {

using format::FileHeader;
using format::Section;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Load : public testing::Test {
 protected:
  Load() {
    builder.launch("gather",
                   builder.python_stack({{"model.py", 7, "forward"}, {"train.py", 3, "main"}}));
    builder.fault("cuStreamSynchronize", 700, builder.native_stack({"/gone/a.so", "/gone/b.so"}));
    builder.end(format::Ending::kSignalled, 6);
  }

  template <typename Change>
  std::string with_header(Change change) const {
    std::string bytes = builder.bytes();
    FileHeader header;
    std::memcpy(&header, bytes.data(), sizeof header);
    change(header);
    std::memcpy(bytes.data(), &header, sizeof header);
    return bytes;
  }

  // As a writer whose records in this section were `width` bytes long would have made the trace.
  std::string with_width(Section which, uint32_t width) const {
    const std::string old = builder.bytes();
    std::string records;
    const std::string bytes = with_header([&](FileHeader& header) {
      format::SectionHeader& section = header.sections[static_cast<size_t>(which)];
      for (uint32_t index = 0; index < section.count; ++index) {
        std::string record =
            old.substr(section.offset + index * section.record_size, section.record_size);
        record.resize(width, '\xff');
        records += record;
      }
      section.offset = old.size();
      section.record_size = width;
    });
    return bytes + records;
  }

  std::string file(const std::string& bytes) const {
    return write_file(folder / "x.gpushim", bytes);
  }
  Report report_of(const std::string& bytes) const { return build_report({file(bytes)}); }

  TraceBuilder builder;
  TemporaryFolder folder;
};

TEST_F(Load, NamesTheFileAndWhyItCannotBeRead) {
  const auto expect_reason = [&](const std::string& bytes, const char* reason) {
    EXPECT_THAT(report_of(bytes).unreadable,
                ElementsAre(AllOf(HasSubstr("x.gpushim"), HasSubstr(reason))));
  };
  expect_reason("", "empty");
  expect_reason(
      "\x7f"
      "ELF and so on",
      "not a gpushim trace");
  expect_reason(std::string(8192, '\0'), "header was never written");
  expect_reason("\x1f\x8b\x08 and so on", "gunzip");
  expect_reason("GPUSHIM\r\n and so on", "as text");
  expect_reason(builder.bytes().substr(0, 100), "truncated");
  expect_reason(builder.bytes().substr(0, sizeof(FileHeader) + 8), "truncated");
  expect_reason(with_header([](FileHeader& header) { header.version = format::kVersion + 1; }),
                "use a newer one");
}

TEST_F(Load, RecoversWhatATruncatedTraceHoldsAndNeverClearsTheGpu) {
  const std::string whole = builder.bytes();
  size_t faults = 0;
  for (size_t size = sizeof(FileHeader) + sizeof builder.process; size < whole.size(); size += 61) {
    const Report report = report_of(whole.substr(0, size));
    ASSERT_EQ(report.processes.size(), 1) << size;
    EXPECT_EQ(report.subject().pid, 100);
    EXPECT_THAT(report.warnings, Contains(HasSubstr("is truncated")));
    EXPECT_THAT(report.verdict.id(), testing::AnyOf("unknown", "kernel-fault")) << size;
    faults += report.subject().failure ? 1 : 0;
  }
  EXPECT_GT(faults, 0);
}

TEST_F(Load, SkipsFieldsAndSectionsThatANewerWriterAdded) {
  for (const Section section : {Section::kProcess, Section::kPythonFrames, Section::kEvents}) {
    const Report report =
        report_of(with_width(section, builder.load().section(section).record_size + 24));
    EXPECT_THAT(report.warnings, ElementsAre());
    EXPECT_EQ(report.subject().window.suspects.at(0).stack.python_frames().at(1).function, "main");
  }
  const Report report = report_of(with_header([](FileHeader& header) {
    header.sections[header.section_count++] = {sizeof header, 8, 1, 1, 0, 0};
  }));
  EXPECT_THAT(report.warnings, ElementsAre());
  EXPECT_EQ(report.verdict.id(), "kernel-fault");
}

TEST_F(Load, SuppliesZerosForFieldsThatAnOlderWriterLacked) {
  const Trace trace = load_trace(file(with_width(Section::kKernels, sizeof(format::Text))));
  EXPECT_EQ(trace.text(trace.kernels.at(0).name), "gather");
  EXPECT_EQ(trace.kernels.at(0).largest_grid, 0);
  EXPECT_EQ(trace.damage, "");
}

TEST_F(Load, TrustsNoSectionsPlaceOrSize) {
  using Change = void (*)(format::SectionHeader&);
  const std::array<Change, 4> changes = {
      [](auto& section) { section.offset = UINT64_MAX - 8; },
      [](auto& section) { section.record_size = UINT32_MAX; },
      [](auto& section) { section.record_size = 0; },
      [](auto& section) { section = {sizeof(FileHeader), 1, UINT32_MAX, UINT32_MAX, 0, 0}; }};
  for (size_t index = 1; index < static_cast<size_t>(Section::kCount); ++index) {
    for (const Change change : changes) {
      const Report report =
          report_of(with_header([&](FileHeader& header) { change(header.sections[index]); }));
      ASSERT_THAT(report.unreadable, ElementsAre()) << "section " << index;
      std::ostringstream out;
      write_text(report, {.full = true}, out);
      EXPECT_THAT(out.str(), HasSubstr("pid 100"));
    }
  }
}

TEST_F(Load, CutsAStackThatCallsItself) {
  builder.at<format::PythonFrameRecord>(1).caller = 2;
  const Report report = report_of(builder.bytes());
  EXPECT_EQ(report.subject().window.suspects.at(0).stack.python_frames().size(), 2);
  EXPECT_THAT(report.warnings, Contains(HasSubstr("is damaged")));
}

TEST_F(Load, BoundsRecordsThatAllNameOneLongText) {
  const format::Text huge = builder.text(std::string(1 << 20, 'x'));
  for (int count = 0; count < 1000; ++count) builder.append<format::KernelRecord>().name = huge;
  const Trace trace = builder.load();
  EXPECT_LT(trace.kernels.size(), 20);
  EXPECT_TRUE(trace.has_lost_records);
}

TEST_F(Load, BoundsALongGraphLaunchedFromManyPlaces) {
  constexpr format::Id kMany = 4000;
  TraceBuilder trace;
  for (format::Id id = 0; id < kMany; ++id) {
    trace.append<format::GraphNodeRecord>().previous = id;
    const format::Stacks place = trace.python_stack({{"train.py", id + 1, "main"}});
    trace.event(format::EventKind::kGraphLaunch, "cuGraphLaunch", place).detail.graph.last_node =
        kMany;
  }
  trace.fault("cuCtxSynchronize", 700);
  EXPECT_TRUE(report_of(trace.bytes()).subject().window.is_incomplete);
}

TEST_F(Load, OneBadTraceDoesNotSpoilItsRun) {
  write_file(folder / "run/a.gpushim", "junk");
  write_file(folder / "run/._b.gpushim", "what macOS adds to a copy");
  builder.write(folder / "run/b.gpushim");
  const Report report = build_report(find_traces({folder.path()}, false));
  EXPECT_EQ(report.verdict.id(), "kernel-fault");
  EXPECT_THAT(report.warnings,
              AllOf(Contains(HasSubstr("a.gpushim")), Not(Contains(HasSubstr("._b")))));
}

TEST_F(Load, OrdersRunsByWhenTheyBeganNotWhenTheyWereCopied) {
  builder.write(folder / "newer/x.gpushim");
  builder.process.started_unix_ns -= kSecond;
  builder.write(folder / "older/x.gpushim");
  EXPECT_THAT(runs_in(folder.path()), ElementsAre(folder / "older", folder / "newer"));
}

TEST_F(Load, FillsInAnEndingOnlyIfThereIsNone) {
  const std::string aborted = builder.write(folder / "aborted.gpushim");
  builder.end(format::Ending::kUnrecorded);
  const std::string vanished = builder.write(folder / "vanished.gpushim");
  for (const std::string& path : {aborted, vanished})
    record_ending(path, format::Ending::kSignalled, 9, 1);
  EXPECT_EQ(load_process_record(aborted).ending_code, 6);
  EXPECT_EQ(load_process_record(vanished).ending_code, 9);
}

}  // namespace
}  // namespace gpushim
