#include "tools/base/cmd.h"
#include "tools/diagnosis/rules/installation.h"

namespace gpushim::rules {
namespace {

// Different major versions have different names, and live side by side.
bool are_mixed(const Library& one, const Library& other) {
  const std::optional<Version> first = parse_version(one.version);
  const std::optional<Version> second = parse_version(other.version);
  if (one.family != other.family || !first || !second || first->major != second->major)
    return false;
  if (contains(one.version, ".") && contains(other.version, "."))
    return !may_be_same_release(one.version, other.version);
  // Two copies of one file are not two parts, and nothing shows that they differ.
  return base_name(one.path) != base_name(other.path) &&
         folder_of(one.real_path) != folder_of(other.real_path);
}

std::string mixture_text(const Library& one, const Library& other) {
  if (base_name(one.path) == base_name(other.path)) {
    return fmt::format("Two versions of {} were loaded together: {} and {}.", one.family->product,
                       one.version, other.version);
  }
  return fmt::format(
      "The parts of {} come from two installations: {} and {} do not belong together.",
      one.family->product, base_name(one.path), base_name(other.path));
}

// The library that should have had the symbol, which need not be the one that the text begins with.
const LibraryFamily* family_lacking_symbol(const Load& load) {
  const std::string_view text = load.loader_text;
  const auto named_in = [](std::string_view part) {
    return common::library_family(common::library_named_in(part));
  };
  for (const LibraryFamily* family :
       {named_in(load.outdated),
        named_in(text.substr(std::min(text.find("version "), text.size()))),
        common::family_of_symbol(common::undefined_symbol_in(text)), named_in(text),
        named_in(load.name)}) {
    if (family != nullptr) return family;
  }
  return nullptr;
}

void suggest_leaving_out(const std::string& path, const Rerun& rerun, Verdict& verdict) {
  verdict.rerun("LD_LIBRARY_PATH brought in " + path +
                    ". Rerun without that folder, to see whether the error goes away:",
                rerun);
}

Verdict with_copies(const Case& facts, const LibraryFamily& family, Verdict verdict) {
  cite_libraries(facts, &family, verdict);
  cite_error(facts, verdict);
  if (!verdict.advice.empty()) return verdict;
  for (const Library& library : facts.evidence.libraries) {
    const std::optional<Rerun> rerun = rerun_without(facts, &library);
    if (!rerun || library.family != &family || contains(library.real_path, "-packages/")) continue;
    suggest_leaving_out(library.path, *rerun, verdict);
    break;
  }
  verdict.suggest(fmt::format("Keep one copy of {}, in the version that the framework requires. "
                              "This lists pip packages whose versions conflict:",
                              family.product),
                  "python -m pip check");
  return verdict;
}

Proposal undefined_symbol(const Case& facts) {
  for (const Load& load : facts.evidence.loads) {
    const LibraryFamily* family = load.lacks_symbol ? family_lacking_symbol(load) : nullptr;
    const std::optional<Confidence> blame =
        family != nullptr ? blame_load(facts, load) : std::nullopt;
    if (!blame) continue;
    // A DLL that is at fault need not be NVIDIA's.
    const bool is_stranger =
        !load.outdated.empty() && common::library_family(load.outdated) == nullptr;
    Verdict verdict(Cause::kLibraryMixed, *blame,
                    "{} needs a different version of {} from the one that was found.",
                    base_name(load.name), is_stranger ? load.outdated : family->product);
    verdict.stack = load.stack;
    verdict.because("The dynamic linker said: {}", load.loader_text);
    if (is_stranger) {
      verdict.suggest("Update " + load.outdated +
                          ", or put a newer copy before it on PATH. This lists the copies:",
                      "where " + cmd_word(load.outdated));
    }
    // The file that would not load is on no list of those that did.
    Library refused;
    refused.path = load.loader_text.substr(0, load.loader_text.find(": "));
    const std::optional<Rerun> rerun =
        refused.path.starts_with('/') ? rerun_without(facts, &refused) : std::nullopt;
    if (rerun && common::library_family(refused.path) != nullptr &&
        !contains(refused.path, "-packages/"))
      suggest_leaving_out(refused.path, *rerun, verdict);
    return with_copies(facts, *family, verdict);
  }
  return {};
}

const Rule kRule([](const Case& facts) -> Proposal {
  // What the loader exits with when it finds no definition for a function that is called.
  constexpr int32_t kLookupFailed = 127;
  if (!facts.symptom.gave_up()) return {};
  if (Proposal found = undefined_symbol(facts)) return found;
  const bool lookup_failed =
      facts.ending.kind == Ending::Kind::kExited && facts.ending.code == kLookupFailed;
  const std::vector<Library>& libraries = facts.evidence.libraries;
  for (const Library& one : libraries) {
    const auto other =
        std::ranges::find_if(libraries, [&](auto& it) { return are_mixed(one, it); });
    if (other != libraries.end() && !is_driver(one.family) &&
        (lookup_failed || is_implicated(facts, *one.family))) {
      return with_copies(facts, *one.family,
                         {Cause::kLibraryMixed, kLikely, "{}", mixture_text(one, *other)});
    }
  }
  // Frameworks compare the version that they were built for with the one that they got.
  const bool was_refused = facts.symptom.failed_handle() != nullptr &&
                           facts.symptom.error->name().ends_with("VERSION_MISMATCH");
  if (!was_refused && !facts.exceptions.is_about(Topic::kCudnnVersion)) return {};
  return with_copies(facts, *common::family_of_symbol("cudnnCreate"),
                     {Cause::kLibraryMixed, kCertain,
                      "The cuDNN that was loaded is not the version that the framework, or the "
                      "rest of cuDNN, needs."});
});

}  // namespace
}  // namespace gpushim::rules
