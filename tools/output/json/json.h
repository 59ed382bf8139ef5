#pragma once

#include <ostream>

#include "tools/diagnosis/job/report.h"

namespace gpushim {

// docs/json.md has the schema. The output is ASCII, and valid whatever bytes the traces held.
void write_json(const Report& report, std::ostream& out);

}  // namespace gpushim
