#include "tools/diagnosis/rules/shortfall.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "tools/base/words.h"
#include "tools/facts/memory_findings.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim {
namespace {

using format::MemoryKind;
using format::Refusal;

// A context, a module or a library's handle takes some hundreds of MiB that no request shows.
constexpr uint64_t kLittleFree = uint64_t{512} << 20;

bool is_allocation(const Error& error) { return error.record.kind == format::EventKind::kAllocate; }

bool is_for_a_gpu(const Error& error) {
  const format::MemoryDetail& request = error.record.detail.memory;
  return !is_allocation(error) || (request.device >= 0 && request.kind != MemoryKind::kPinnedHost &&
                                   request.kind != MemoryKind::kAddressRange);
}

// TensorFlow and JAX have the same exception for the host's memory, and for a full disk.
bool is_gpu_memory_exception(const Evidence& evidence) {
  const bool is_exhausted = evidence.exception_mentions("resource_exhausted") ||
                            evidence.exception_mentions("resourceexhausted");
  return evidence.exception_mentions("cuda out of memory") ||
         (is_exhausted && evidence.exception_mentions("allocat") &&
          evidence.exception_mentions("gpu"));
}

// From "trying to allocate 4.88GiB", "to allocate 1048576 bytes" or "Tried to allocate 2.00 GiB".
uint64_t size_in(const std::string& message) {
  constexpr std::string_view kLead = " to allocate ";
  constexpr double kAbsurd = 1e18;
  const size_t lead = message.find(kLead);
  if (lead == std::string::npos) return 0;
  char* rest = nullptr;
  double size = std::strtod(&message[lead + kLead.size()], &rest);
  const std::string_view unit = rest + (*rest == ' ' ? 1 : 0);
  for (const char* name : {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"}) {
    if (unit.starts_with(name) && size > 0 && size < kAbsurd) return static_cast<uint64_t>(size);
    size *= 1024;
  }
  return 0;
}

// A pool that has reached its own cap fails without asking the driver.
std::optional<Shortfall> from_exception(const Case& facts) {
  const Process& process = facts.process;
  const std::vector<DeviceMemory>& devices = process.memory.devices;
  if (!process.ending.failed() || devices.empty() || !is_gpu_memory_exception(process.evidence)) {
    return std::nullopt;
  }
  const auto likelihood = [&](const DeviceMemory& each) {
    const bool is_named =
        process.evidence.exception_mentions(fmt::format("GPU {} has a total", each.device)) ||
        process.evidence.exception_mentions(fmt::format("GPU_{}_bfc", each.device));
    return std::pair(is_named, each.peak_bytes);
  };
  const DeviceMemory& device = *std::max_element(
      devices.begin(), devices.end(),
      [&](const DeviceMemory& a, const DeviceMemory& b) { return likelihood(a) < likelihood(b); });
  uint64_t requested = 0;
  for (const PythonException& each : process.evidence.exceptions) {
    if (requested == 0) requested = size_in(each.message);
  }
  return Shortfall{facts, device, nullptr, requested, Refusal::kNone, Moment::kPeak, std::nullopt};
}

bool comes_from_a_pool(const Stack& stack) {
  const NativeCall* call = stack.native;
  while (call != nullptr && contains(base_name(call->module->path()), "cudart"))
    call = call->caller;
  const std::string_view file = call != nullptr ? base_name(call->module->path()) : "";
  return contains(file, "xla_") || contains(file, "pjrt_") || contains(file, "tensorflow");
}

}  // namespace

const DeviceMemory* device_at_failure(const Process& process, const Error& error) {
  if (error.device) {
    const DeviceMemory* device = process.memory.find(error.device);
    return device != nullptr && device->failure ? device : nullptr;
  }
  // A context that could not be made has no device on record, but its shortage has.
  const DeviceMemory* latest = nullptr;
  for (const DeviceMemory& device : process.memory.devices) {
    if (device.failure &&
        (latest == nullptr || device.failure->elapsed_ns > latest->failure->elapsed_ns)) {
      latest = &device;
    }
  }
  return latest;
}

std::optional<Shortfall> find_shortfall(const Case& facts) {
  if (facts.process.has_fault()) return std::nullopt;
  const Error* error = facts.fatal_error();
  if (error == nullptr) return from_exception(facts);
  // A library may allocate out of the shim's sight, so its failure counts with no error inside it.
  const Error* inner = facts.fatal_driver_error();
  if (inner != nullptr && (inner->code != kOutOfMemory || !is_for_a_gpu(*inner))) {
    return std::nullopt;
  }
  const Error& failed = inner != nullptr ? *inner : *error;
  const format::MemoryDetail request =
      is_allocation(failed) ? failed.record.detail.memory : format::MemoryDetail{};
  if (const DeviceMemory* device = device_at_failure(facts.process, failed)) {
    return Shortfall{facts,
                     *device,
                     error,
                     request.bytes,
                     request.refusal,
                     Moment::kFailure,
                     device->failure->card};
  }
  const DeviceMemory* device = facts.process.memory.find(failed.device);
  if (device == nullptr || device->total_bytes == 0 || inner == nullptr) return std::nullopt;
  return Shortfall{facts,           *device,       error,       request.bytes,
                   request.refusal, Moment::kPeak, std::nullopt};
}

uint64_t Shortfall::held() const {
  return device.bytes_at(moment) + (moment == Moment::kFailure ? device.failure->cached_bytes : 0);
}

bool Shortfall::was_card_full() const {
  return card &&
         elapsed(requested, card->free_bytes) < std::min(kLittleFree, device.total_bytes / 8);
}

const MemoryHolder* Shortfall::grown_pool() const {
  if (is_for_handle() || (error != nullptr && !comes_from_a_pool(error->stack))) return nullptr;
  for (const MemoryHolder* owner : device.owners_at(moment)) {
    if (was_made_to_grow(facts.process, device, owner->owner)) return owner;
  }
  return nullptr;
}

std::string Shortfall::request_text() const {
  const std::string who = error != nullptr ? error->call : "the framework";
  if (requested == 0 || is_for_handle()) {
    return who + (error != nullptr ? " failed" : " found no room");
  }
  return fmt::format("{} asked for {}", who, bytes_text(requested));
}

std::vector<std::string> Shortfall::evidence() const {
  std::vector<std::string> sentences;
  if (error != nullptr) {
    sentences.push_back(fmt::format(
        "{}, {} into the run{}.", error->text(),
        duration_text(elapsed(facts.process.began, error->record.time)),
        card ? fmt::format(", with {} free on the card", bytes_text(card->free_bytes)) : ""));
  }
  if (const std::string owners = owners_text(device, moment); !owners.empty()) {
    sentences.push_back(fmt::format("In this process: {}.", owners));
  }
  if (const std::string rise = rise_text(device); !rise.empty()) sentences.push_back(rise);
  // Only the framework can tell how much of its pool was in use.
  const Evidence& seen = facts.process.evidence;
  if (is_gpu_memory_exception(seen)) {
    sentences.push_back("The framework said: " + seen.exceptions[0].headline());
  }
  return sentences;
}

std::vector<Advice> Shortfall::growth_advice() const {
  if (grown_pool() == nullptr) return {};
  const Advice off = {"Or let the pool take the card up front, in one piece (GPUSHIM_GROWTH=off):",
                      facts.rerun("gpushim run --growth off --")};
  if (facts.process.settings.growth == format::Growth::kStrict) {
    return {
        {"Let the pool double its regions, in place of strict's tight ones (GPUSHIM_GROWTH=on):",
         facts.rerun("gpushim run --growth on --")},
        off};
  }
  return {{"Cut the pool's regions to what its arrays need (GPUSHIM_GROWTH=strict):",
           facts.rerun("gpushim run --growth strict --")},
          off};
}

}  // namespace gpushim
