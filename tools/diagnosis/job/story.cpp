#include "tools/diagnosis/job/story.h"

#include <algorithm>
#include <map>

#include "tools/base/words.h"
#include "tools/diagnosis/job/groups.h"

namespace gpushim {
namespace {

using Kind = Symptom::Kind;

struct Deed {
  int64_t when;
  size_t member;
  std::string text;
};

std::string sender_text(const Member& member, const SignalEvent& signal) {
  if (signal.pid == static_cast<int32_t>(member.process.pid)) return "itself";
  if (member.sender != nullptr)
    return (member.sender == member.parent ? "the parent, " : "") + names_text({member.sender});
  return signal.is_from_job ? fmt::format("pid {} ({})", signal.pid, signal.name)
                            : "outside the job";
}

void add_deeds(const Job& job, size_t index, std::vector<Deed>& deeds) {
  const Member& member = job.members()[index];
  const Process& process = member.process;
  const Ending& ending = process.ending;
  const auto add = [&](format::Time time, std::string text) {
    deeds.push_back({job.when(process, time), index, std::move(text)});
  };
  const Kind kind = member.symptom.kind;
  const bool tells_end_alone = kind != Kind::kFault && kind != Kind::kFailedCall &&
                               (ending.exceptions.empty() || ending.killed());
  if (!tells_end_alone) {
    const Error* error = member.symptom.error;
    add(member.symptom.time,
        error != nullptr && (kind == Kind::kFault || ending.exceptions.empty())
            ? "got " + error->label() + process.at(error->stack)
            : "raised " + ending.exceptions[0].type + process.at(ending.exceptions[0].stack));
  }
  if (ending.is_running()) return;
  const bool is_own_doing = kind != Kind::kSignal && !ending.signal;
  // That it then exited goes without saying.
  if (!tells_end_alone && is_own_doing && ending.code != 0) return;
  if (!ending.signal) {
    if (tells_end_alone) add(member.symptom.time, ending.text());
    return;
  }
  const SignalEvent& signal = *ending.signal;
  const bool was_fatal = ending.kind == Ending::Kind::kSignalled && ending.code == signal.number;
  if (was_fatal && signal.pid == static_cast<int32_t>(process.pid))
    return add(signal.time, "killed itself with " + signal_name(signal.number));
  add(signal.time, fmt::format("{} {} from {}{}", was_fatal ? "was killed by" : "got",
                               signal_name(signal.number), sender_text(member, signal),
                               was_fatal ? "" : ", and then " + ending.text()));
}

}  // namespace

std::vector<Happening> tell_story(const Job& job, const Judgement& judgement) {
  std::vector<Deed> deeds;
  int64_t began = INT64_MAX;
  for (size_t index = 0; index < judgement.parts.size(); ++index) {
    const Role role = judgement.parts[index].role;
    const Process& process = job.members()[index].process;
    if (role != Role::kOtherStart) began = std::min(began, job.when(process, process.began));
    if (judgement.stall && role <= Role::kSame) {
      deeds.push_back(
          {job.when(process, process.position.silent_since), index, "last sent work to the GPU"});
    }
    if (role < Role::kHealthy) add_deeds(job, index, deeds);
  }
  // The first to fail leads, though clocks and slow parents may put another before it.
  std::ranges::stable_sort(deeds, {}, &Deed::when);
  const auto first = std::ranges::find(deeds, judgement.subject, &Deed::member);
  if (first != deeds.end()) std::rotate(deeds.begin(), first, first + 1);

  std::vector<Happening> story;
  std::map<std::string, size_t> told;
  for (const Deed& deed : deeds) {
    const bool has_rank = job.members()[deed.member].is_rank();
    const std::string key = (story.empty() ? "first" : has_rank ? "rank" : "pid") + deed.text;
    const auto [known, is_new] = told.try_emplace(key, story.size());
    if (is_new)
      story.push_back(
          {static_cast<uint64_t>(std::max<int64_t>(deed.when - began, 0)), "", deed.text, {}});
    story[known->second].members.push_back(deed.member);
  }
  for (Happening& each : story) {
    std::vector<const Process*> who;
    for (const size_t member : each.members) who.push_back(&job.members()[member].process);
    each.who = labelled(who);
    each.deed = agreeing(each.deed, who.size());
  }
  const auto is_others = [&](const Deed& deed) { return deed.member != judgement.subject; };
  return std::ranges::any_of(deeds, is_others) ? story : std::vector<Happening>{};
}

}  // namespace gpushim
