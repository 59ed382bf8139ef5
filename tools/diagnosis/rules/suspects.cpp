#include "tools/diagnosis/rules/suspects.h"

#include <algorithm>
#include <set>

#include "tools/base/words.h"
#include "tools/facts/suspects/known_asserts.h"

namespace gpushim::rules {
namespace {

constexpr int32_t kAssertFailed = 710;

bool is_known(const Window& window) {
  return window.certainty == Certainty::kProven || window.certainty == Certainty::kKernel;
}

const KnownAssert* known_assert(const Case& facts) {
  const Window& window = facts.process.window;
  if (!window.device_assert && facts.symptom.code() != kAssertFailed) return nullptr;
  return find_known_assert(window.device_assert ? &*window.device_assert : nullptr,
                           window.certainty != Certainty::kNone ? window.likeliest() : nullptr);
}

void describe_likeliest(const Window& window, Verdict& verdict) {
  const Suspect* first = window.likeliest();
  const std::string reasons = first != nullptr ? joined(first->reasons, "; ") : "";
  if (window.certainty == Certainty::kGuess) {
    verdict.because("The likeliest kernel is {}. What points to it: {}.", first->label(), reasons);
  } else if (window.certainty == Certainty::kKernel) {
    verdict.because("The kernel was {}. Several lines launched it, so the line is a guess.",
                    first->label());
  } else if (window.certainty == Certainty::kLine) {
    verdict.because("Every kernel that could have failed was launched from the same line.");
  } else if (window.certainty == Certainty::kProven && first->kernel != nullptr) {
    verdict.because("The kernel was {}.", first->label());
  } else if (window.certainty == Certainty::kNone && first != nullptr) {
    verdict.because(
        "Kernels run asynchronously, so it could be any that had not finished. Nothing shows "
        "which.");
  }
}

void describe_address(const Process& process, const Xid& xid, Verdict& verdict) {
  std::string where;
  if (xid.freed) {
    where = fmt::format(", in a block of {} that was freed{}", bytes_text(xid.freed->bytes),
                        process.at(xid.freed->stack));
  } else if (xid.address < 1 << 20) {
    where = ", which is at or just after a null pointer";
  } else if (const std::optional<Allocation>& block = xid.nearest) {
    const uint64_t end = saturating_add(block->address, block->bytes);
    const std::string distance =
        xid.address < block->address ? bytes_text(block->address - xid.address) + " before"
        : xid.address < end          ? "inside"
                                     : bytes_text(xid.address - end) + " past the end of";
    where = fmt::format(", {} a block of {} allocated{}", distance, bytes_text(block->bytes),
                        process.at(block->stack));
  }
  verdict.because("The driver's entry in the system log (Xid {}) shows a {} of {:#x}{}.",
                  xid.number, xid.is_write ? "write" : "read", xid.address, where);
}

bool has_graph(const Window& window) {
  return std::ranges::any_of(window.suspects,
                             [](const Suspect& each) { return each.graph_launch.has_value(); });
}

void advise_sanitizer(const Case& facts, Verdict& verdict) {
  constexpr size_t kMaxFilters = 3;
  const Window& window = facts.process.window;
  Rerun rerun{.tool = {"compute-sanitizer"}};
  // An access that strays within PyTorch's pool looks valid to the sanitizer. But a capture needs
  // the pool, and fails without it.
  if (facts.evidence.has_pytorch &&
      !facts.process.activity.calls.contains("cuStreamBeginCapture")) {
    rerun.environment = {{"PYTORCH_NO_CUDA_MEMORY_CACHING", "1"}};
  }
  std::set<std::string> kernels;
  for (const Suspect& each : window.suspects) {
    if (!is_known(window) || each.priority == 1)
      kernels.insert(each.kernel != nullptr ? each.kernel->mangled : "");
  }
  if (kernels.contains("") || kernels.size() > kMaxFilters ||
      (window.is_incomplete && !is_known(window)))
    kernels.clear();
  for (const std::string& name : kernels)
    rerun.tool.insert(rerun.tool.end(), {"--kernel-name", "kne=" + name});
  verdict.rerun(
      "Rerun under NVIDIA's compute-sanitizer, which is slow but reports the exact instruction and "
      "address:",
      rerun);
}

// Returns whether they explain it well enough to need no rerun.
bool advise_on_clues(const Case& facts, Verdict& verdict) {
  const Window& window = facts.process.window;
  if (window.memory_is_on) {
    verdict.advise(
        "Launch the kernel on GPU {0}, where its tensors are: use `with torch.cuda.device({0})`, a "
        "CUDAGuard, or cudaSetDevice({0}).",
        *window.memory_is_on);
  }
  if (!window.freed_since_capture.empty()) {
    verdict.advise(
        "Keep every tensor that the CUDA graph uses alive for as long as the graph, or capture it "
        "again. Memory was freed after the capture, and a replay still uses the old addresses.");
  }
  const KnownAssert* known = known_assert(facts);
  if (known != nullptr) {
    verdict.advise("{}", known->fix);
  } else if (!window.device_assert && facts.symptom.code() == kAssertFailed) {
    verdict.advise(
        "Look for the failed assertion in the job's output. Most mean an out-of-bounds index or "
        "class label.");
  }
  return window.memory_is_on || (known != nullptr && window.device_assert && is_known(window));
}

void advise_next_step(const Case& facts, Verdict& verdict) {
  const Process& process = facts.process;
  const Window& window = process.window;
  const format::Settings& settings = process.settings;
  const bool is_explained = advise_on_clues(facts, verdict);
  const Suspect* first = window.likeliest();

  if (first != nullptr && first->stack.empty() &&
      settings.stacks == format::StackCapture::kFailures) {
    verdict.rerun(
        "Rerun with a stack trace recorded for every kernel launch, to find the line that launched "
        "the kernel:",
        {{{"GPUSHIM_STACKS", "all"}}});
  }
  if (is_explained) return;
  if (!is_known(window)) {
    const bool is_exact =
        settings.blame == format::Blame::kSync ||
        (settings.blame == format::Blame::kMarkers && settings.marker_interval <= 1);
    // Markers go between launches, and a graph is one. Windows' display driver writes no dumps.
    if (has_graph(window) && settings.blame != format::Blame::kDump && !process.ran_on_windows) {
      return verdict.rerun(
          "To find which kernel inside the CUDA graph failed, rerun like this. The driver will "
          "save the GPU's state at the fault, and gpushim will read that for you:",
          {{{"GPUSHIM_BLAME", "dump"}}});
    }
    if (!is_exact && !has_graph(window)) {
      return verdict.rerun(
          fmt::format(
              "To find the exact kernel{}, rerun with the GPU marking each kernel as it finishes:",
              window.certainty == Certainty::kLine ? "" : " and line"),
          {{{"GPUSHIM_BLAME", "markers"}}});
    }
    return advise_sanitizer(facts, verdict);
  }
  if (window.device_assert)
    return verdict.advise("Find which input makes the kernel fail at its assertion, {}:{}.",
                          base_name(window.device_assert->file), window.device_assert->line);
  if (first->kernel != nullptr && first->is_stock) {
    return verdict.advise(
        "Check the kernel's inputs for an out-of-bounds index, a tensor of over 2^31 elements, or "
        "memory that an earlier custom kernel overwrote. The kernel comes with the framework, so "
        "it is unlikely to have the bug itself.");
  }
  if (window.dump && window.dump->line != 0)
    return verdict.advise(
        "Check the addresses that the kernel computes at {}:{}, where the GPU core dump shows it "
        "failed.",
        base_name(window.dump->file), window.dump->line);
  advise_sanitizer(facts, verdict);
}

}  // namespace

void describe_suspects(const Case& facts, Verdict& verdict) {
  const Process& process = facts.process;
  const Window& window = process.window;
  const KnownAssert* known = known_assert(facts);
  if (known != nullptr && (window.device_assert || is_known(window)))
    verdict.summary += fmt::format(" {}", known->meaning);
  if (const std::optional<DeviceAssert>& message = window.device_assert) {
    verdict.because("The assertion reads `{}`, in the kernel's source at {}:{}.",
                    message->condition, base_name(message->file), message->line);
  }
  describe_likeliest(window, verdict);
  if (window.dump)
    verdict.because("The GPU core dump shows {}", dump_text(*window.dump, process.directory));
  if (window.xid && window.xid->address != 0) {
    describe_address(process, *window.xid, verdict);
  } else if (window.xid) {
    verdict.because("The system log (dmesg) has: {}", window.xid->line);
  }
  if (window.memory_is_on) {
    verdict.because("All the process's memory is on GPU {}, and the kernel ran on GPU {}.",
                    *window.memory_is_on, facts.symptom.error->device.value_or(0));
  }
  if (const std::vector<Allocation>& freed = window.freed_since_capture; !freed.empty()) {
    verdict.because(
        "{} that was allocated when the CUDA graph was captured has since been freed{}{}.",
        bytes_text(freed[0].bytes), process.at(freed[0].stack),
        freed.size() > 1 ? ", and so have " + counted(freed.size() - 1, "other block") : "");
  }
}

void advise_on_kernel(const Case& facts, Verdict& verdict) {
  advise_next_step(facts, verdict);
  const Certainty certainty = facts.process.window.certainty;
  std::vector<Advice>& advice = verdict.advice;
  // A look at the line costs less than a rerun.
  if (certainty != Certainty::kProven && user_frame(facts.symptom.stack) && advice[0].rerun) {
    advice.insert(advice.begin(),
                  {"Check that line's inputs for an out-of-bounds index or a wrong shape."});
  }
}

}  // namespace gpushim::rules
