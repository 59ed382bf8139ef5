// How far each process of a running job has got.
#pragma once

#include <map>

#include "tools/output/view/view.h"

namespace gpushim::view {

// One process, or several that do the same thing at the same line; their figures are then ranges.
struct LiveRow {
  std::string names, launches, rate, collectives, memory, doing, place;
  bool is_at_fault = false;
};

// The report is of ranks that have ended, and the job has started them again.
bool has_later_attempt(const Report& report);

// Remembers each report, to tell rates from the next.
class LiveTable {
 public:
  // Processes are folded only if they would take more than `most` rows. Those at fault come first.
  std::vector<LiveRow> rows(const Report& report, size_t most);

 private:
  struct Reading {
    format::Time time;
    uint64_t launches;
  };
  std::map<std::string, Reading> last_;
};

}  // namespace gpushim::view
