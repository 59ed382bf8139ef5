#include "tools/diagnosis/notebook.h"

#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/diagnosis/cause_table.h"

namespace gpushim {
namespace {

// The shim reads its settings, and the loader its paths, before any cell runs.
std::string install_command(const Process& kernel, const Rerun& rerun) {
  std::map<std::string, std::string> variables = rerun.settings;
  for (const auto& [name, value, change] : rerun.environment) {
    const std::string old = change == Variable::Change::kPrependFolder ? kernel.variable(name) : "";
    variables[name] = old.empty() ? value : fmt::format("{}:{}", value, old);
  }
  for (const auto& [name, value] : kernel.environment) {
    if (name == "LD_PRELOAD" || name.starts_with("GPUSHIM_")) variables.emplace(name, value);
  }
  std::vector<std::string> words = {
      kernel.arguments[0], "-m", "ipykernel", "install", "--user", "--name", "gpushim"};
  for (const auto& [name, value] : variables) words.insert(words.end(), {"--env", name, value});
  return shell_command(words);
}

bool only_sets(const Rerun& rerun) {
  return rerun.tool.empty() && std::ranges::all_of(rerun.environment, [](const Variable& each) {
           return each.change == Variable::Change::kSet ||
                  each.change == Variable::Change::kPrependFolder;
         });
}

}  // namespace

void advise_notebook(const Process& process, Verdict& verdict) {
  std::vector<Advice> advice;
  if (process.ending.is_running() && process.has_fault()) {
    advice.push_back(
        {"Restart the notebook's kernel. Until then, every cell that uses the GPU will fail."});
  } else if (process.ending.is_running() && row_of(verdict.cause).shows == Shows::kGpuMemory) {
    advice.push_back(
        {"Delete the variables that you no longer need, or restart the notebook's kernel. Earlier "
         "cells' variables and outputs, and the failed cell's traceback, still hold GPU memory."});
  }
  for (Advice& each : verdict.advice) {
    if (each.rerun) {
      if (each.rerun->settings.empty() && each.rerun->environment.empty() &&
          each.rerun->tool.empty()) {
        continue;
      }
      each.text.pop_back();
      if (only_sets(*each.rerun)) {
        each.text +=
            ". In a notebook, run this command, switch to the new Jupyter kernel named gpushim, "
            "and run the cells again:";
        each.command = install_command(process, *each.rerun);
      } else {
        each.text += ". Export the notebook as a script, and run it:";
      }
    }
    advice.push_back(std::move(each));
  }
  verdict.advice = std::move(advice);
}

}  // namespace gpushim
