// The evidence that no test can arrange on a real host: device nodes, a suspend, the kernel's
// out-of-memory killer, Windows' settings. tests/e2e/causes_*_test.cpp have the rest.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/trace_builder.h"
#include "tools/base/words.h"
#include "tools/diagnosis/job/report.h"
#include "tools/trace/load.h"

namespace gpushim {
namespace {

using format::NoteKind;
using testing::HasSubstr;
using testing::Not;

Verdict verdict_of(const TraceBuilder& trace) { return build_report({trace.write()}).verdict; }

std::string advice_of(const Verdict& verdict) {
  std::string text;
  for (const Advice& advice : verdict.advice) text += advice.text + ' ' + advice.command + '\n';
  return text;
}

struct Host {
  int32_t code;
  std::map<std::string, int> nodes;
  std::optional<std::string> visible_devices{};
  bool was_suspended = false;
};

std::string advice_on(const Host& host) {
  TraceBuilder trace;
  trace.note(NoteKind::kKernelModule, "", "580.65.06");
  for (const auto& [name, error] : host.nodes) {
    trace.note(NoteKind::kDeviceNode, "/dev/" + name, "why").number = error;
  }
  if (host.visible_devices) trace.note(NoteKind::kVisibleDevices, "", *host.visible_devices);
  if (host.was_suspended) trace.note(NoteKind::kSuspended, "", "").number = 3600 * kSecond;
  trace.fail("cuInit", host.code);
  trace.end(format::Ending::kExited, 1);
  const Verdict verdict = verdict_of(trace);
  EXPECT_EQ(verdict.id(), "no-device");
  return verdict.summary + '\n' + advice_of(verdict);
}

TEST(NoDevice, AdviceFollowsTheNodes) {
  EXPECT_THAT(advice_on({100, {{"nvidiactl", 2}}}), HasSubstr("--gpus all"));
  EXPECT_THAT(advice_on({100, {{"nvidiactl", 6}}}), HasSubstr("modprobe nvidia"));
  EXPECT_THAT(advice_on({100, {{"nvidiactl", 13}}}), HasSubstr("to the group that owns"));
  EXPECT_THAT(advice_on({100, {{"nvidiactl", 0}, {"nvidia0", 1}}}), HasSubstr("cgroup"));
  EXPECT_THAT(advice_on({999, {{"nvidiactl", 0}, {"nvidia-uvm", 5}}}), HasSubstr("rmmod"));
  EXPECT_THAT(advice_on({999, {{"nvidiactl", 0}, {"nvidia-uvm", 2}}}), HasSubstr("modprobe -u"));
  EXPECT_THAT(advice_on({999, {{"nvidiactl", 0}}, {}, true}), HasSubstr("suspended"));
}

TEST(NoDevice, WhatIsNormalIsNotBlamed) {
  const auto has_no_reason = HasSubstr("nvidia-smi -L");
  // WSL; another job's GPU; a suspend with the error that it does not cause.
  EXPECT_THAT(advice_on({100, {{"nvidiactl", 2}, {"dxg", 0}}}), has_no_reason);
  EXPECT_THAT(advice_on({100, {{"nvidiactl", 0}, {"nvidia0", 1}, {"nvidia1", 0}}}), has_no_reason);
  EXPECT_THAT(advice_on({100, {{"nvidiactl", 0}}, {}, true}), has_no_reason);
}

TEST(NoDevice, TheVariableHidesEveryGpuOnlyIfItsFirstEntryIsNone) {
  const auto with = [](const char* list) {
    return advice_on({100, {{"nvidiactl", 0}, {"nvidia0", 0}, {"nvidia1", 0}}, list});
  };
  for (const char* list : {"", "-1", "2", "2,0", "'0'", "all"}) {
    EXPECT_THAT(with(list), HasSubstr("hides every GPU")) << list;
  }
  for (const char* list : {"0", " 1", "1,7", "GPU-8932f937", "MIG-41b3359c"}) {
    EXPECT_THAT(with(list), Not(HasSubstr("hides every GPU"))) << list;
  }
}

TEST(Killed, BlamesHostMemoryOnlyIfTheCounterRose) {
  TraceBuilder trace;
  trace.end(format::Ending::kSignalled, 9);
  const std::string path = trace.write();
  EXPECT_THAT(build_report({path}).verdict.summary, HasSubstr("SIGKILL"));
  record_memory_kills(path, 1);
  const Verdict verdict = build_report({path}).verdict;
  EXPECT_EQ(verdict.id(), "killed");
  EXPECT_THAT(verdict.summary, HasSubstr("OOM killer"));
}

TEST(Watchdog, TakesItsDelayFromWindows) {
  const auto cause_with = [](int64_t delay) {
    TraceBuilder trace;
    trace.append<format::GpuRecord>().has_watchdog = 1;
    trace.note(NoteKind::kWindows, "", "10.0");
    trace.note(NoteKind::kWatchdogSetting, "TdrDelay", "").number = delay;
    trace.launch("slow");
    trace.event(format::EventKind::kSynchronize, "cuCtxSynchronize").result = 719;
    trace.now += 5 * kSecond;
    trace.fault("cuCtxSynchronize", 719);
    return verdict_of(trace);
  };
  EXPECT_EQ(cause_with(4).id(), "watchdog");
  EXPECT_THAT(advice_of(cause_with(4)), HasSubstr("TdrDelay"));
  EXPECT_THAT(joined(cause_with(60).ruled_out, " "), HasSubstr("Not a timeout"));
}

TEST(LibraryNames, AreKnownOnEverySystemAndNothingElseIs) {
  for (const auto& [name, stem] :
       std::map<std::string, std::string>{{"/usr/lib/wsl/lib/libcuda.so.1.1", "cuda."},
                                          {"C:\\Windows\\System32\\NVCUDA.DLL", "nvcuda."},
                                          {"libcudart-d0da41ae.so.11.0", "cudart"},
                                          {"C:/x/cudnn_ops_infer64_8.dll", "cudnn"},
                                          {"libcublasLt.so.12", "cublas"},
                                          {"libcusparseLt.so.0", "cusparselt"},
                                          {"libnvJitLink.so.12", "nvjitlink"}}) {
    ASSERT_NE(common::library_family(name), nullptr) << name;
    EXPECT_EQ(common::library_family(name)->stem, stem);
  }
  for (const char* name :
       {"", "lib", ".dll", "libcurl.so.4", "libcups.so.2", "libcudadebugger.so.1",
        "libnvidia-ml.so.1", "/opt/libcudnn.so.9/libz.so", "libtorch_cuda.so",
        "cublas.cpython-312-x86_64-linux-gnu.so"}) {
    EXPECT_EQ(common::library_family(name), nullptr) << name;
  }
}

TEST(WindowsLoads, AreJudgedByTheirCodesAndByTheWordsOfOlderTraces) {
  using format::LoadError;
  struct Failed {
    LoadError error;
    const char *value, *detail, *cause, *said;
  };
  for (const Failed& each : std::initializer_list<Failed>{
           {LoadError::kNotFound, "zlibwapi.dll", "cudnn64_8.dll", "library-missing",
            "zlibwapi.dll: cannot be found, and cudnn64_8.dll needs it"},
           {LoadError::kBadFormat, "zlibwapi.dll", "cudnn64_8.dll", "library-missing",
            "is a 32-bit DLL"},
           {LoadError::kSymbolNotFound, "zlibwapi.dll", "inflateEnd", "library-mixed",
            "different version of zlibwapi.dll"},
           {LoadError::kSymbolNotFound, "cublas64_11.dll", "cublasGemmEx", "library-mixed",
            "different version of cuBLAS"},
           {LoadError::kPagingFileTooSmall, "C:/x/cudnn64_8.dll", "", "library-no-memory",
            "paging file is too small"},
           {LoadError{1392}, "C:/x/cudnn64_8.dll", "", "library-missing", "error 1392"},
           {LoadError::kInText, "C:/x/cudnn64_8.dll: No room (error 1455)", "", "library-no-memory",
            "cudnn64_8.dll was found"},
           {LoadError::kInText,
            "cudnn64_8.dll: undefined symbol: inflateEnd, which zlibwapi.dll lacks", "",
            "library-mixed", "different version of zlibwapi.dll"}}) {
    TraceBuilder trace;
    trace.note(NoteKind::kWindows, "", "10.0");
    format::NoteRecord& note = trace.note(NoteKind::kLoadFailure, "C:/x/cudnn64_8.dll", each.value);
    note.number = static_cast<int64_t>(each.error);
    note.detail = trace.text(each.detail);
    trace.end(format::Ending::kExited, 1);
    const Verdict verdict = verdict_of(trace);
    EXPECT_EQ(verdict.id(), each.cause) << each.said;
    EXPECT_THAT(verdict.summary + joined(verdict.evidence, " "), HasSubstr(each.said));
  }
}

TEST(LibraryMixed, BlamesTheLibraryThatLacksTheSymbolAndNotTheOneThatWantsIt) {
  TraceBuilder trace;
  trace.note(NoteKind::kLoadFailure, "/env/torch/_C.so",
             "/env/nvidia/cusparse/lib/libcusparse.so.12: undefined symbol: "
             "__nvJitLinkComplete_12_4, version libnvJitLink.so.12");
  trace.end(format::Ending::kExited, 1);
  const Verdict verdict = verdict_of(trace);
  EXPECT_EQ(verdict.id(), "library-mixed");
  EXPECT_THAT(verdict.summary, HasSubstr("different version of nvJitLink"));
}

}  // namespace
}  // namespace gpushim
