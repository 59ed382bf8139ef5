#pragma once

#include <cstddef>
#include <ostream>

#include "tools/diagnosis/job/report.h"

namespace gpushim {

// It fits in a mail or an issue, whatever the traces hold.
inline constexpr size_t kLargestHtml = 4'500'000;

// One file that needs no network. It reads the subject's trace again, for its last launches.
void write_html(const Report& report, std::ostream& out);

}  // namespace gpushim
