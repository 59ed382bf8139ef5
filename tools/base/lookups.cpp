#include "tools/base/lookups.h"

#include <charconv>
#include <utility>

namespace gpushim {
namespace {

Lookups* active = nullptr;

}  // namespace

Strings looked_up(const Strings& question, const std::function<Strings()>& find) {
  if (active == nullptr) return find();
  const auto known = active->answers_.find(question);
  if (known != active->answers_.end()) return known->second;
  if (active->is_replay_) return {};
  Strings answer = find();
  active->answers_.emplace(question, answer);
  return answer;
}

uint64_t number_at(const Strings& answer, size_t index) {
  uint64_t number = 0;
  if (index < answer.size())
    std::from_chars(answer[index].data(), answer[index].data() + answer[index].size(), number);
  return number;
}

Lookups::Lookups() { active = this; }
Lookups::Lookups(Answers answers) : answers_(std::move(answers)), is_replay_(true) {
  active = this;
}
Lookups::~Lookups() { active = nullptr; }

const Lookups* Lookups::current() { return active; }

}  // namespace gpushim
