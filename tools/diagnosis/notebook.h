#pragma once

#include "tools/diagnosis/job/job.h"
#include "tools/diagnosis/verdict.h"

namespace gpushim {

// A notebook's kernel has no command to run again, so this turns each rerun into what its user can
// do instead.
void advise_notebook(const Member& kernel, Verdict& verdict);

}  // namespace gpushim
