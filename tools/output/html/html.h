#pragma once

#include <cstddef>
#include <ostream>

#include "tools/diagnosis/job/report.h"

namespace gpushim {

// It fits in a mail or an issue, whatever the traces hold.
inline constexpr size_t kLargestHtml = 4'500'000;

// A brief page is for under a notebook's cell. It is saved and shared with the notebook, so it has
// only what bears on the answer.
enum class PageDetail { kWhole, kBrief };

// One file that needs no network. It reads the subject's trace again, for its last launches.
void write_html(const Report& report, std::ostream& out, PageDetail detail = PageDetail::kWhole);

}  // namespace gpushim
