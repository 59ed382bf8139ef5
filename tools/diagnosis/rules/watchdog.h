// The display's watchdog, which ends a kernel that keeps the GPU for too long.
#pragma once

#include "tools/diagnosis/rules/case.h"

namespace gpushim {

// The least that a kernel must run for to be ended. Nothing if the fault's GPU is not known to have
// a watchdog.
std::optional<uint64_t> watchdog_delay(const Case& facts);

// For a fault whose code the watchdog can also give: rules it out, or says that it cannot.
void weigh_watchdog(const Case& facts, Verdict& verdict);

}  // namespace gpushim
