// Counts exceptions by kind, and describes as many as it can afford to.
#pragma once

#include "shim/format/exceptions.h"
#include "shim/objects/reclaim.h"

namespace gpushim::probes {

// TensorFlow's messages run to hundreds of lines, with the point at one end or the other.
inline constexpr size_t kLongestMessage = 4096;

// One occurrence, for as long as it is being recorded.
class CountedException {
 public:
  // `kind` is a hash of its type and place.
  CountedException(format::Sighting sighting, uint64_t kind);
  CountedException(const CountedException&) = delete;
  CountedException& operator=(const CountedException&) = delete;
  ~CountedException();

  // Where to describe it, which a collection looks at. Null if it is only to be counted.
  format::Occurrence* description() const { return description_; }

 private:
  const format::Sighting sighting_;
  const format::Time began_;
  uint32_t index_ = 0;
  bool is_new_ = false;
  format::Occurrence* description_ = nullptr;
};

// `describe` fills in the exception and its origin, and may be called again. Hold no lock.
template <typename Describe>
void record_exception(format::Sighting sighting, uint64_t kind, Describe describe) {
  const CountedException counted(sighting, kind);
  if (format::Occurrence* occurrence = counted.description()) {
    objects::with_room([&] { describe(*occurrence); });
  }
}

}  // namespace gpushim::probes
