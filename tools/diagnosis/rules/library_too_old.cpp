#include "tools/diagnosis/rules/installation.h"

namespace gpushim::rules {
namespace {

// The file that defined the call, unless that was a framework's stub.
const Library* library_of(const Case& facts, std::string_view stem) {
  const Library* first = nullptr;
  for (const Library& library : facts.evidence.libraries) {
    if (library.family->stem != stem) continue;
    if (library.path == facts.symptom.failed_handle()->library) return &library;
    if (first == nullptr) first = &library;
  }
  return first;
}

// A version of which only the major number is known may be any of that series.
bool is_before(const std::string& text, Version first) {
  const std::optional<Version> version = parse_version(text);
  return version && (contains(text, ".") ? *version < first : version->major < first.major);
}

const Rule kRule([](const Case& facts) -> Proposal {
  if (!handle_had_memory(facts)) return {};
  const Error& error = *facts.symptom.error;
  const Gpu* gpu = facts.evidence.gpu(error.device);
  const Architecture* needs = gpu != nullptr ? find_architecture(gpu->capability) : nullptr;
  const LibraryFamily* family = common::family_of_symbol(error.call);
  if (needs == nullptr || family == nullptr) return {};

  // cuBLAS is numbered as CUDA is, except within 11. The others are dated by the runtime.
  const bool is_cudnn = family->stem == "cudnn";
  const Library* library =
      library_of(facts, is_cudnn || family->stem == "cublas" ? family->stem : "cudart");
  const std::optional<Version> first = is_cudnn ? needs->first_cudnn : needs->first_compatible_cuda;
  if (library == nullptr || !first || !is_before(library->version, *first)) return {};
  Verdict verdict(Cause::kLibraryTooOld, kLikely,
                  "This {} is too old for {}, which needs {} {} or later.", family->product,
                  model_text(facts, error.device), is_cudnn ? "cuDNN" : "CUDA", first->text());
  cite_error(facts, verdict);
  verdict.evidence.push_back(loaded_text(facts, *library));
  verdict.advise(
      "Install a build of the framework for CUDA {} or later, with the libraries that it asks for.",
      needs->first_cuda.text());
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
