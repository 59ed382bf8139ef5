// Which run a report is of.
#include <fmt/core.h>

#include <array>
#include <ctime>

#include "tools/base/words.h"
#include "tools/output/view/view.h"

namespace gpushim::view {

std::string date_text(uint64_t unix_ns) {
  const auto seconds = static_cast<std::time_t>(unix_ns / kOneSecond);
  std::array<char, 96> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M:%S %Z", std::localtime(&seconds));
  return text.data();
}

std::string ago_text(uint64_t nanoseconds) {
  const uint64_t minutes = nanoseconds / kOneSecond / 60;
  const uint64_t hours = minutes / 60;
  if (hours < 2) return counted(minutes, "minute") + " ago";
  return (hours < 48 ? counted(hours, "hour") : counted(hours / 24, "day")) + " ago";
}

Run run(const Report& report) {
  uint64_t began = UINT64_MAX;
  uint64_t ended = 0;
  bool is_running = false;
  for (const Diagnosis& each : report.processes) {
    const Process& process = each.process;
    if (process.trace_path.empty()) continue;
    began = std::min(began, process.began_unix_ns);
    ended = std::max(ended, process.unix_ns(process.ending.time));
    is_running |= process.ending.is_running();
  }
  const std::set<std::string>& names = report.run_names;
  return {names.size() == 1 ? *names.begin() : counted(names.size(), "run"), date_text(began),
          began, is_running ? 0 : ended};
}

}  // namespace gpushim::view
