// One rule a cause, each in a file of its name. A rule that is not sure returns nothing: a wrong
// verdict is worse than `unknown`.
#pragma once

#include <optional>

#include "tools/diagnosis/rules/case.h"

namespace gpushim {

namespace rules {

std::optional<Verdict> hardware(const Case& facts);
std::optional<Verdict> watchdog(const Case& facts);
std::optional<Verdict> fork_after_init(const Case& facts);
std::optional<Verdict> stub_driver(const Case& facts);
std::optional<Verdict> driver_mismatch(const Case& facts);
std::optional<Verdict> no_device(const Case& facts);
std::optional<Verdict> driver_missing(const Case& facts);
std::optional<Verdict> driver_too_old(const Case& facts);
std::optional<Verdict> library_mixed(const Case& facts);
std::optional<Verdict> library_no_memory(const Case& facts);
std::optional<Verdict> library_missing(const Case& facts);
std::optional<Verdict> library_too_old(const Case& facts);
std::optional<Verdict> no_kernel_image(const Case& facts);
std::optional<Verdict> ptx_too_new(const Case& facts);
std::optional<Verdict> jit_cache(const Case& facts);
std::optional<Verdict> kernel_fault(const Case& facts);
std::optional<Verdict> launch_config(const Case& facts);
std::optional<Verdict> limit_reached(const Case& facts);
std::optional<Verdict> pinned_host_memory(const Case& facts);
std::optional<Verdict> shared_memory_pressure(const Case& facts);
// The same cause, where it broke a context.
std::optional<Verdict> shared_memory_fault(const Case& facts);
std::optional<Verdict> pool_starved_library(const Case& facts);
std::optional<Verdict> other_process(const Case& facts);
std::optional<Verdict> growth_fragmented(const Case& facts);
std::optional<Verdict> out_of_memory(const Case& facts);
std::optional<Verdict> library_crash(const Case& facts);
std::optional<Verdict> hang(const Case& facts);
std::optional<Verdict> killed(const Case& facts);
std::optional<Verdict> framework_error(const Case& facts);
std::optional<Verdict> none(const Case& facts);
Verdict unknown(const Case& facts);

}  // namespace rules

// The verdict of the first rule that gives one. rules.cpp has the order.
Verdict diagnose(const Case& facts);

}  // namespace gpushim
