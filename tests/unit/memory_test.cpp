// What takes too long to show in an end-to-end test, or needs a trace that no job would write.
#include <gmock/gmock.h>

#include <random>
#include <sstream>

#include "tests/unit/trace_builder.h"
#include "tools/base/words.h"
#include "tools/diagnosis/job/report.h"
#include "tools/facts/memory_findings.h"
#include "tools/facts/memory_leak_lines.h"
#include "tools/output/json/json.h"
#include "tools/output/text/text.h"

namespace gpushim {
namespace {

// A hundred steps, each of which takes 1 GiB for a while on top of what `floor_mib` gives.
std::string rise_in(uint64_t step_seconds, uint64_t (*floor_mib)(uint64_t step)) {
  DeviceMemory device;
  for (uint64_t step = 0; step < 100; ++step) {
    const uint64_t floor = floor_mib(step) << 20;
    const MemoryPoint point = {
        step * step_seconds * 1'000'000'000, floor, floor, floor + (1 << 30), {}};
    device.series.push_back(point);
    if (point.highest_bytes <= device.peak_bytes) continue;
    device.peak_bytes = point.highest_bytes;
    device.peak_elapsed_ns = point.elapsed_ns;
  }
  return rise_text(device);
}

TEST(MemoryRise, IsToldWhenTheFloorRisesAllRun) {
  EXPECT_THAT(rise_in(3600, [](uint64_t step) { return 2000 + 50 * step; }),
              testing::HasSubstr("rose steadily"));
}

TEST(MemoryRise, IsNotWarmingUpNorOneJumpNorAShortRun) {
  EXPECT_EQ(
      rise_in(3600, [](uint64_t step) { return 1000 * std::min<uint64_t>(step, 8) + step / 10; }),
      "");
  EXPECT_EQ(rise_in(3600, [](uint64_t step) -> uint64_t { return step < 90 ? 2000 : 9000; }), "");
  EXPECT_EQ(rise_in(0, [](uint64_t step) { return 2000 + 50 * step; }), "");
}

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::vector<Store> stores_in(std::string_view source, std::string_view holder) {
  return find_stores(split(source, '\n'), holder);
}

TEST(LeakLines, FollowANamedValueToItsAssignment) {
  EXPECT_THAT(stores_in("loss = f(x)\nprint(loss)\nkept.append(loss)", "kept"),
              ElementsAre(Store{3, 1}));
  EXPECT_THAT(stores_in("out, _ = f(x)\ng(out=1)\nself.seen[i] = out.logits", "Model.seen"),
              ElementsAre(Store{3, 1}));
  EXPECT_THAT(stores_in("loss = f(x)\ntotal = total + loss", "total"), ElementsAre(Store{2, 1}));
  EXPECT_THAT(stores_in("kept += [model(x)]", "kept"), ElementsAre(Store{1, 1}));
  EXPECT_THAT(stores_in("out = 1\ndef hook(out):\n  kept.append(out)", "kept"),
              ElementsAre(Store{3, 0}));
}

TEST(LeakLines, TellKeysApartAndIgnoreLookAlikes) {
  EXPECT_THAT(stores_in("logs['a'].append(f())\nlogs[\"b\"].append(g())", "logs['b']"),
              ElementsAre(Store{2, 2}));
  EXPECT_THAT(stores_in("kept = []\n# kept.append(x)\nunkept.append(x)\nif kept[0] == 1: f(kept)\n"
                        "kept[",
                        "kept"),
              IsEmpty());
}

constexpr const char* kJaxError = "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 3GiB";

// It has all 16 GiB, with 11 in use and no hole of 3.
format::PoolRecord& add_jax_pool(TraceBuilder& trace) {
  trace.hold(format::kXla, 16 * kGib);
  auto& pool = trace.append<format::PoolRecord>();
  pool.time = pool.last_failure = trace.now;
  pool.framework = format::Framework::kJax;
  pool.census = format::Census::kWhole;
  pool.has_figures = 1;
  pool.in_use_bytes = pool.bytes_by_role[0] = 11 * kGib;
  pool.reserved_bytes = 16 * kGib;
  pool.largest_free_bytes = 2 * kGib;
  return pool;
}

Verdict verdict_after(TraceBuilder& trace, const char* type, const char* message) {
  trace.raise(type, message);
  trace.end(format::Ending::kExited, 1);
  return build_report({trace.write()}).verdict;
}

TEST(Pool, FragmentationIsAlsoMendedByASmallerBatch) {
  TraceBuilder trace;
  add_jax_pool(trace).framework = format::Framework::kTorch;
  const Verdict verdict =
      verdict_after(trace, "OutOfMemoryError", "CUDA out of memory. Tried to allocate 3.00 GiB.");
  ASSERT_EQ(verdict.kind, "fragmentation");
  EXPECT_THAT(verdict.advice,
              testing::Contains(testing::Field(&Advice::text, HasSubstr("smaller batch"))));
}

TEST(Pool, JaxsHolesAreNoFragmentationIfItsResultsCouldNotFit) {
  TraceBuilder fragmented, overfull;
  add_jax_pool(fragmented);
  EXPECT_EQ(verdict_after(fragmented, "JaxRuntimeError", kJaxError).kind, "fragmentation");
  add_jax_pool(overfull).bytes_by_role[0] = 18 * kGib;
  const Verdict verdict = verdict_after(overfull, "JaxRuntimeError", kJaxError);
  EXPECT_EQ(verdict.kind, "");
  EXPECT_THAT(verdict.evidence, testing::Contains(HasSubstr("2.0 GiB short")));
  EXPECT_THAT(verdict.advice.at(0).text, HasSubstr("return fewer or smaller arrays"));
}

TEST(Pool, ABlockThatRoundsToTheRequestIsSaidToBeTooSmall) {
  TraceBuilder trace;
  add_jax_pool(trace).largest_free_bytes = 3 * kGib - 256;
  EXPECT_THAT(verdict_after(trace, "JaxRuntimeError", kJaxError).evidence,
              testing::Contains(HasSubstr("the largest cached block is slightly too small")));
}

TEST(Pool, AHoleInJaxThatJustFitsIsNotSaidToBeInPieces) {
  TraceBuilder trace;
  add_jax_pool(trace).largest_free_bytes = 3 * kGib;
  EXPECT_THAT(verdict_after(trace, "JaxRuntimeError", kJaxError).evidence,
              testing::Contains(HasSubstr("not counting the same computation's other buffers")));
}

TEST(Pool, OneThatTheJobGotOverSaysNothingOfItsEnd) {
  TraceBuilder other_error, other_framework;
  add_jax_pool(other_error);
  EXPECT_EQ(verdict_after(other_error, "KeyError", "'label'").cause, Cause::kFrameworkError);
  add_jax_pool(other_framework);
  EXPECT_THAT(verdict_after(other_framework, "OutOfMemoryError",
                            "CUDA out of memory. Tried to allocate 3.00 GiB.")
                  .summary,
              Not(HasSubstr("JAX")));
}

TEST(Pool, AnyRecordStillGivesAReport) {
  std::mt19937_64 random(1);
  const auto scramble = [&](auto& record) {
    std::array<uint64_t, sizeof record / 8> words{};
    // Small numbers reach more of the rules than huge ones do.
    for (uint64_t& word : words) word = random() >> random() % 64;
    std::memcpy(static_cast<void*>(&record), words.data(), sizeof record);
  };
  for (int round = 0; round < 100; ++round) {
    TraceBuilder trace;
    format::PoolRecord& pool = add_jax_pool(trace);
    const format::PoolRecord sound = pool;
    scramble(pool);
    pool.time = sound.time;
    pool.device = 0;
    pool.census = sound.census;
    pool.framework = round % 2 == 0 ? sound.framework : format::Framework::kTorch;
    for (int block = 0; block < 8; ++block) scramble(trace.append<format::PoolBlockRecord>());
    trace.raise("Error", round % 2 == 0 ? kJaxError : "CUDA out of memory. 2 GiB allowed;");
    trace.end(format::Ending::kExited, 1);
    const Report report = build_report({trace.write()});
    std::ostringstream text, json;
    write_text(report, {.full = true}, text);
    write_json(report, json);
    ASSERT_THAT(text.str(), HasSubstr("Reserved by ")) << round;
    ASSERT_THAT(json.str(), HasSubstr("\"tensors\":{")) << round;
  }
}

}  // namespace
}  // namespace gpushim
