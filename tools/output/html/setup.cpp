#include <fmt/core.h>

#include "tools/diagnosis/rules/versions.h"
#include "tools/output/html/sections.h"

namespace gpushim::html {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::vector<std::string> rows_json(const Writer& writer, const Rows& rows) {
  return Writer::each(rows, writer.room, [&](const std::vector<std::string>& cells) {
    return JsonObject().texts("cells", writer.texts(cells));
  });
}

Rows libraries(const Process& process) {
  const Evidence& evidence = process.evidence;
  Rows rows;
  for (const Gpu& gpu : evidence.gpus) {
    const format::GpuRecord& card = gpu.record;
    rows.push_back({fmt::format("GPU {}: {}", card.ordinal, gpu.name),
                    fmt::format("capability {}.{}", card.capability_major, card.capability_minor),
                    gpu.pci_address});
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

Rows variables(const Process& process) {
  Rows rows;
  for (const ChangedVariable& change : process.changes) {
    rows.push_back({change.name, change.value,
                    fmt::format("set by gpushim; was {}", change.previous.value_or("unset"))});
  }
  for (const auto& [name, value] : process.environment) rows.push_back({name, value, ""});
  return rows;
}

}  // namespace

void add_setup(Writer& writer, JsonObject& data) {
  data.array("libraries", rows_json(writer, libraries(writer.process)));
  data.array("variables", rows_json(writer, variables(writer.process)));
}

}  // namespace gpushim::html
