#include "tools/facts/rank.h"

#include <charconv>

#include "shim/common/launchers.h"
#include "shim/common/owner_names.h"

namespace gpushim {
namespace {

std::optional<uint32_t> number_in(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

}  // namespace

std::optional<Place> find_place(const std::function<std::string_view(const char*)>& variable) {
  for (const common::Launcher& launcher : common::kLaunchers) {
    const std::optional<uint32_t> rank = number_in(variable(launcher.rank));
    const uint32_t size = number_in(variable(launcher.size)).value_or(0);
    const bool is_batch_script = launcher.name == std::string_view("srun") && size == 0;
    // Frameworks set a world of one for themselves, also in each task of a larger job.
    if (!rank || size == 1 || is_batch_script) continue;
    return Place{*rank, *rank < size ? size : 0, launcher.name};
  }
  return std::nullopt;
}

std::optional<uint64_t> count_collectives(const Trace& trace) {
  uint64_t launches = trace.dropped_collectives.value_or(0);
  for (const format::LaunchSiteRecord& site : trace.launch_sites) {
    if (site.kernel == format::kLost && !trace.dropped_collectives) return std::nullopt;
    const format::KernelRecord* kernel = trace.kernels.find(site.kernel);
    if (kernel != nullptr && common::is_collective(trace.text(kernel->name))) {
      launches += site.launches;
    }
  }
  return launches;
}

}  // namespace gpushim
