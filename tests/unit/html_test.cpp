// What the page looks like is tested in a browser, in tests/user.
#include "tools/output/html/html.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>

#include "tests/unit/trace_builder.h"
#include "tools/facts/timeline.h"

namespace gpushim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string page_of(const Report& report) {
  std::ostringstream out;
  write_html(report, out);
  return out.str();
}

TEST(Html, StaysSmallWhenEveryStackIsDeepAndEveryNameGrowsOnEscaping) {
  TraceBuilder trace;
  for (uint32_t site = 0; site < 100; ++site) {
    std::vector<TraceBuilder::PythonLine> lines;
    for (uint32_t depth = 1; depth <= 50; ++depth) {
      lines.push_back({std::string(200, '<') + std::to_string(site), depth, "step"});
    }
    trace.launch("kernel_" + std::to_string(site), trace.python_stack(lines));
  }
  trace.fault("cuCtxSynchronize", 700);
  const std::string page = page_of(build_report({trace.write()}));
  EXPECT_LE(page.size(), kLargestHtml);
  EXPECT_THAT(page, HasSubstr(R"("abridged":true)"));
  EXPECT_THAT(page, HasSubstr(R"("kernel_99")"));
}

TEST(Html, KeepsAnOddSuspectAndAQuietStreamAmongThousandsOfLaunches) {
  TraceBuilder trace;
  format::EventRecord& odd = trace.launch("gather", {}, 4097);
  odd.flags = format::kLargestGrid;
  odd.detail.launch.previous_largest_grid = 4096;
  trace.stream = trace.add_stream(format::StreamKind::kNonBlocking);
  for (uint32_t blocks = 1; blocks <= 2000; ++blocks) {
    trace.launch("scale_" + std::to_string(blocks), {}, blocks);
  }
  trace.fault("cuCtxSynchronize", 700);
  const std::string page = page_of(build_report({trace.write()}));
  EXPECT_THAT(page, HasSubstr(R"json("largest grid so far (was 4096)")json"));
  EXPECT_THAT(page, HasSubstr(R"("left_out":1745)"));
  EXPECT_THAT(page, HasSubstr("\"GPU 0, stream 1 (default)\""));
}

TEST(Html, DoesWithoutATraceThatHasGoneSinceItWasRead) {
  const Report report = [] {
    TraceBuilder trace;
    trace.launch("gather");
    trace.fault("cuCtxSynchronize", 700);
    return build_report({trace.write()});
  }();
  EXPECT_THAT(page_of(report), HasSubstr(R"("label":"gather")"));
}

TEST(Timeline, SuspectsOnlyUnfinishedWorkOnTheContextThatBroke) {
  TraceBuilder builder;
  builder.launch("finished");
  builder.at<format::ContextRecord>(1).finished_before = ++builder.epoch;
  builder.launch("refused").result = 1;
  builder.launch("guilty");
  builder.fault("cuCtxSynchronize", 700).time += kSecond;
  builder.context = builder.add_context(1);
  builder.stream = builder.add_stream(format::StreamKind::kNonBlocking);
  builder.launch("elsewhere");
  const Trace trace = builder.load();
  std::vector<Fate> fates;
  for (const TimelineEvent& event : find_timeline(trace)) fates.push_back(event.fate);
  EXPECT_THAT(fates,
              ElementsAre(Fate::kFinished, Fate::kFailed, Fate::kSuspect, Fate::kUnconfirmed));
}

}  // namespace
}  // namespace gpushim
