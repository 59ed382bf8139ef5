#include "shim/objects/events.h"

#include "shim/base/per_process.h"

namespace gpushim::objects {
namespace {

struct Event {
  StreamPoint point;
  uint64_t last_ticket;
  uint32_t recordings_in_flight;
  bool is_distrusted;
};

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS HandleTable<Event> events;
GPUSHIM_PER_PROCESS uint64_t tickets = 0;

}  // namespace

StreamPoint point_of(CUevent event) {
  const Guard guard(lock);
  return events.get(key_of(event)).point;
}

uint64_t begin_recording(CUevent event) {
  const Guard guard(lock);
  const Event old = events.get(key_of(event));
  events.set(key_of(event), {{}, ++tickets, old.recordings_in_flight + 1, old.is_distrusted});
  return old.recordings_in_flight == 0 ? tickets : 0;
}

void end_recording(CUevent event, uint64_t ticket, const StreamPoint& point) {
  const Guard guard(lock);
  Event* known = events.find(key_of(event));
  if (known == nullptr || known->recordings_in_flight == 0) return;
  --known->recordings_in_flight;
  if (known->last_ticket == ticket && !known->is_distrusted) known->point = point;
}

void distrust_event(CUevent event) {
  const Guard guard(lock);
  events.set(key_of(event), {{}, 0, 0, true});
}

void forget_event(CUevent event) {
  const Guard guard(lock);
  events.take(key_of(event));
}

}  // namespace gpushim::objects
