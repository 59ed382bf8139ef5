#include "tools/facts/suspects/known_asserts.h"

#include <algorithm>

#include "tools/base/words.h"
#include "tools/symbols/names.h"
#include "tools/symbols/source.h"

namespace gpushim {
namespace {

constexpr std::string_view kIndexMeaning = "An index is out of bounds for its tensor.";
constexpr std::string_view kIndexFix =
    "Print the index's min() and max() just before the indexing, and compare them with the size of "
    "the dimension that it indexes.";

// The first that fits counts.
const std::vector<KnownAssert>& known_asserts() {
  static const std::vector<KnownAssert> rows = {
      {{"n_classes"},
       {"Loss.cu", "NLLLoss2d.cu"},
       {"nll_loss"},
       "",
       "A class label is out of range: negative, or >= the number of classes.",
       "Print labels.min() and labels.max(), and compare them with the logits' number of classes. "
       "Labels count from 0, and padding must equal the loss's ignore_index (-100 by default)."},
      {{"input_val >=", "target_val >="},
       {"Loss.cu"},
       {"binary_cross_entropy"},
       "",
       "An input or a target of binary cross-entropy is outside 0 to 1, or is NaN.",
       "Give raw logits to binary_cross_entropy_with_logits. If a sigmoid is there already, look "
       "for where the NaN begins."},
      {{"probability tensor", "multinomial", "input[0] != 0", "val >= zero"},
       {"TensorCompare.cu", "MultinomialKernel.cu"},
       {"assert_async", "sampleMultinomial", "renormRows"},
       "multinomial",
       "The probabilities given to multinomial hold NaN, infinity or a negative number, or are all "
       "zero.",
       "Check the logits with torch.isfinite. In float16 they overflow easily: use bfloat16 or "
       "float32, and a temperature above 0."},
      {{"srcIndex <", "out of bounds"},
       {"Indexing.cu", "IndexKernelUtils.cu"},
       {"indexSelect", "vectorized_gather_kernel"},
       "embedding",
       "An embedding index (such as a token id) is negative, or >= num_embeddings.",
       "Print the ids' min() and max(), and compare them with num_embeddings. After adding tokens, "
       "call resize_token_embeddings; for position embeddings, truncate the input to the model's "
       "maximum length."},
      {{"srcIndex <", "dstIndex <", "out of bounds"},
       {"Indexing.cu", "IndexKernelUtils.cu"},
       {"indexSelect", "indexFunc", "indexing_backward", "vectorized_gather_kernel"},
       "",
       kIndexMeaning,
       kIndexFix},
      {{"out of bounds"},
       {"IndexKernel.cu"},
       {"index_elementwise_kernel"},
       "",
       kIndexMeaning,
       kIndexFix},
      {{"out of bounds"},
       {"ScatterGatherKernel.cu"},
       {"scatter_gather"},
       "",
       kIndexMeaning,
       kIndexFix},
      {{"index_in_range", "input[emb] <", "< numRows"},
       {"EmbeddingBag.cu"},
       {"EmbeddingBag"},
       "",
       kIndexMeaning,
       kIndexFix},
      {{"index out of bounds"},
       {},
       {"fused_embedding", "_index", "_gather", "_scatter"},
       "",
       kIndexMeaning,
       kIndexFix},
      {{},
       {"TensorCompare.cu"},
       {"assert_async"},
       "",
       "A check that the code made on the GPU has failed.",
       "Print the values that the failed check tests."},
  };
  return rows;
}

bool has_any(std::string_view text, const std::vector<std::string_view>& parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

// The row with no files is for Inductor's kernels.
bool has_kernel(const KnownAssert& row, const Suspect& suspect) {
  return suspect.kernel != nullptr && has_any(suspect.kernel->mangled, row.kernels) &&
         row.files.empty() == suspect.kernel->mangled.starts_with("triton_");
}

bool is_inside(const Suspect& suspect, std::string_view operation) {
  return std::ranges::any_of(suspect.stack.native_frames(), [&](const Frame& frame) {
    return contains(frame.function, "at::_ops::") && contains(frame.function, operation);
  });
}

}  // namespace

const KnownAssert* find_known_assert(const DeviceAssert* message, const Suspect* suspect) {
  for (const KnownAssert& row : known_asserts()) {
    const bool fits = message != nullptr ? has_any(message->condition, row.conditions)
                                         : suspect != nullptr && has_kernel(row, *suspect);
    const bool says_so = message != nullptr && contains(message->condition, "probability tensor");
    if (fits && (row.operation.empty() || says_so ||
                 (suspect != nullptr && is_inside(*suspect, row.operation))))
      return &row;
  }
  return nullptr;
}

// The backward kernels check again what the forward ones have passed.
bool can_assert(const Suspect& suspect) {
  return std::ranges::any_of(known_asserts(),
                             [&](const KnownAssert& row) { return has_kernel(row, suspect); }) &&
         !contains(suspect.kernel->mangled, "_backward");
}

bool is_named_by(const DeviceAssert& message, const Suspect& suspect) {
  if (suspect.kernel == nullptr) return false;
  const auto own_name = [](std::string_view name) {
    const std::string whole = short_function_name(name.substr(0, name.find(" [with ")));
    return whole.substr(whole.rfind(':') + 1);
  };
  const std::string kernel = own_name(suspect.kernel->demangled);
  const std::string function = own_name(message.function);
  if (function == kernel) return true;
  // Triton names no function, and its file holds the kernel.
  if (message.file.ends_with(".py")) {
    const auto enclosing_function = [&](const Strings& lines) -> Strings {
      for (size_t index = std::min<size_t>(message.line, lines.size()); index-- > 0;) {
        if (lines[index].starts_with("def "))
          return {std::string(between(lines[index], "def ", "("))};
      }
      return {};
    };
    return search_source({"top-level function", std::to_string(message.line)},
                         {{}, message.file, 1, {}}, {}, UINT64_MAX,
                         enclosing_function) == Strings{kernel};
  }
  if (!function.empty() && !contains(message.function, "operator()") &&
      !contains(message.function, "lambda"))
    return false;
  return std::ranges::any_of(known_asserts(), [&](const KnownAssert& row) {
    return std::ranges::count(row.files, base_name(message.file)) != 0 &&
           has_any(message.condition, row.conditions) && has_kernel(row, suspect);
  });
}

}  // namespace gpushim
