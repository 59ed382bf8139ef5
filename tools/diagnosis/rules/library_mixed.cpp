#include <fmt/core.h>

#include <algorithm>

#include "tools/base/cmd.h"
#include "tools/base/words.h"
#include "tools/diagnosis/rules/installation.h"
#include "tools/diagnosis/rules/rules.h"

namespace gpushim::rules {
namespace {

struct Mixture {
  const LibraryFamily* family;
  Confidence confidence;
  std::string summary;
  std::string loader_text{};
  // A DLL that is at fault, and is not NVIDIA's.
  std::string stranger{};
};

// "9.1.0" may be the same release as "9.1.0.70".
bool may_be_same(std::string_view one, std::string_view other) {
  if (one.size() > other.size()) std::swap(one, other);
  return other.starts_with(one) && (other.size() == one.size() || other[one.size()] == '.');
}

// Different major versions have different names, and live side by side.
bool are_mixed(const Library& one, const Library& other) {
  const std::optional<Version> first = parse_version(one.version);
  const std::optional<Version> second = parse_version(other.version);
  if (one.family != other.family || !first || !second || first->major != second->major)
    return false;
  if (contains(one.version, ".") && contains(other.version, ".")) {
    return !may_be_same(one.version, other.version);
  }
  return folder_of(one.real_path) != folder_of(other.real_path);
}

std::optional<Mixture> mixed_parts(const Case& facts) {
  // What the loader exits with when it finds no definition for a function that is called.
  constexpr int32_t kLookupFailed = 127;
  const Ending& ending = facts.process.ending;
  const bool lookup_failed = ending.kind == Ending::Kind::kExited && ending.code == kLookupFailed;
  const std::vector<Library>& libraries = facts.process.evidence.libraries;
  for (auto one = libraries.begin(); one != libraries.end(); ++one) {
    const auto other = std::find_if(one + 1, libraries.end(),
                                    [&](const Library& each) { return are_mixed(*one, each); });
    if (other == libraries.end() || is_driver(one->family)) continue;
    if (lookup_failed || is_implicated(facts, *one->family)) {
      return Mixture{
          one->family, Confidence::kLikely,
          fmt::format("The parts of {} come from two installations: {} and {} do not "
                      "belong together.",
                      one->family->product, base_name(one->path), base_name(other->path))};
    }
  }
  return std::nullopt;
}

// The library that should have had the symbol, which need not be the one that the text begins with.
const LibraryFamily* family_lacking_symbol(std::string_view text) {
  const size_t version = text.find("version ");
  const LibraryFamily* family =
      version != std::string_view::npos
          ? common::library_family(common::library_named_in(text.substr(version)))
          : nullptr;
  if (family == nullptr) family = common::family_of_symbol(common::undefined_symbol_in(text));
  return family != nullptr ? family : common::library_family(common::library_named_in(text));
}

std::optional<Mixture> undefined_symbol(const Case& facts) {
  for (const Load& load : facts.process.evidence.loads) {
    const LibraryFamily* outdated = common::library_family(load.outdated);
    const LibraryFamily* family = load.lacks_symbol && outdated == nullptr
                                      ? family_lacking_symbol(load.loader_text)
                                      : outdated;
    const std::optional<Confidence> blame =
        family != nullptr ? blame_load(facts, load) : std::nullopt;
    if (!blame) continue;
    const std::string stranger = outdated == nullptr ? load.outdated : "";
    return Mixture{family, *blame,
                   fmt::format("{} needs a different release of {} from the one that was found.",
                               base_name(load.name), stranger.empty() ? family->product : stranger),
                   load.loader_text, stranger};
  }
  return std::nullopt;
}

// Frameworks compare the version that they were built for with the one that they got.
std::optional<Mixture> refused_version(const Case& facts) {
  const Evidence& evidence = facts.process.evidence;
  const Error* error = failed_handle(facts);
  if (!evidence.exception_mentions("cudnn version incompatibility") &&
      !evidence.exception_mentions("loaded runtime cudnn library") &&
      !evidence.exception_mentions("sublibrary_version_mismatch") &&
      (error == nullptr || !error->name().ends_with("VERSION_MISMATCH"))) {
    return std::nullopt;
  }
  return Mixture{common::family_of_symbol("cudnnCreate"), Confidence::kCertain,
                 "The cuDNN that was loaded first is not the release that the rest needs."};
}

std::vector<Advice> remedies(const Case& facts, const Mixture& mixture) {
  if (!mixture.stranger.empty()) {
    return {{fmt::format("Update {}, or put a newer copy before it on PATH. This lists the copies:",
                         mixture.stranger),
             "where " + cmd_word(mixture.stranger)}};
  }
  const LibraryFamily& family = *mixture.family;
  std::vector<Advice> advice;
  for (const Library& library : facts.process.evidence.libraries) {
    if (library.family != &family || contains(library.real_path, "-packages/")) continue;
    if (const auto rerun = rerun_without_folder_of(facts, library.path)) {
      advice.push_back(
          {fmt::format("LD_LIBRARY_PATH brought in {}. Try without:", library.path), *rerun});
      break;
    }
  }
  advice.push_back(
      {fmt::format("Keep one copy of {}, of the release that the framework asks for. With wheels, "
                   "this lists those that disagree:",
                   family.product),
       "python -m pip check"});
  return advice;
}

}  // namespace

std::optional<Verdict> library_mixed(const Case& facts) {
  const Process& process = facts.process;
  if (!process.ending.failed() || process.ending.killed() || process.has_fault())
    return std::nullopt;
  std::optional<Mixture> mixture = undefined_symbol(facts);
  if (!mixture) mixture = mixed_parts(facts);
  if (!mixture) mixture = refused_version(facts);
  if (!mixture) return std::nullopt;

  Verdict verdict{"library-mixed", mixture->confidence, mixture->summary};
  if (!mixture->loader_text.empty()) {
    verdict.evidence.push_back("The loader said: " + mixture->loader_text);
  }
  append(verdict.evidence, library_evidence(process, mixture->family));
  append(verdict.evidence, handle_evidence(facts));
  rule_out_memory(facts, verdict);
  verdict.advice = remedies(facts, *mixture);
  return verdict;
}

}  // namespace gpushim::rules
