// Two signals whose cause is nearly always the same, and is not in their names.
#include "tools/diagnosis/rules/rule.h"

namespace gpushim::rules {
namespace {

constexpr int32_t kHangUp = 1;
constexpr int32_t kIllegalInstruction = 4;

const Remark kTerminalClosed([](const Case& facts, Verdict& verdict) {
  const Ending& ending = facts.ending;
  const bool is_said =
      std::ranges::any_of(facts.exceptions, [](auto& it) { return it.says("got signal: 1"); });
  const bool has_died_of_it = ending.kind == Ending::Kind::kSignalled && ending.code == kHangUp;
  if (verdict.cause != Cause::kKilled || !verdict.kind.empty() || !(is_said || has_died_of_it))
    return;
  verdict.kind = "terminal-closed";
  verdict.advice.clear();
  if (is_said) {
    verdict.limit_to(kLikely);
    verdict.summary = "The launcher got SIGHUP, because its terminal or SSH connection closed.";
    verdict.because("nohup does not protect torchrun, which handles that signal itself.");
  }
  verdict.advise("Run the job inside tmux or screen, or start it with setsid.");
});

const Remark kOldProcessor([](const Case& facts, Verdict& verdict) {
  const Ending& ending = facts.ending;
  // Compilers plant the same instruction as a trap, which is the likelier once work is under way.
  if (verdict.cause != Cause::kFrameworkError || !ending.crashed() ||
      ending.code != kIllegalInstruction || facts.process.activity.launches != 0) {
    return;
  }
  verdict.kind = "cpu-instruction";
  verdict.limit_to(kLikely);
  verdict.summary =
      "The program crashed on an illegal CPU instruction (SIGILL): a package was built for a newer "
      "CPU, such as one with AVX2 or AVX-512.";
  verdict.advice.clear();
  verdict.advise(
      "Build the package that crashed on this machine, or install its build for older CPUs. In a "
      "virtual machine, pass the host's CPU type through.");
});

}  // namespace
}  // namespace gpushim::rules
