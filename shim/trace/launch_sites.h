#pragma once

#include "shim/base/handle_table.h"
#include "shim/format/work.h"

namespace gpushim::trace {

// One thread's counts of launches, by kernel and call site.
class LaunchSites {
 public:
  void count(format::Id kernel, format::Stacks stacks, bool is_graph);
  // Null if the site has no record.
  format::LaunchSiteRecord* find(format::Id kernel, format::Stacks stacks, bool is_graph) const;

 private:
  HandleTable<format::LaunchSiteRecord*> sites_;
};

}  // namespace gpushim::trace
