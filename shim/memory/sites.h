// The records of the places that allocate. Those that hold least give way to new ones.
#pragma once

#include "shim/format/memory.h"

namespace gpushim::memory {

// One site's use of a record.
struct Site {
  format::Id id;
  uint32_t serial;
};

// The site with this device, owner, stacks and kind; or else a new one, with this record.
Site find_site(const format::MemorySiteRecord& fresh);

// Null once the record has passed to another site. Hold the accounting's lock.
format::MemorySiteRecord* record_of(Site site);

}  // namespace gpushim::memory
