// Recognises a native stack that this thread has unwound before, by reading again only the words
// that decided the unwinding (see platform::UnwoundStack).
//
// The stacks form a tree, stored as runs of checks. A check that fails leads, by the value that it
// saw, to another run. The last check of a run always fails, and holds the stack's id.
#pragma once

#include <optional>
#include <span>

#include "shim/base/handle_table.h"
#include "shim/format/layout.h"

namespace gpushim::stacks {

class KnownStacks {
 public:
  // `*anchor` must be zero. The words read are other functions' locals, as far as a sanitizer
  // knows.
  [[gnu::no_sanitize("address", "thread")]] std::optional<format::Id> find(
      const uintptr_t* anchor) const {
    uint32_t failed = kRoot;
    auto seen = reinterpret_cast<uintptr_t>(anchor);
    while (const Check* check = follow(failed, seen)) {
      // Between launches a framework fills the caches, and a run is several lines long.
      for (int line = 1; line <= 4; ++line)
        __builtin_prefetch(reinterpret_cast<const char*>(check) + 64 * line);
#pragma GCC unroll 4
      while ((seen = anchor[check->offset]) == check->value) ++check;
      if (check->offset == 0) return static_cast<format::Id>(check->value - 1);
      failed = static_cast<uint32_t>(check - checks_);
    }
    return std::nullopt;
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
  };
  // Stands for a check that fails with the anchor's address as the value seen.
  static constexpr uint32_t kRoot = UINT32_MAX;

  static uint64_t key(uint32_t failed, uintptr_t seen) { return seen + (uint64_t{failed} << 44); }

  Check* follow(uint32_t failed, uintptr_t seen) const {
    const Branch* branch = branches_.find(key(failed, seen));
    return branch != nullptr && branch->failed == failed ? checks_ + branch->next : nullptr;
  }

  bool make_room(size_t checks);

  HandleTable<Branch> branches_;
  Check* checks_;
  size_t count_;
  size_t capacity_;
  size_t refused_;
};

}  // namespace gpushim::stacks
