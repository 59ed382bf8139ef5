#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "tools/base/words.h"
#include "tools/facts/suspects/history.h"
#include "tools/facts/suspects/known_asserts.h"
#include "tools/facts/suspects/suspects.h"
#include "tools/symbols/user_code.h"

namespace gpushim {
namespace {

constexpr int32_t kAssertFailed = 710;
// Less than this only breaks ties.
constexpr double kTelling = 4;
constexpr double kDecisive = 1000;

bool is_kernel(const Suspect& suspect) { return suspect.kind == format::EventKind::kLaunch; }

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

// By the library that launched it, where the stack shows that.
bool is_stock(const Suspect& suspect) {
  if (suspect.kernel == nullptr) return true;
  const std::string& name = suspect.kernel->mangled;
  if (name.starts_with("triton_") && contains(name, "_fused")) return true;
  for (const NativeCall* call = suspect.stack.native; call != nullptr; call = call->caller) {
    const std::string_view module = base_name(call->module->path());
    if (has_any(module, {"libcuda.", "libcudart", "nvcuda", "cudart64"})) continue;
    // Inductor also launches the user's own Triton kernels from there.
    if (module.starts_with("libtorch_python")) return false;
    return is_cuda_library(call->module->path()) ||
           has_any(module, {"libtorch", "torch_cuda", "xla_cuda", "libjax", "tensorflow"});
  }
  return has_any(name, {"2at6native", "cublas", "cudnn", "gemm", "nccl"});
}

bool fits(const std::array<uint32_t, 3>& index, const std::array<uint32_t, 3>& size) {
  return index[0] < size[0] && index[1] < size[1] && index[2] < size[2];
}

class Ranking {
 public:
  explicit Ranking(Window& window)
      : window_(window), scores_(window.suspects.size()), weighed_(window.suspects.size()) {}

  // Evidence that most suspects share sets none apart, so it counts by how few have it. `test`
  // gives a suspect's reason, or nothing.
  void weigh(double weight, const auto& test) {
    std::vector<std::pair<size_t, std::string>> found;
    size_t kernels = 0;
    for (size_t index = 0; index < scores_.size(); ++index) {
      if (!is_kernel(window_.suspects[index])) continue;
      ++kernels;
      if (std::string reason = test(window_.suspects[index]); !reason.empty())
        found.emplace_back(index, reason);
    }
    const double worth =
        weight * (1 - static_cast<double>(found.size()) / static_cast<double>(kernels));
    for (const auto& [index, reason] : found) {
      scores_[index] += worth;
      if (worth >= kTelling) weighed_[index].emplace(worth, reason);
    }
  }

  // Proof: the guilty one passes the test, unless none does.
  void narrow(const char* reason, const auto& test) {
    std::vector<size_t> passing;
    std::ranges::copy_if(left_, std::back_inserter(passing),
                         [&](size_t index) { return test(window_.suspects[index]); });
    if (passing.empty()) return;
    left_ = passing;
    for (const size_t index : left_) {
      scores_[index] += kDecisive;
      if (*reason != '\0') weighed_[index].emplace(kDecisive, reason);
    }
  }

  void finish(const Process& process) {
    std::vector<size_t> order(scores_.size());
    std::iota(order.begin(), order.end(), 0);
    // Of equals the oldest, which was the first to meet whatever is new.
    std::ranges::stable_sort(order, {}, [&](size_t index) {
      return std::tuple(-scores_[index], !is_kernel(window_.suspects[index]));
    });
    const std::map<std::string, size_t> distinguishing = distinguishing_reasons();
    for (uint32_t priority = 0; const size_t index : order) {
      window_.suspects[index].priority = ++priority;
      std::vector<std::string>& reasons = window_.suspects[index].reasons;
      for (const auto& [worth, reason] : weighed_[index]) {
        const bool is_needless = worth < kDecisive && weighed_[index].begin()->first >= kDecisive &&
                                 !distinguishing.contains(reason);
        if (!is_needless && std::ranges::count(reasons, reason) == 0) reasons.push_back(reason);
      }
    }
    if (!order.empty() && process.has_fault())
      window_.certainty = certainty(process, window_.suspects[order[0]]);
  }

 private:
  // Those that some of the suspects left by the proofs have, and some do not.
  std::map<std::string, size_t> distinguishing_reasons() const {
    std::map<std::string, size_t> counts;
    for (const size_t index : left_) {
      for (const auto& [worth, reason] : weighed_[index]) ++counts[reason];
    }
    std::erase_if(counts, [&](const auto& each) { return each.second >= left_.size(); });
    return counts;
  }

  Certainty certainty(const Process& process, const Suspect& first) const {
    std::map<Stack, std::string> places;
    const auto place = [&](const Suspect& each) -> const std::string& {
      const auto [known, is_new] = places.try_emplace(each.line);
      return is_new ? known->second = process.place(each.line) : known->second;
    };
    const auto all_left = [&](const auto& test) {
      return std::ranges::all_of(left_,
                                 [&](size_t index) { return test(window_.suspects[index]); });
    };
    const bool is_one_kernel = all_left([&](const Suspect& each) {
      return each.kernel == first.kernel && each.kind == first.kind;
    });
    const bool is_one_line =
        all_left([&](const Suspect& each) { return place(each) == place(first); });
    // The guilty launch went unseen.
    const std::optional<CoreDump>& dump = window_.dump;
    if (dump && !dump->kernel.empty() &&
        (first.kernel == nullptr || first.kernel->mangled != dump->kernel))
      return Certainty::kNone;
    if (!window_.is_incomplete && is_one_line)
      return is_one_kernel ? Certainty::kProven : Certainty::kLine;
    if (is_one_kernel && left_.size() < scores_.size()) return Certainty::kKernel;
    return first.reasons.empty() ? Certainty::kNone : Certainty::kGuess;
  }

  Window& window_;
  std::vector<double> scores_;
  std::vector<std::multimap<double, std::string, std::greater<>>> weighed_;
  std::vector<size_t> left_ = [&] {
    std::vector<size_t> all(scores_.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }();
};

std::string reason_if(bool holds, const char* reason) { return holds ? reason : ""; }

void apply_proofs(const Window& window, int32_t code, Ranking& ranking) {
  if (code == kAssertFailed)
    ranking.narrow(
        "", [](const Suspect& each) { return each.kind <= format::EventKind::kGraphLaunch; });
  if (const std::optional<CoreDump>& dump = window.dump) {
    const auto is_it = [&](const Suspect& each) {
      return each.kernel != nullptr && each.kernel->mangled == dump->kernel;
    };
    ranking.narrow("named by the core dump", is_it);
    ranking.narrow("", [&](const Suspect& each) {
      return is_it(each) && each.shape.grid == dump->grid && each.shape.block == dump->block;
    });
  }
  if (const std::optional<DeviceAssert>& message = window.device_assert) {
    std::map<const KernelName*, bool> is_named;
    ranking.narrow("named in CUDA's assert message", [&](const Suspect& each) {
      const auto [known, is_new] = is_named.try_emplace(each.kernel);
      if (is_new) known->second = is_named_by(*message, each);
      return known->second;
    });
    ranking.narrow("", [&](const Suspect& each) {
      return fits(message->block, each.shape.grid) && fits(message->thread, each.shape.block);
    });
  }
}

void weigh_novelty(const Window& window, const History& history, Ranking& ranking) {
  const double usual = history.usual_rounds();
  const auto is_new = [&](const Suspect& each) { return history.rounds_before(each) == 0; };
  // At a job's start everything is new.
  ranking.weigh(window.finished_launches != 0 ? 24 : 0, [&](const Suspect& each) {
    return reason_if(each.is_first_launch || is_new(each),
                     each.is_first_launch ? "first time it ran"
                     : each.graph != 0    ? "first replay of its CUDA graph"
                                          : "first time it ran from this line");
  });
  ranking.weigh(16, [&](const Suspect& each) {
    const double rounds = history.rounds_before(each).value_or(0);
    return rounds == 0 || 3 * rounds > usual
               ? ""
               : fmt::format("rarely runs: {:.0f} times in about {:.0f} steps",
                             std::max(rounds, 1.0), usual);
  });
  const auto largest_grid = [](const Suspect& each) {
    return each.previous_largest_grid == 0
               ? ""
               : fmt::format("largest grid so far (was {})", each.previous_largest_grid);
  };
  ranking.weigh(8, largest_grid);
  // Where the shape follows each batch's length, one more is no news.
  ranking.weigh(16, [&](const Suspect& each) {
    const History::Shapes* before = history.other_shapes(each);
    if (before == nullptr || 2 * before->seen.size() > before->launches + 1) return std::string();
    if (each.previous_largest_grid != 0) return largest_grid(each);
    return fmt::format("new launch size (grid was {})", dimensions_text(before->latest.grid));
  });
}

// Autograd's thread runs PyTorch's own Python for hooks and for compiled graphs, with no line of
// the user's under it.
void borrow_backward_lines(const Trace& trace, TraceSymbols& symbols, Window& window) {
  std::map<format::Time, Stack> calls_of_backward;
  for (const format::EventRecord& event : trace.events) {
    const Stack stack = symbols.stack({0, event.stacks.python});
    if (stack.python != nullptr && stack.python->file->ends_with("/torch/autograd/__init__.py"))
      calls_of_backward[event.time] = stack;
  }
  for (Suspect& suspect : window.suspects) {
    const auto after = calls_of_backward.upper_bound(suspect.time);
    if (after == calls_of_backward.begin() || suspect.graph != 0) continue;
    const std::vector<Frame> frames = suspect.stack.python_frames();
    if (frames.empty() || !contains(frames.back().file, "/torch/") ||
        user_frames(suspect.stack).size() < frames.size())
      continue;
    suspect.line = {suspect.stack.native, std::prev(after)->second.python, true, false};
  }
}

// A line of the user's that every suspect went through, such as a helper's that launches kernels,
// tells none apart. The lines that called it stand in, if they do.
void pass_over_shared_helpers(Window& window) {
  constexpr uint8_t kMostHelpers = 2;
  std::set<Stack> seen;
  std::array<std::set<std::string>, kMostHelpers + 1> places;
  size_t depth = places.size();
  for (const Suspect& suspect : window.suspects) {
    if (!seen.insert(suspect.line).second) continue;
    const std::vector<Frame> frames = user_frames(suspect.line);
    depth = std::min(depth, frames.size());
    for (size_t index = 0; index < depth; ++index)
      places[index].insert(place_text(frames[index], {}));
    if (suspect.line.python_inferred || places[0].size() > 1) return;
  }
  uint8_t helpers = 0;
  while (helpers < depth && places[helpers].size() == 1) ++helpers;
  for (Suspect& suspect : window.suspects) suspect.line.helpers = helpers < depth ? helpers : 0;
}

}  // namespace

void rank_suspects(const Trace& trace, TraceSymbols& symbols, Process& process) {
  Window& window = process.window;
  for (Suspect& suspect : window.suspects) {
    suspect.line = suspect.stack;
    suspect.is_stock = is_stock(suspect);
  }
  Ranking ranking(window);
  if (process.has_fault()) {
    borrow_backward_lines(trace, symbols, window);
    find_compiled_lines(symbols, process);
    const int32_t code = process.failure->code;
    apply_proofs(window, code, ranking);
    if (code == kAssertFailed) {
      ranking.weigh(60, [](const Suspect& each) {
        return reason_if(can_assert(each), "checks its input with an assertion");
      });
    }
    ranking.weigh(20, [&](const Suspect& each) {
      return reason_if(each.graph != 0 && !window.freed_since_capture.empty(),
                       "memory was freed after its graph was captured");
    });
    weigh_novelty(window, History(trace, symbols, window), ranking);
    ranking.weigh(12,
                  [](const Suspect& each) { return reason_if(!each.is_stock, "custom kernel"); });
    // Their addresses come from data.
    ranking.weigh(kTelling - 1, [](const Suspect& each) {
      const std::string name = in_lower_case(each.label());
      return reason_if(has_any(name, {"index", "gather", "scatter", "embed"}), "uses indices");
    });
  }
  pass_over_shared_helpers(window);
  ranking.finish(process);
  if (!process.has_fault()) return;
  find_forward_lines(trace, symbols, window);
  for (Suspect& suspect : window.suspects) {
    if (window.memory_is_on && is_kernel(suspect))
      suspect.reasons.emplace_back("on a GPU with none of the process's memory");
  }
}

}  // namespace gpushim
