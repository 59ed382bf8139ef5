#include "tools/diagnosis/rules/failed_request.h"

#include "shim/common/owner_names.h"
#include "tools/diagnosis/rules/pool_advice.h"
#include "tools/facts/memory_findings.h"

namespace gpushim::rules {
namespace {

// A context, a module or a library's handle takes some hundreds of MiB that no request shows.
constexpr uint64_t kLittleFree = uint64_t{512} << 20;

// A pool that has reached its own cap fails without asking the driver.
std::optional<FailedRequest> from_exception(const Case& facts) {
  const std::vector<DeviceMemory>& devices = facts.process.memory.devices;
  if (devices.empty() || !facts.exceptions.is_about(Topic::kGpuOutOfMemory)) return std::nullopt;
  const DeviceMemory& device =
      *std::ranges::max_element(devices, {}, [&](const DeviceMemory& each) {
        return std::tuple(each.pool != nullptr, facts.exceptions.names_gpu(each.device),
                          each.peak_bytes);
      });
  FailedRequest request{facts, device,        nullptr, facts.exceptions.requested_bytes(),
                        {},    Moment::kPeak, {}};
  if (device.pool) request.bytes = device.pool->requested_bytes;
  if (device.latest) {
    const uint64_t used = saturating_add(device.peak_bytes, device.latest->unattributed_bytes);
    request.free_bytes = saturating_sub(device.total_bytes, used);
  }
  return request;
}

std::string_view owner_of(const Stack& stack) {
  std::string_view owner;
  for (const NativeCall* call = stack.native; call != nullptr && owner.empty();
       call = call->caller) {
    owner = common::owner_of_library(call->module->path());
  }
  return owner;
}

// What the driver saw, and the framework's own words for what it alone could see.
void describe_from_outside(const FailedRequest& request, Verdict& verdict) {
  constexpr size_t kLongestQuote = 1200;
  const Case& facts = request.facts;
  if (request.error != nullptr) {
    verdict.because(
        "{}, {}{}.", request.error->text(), when_text(facts, *request.error),
        request.free_bytes ? ", with " + bytes_text(*request.free_bytes) + " free on the GPU" : "");
  }
  if (const std::string owners = owners_text(request.device, request.moment); !owners.empty()) {
    verdict.because("GPU memory held in this process: {}.", owners);
  }
  if (!facts.exceptions.is_about(Topic::kGpuOutOfMemory)) return;
  // Its advice comes last, so half of the message would mislead.
  const std::string said = facts.exceptions.most_telling().headline(kLongestQuote + 1);
  if (character_count(said) <= kLongestQuote) verdict.because("The framework said: {}", said);
}

}  // namespace

const DeviceMemory* device_at_failure(const Process& process, const Error& error) {
  // A context that could not be made has no device on record, but the memory that was noted has.
  const DeviceMemory* latest = nullptr;
  for (const DeviceMemory& device : process.memory.devices) {
    if (device.failure && error.device.value_or(device.device) == device.device &&
        (latest == nullptr || device.failure->elapsed_ns > latest->failure->elapsed_ns)) {
      latest = &device;
    }
  }
  return latest;
}

std::optional<FailedRequest> find_failed_request(const Case& facts) {
  if (!facts.symptom.gave_up()) return std::nullopt;
  const Error* error = facts.symptom.error;
  if (error == nullptr) return from_exception(facts);
  // A library may allocate out of the shim's sight, so its failure counts with no error inside it.
  const Error* inner = facts.symptom.driver_error;
  const Error& failed = inner != nullptr ? *inner : *error;
  const format::MemoryDetail asked = failed.request();
  if (inner != nullptr && (inner->code != kOutOfMemory || asked.device < 0)) return std::nullopt;
  if (const DeviceMemory* device = device_at_failure(facts.process, failed)) {
    const std::optional<GpuUse>& use = device->failure->gpu;
    return FailedRequest{facts,
                         *device,
                         error,
                         asked.bytes,
                         asked.refusal,
                         Moment::kFailure,
                         use ? std::optional(use->free_bytes) : std::nullopt};
  }
  const DeviceMemory* device = facts.process.memory.find(failed.device);
  if (device == nullptr || device->total_bytes == 0 || inner == nullptr) return std::nullopt;
  return FailedRequest{facts, *device, error, asked.bytes, asked.refusal, Moment::kPeak, {}};
}

uint64_t FailedRequest::held() const {
  return device.bytes_at(moment) + (moment == Moment::kFailure ? device.failure->cached_bytes : 0);
}

bool FailedRequest::was_gpu_full() const {
  return free_bytes &&
         saturating_sub(*free_bytes, bytes) < std::min(kLittleFree, device.total_bytes / 8);
}

bool FailedRequest::has_pool() const { return device.pool && device.pool->has_figures; }

GpuSharers FailedRequest::sharers() const {
  if (!device.failure) return {facts, device, facts.symptom.time, {}};
  return {facts, device, facts.process.began + device.failure->elapsed_ns, device.failure->users};
}

uint64_t FailedRequest::held_elsewhere() const {
  if (!free_bytes) return 0;
  return saturating_sub(saturating_sub(device.total_bytes, *free_bytes),
                        std::max(held(), sharers().own_bytes()));
}

const MemoryHolder* FailedRequest::grown_pool() const {
  // No pool could meet that, however it had been laid out.
  if (is_for_handle() || bytes > device.total_bytes ||
      (has_pool() && PoolBudget(*this).missing != 0)) {
    return nullptr;
  }
  for (const MemoryHolder& pool : device.owners) {
    const bool has_asked = error != nullptr
                               ? owner_of(error->stack) == pool.owner
                               : !facts.exceptions.is_about(Topic::kPyTorchOutOfMemory);
    if (has_asked && facts.process.grown_pools.contains(pool.owner)) return &pool;
  }
  return nullptr;
}

std::string FailedRequest::text() const {
  const std::string who = error != nullptr ? error->call : "the framework";
  if (bytes != 0 && !is_for_handle()) return who + " asked for " + bytes_text(bytes);
  return who + (error != nullptr ? " failed" : " could not allocate");
}

void FailedRequest::describe(Verdict& verdict) const {
  if (has_pool()) {
    verdict.evidence.push_back(shortfall_text(PoolBudget(*this)));
  } else {
    describe_from_outside(*this, verdict);
  }
  if (const std::string rise = rise_text(device); !rise.empty()) verdict.evidence.push_back(rise);
  sharers().describe(verdict);
  const MemoryHolder* pool = grown_pool();
  if (pool == nullptr) return;
  if (verdict.cause != Cause::kGrowthFragmented) {
    verdict.because(
        "gpushim made {} reserve GPU memory in several pieces. The job might have fitted with the "
        "usual single piece.",
        pool->owner);
  }
  verdict.rerun(
      fmt::format("Rerun with {} reserving its memory in one piece, as it does without gpushim. If "
                  "the job then fits, keep this setting (GPUSHIM_GROWTH=off):",
                  pool->owner),
      {{{"GPUSHIM_GROWTH", "off"}}});
  if (facts.process.settings.growth != format::Growth::kOn) return;
  verdict.rerun(
      "Or have gpushim keep each piece no larger than its tensor needs (GPUSHIM_GROWTH=strict):",
      {{{"GPUSHIM_GROWTH", "strict"}}});
}

}  // namespace gpushim::rules
