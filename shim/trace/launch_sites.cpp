#include "shim/trace/launch_sites.h"

#include "shim/trace/section_plan.h"
#include "shim/trace/trace.h"

namespace gpushim::trace {
namespace {

uint64_t key_for(Id kernel, format::Stacks stacks, bool is_graph) {
  uint64_t key = 2 | static_cast<uint64_t>(is_graph);
  key = key << kKernelIdBits | kernel;
  key = key << kNativeFrameIdBits | stacks.native;
  return key << kPythonFrameIdBits | stacks.python;
}

}  // namespace

format::LaunchSiteRecord* LaunchSites::find(Id kernel, format::Stacks stacks, bool is_graph) const {
  return sites_.get(key_for(kernel, stacks, is_graph));
}

void LaunchSites::count(Id kernel, format::Stacks stacks, bool is_graph) {
  if (format::LaunchSiteRecord* site = find(kernel, stacks, is_graph)) {
    ++site->launches;
  } else if (is_full(Section::kLaunchSites)) {
    count_dropped(Section::kLaunchSites);
  } else if (const Id id = append(format::LaunchSiteRecord{kernel, stacks, is_graph, 1})) {
    sites_.set(key_for(kernel, stacks, is_graph), at<format::LaunchSiteRecord>(id));
  }
}

}  // namespace gpushim::trace
