#include "shim/stacks/known_stacks.h"

#include <cstring>

#include "shim/base/per_process.h"

namespace gpushim::stacks {
namespace {

constexpr size_t kFirstCapacity = 4096;
// Checks that any thread may have: 768 KiB, or a thousand stacks of 60 frames. Unwinding costs a
// hundred times as much as recognising, so a thread must not go short for having started late.
constexpr size_t kOwnShare = size_t{64} << 10;
// Checks beyond that, over all threads, which comes to 9 MiB.
constexpr size_t kBudget = size_t{768} << 10;
// A full tree is kept until it has refused this many times its size. If it were emptied at once, a
// loop over more stacks than it holds would never find one.
constexpr size_t kPatience = 8;

GPUSHIM_PER_PROCESS size_t spent = 0;

}  // namespace

void KnownStacks::clear() {
  branches_.clear();
  count_ = refused_ = 0;
}

bool KnownStacks::make_room(size_t checks) {
  if (count_ + checks <= capacity_) return true;
  const size_t more = std::max(capacity_, kFirstCapacity);
  const bool is_own = capacity_ + more <= kOwnShare;
  const bool is_allowed = is_own || load_relaxed(spent) + more <= kBudget;
  void* pages = is_allowed ? platform::reserve_pages((capacity_ + more) * sizeof(Check)) : nullptr;
  if (pages == nullptr) {
    refused_ += checks;
    if (refused_ > kPatience * capacity_) clear();
    return count_ + checks <= capacity_;
  }
  if (!is_own) atomic_add(spent, more);
  if (capacity_ != 0) {
    std::memcpy(pages, checks_, count_ * sizeof(Check));
    platform::release_pages(checks_, capacity_ * sizeof(Check));
  }
  checks_ = static_cast<Check*>(pages);
  capacity_ += more;
  return true;
}

[[gnu::no_sanitize("address", "thread")]] void KnownStacks::add(
    const uintptr_t* anchor, std::span<const uintptr_t* const> deciding_words, format::Id stack) {
  for (const uintptr_t* word : deciding_words) {
    // A stack that continues in other memory, as a coroutine's may.
    if (word - anchor <= kFirst || word - anchor > INT32_MAX) return;
  }
  if (deciding_words.empty() || !make_room(deciding_words.size() + 2)) return;

  uint32_t failed = kRoot;
  auto seen = reinterpret_cast<uintptr_t>(anchor);
  size_t shared = 0;
  while (const Branch* branch = follow(failed, seen)) {
    Check* check = &checks_[branch->next];
    for (;; ++check) {
      if (check->offset == 0) {
        check->value = uintptr_t{stack} + 1;
        return;
      }
      if (shared < deciding_words.size() && deciding_words[shared] == anchor + check->offset) {
        ++shared;
      }
      seen = anchor[check->offset];
      if (seen != check->value) break;
    }
    failed = static_cast<uint32_t>(check - checks_);
  }

  const auto run = static_cast<uint32_t>(count_);
  if (!branches_.set(key(failed, seen), {failed, static_cast<uint32_t>(run + 1 + shared), run}))
    return;
  checks_[count_++] = {kFirst, reinterpret_cast<uintptr_t>(anchor)};
  for (const uintptr_t* word : deciding_words) {
    checks_[count_++] = {static_cast<int32_t>(word - anchor), *word};
  }
  checks_[count_++] = {0, uintptr_t{stack} + 1};
}

}  // namespace gpushim::stacks
