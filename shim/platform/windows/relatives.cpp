// Windows has no signals, and its shells do not pass the shim on, so it learns less of the job.
#include "shim/platform.h"

namespace gpushim::platform {

format::ShortName name_of_process(uint32_t /*pid*/) { return {}; }
bool starts_separate_jobs() { return false; }
bool is_separate_job() { return false; }
// Only a process with a trace hears of Python's exceptions there, so nobody else asks.
bool has_run_begun() { return false; }
bool may_exit_unseen() { return false; }
// Its frameworks throw through Microsoft's runtime, whose layout is another.
void watch_framework_exceptions() {}

}  // namespace gpushim::platform
