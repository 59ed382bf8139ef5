#include "tools/output/view/pool.h"

#include <fmt/core.h>

#include "tools/base/words.h"
#include "tools/facts/memory_pool.h"
#include "tools/symbols/user_code.h"

namespace gpushim::view {
namespace {

using enum TensorRole;
using format::Census;

void add_parts(const Pool& pool, PoolUse& use) {
  const auto add = [&](const char* id, const std::string& label, uint64_t bytes) {
    if (bytes != 0) use.parts.push_back({id, label, bytes});
  };
  const auto add_role = [&](TensorRole role, const char* label) {
    add(role_id(role), label, pool.bytes(role));
  };
  add_role(kParameter, "parameters");
  add_role(kGradient, "gradients");
  add_role(kOptimizerState, "optimizer state");
  add_role(kActivation, "activations saved for the backward pass");
  const std::string rest = pool.is_pytorch() ? "tensors" : "arrays";
  add(role_id(kOther), use.parts.empty() ? rest : "other " + rest, pool.bytes(kOther));
  add("unidentified",
      pool.has_tensors() ? "not in a Python tensor: temporaries, workspaces, buffers" : "in use",
      pool.unidentified_bytes);
  std::string unused = "cached but unused";
  if (pool.largest_free_bytes != 0) {
    unused += "; the largest free block is " + bytes_text(pool.largest_free_bytes);
  }
  if (pool.private_free_bytes != 0) {
    unused += fmt::format("; {} is kept for CUDA graphs", bytes_text(pool.private_free_bytes));
  }
  add("cached", unused, pool.cached_bytes());
}

std::string census_text(const Pool& pool) {
  switch (pool.census) {
    case Census::kNotOffered:
    case Census::kWhole:
      return "";
    case Census::kCutShort:
      return "The search for tensors ran out of time, so some are counted as \"not in a Python "
             "tensor\".";
    case Census::kInterpreterBusy:
      return "Tensors are not listed, since another thread kept the GIL.";
    case Census::kUnsupportedPython:
      return "Tensors are not listed: that needs CPython 3.9 or later, with a GIL.";
    case Census::kUnrecognised:
      break;
  }
  return fmt::format("Tensors are not listed: gpushim does not know this version of {}.",
                     pool.name());
}

// Of a library's frame: it only passes a call on.
bool is_wrapper(const Frame& frame) {
  const auto is_in_name = [&](const char* word) { return contains(frame.function, word); };
  const auto is_in_path = [&](const char* part) { return contains(frame.file, part); };
  return std::ranges::any_of(
             std::array{"wrap", "decorat", "_call_impl", "__call__", "inner", "_use_grad",
                        "_fallback", "<lambda>", "comp>", "_engine_run"},
             is_in_name) ||
         frame.function == "_apply" ||
         std::ranges::any_of(
             std::array{"/nn/modules/container.py", "/_dynamo/", "/kernels/_internals/",
                        "/transformers/modeling_layers.py", "/_functorch/", "/torch/_ops.py",
                        "/contextlib.py", "/runpy.py", "<frozen ", "/traceback_util",
                        "/jax/_src/core.py", "/jax/_src/pjit.py", "/jax/_src/dispatch.py",
                        "/jax/_src/interpreters/", "/tensorflow/python/eager/",
                        "/tensorflow/python/util/"},
             is_in_path);
}

}  // namespace

std::vector<std::string> telling_calls(const Process& process, const Stack& stack) {
  const std::vector<Frame> frames = stack.python_frames();
  const std::vector<Frame> own = user_frames({nullptr, stack.python});
  const auto is_own = [&](const Frame& frame) {
    return own.size() != frames.size() ? std::ranges::count(own, frame.file, &Frame::file) != 0
                                       : !contains(frame.file, "-packages/");
  };
  std::vector<std::string> calls;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    if (is_own(*frame) || !is_wrapper(*frame))
      calls.push_back(place_text(*frame, process.directory));
  }
  return calls;
}

PoolUse pool_use(const Process& process, const DeviceMemory& device, bool full) {
  constexpr size_t kBrief = 6;
  const Pool& pool = *device.pool;
  PoolUse use;
  use.title = fmt::format("Reserved by {}", pool.name());
  if (pool.has_figures) use.title += ", " + bytes_text(pool.reserved_bytes);
  use.asked = pool.requested_bytes;
  add_parts(pool, use);
  for (const TensorGroup& group : pool.groups) {
    const auto alike =
        std::ranges::count(use.tensors, role_id(group.role), &PoolUse::Tensors::role);
    // A model's many like layers must not crowd out the rest.
    const bool has_enough = use.tensors.size() == kBrief || alike == (group.role == kOther ? 4 : 2);
    if (!full && (has_enough || group.bytes < std::max(pool.in_use_bytes, use.asked) / 100)) {
      ++use.tensors_left_out;
      continue;
    }
    use.tensors.push_back({role_id(group.role), group.bytes,
                           fmt::format("{} x {}", number_text(group.count), group.type_and_shape()),
                           group.label(process)});
  }
  if (const std::string text = census_text(pool); !text.empty()) use.notes.push_back({text, true});
  if (pool.age_ns != 0) {
    use.notes.push_back({fmt::format("This is from an earlier failure, {} before the last: there "
                                     "were too many to examine each.",
                                     duration_text(pool.age_ns)),
                         true});
  }
  if (pool.unplaced_bytes > pool.in_use_bytes / 100) {
    use.notes.push_back(
        {fmt::format("Of the arrays that are listed, {} had not been allocated yet.",
                     bytes_text(pool.unplaced_bytes))});
  }
  if (!pool.is_pytorch() && pool.bytes(kOther) + pool.unidentified_bytes < pool.in_use_bytes) {
    use.notes.push_back({"JAX's arrays are sorted into roles by the names of their variables."});
  }
  return use;
}

}  // namespace gpushim::view
