// A process's libraries, versions and variables.
#include <fmt/core.h>

#include "tools/base/words.h"
#include "tools/facts/memory_findings.h"
#include "tools/facts/versions.h"
#include "tools/output/view/view.h"

namespace gpushim::view {

Table libraries(const Process& process) {
  const Evidence& evidence = process.evidence;
  Table rows;
  for (const Gpu& gpu : evidence.gpus) {
    rows.push_back({fmt::format("GPU {}: {}", gpu.record.ordinal, gpu.name),
                    "capability " + gpu.capability.text(), gpu.pci_address});
  }
  if (!evidence.kernel_module.empty())
    rows.push_back({"Kernel module", evidence.kernel_module, ""});
  if (process.driver_version != 0) {
    rows.push_back({"CUDA in the driver", cuda_version(process.driver_version).text(), ""});
  }
  for (const Library& library : evidence.libraries) {
    std::string_view product = library.family->product;
    if (product.starts_with("the ")) product.remove_prefix(4);
    rows.push_back({std::string(product), library.version,
                    library.real_path.empty() ? library.path : library.real_path});
  }
  for (const Load& load : evidence.loads) {
    if (!load.loader_text.empty()) rows.push_back({load.name, "failed to load", load.loader_text});
  }
  return rows;
}

Table variables(const Process& process) {
  Table rows;
  for (const ChangedVariable& change : process.changes) {
    rows.push_back({change.name, change.value,
                    fmt::format("set by gpushim; was {}", change.previous.value_or("unset"))});
  }
  for (const auto& [name, value] : process.environment) rows.push_back({name, value, ""});
  return rows;
}

std::string changes(const Process& process, const Answer& answer, bool full) {
  const std::vector pools(process.grown_pools.begin(), process.grown_pools.end());
  std::vector<std::string> settings;
  for (const std::string& pool : pools) settings.push_back(growth_setting(pool));
  // A verdict has said so, if it matters.
  if (pools.empty() || !(full || answer.is_healthy)) return {};
  return fmt::format(
      "gpushim made {} take GPU memory as it needed it, instead of nearly all at the start. If the "
      "job fails without gpushim, set {}, which has the same effect. To run it under gpushim "
      "without this change, set GPUSHIM_GROWTH=off.",
      joined(pools, " and "), joined(settings, " and "));
}

}  // namespace gpushim::view
