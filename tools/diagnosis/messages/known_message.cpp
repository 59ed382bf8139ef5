#include "tools/diagnosis/messages/known_message.h"

#include <utility>

namespace gpushim::rules {
namespace {

// A job can have thousands of ranks, each with pages of message, so most rows are ruled out by
// this.
class QuickSearch {
 public:
  explicit QuickSearch(const PythonException& exception)
      : text_(in_lower_case(exception.type + ": " + exception.message)) {}

  bool may_say(std::string_view phrases) const {
    return contains(text_,
                    in_lower_case(replaced(phrases.substr(0, phrases.find(" ... ")), '*', "")));
  }

 private:
  std::string text_;
};

Proposal apply(const Case& facts, const KnownMessage& row, const PythonException& exception) {
  const std::string_view message = row.said_by(exception);
  if (message.empty()) return {};
  const std::string said = exception.line_saying(message);
  Verdict verdict(row.cause, row.confidence, "{}", row.meaning);
  verdict.kind = row.kind;
  if (row.cause == Cause::kFrameworkError) {
    verdict.evidence.push_back(std::exchange(verdict.summary, said));
  } else {
    verdict.because("Python said: {}", said);
  }
  if (row.check != nullptr && !row.check({facts, row, exception}, verdict)) return {};
  if (verdict.advice.empty()) verdict.advise("{}", row.fix);
  return verdict;
}

// The program's own mistakes are left to that cause's rule, which also clears the GPU.
const Rule kRule([](const Case& facts) -> Proposal {
  Proposal proposal = facts.symptom.gave_up() ? by_known_message(facts) : Proposal{};
  return proposal && proposal->cause != Cause::kFrameworkError ? proposal : Proposal{};
});

}  // namespace

const Gpu* Match::gpu() const {
  const std::vector<Gpu>& gpus = facts.evidence.gpus;
  const Gpu* used = facts.evidence.gpu(facts.process.gpu);
  return used != nullptr || gpus.empty() ? used : gpus.data();
}

std::string_view KnownMessage::said_by(const PythonException& exception) const {
  for (const std::string_view message : messages) {
    // A key can be any words at all.
    if ((exception.type != "KeyError" || message.starts_with("KeyError")) &&
        exception.says(message))
      return message;
  }
  return {};
}

const KnownMessages& known_messages() {
  static const KnownMessages kAll = [] {
    KnownMessages all;
    for (const auto part : {limit_messages, build_messages, gpu_messages, distributed_messages,
                            file_messages, package_messages, program_messages}) {
      std::ranges::move(part(), std::back_inserter(all));
    }
    return all;
  }();
  return kAll;
}

const KnownMessage& known_message(Cause cause, std::string_view kind) {
  return *std::ranges::find_if(known_messages(),
                               [&](auto& it) { return it.cause == cause && it.kind == kind; });
}

Proposal by_known_message(const Case& facts) {
  const ExceptionChain& chain = facts.exceptions;
  if (chain.empty()) return {};
  // A slip in the code that handles an exception is a failure of its own.
  const bool is_slip = chain[0].holds_data() && chain[0].type != "ModuleNotFoundError" &&
                       !chain[0].message.starts_with("[Errno ");
  const std::vector<QuickSearch> searches(chain.begin(), is_slip ? chain.begin() + 1 : chain.end());
  for (const KnownMessage& row : known_messages()) {
    for (size_t depth = 0; depth < searches.size(); ++depth) {
      if (std::ranges::none_of(row.messages, [&](auto it) { return searches[depth].may_say(it); }))
        continue;
      const PythonException& exception = chain[depth];
      Proposal proposal = apply(facts, row, exception);
      if (!proposal) continue;
      if (depth != 0 && !chain[0].says(row.said_by(exception))) {
        proposal->limit_to(kLikely);
        proposal->because("That exception led to {}", chain[0].headline());
      }
      return proposal;
    }
  }
  return {};
}

const KnownError* error_quoted_by(const PythonException& exception) {
  const QuickSearch search(exception);
  const auto is_said = [&](std::string_view words) {
    return search.may_say(words) && exception.says(words);
  };
  for (const KnownError& error : known_errors()) {
    if (std::ranges::any_of(error.names, is_said)) return &error;
  }
  // Words such as "invalid argument" are CUDA's only beside its name, and the longest say the most.
  const KnownError* best = nullptr;
  for (const char* lead :
       {"cuda error", "error [cuda]", "cuda runtime error", "cuda failure", "cuda driver error"}) {
    if (!is_said(lead)) continue;
    const PythonException line = {"", exception.line_saying(lead), {}};
    for (const KnownError& error : known_errors()) {
      if (error.message.size() > (best != nullptr ? best->message.size() : 0) &&
          line.says(error.message))
        best = &error;
    }
  }
  return best;
}

}  // namespace gpushim::rules
