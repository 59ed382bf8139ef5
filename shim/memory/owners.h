// The owner and the site of an allocation, as records in the trace.
#pragma once

#include "shim/memory/devices.h"
#include "shim/memory/sites.h"

namespace gpushim::memory {

// The frameworks whose pools the shim makes grow.
enum class Pool : uint8_t { kNone, kTensorFlow, kXla };

struct Owner {
  format::Text name;
  Pool pool;
};

// By the library nearest to the driver in a stack, which must be pinned.
Owner owner_of(format::Id native_stack);

struct Holder {
  // Zero if the trace had no room.
  format::Id owner;
  Site site;
};

Holder find_holder(const Device& device, const Owner& owner, format::Stacks stacks,
                   format::MemoryKind kind, uint32_t thread, format::Time time);

}  // namespace gpushim::memory
