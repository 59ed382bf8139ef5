#include "shim/trace/progress.h"

#include "shim/base/per_process.h"

namespace gpushim::trace {

GPUSHIM_PER_PROCESS EpochCounter epoch_counter{};

}  // namespace gpushim::trace
