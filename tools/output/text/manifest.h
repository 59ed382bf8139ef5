// What a bundle holds, for its user to read before they send it.
#pragma once

#include "tools/base/lookups.h"
#include "tools/diagnosis/job/report.h"
#include "tools/output/text/page.h"

namespace gpushim {

// With `full`, each line of source and each variable's value too.
void write_manifest(const Report& report, const Answers& answers, bool full, Page& page);

}  // namespace gpushim
