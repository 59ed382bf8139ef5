#pragma once

#include <ostream>

#include "tools/diagnosis/job/report.h"

namespace gpushim {

// docs/reference/json.md has the schema. The output is ASCII, and valid whatever the traces held.
void write_json(const Report& report, std::ostream& out);

}  // namespace gpushim
