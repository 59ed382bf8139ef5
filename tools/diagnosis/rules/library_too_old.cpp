#include <fmt/core.h>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/installation.h"
#include "tools/diagnosis/rules/rules.h"

namespace gpushim::rules {
namespace {

// The file that defined the call, unless that was a framework's stub.
const Library* library_of(const Evidence& evidence, const Handle& handle, std::string_view stem) {
  const Library* first = nullptr;
  for (const Library& library : evidence.libraries) {
    if (library.family->stem != stem) continue;
    if (library.path == handle.library) return &library;
    if (first == nullptr) first = &library;
  }
  return first;
}

// A version of which only the major number is known may be any of that series.
bool is_before(const std::string& text, Version first) {
  const std::optional<Version> version = parse_version(text);
  return version && (contains(text, ".") ? *version < first : version->major < first.major);
}

}  // namespace

std::optional<Verdict> library_too_old(const Case& facts) {
  const Error* error = failed_handle(facts);
  if (error == nullptr || !handle_had_memory(facts)) return std::nullopt;
  const Process& process = facts.process;
  const Gpu* gpu = process.evidence.gpu(error->device);
  const Card* card = gpu != nullptr ? find_card(capability_of(*gpu)) : nullptr;
  const LibraryFamily* family = common::family_of_symbol(error->call);
  if (card == nullptr || family == nullptr) return std::nullopt;

  // cuBLAS is numbered as CUDA is, except within 11. The others are dated by the runtime.
  const bool is_cudnn = family->stem == "cudnn";
  const Library* library =
      library_of(process.evidence, *error->handle,
                 is_cudnn || family->stem == "cublas" ? family->stem : "cudart");
  const std::optional<Version> first = is_cudnn ? card->first_cudnn : card->first_compatible_cuda;
  if (library == nullptr || !first || !is_before(library->version, *first)) return std::nullopt;

  const std::string needed = fmt::format("{} {}", is_cudnn ? "cuDNN" : "CUDA", first->text());
  Verdict verdict{"library-too-old", Confidence::kLikely,
                  fmt::format("This {} is older than {}, which needs {} or later.", family->product,
                              card_text(process, error->device), needed),
                  handle_evidence(facts)};
  verdict.evidence.push_back(
      fmt::format("Loaded {}{}.", library->text(), origin_text(process, *library)));
  rule_out_memory(facts, verdict);
  verdict.advice.push_back({fmt::format(
      "Install a build of the framework for CUDA {} or later, with the libraries that it asks for.",
      card->first_cuda.text())});
  return verdict;
}

}  // namespace gpushim::rules
