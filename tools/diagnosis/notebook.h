#pragma once

#include "tools/diagnosis/verdict.h"
#include "tools/facts/process.h"

namespace gpushim {

// A notebook's kernel has no command to run again, so this turns each rerun into what its user can
// do instead.
void advise_notebook(const Process& process, Verdict& verdict);

}  // namespace gpushim
