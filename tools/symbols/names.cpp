#include "tools/symbols/names.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "tools/base/escape.h"
#include "tools/base/words.h"

// The demangler behind __cxa_demangle, in the form that hands over its text as it goes. A mangled
// name refers back to its own parts, so a few hundred bytes can stand for terabytes.
extern "C" int __gcclibcxx_demangle_callback(const char* name,
                                             void (*take)(const char*, size_t, void*), void* taker);

namespace gpushim {
namespace {

constexpr size_t kLongestDemangled = 32768;
constexpr size_t kWholeKernelName = 40;
constexpr size_t kLongestKernelName = 64;
constexpr std::string_view kWordLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

// Template arguments that most of PyTorch's kernels share, and so say nothing of the operation.
// clang-format off
constexpr std::array<std::string_view, 31> kScaffolding = {
    "unsigned", "signed", "short", "float", "double", "false", "const", "lambda", "operator",
    "array", "Array", "tuple", "complex", "BFloat16", "gpu_kernel_impl", "gpu_kernel_impl_nocast",
    "AUnaryFunctor", "BUnaryFunctor", "BinaryFunctor", "ReduceOp", "func_wrapper_t",
    "TensorIterator", "TensorIteratorBase", "TensorListMetadata", "TensorListScalarListMetadata",
    "OffsetCalculator", "TrivialOffsetCalculator", "OpaqueType", "gpu_index_kernel",
    "__nv_hdl_wrapper_t", "__nv_dl_wrapper_t"};
// clang-format on

std::string without(std::string_view name, std::string_view part) {
  std::string rest;
  for (size_t at = 0; (at = name.find(part)) != std::string_view::npos;) {
    rest += name.substr(0, at);
    name.remove_prefix(at + part.size());
  }
  return rest += name;
}

// The name apart from what is in brackets, and the last list of template arguments in it.
struct Outline {
  std::string name;
  std::string arguments;
};

Outline outline(std::string_view whole) {
  const std::string text = without(without(whole, "(anonymous namespace)::"), " const");
  Outline result;
  size_t depth = 0;
  size_t opened = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (depth == 0 && result.name.ends_with("operator")) {
      const size_t end = std::min(text.find('(', at + 1), text.size());
      result.name += text.substr(at, end - at);
      at = end - 1;
    } else if (contains("<([", {&letter, 1})) {
      if (depth++ == 0) opened = at;
    } else if (depth > 0 && contains(">)]", {&letter, 1})) {
      if (--depth == 0 && letter == '>') result.arguments = text.substr(opened, at + 1 - opened);
    } else if (depth == 0 && letter == ' ') {
      // What came before was the return type, unless this starts a note such as [clone .cold].
      if (contains("[&", text.substr(at + 1, 1))) break;
      result = {};
    } else if (depth == 0) {
      result.name += letter;
    }
  }
  return result;
}

std::string without_namespaces(std::string_view text) {
  std::string rest;
  for (size_t at = 0; (at = text.find("::")) != std::string_view::npos;) {
    rest += text.substr(0, text.substr(0, at).find_last_not_of(kWordLetters) + 1);
    text.remove_prefix(at + 2);
  }
  return rest += text;
}

std::string_view telling_word(std::string_view arguments) {
  while (!arguments.empty()) {
    const std::string_view word = arguments.substr(0, arguments.find_first_not_of(kWordLetters));
    if (word.size() > 4 && word[0] > '9' &&
        std::find(kScaffolding.begin(), kScaffolding.end(), word) == kScaffolding.end()) {
      return word;
    }
    arguments.remove_prefix(std::max<size_t>(word.size(), 1));
  }
  return "...";
}

// The demangler refuses names of over 1,024 bytes, as CUTLASS's are. Those still begin with their
// namespaces and their own name, each after its length.
std::string_view leading_name(std::string_view mangled) {
  std::string_view rest = mangled.substr(mangled.starts_with("_ZN") ? 3 : 2);
  std::string_view name = mangled;
  while (!rest.empty() && rest[0] >= '1' && rest[0] <= '9') {
    size_t length = 0;
    for (; !rest.empty() && rest[0] >= '0' && rest[0] <= '9'; rest.remove_prefix(1)) {
      length = length * 10 + (rest[0] - '0');
    }
    if (length > rest.size()) return mangled;
    name = rest.substr(0, length);
    rest.remove_prefix(length);
    if (!mangled.starts_with("_ZN")) break;
  }
  return name;
}

}  // namespace

std::string demangled(const std::string& name) {
  // Otherwise a kernel called "f" would come back as the type "float".
  if (!name.starts_with("_Z")) return name;
  const auto take = [](const char* part, size_t size, void* text) {
    if (static_cast<std::string*>(text)->append(part, size).size() > kLongestDemangled) {
      throw std::length_error("too long");
    }
  };
  try {
    std::string text;
    return __gcclibcxx_demangle_callback(name.c_str(), take, &text) == 0 ? text : name;
  } catch (const std::length_error&) {
    return name;
  }
}

std::string short_function_name(std::string_view name) {
  if (name.starts_with("_Z")) return std::string(leading_name(name));
  const std::string shortened = outline(name).name;
  return shortened.empty() ? std::string(name) : shortened;
}

std::string short_kernel_name(std::string_view name) {
  if (name.starts_with("_Z")) return clipped(leading_name(name), kLongestKernelName);
  const Outline parts = outline(name);
  const std::string stem = without_namespaces(parts.name);
  if (stem.empty() || !name.ends_with(')')) return clipped(name, kLongestKernelName);
  const std::string arguments = without_namespaces(parts.arguments);
  const bool fits = arguments.empty() || stem.size() + arguments.size() <= kWholeKernelName;
  return clipped(stem + (fits ? arguments : "<" + std::string(telling_word(arguments)) + ">"),
                 kLongestKernelName);
}

}  // namespace gpushim
