// How evidence is weighed: the classifier, the ranking, and the answers that they must not give.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>

#include "tests/unit/trace_builder.h"
#include "tools/base/words.h"
#include "tools/diagnosis/cause_table.h"
#include "tools/diagnosis/job/report.h"
#include "tools/diagnosis/ranking.h"
#include "tools/output/text/text.h"

namespace gpushim {
namespace {

using format::NoteKind;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using enum Confidence;

ExceptionChain classified(const char* type, const char* message) {
  return ExceptionChain(std::vector{PythonException{type, message, {}}});
}

TEST(Classifier, TakesOnlyWholeWordsAndMindsTheType) {
  using enum Relevance;
  const std::tuple<const char*, const char*, Relevance> cases[] = {
      {"KeyError", "'num_gpus'", kUnrelated},
      {"KeyError", "'http_status_code'", kUnrelated},
      {"FileNotFoundError", "[Errno 2] No such file: '/scratch/gpu/cuda/a.pt'", kUnrelated},
      {"KeyError", "'CUDA error'", kHinted},
      {"PermissionError", "[Errno 13] Permission denied: '/dev/nvidia0'", kHinted},
      {"ValueError", "bad http_status_code from barracuda", kUnknown},
      {"ValueError", "cannot parse /data/gpu/log", kUnknown},
      {"RuntimeError", "expected all tensors on one device", kHinted},
      {"RuntimeError", "training needs a GPU", kNamed},
      {"OSError", "/usr/lib/libcurand.so.10: file too short", kNamed},
      {"RuntimeError", "No CUDA GPUs are available", kStated},
      {"RuntimeError", "cuDNN error: CUDNN_STATUS_EXECUTION_FAILED", kStated},
      {"CUDARuntimeError", "cudaErrorInvalidValue: invalid argument", kStated}};
  for (const auto& [type, message, relevance] : cases) {
    EXPECT_EQ(classified(type, message).relevance(), relevance) << type << ": " << message;
  }
}

TEST(Classifier, TellsTheGpusMemoryFromOtherResources) {
  const auto is_gpus = [](const char* type, const char* message) {
    return classified(type, message).is_about(Topic::kGpuOutOfMemory);
  };
  EXPECT_TRUE(is_gpus("ResourceExhaustedError", "OOM when allocating tensor on /device:GPU:0"));
  EXPECT_TRUE(is_gpus("XlaRuntimeError",
                      "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8 bytes."));
  EXPECT_FALSE(is_gpus("ResourceExhaustedError", "OOM when allocating tensor on /device:CPU:0"));
  EXPECT_FALSE(is_gpus("ResourceExhaustedError", "/gpu/allocations.txt; No space left on device"));
  EXPECT_EQ(classified("Error", "Tried to allocate 2.00 GiB. GPU 0").requested_bytes(), 2 * kGib);
}

TEST(Classifier, LooksPastAHeadingForAKnownMessage) {
  const auto headline = [](const char* message) {
    return classified("ResourceExhaustedError", message)[0].headline();
  };
  EXPECT_EQ(headline("Graph execution error:\n\n  File a.py\nfailed to allocate memory\nHint"),
            "ResourceExhaustedError: failed to allocate memory");
  EXPECT_EQ(headline("Graph execution error:\n\n  File a.py"),
            "ResourceExhaustedError: Graph execution error:");
}

// The winner, and then its runners-up.
std::vector<Cause> ranked(const std::vector<std::pair<Cause, Confidence>>& proposals) {
  std::vector<Verdict> candidates;
  for (const auto& [cause, confidence] : proposals)
    candidates.push_back({cause, confidence, "So."});
  const Verdict best = choose_verdict(candidates);
  std::vector<Cause> causes = {best.cause};
  for (const Alternative& each : best.alternatives) causes.push_back(each.cause);
  return causes;
}

TEST(Ranking, GoesByWhatExplainsWhatAndThenByConfidence) {
  EXPECT_THAT(ranked({{Cause::kLibraryMissing, kPossible},
                      {Cause::kNoKernelImage, kCertain},
                      {Cause::kUnknown, kPossible}}),
              ElementsAre(Cause::kNoKernelImage, Cause::kLibraryMissing));
  EXPECT_THAT(ranked({{Cause::kKernelFault, kLikely}, {Cause::kWatchdog, kLikely}}),
              ElementsAre(Cause::kWatchdog, Cause::kKernelFault));
  EXPECT_THAT(ranked({{Cause::kLibraryCrash, kCertain}, {Cause::kLibraryMissing, kLikely}}),
              ElementsAre(Cause::kLibraryMissing));
  EXPECT_THAT(ranked({{Cause::kOutOfMemory, kLikely}, {Cause::kGrowthFragmented, kPossible}}),
              ElementsAre(Cause::kGrowthFragmented, Cause::kOutOfMemory));
}

TEST(Ranking, NeverPutsAPossibleCauseAboveACertainOne) {
  for (const CauseRow& guess : all_causes()) {
    for (const CauseRow& sure : all_causes()) {
      if (&guess == &sure) continue;
      EXPECT_FALSE(guess.explains(sure) && sure.explains(guess))
          << guess.cause.id << ' ' << sure.cause.id;
      EXPECT_EQ(ranked({{guess.cause, kPossible}, {sure.cause, kCertain}})[0], sure.cause);
    }
  }
}

class Weighing : public testing::Test {
 protected:
  Verdict verdict() const { return build_report({trace.write()}).verdict; }

  // On one line, so that a test need not know where it wraps.
  std::string text() const {
    std::ostringstream out;
    write_text(build_report({trace.write()}), {}, out);
    std::istringstream words(out.str());
    return joined({std::istream_iterator<std::string>(words), {}}, " ");
  }

  void grow(const char* pool, uint64_t bytes) {
    trace.process.settings.growth = format::Growth::kAuto;
    trace.note(NoteKind::kGrownPool, pool, "");
    trace.hold(pool, bytes);
  }

  void raise_from_pool() {
    trace.raise("ResourceExhaustedError", "Out of memory while trying to allocate 1.00GiB.");
  }
  void raise_from_pytorch() {
    trace.raise("OutOfMemoryError", "CUDA out of memory. Tried to allocate 1.00 GiB.");
  }

  TraceBuilder trace;
};

TEST_F(Weighing, AFallBackToTheCpuIsBlamedOnlyAsFarAsTheExceptionBearsItOut) {
  trace.fail("cuInit", 100);
  trace.now += 3 * 3600 * kSecond;
  for (const char* key : {"'num_gpus'", "'gpu'"}) {
    trace.raise("KeyError", key);
    EXPECT_EQ(verdict().id(), "framework-error") << key;
  }
  trace.raise("RuntimeError", "this step needs a GPU");
  EXPECT_EQ(verdict().id(), "no-device");
  EXPECT_EQ(verdict().confidence, kLikely);
  trace.raise("RuntimeError", "No CUDA GPUs are available");
  EXPECT_EQ(verdict().confidence, kCertain);
}

TEST_F(Weighing, AKeyIsNoStatusOfALibrary) {
  trace.launch("step");
  trace.raise("KeyError", "'http_status_code'");
  EXPECT_EQ(verdict().confidence, kCertain);
  EXPECT_THAT(text(), AllOf(HasSubstr("KeyError: 'http_status_code' Where train.py:7"),
                            HasSubstr("an ordinary exception"), HasSubstr("Not a GPU problem")));
}

TEST_F(Weighing, AMistakeThatNamesAWorkingGpuIsStillThePrograms) {
  trace.launch("step");
  trace.raise("RuntimeError", "Expected all tensors to be on the same device: cuda:0 and cpu");
  EXPECT_EQ(verdict().id(), "framework-error");
  EXPECT_EQ(verdict().confidence, kCertain);
}

TEST_F(Weighing, AnExceptionCountsOnlyIfItEndedTheProgram) {
  trace.show_at_prompt("RuntimeError", "CUDA out of memory.");
  trace.hold("PyTorch", 15 * kGib);
  for (const int status : {1, 3}) {
    trace.end(format::Ending::kExited, status);
    EXPECT_THAT(verdict().summary, HasSubstr("exited with status"));
  }
  trace.end(format::Ending::kSignalled, 9);
  EXPECT_EQ(verdict().id(), "killed");
  // An excepthook may choose the status, and teardown may abort.
  trace.raise("KeyError", "'label'");
  for (const auto& [ending, code] :
       {std::pair(format::Ending::kExited, 75), {format::Ending::kSignalled, 6}}) {
    trace.end(ending, code);
    EXPECT_EQ(verdict().summary, "KeyError: 'label'");
  }
}

TEST_F(Weighing, APoolAtItsOwnCapRanOutOfMemory) {
  trace.hold("TensorFlow", 2 * kGib);
  trace.launch("step");
  raise_from_pool();
  EXPECT_EQ(verdict().id(), "out-of-memory");
  EXPECT_EQ(verdict().kind, "pool-cap");
  EXPECT_THAT(text(), AllOf(HasSubstr("memory_limit"), Not(HasSubstr("Not a GPU problem")),
                            Not(HasSubstr("growth"))));
}

TEST_F(Weighing, ALimitThatRefusedNothingIsNotBlamed) {
  trace.process.settings.limit.bytes = 12 * kGib;
  trace.hold("PyTorch", 9 * kGib);
  raise_from_pytorch();
  EXPECT_EQ(verdict().id(), "out-of-memory");
  EXPECT_THAT(verdict().alternatives, IsEmpty());
}

TEST_F(Weighing, ALimitIsBlamedIfAPoolSizedItselfByIt) {
  trace.hold("XLA", 3 * kGib);
  raise_from_pool();
  trace.process.settings.limit.bytes = 4 * kGib;
  EXPECT_EQ(verdict().id(), "limit-reached");
  trace.process.settings.limit.bytes = 12 * kGib;
  EXPECT_EQ(verdict().kind, "pool-cap");
}

TEST_F(Weighing, AGrownPoolThatRunsOutOwnsUpWhateverItsCap) {
  grow("TensorFlow", kGib);
  raise_from_pool();
  EXPECT_EQ(verdict().id(), "growth-fragmented");
  EXPECT_THAT(text(),
              AllOf(HasSubstr("gpushim run --growth off --"), HasSubstr("(out-of-memory, ")));
  trace.process.settings.limit.bytes = 2 * kGib;
  EXPECT_EQ(verdict().id(), "limit-reached");
  EXPECT_THAT(text(), AllOf(HasSubstr("made TensorFlow reserve GPU memory in several pieces"),
                            HasSubstr("--growth off")));
}

TEST_F(Weighing, AGrownPoolThatGivesUpAtTheShimsRefusalOwnsUp) {
  grow("TensorFlow", kGib);
  trace.run_out(kGib, 15 * kGib, trace.native_stack({"/env/libtensorflow_cc.so.2"}))
      .detail.memory.refusal = format::Refusal::kStrict;
  trace.raise("ResourceExhaustedError", "Graph execution error:\n\nfailed to allocate memory");
  EXPECT_EQ(verdict().id(), "growth-fragmented");
}

TEST_F(Weighing, GrowthIsNotBlamedForAnotherFrameworksPool) {
  grow("TensorFlow", kGib);
  trace.hold("PyTorch", 15 * kGib);
  raise_from_pytorch();
  EXPECT_EQ(verdict().id(), "out-of-memory");
  EXPECT_THAT(text(), Not(HasSubstr("--growth")));
}

TEST_F(Weighing, GrowthIsInferredFromVariablesOnlyInTheFirstReleasesTraces) {
  trace.note(NoteKind::kChangedVariable, "XLA_PYTHON_CLIENT_PREALLOCATE", "false");
  trace.hold("XLA", 12 * kGib);
  raise_from_pool();
  trace.process.shim_version = trace.text("0.1.0");
  EXPECT_EQ(verdict().id(), "growth-fragmented");
  trace.process.shim_version = trace.text("0.2.0");
  EXPECT_EQ(verdict().id(), "out-of-memory");
  EXPECT_THAT(text(), Not(HasSubstr("GROWTH")));
}

TEST_F(Weighing, APoolLeftAloneIsNoGrabButGrowthIsAdvisedIfItStarvesALibrary) {
  trace.process.settings.growth = format::Growth::kAuto;
  trace.hold("XLA", 16 * kGib);
  auto& site = trace.append<format::MemorySiteRecord>();
  site.device = site.owner = 1;
  site.grabbed_bytes = 16 * kGib;
  auto& handle = trace.append<format::HandleRecord>();
  handle = {trace.text("cudnnCreate"), 4000, 0, 1, {}, trace.thread, 1, trace.now, 0, {}, 1, 1};
  trace.run_out(kGib, 0);
  handle.left = trace.now;
  trace.end(format::Ending::kExited, 1);
  EXPECT_EQ(verdict().id(), "pool-starved-library");
  EXPECT_THAT(text(),
              AllOf(HasSubstr("--growth on"), HasSubstr("XLA_PYTHON_CLIENT_PREALLOCATE=false"),
                    Not(HasSubstr("could not prevent"))));
}

TEST_F(Weighing, AFaultHasALocationOnlyIfItsSuspectsShareALine) {
  const auto line = [&](uint32_t number) {
    return trace.python_stack({{"train.py", number, "step"}});
  };
  trace.launch("gather", line(5));
  trace.launch("scatter", line(5));
  format::EventRecord& last = trace.launch("reduce", line(5));
  trace.fault("cuCtxSynchronize", 700, line(9));
  EXPECT_THAT(text(), HasSubstr("(700). Where train.py:5 in step Next"));
  last.stacks = line(6);
  EXPECT_TRUE(verdict().stack.empty());
}

}  // namespace
}  // namespace gpushim
