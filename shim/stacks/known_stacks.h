// Recognises a native stack that this thread has unwound before, by reading again only the words
// that decided the unwinding (see platform::UnwoundStack).
//
// Each stack is a run of checks. The first holds the anchor's address, and the last always fails
// and holds the stack's id. The runs also form a tree: a check that fails leads, by the value that
// it saw, into the run of another stack that agrees so far.
#pragma once

#include <optional>
#include <span>

#include "shim/base/handle_table.h"
#include "shim/format/layout.h"

namespace gpushim::stacks {

class KnownStacks {
 public:
  // `*anchor` must be zero. `run` is tried first, and may be anything; it becomes the stack's own.
  // The words read are other functions' locals, as far as a sanitizer knows.
  [[gnu::always_inline, gnu::no_sanitize("address", "thread")]] std::optional<format::Id> find(
      const uintptr_t* anchor, uint32_t& run) const {
    const auto address = reinterpret_cast<uintptr_t>(anchor);
    uintptr_t seen = 0;
    if (run < count_ && checks_[run].offset == kFirst && checks_[run].value == address) {
      const Check* failed = first_to_fail(anchor, &checks_[run + 1], seen);
      if (failed->offset == 0) [[likely]] {
        return static_cast<format::Id>(failed->value - 1);
      }
    }
    for (const Branch* branch = follow(kRoot, address); branch != nullptr;) {
      const Check* failed = first_to_fail(anchor, &checks_[branch->next], seen);
      run = branch->run;
      if (failed->offset == 0) return static_cast<format::Id>(failed->value - 1);
      branch = follow(failed - checks_, seen);
    }
    return std::nullopt;
  }

  // Between launches a framework fills the caches, and a run is several lines long.
  void prefetch(uint32_t run) const {
#pragma GCC unroll 12
    for (uintptr_t line = 0; line < 12; ++line) {
      __builtin_prefetch(
          reinterpret_cast<const void*>(key_of(checks_) + run * sizeof(Check) + 64 * line));
    }
  }

  void add(const uintptr_t* anchor, std::span<const uintptr_t* const> deciding_words,
           format::Id stack);
  void clear();

 private:
  struct [[gnu::packed]] Check {
    // In words from the anchor.
    int32_t offset;
    uintptr_t value;
  };
  struct Branch {
    uint32_t failed;
    uint32_t next;
    // Where the run that `next` is in begins.
    uint32_t run;
  };
  // Stands for a check that fails with the anchor's address as the value seen.
  static constexpr uint32_t kRoot = UINT32_MAX;

  // The offset of a run's first check.
  static constexpr int32_t kFirst = INT32_MIN;

  static uint64_t key(uint32_t failed, uintptr_t seen) { return seen + (uint64_t{failed} << 44); }

  const Branch* follow(uint32_t failed, uintptr_t seen) const {
    const Branch* branch = branches_.find(key(failed, seen));
    return branch != nullptr && branch->failed == failed ? branch : nullptr;
  }

  [[gnu::always_inline, gnu::no_sanitize("address", "thread")]] static const Check* first_to_fail(
      const uintptr_t* anchor, const Check* check, uintptr_t& seen) {
#pragma GCC unroll 4
    while ((seen = anchor[check->offset]) == check->value) ++check;
    return check;
  }

  bool make_room(size_t checks);

  HandleTable<Branch> branches_;
  Check* checks_;
  size_t count_;
  size_t capacity_;
  size_t refused_;
};

}  // namespace gpushim::stacks
