#include <fmt/core.h>

#include <charconv>
#include <cstdlib>
#include <stdexcept>

#include "tools/cli/command.h"
#include "tools/cli/output.h"
#include "tools/doctor/checkup.h"
#include "tools/output/text/text.h"
#include "tools/platform/probe.h"

namespace gpushim::cli {
namespace {

std::chrono::seconds read_timeout(const std::string& text) {
  uint16_t seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  const std::string_view unit = end;
  if (error != std::errc{} || seconds == 0 || (!unit.empty() && unit != "s")) {
    throw std::runtime_error(
        fmt::format("--timeout cannot be '{}': it takes whole seconds, such as 60", text));
  }
  return std::chrono::seconds(seconds);
}

void write_checkup(const doctor::Checkup& checkup, Page& page) {
  page.section("Result");
  if (checkup.problems.empty()) page.paragraph("No problem was found.");
  for (const Verdict& verdict : checkup.problems) {
    const view::Answer problem = view::answer(verdict);
    page.section("Problem");
    page.paragraph(fmt::format("{} [{}]", problem.summary, problem.cause), Style::kBad);
    page.section("Next");
    write_advice(problem, page);
    page.section("Evidence");
    for (const std::string& sentence : problem.evidence) page.paragraph(sentence);
  }
  for (const doctor::Section& section : checkup.sections) {
    page.section(section.label);
    page.table(section.rows);
  }
}

int examine(const Arguments& arguments) {
  if (std::getenv(doctor::kProbeVariable) != nullptr) return os::start_driver() ? 0 : 1;
  doctor::Checkup checkup{read_timeout(arguments.value("--timeout", "30"))};
  doctor::check_driver(checkup);
  doctor::check_libraries(checkup, arguments.value("--python"));
  doctor::check_host(checkup);
  doctor::check_folders(checkup);
  write_output("", [&](std::ostream& out, bool colour) {
    Page page(out, colour);
    write_checkup(checkup, page);
  });
  return checkup.problems.empty() ? 0 : 1;
}

}  // namespace

Command doctor_command() {
  return {
      .name = "doctor",
      .summary = "Check this machine's driver, GPUs, CUDA libraries, packages and limits",
      .examples = "  gpushim doctor\n  gpushim doctor --python .venv/bin/python",
      .options = {{"--python", "The Python whose libraries to check; by default the one on PATH",
                   "EXE"},
                  {"--timeout", "How long to wait for the driver; the default is 30", "SECONDS"}},
      .operands = {},
      .run = examine,
  };
}

}  // namespace gpushim::cli
