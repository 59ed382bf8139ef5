#include "tools/diagnosis/rules/gpu_sharers.h"

#include <map>

#include "tools/diagnosis/job/groups.h"

namespace gpushim::rules {
namespace {

// Processes number their GPUs differently.
const DeviceMemory* same_gpu_in(const Process& other, const Gpu& gpu) {
  for (const DeviceMemory& device : other.memory.devices) {
    const Gpu* its = other.evidence.gpu(device.device);
    if (its != nullptr && !gpu.uuid.empty() && its->uuid == gpu.uuid) return &device;
  }
  return nullptr;
}

// One that vanished is known only up to its last call, and may have been idle since.
bool was_alive(const Job& job, const Process& other, const Process& process, format::Time time) {
  if (other.began > time) return false;
  if (other.ending.kind != Ending::Kind::kVanished) return other.ending.time >= time;
  return std::ranges::any_of(job.starts(), [&](const std::vector<size_t>& start) {
    const auto has = [&](const Process& one) {
      return std::ranges::any_of(start,
                                 [&](size_t at) { return &job.members()[at].process == &one; });
    };
    return has(other) && has(process);
  });
}

// Nothing if it had not yet come to that GPU.
std::optional<uint64_t> bytes_at(const DeviceMemory& device, uint64_t elapsed_ns) {
  std::optional<uint64_t> bytes;
  if (device.at_first_context && device.at_first_context->elapsed_ns <= elapsed_ns) bytes = 0;
  for (const MemoryPoint& point : device.series) {
    // A point sums up an interval, which may have begun before that time.
    if (point.elapsed_ns > elapsed_ns) {
      return bytes ? std::optional(std::max(*bytes, point.lowest_bytes)) : bytes;
    }
    bytes = point.live_bytes;
  }
  return bytes;
}

}  // namespace

GpuSharers::GpuSharers(const Case& facts, const DeviceMemory& device, format::Time time,
                       const std::vector<DeviceUser>& listed)
    : facts_(facts), ordinal_(device.device) {
  const Process& process = facts.process;
  const Gpu* gpu = facts.evidence.gpu(device.device);
  for (const Member& member : facts.job.members()) {
    const Process& other = member.process;
    if (gpu == nullptr || &other == &process || other.host != process.host) continue;
    const DeviceMemory* its = same_gpu_in(other, *gpu);
    if (its == nullptr || !was_alive(facts.job, other, process, time)) continue;
    const std::optional<uint64_t> bytes = bytes_at(*its, elapsed(other.began, time));
    if (!bytes) continue;
    const std::vector<const MemorySite*> sites = its->sites_at(Moment::kPeak);
    const Stack& stack = *bytes != 0 && !sites.empty() ? sites[0]->stack : its->context_stack;
    relatives_.push_back({&other, *bytes, other.place(stack)});
  }
  for (const DeviceUser& user : listed) {
    is_told_apart_ |= user.pid == process.pid || !user.name.empty();
    const auto relative = std::ranges::find(relatives_, user.pid,
                                            [](const Relative& each) { return each.process->pid; });
    if (user.pid == process.pid) {
      own_bytes_ = user.bytes;
    } else if (relative != relatives_.end()) {
      relative->bytes = std::max(relative->bytes, user.bytes);
    } else {
      strangers_.push_back(user);
    }
  }
}

uint64_t GpuSharers::relatives_bytes() const {
  uint64_t bytes = 0;
  for (const Relative& each : relatives_) bytes = saturating_add(bytes, each.bytes);
  return bytes;
}

void GpuSharers::describe(Verdict& verdict) const {
  constexpr size_t kMostLines = 3;
  std::map<std::string, std::pair<uint64_t, std::vector<const Process*>>> by_place;
  for (const Relative& each : relatives_) {
    auto& [bytes, processes] = by_place[each.place];
    bytes = saturating_add(bytes, each.bytes);
    processes.push_back(each.process);
  }
  std::vector lines(by_place.begin(), by_place.end());
  std::vector<const decltype(lines)::value_type*> largest;
  for (const auto& line : lines) largest.push_back(&line);
  std::ranges::stable_sort(largest, std::greater(), [](auto* line) { return line->second.first; });
  largest.resize(std::min(largest.size(), kMostLines));
  for (const auto* line : largest) {
    const auto& [bytes, processes] = line->second;
    const char* context = processes.size() > 1 ? "a CUDA context each" : "a CUDA context";
    verdict.because("This job's {} had {} on the same GPU{}.", labelled(processes),
                    bytes != 0 ? bytes_text(bytes) : context,
                    line->first.empty() ? "" : ", allocated at " + line->first);
  }
  std::vector<std::string> others;
  for (const DeviceUser& user : strangers_) {
    others.push_back(fmt::format("pid {}{}{}", user.pid,
                                 user.name.empty() ? "" : " (" + user.name + ")",
                                 user.bytes == 0 ? "" : " with " + bytes_text(user.bytes)));
  }
  if (others.empty()) return;
  verdict.because("{} on the GPU{}: {}.", is_told_apart_ ? "Other processes" : "Processes",
                  is_told_apart_ ? "" : " (one may be this process)", joined(others, ", "));
}

void GpuSharers::advise(uint64_t elsewhere, bool is_sole_fix, Verdict& verdict) const {
  const bool are_ranks = std::ranges::any_of(
      relatives_, [](const Relative& each) { return each.process->rank.has_value(); });
  if (are_ranks && facts_.evidence.has_pytorch) {
    verdict.advise(
        "Keep the other ranks off GPU {}: call torch.cuda.set_device(local_rank) before any other "
        "use of CUDA, and pass map_location=\"cpu\" to torch.load.",
        ordinal_);
  } else if (!relatives_.empty()) {
    verdict.advise("Give each of the job's processes a GPU of its own, with CUDA_VISIBLE_DEVICES.");
  }
  if (!relatives_.empty() && (relatives_bytes() > elsewhere / 2 || !is_sole_fix)) return;
  verdict.suggest(is_sole_fix
                      ? "Stop the other processes on the GPU, or choose another GPU with "
                        "CUDA_VISIBLE_DEVICES. This lists them:"
                      : fmt::format("Or free the {} that other processes hold. This lists them:",
                                    bytes_text(elsewhere)),
                  "nvidia-smi");
}

}  // namespace gpushim::rules
