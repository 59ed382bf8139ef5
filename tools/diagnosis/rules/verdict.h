#pragma once

#include <string>
#include <vector>

namespace gpushim {

enum class Confidence { kCertain, kLikely, kPossible };

struct Advice {
  // A sentence. It ends with a colon if there is a command.
  std::string text;
  // Ready to paste into a shell.
  std::string command{};
};

// Evidence and what is ruled out are sentences too.
struct Verdict {
  std::string cause;
  Confidence confidence = Confidence::kCertain;
  std::string summary;
  std::vector<std::string> evidence{};
  std::vector<std::string> ruled_out{};
  std::vector<Advice> advice{};

  bool is_healthy() const { return cause == "none"; }
};

constexpr const char* confidence_name(Confidence confidence) {
  if (confidence == Confidence::kCertain) return "certain";
  return confidence == Confidence::kLikely ? "likely" : "possible";
}

}  // namespace gpushim
