// The only file of the outputs that looks inside a Verdict.
#include "tools/base/words.h"
#include "tools/output/view/view.h"

namespace gpushim::view {

Answer answer(const Verdict& verdict) {
  Answer answer;
  answer.cause = verdict.cause;
  answer.confidence = confidence_name(verdict.confidence);
  answer.is_healthy = verdict.is_healthy();
  answer.is_unknown = verdict.cause == "unknown";
  answer.is_about_memory = contains(verdict.cause, "memory") || verdict.cause == "limit-reached" ||
                           verdict.cause == "other-process" ||
                           verdict.cause == "pool-starved-library" ||
                           verdict.cause == "growth-fragmented";
  if (answer.is_unknown) {
    answer.doubt = "Unknown. ";
  } else if (verdict.confidence != Confidence::kCertain) {
    answer.doubt = verdict.confidence == Confidence::kLikely ? "Likely: " : "Possible: ";
  }
  answer.summary = verdict.summary;
  answer.evidence = verdict.evidence;
  answer.ruled_out = verdict.ruled_out;
  for (const Advice& advice : verdict.advice) {
    answer.advice.push_back({advice.text, advice.command});
    if (contains(advice.command, "***")) {
      answer.advice_note = "The asterisks are a value that was masked as a secret: put it back.";
    }
  }
  return answer;
}

}  // namespace gpushim::view
