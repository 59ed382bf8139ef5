#include "shim/trace/trace.h"

#include <atomic>
#include <cstdio>
#include <cstring>

#include "shim/base/arena.h"
#include "shim/base/handle_table.h"
#include "shim/base/per_process.h"
#include "shim/base/settings.h"
#include "shim/common/privacy.h"
#include "shim/trace/section_plan.h"
#include "shim/trace/trace_storage.h"

namespace gpushim::trace {
namespace {

GPUSHIM_PER_PROCESS Lock lock;
// Taken before `lock`.
GPUSHIM_PER_PROCESS Lock masking_lock;
constinit std::array<char, 4096> masking_buffer{};
GPUSHIM_PER_PROCESS format::FileHeader* file = nullptr;
GPUSHIM_PER_PROCESS HandleTable<format::Text> texts;
GPUSHIM_PER_PROCESS bool has_file = false;
GPUSHIM_PER_PROCESS common::Thinning thinned{};
constinit common::Path folder{};
constinit bool is_default_folder = false;

void make_room(size_t size) {
  auto* tidier = static_cast<common::Tidier*>(platform::reserve_pages(sizeof(common::Tidier)));
  if (tidier == nullptr) return;
  const char* last_slash = std::strrchr(folder.data(), '/');
  tidier->open({folder.data(), last_slash}, is_default_folder);
  thinned = platform::make_room(*tidier, last_slash + 1, size);
  platform::release_pages(tidier, sizeof(common::Tidier));
}

void* map_file(size_t size) {
  if (folder[0] == '\0') {
    say("not recording this job: %s", common::why_no_trace_root());
    return nullptr;
  }
  make_room(size);
  const char* problem = nullptr;
  void* memory = platform::map_new_trace(folder.data(), size, problem);
  if (memory == nullptr) {
    say("not recording this job: cannot create a trace in %.700s: %s. Set GPUSHIM_DIR to another "
        "folder",
        folder.data(), problem);
  }
  has_file = memory != nullptr;
  return memory;
}

uint32_t room(const Table& section, Urgency urgency) {
  const uint32_t reserve = section.capacity / 8;
  const uint32_t limit =
      section.capacity - reserve * (static_cast<int>(Urgency::kFatal) - static_cast<int>(urgency));
  return limit - std::min(load_relaxed(section.count), limit);
}

// Returns where the records went, counting from 1.
Id add(Table& section, const void* records, size_t count, Urgency urgency) {
  if (count > room(section, urgency)) {
    atomic_add(section.header->dropped, 1);
    return 0;
  }
  const uint32_t before = section.count;
  std::memcpy(section.records + size_t{before} * section.record_size, records,
              count * section.record_size);
  store_release(section.count, before + count);
  store_release(section.header->count, before + count);
  return before + 1;
}

// The same bytes always give the same Text.
format::Text add_text(std::string_view bytes, Urgency urgency) {
  Table& section = table(Section::kText);
  const uint64_t key = hash_bytes(bytes);
  const Guard guard(lock);
  const format::Text known = texts.get(key);
  if (std::string_view(section.records + known.offset, known.size) == bytes) return known;

  const Id start = add(section, bytes.data(), bytes.size(), urgency);
  if (start == 0) return {};
  const format::Text added = {start - 1, static_cast<uint32_t>(bytes.size())};
  texts.set(key, added);
  return added;
}

template <typename Store>
auto store_masked(std::string_view letters, size_t longest, Store store)
    -> decltype(store(letters)) {
  constexpr std::string_view kCut = "\n...\n";
  if (letters.empty()) return {};
  const Guard guard(masking_lock);
  const bool is_short = letters.size() <= masking_buffer.size();
  auto* copy = is_short ? masking_buffer.data()
                        : static_cast<char*>(platform::reserve_pages(letters.size()));
  if (copy == nullptr) return {};
  char* end = std::ranges::copy(letters, copy).out;
  common::mask_secrets({copy, end});
  if (letters.size() > longest + kCut.size()) {
    end = std::copy(end - longest / 2, end, std::ranges::copy(kCut, copy + longest / 2).out);
  }
  const auto stored = store({copy, end});
  if (!is_short) platform::release_pages(copy, letters.size());
  return stored;
}

}  // namespace

GPUSHIM_PER_PROCESS std::array<Table, static_cast<size_t>(Section::kCount)> tables{};

void choose_trace_folder() {
  folder = common::trace_root();
  is_default_folder = common::trace_root_is_default();
  if (folder[0] == '\0') return;
  // A child may run in another folder, and must still join this run.
  if (platform::make_absolute(folder) && !is_default_folder) {
    platform::set_variable("GPUSHIM_DIR", folder.data());
  }
  const size_t length = std::strlen(folder.data());
  const size_t added = std::snprintf(&folder[length], folder.size() - length, "/%s",
                                     common::given_run_name().data());
  if (length + added >= folder.size()) folder = {};
}

bool open_trace(uint32_t entry_points) {
  const size_t size = settings.trace_size();
  void* memory = map_file(size);
  if (memory == nullptr) memory = platform::reserve_pages(size);
  auto* plan = make_zeroed_forever<format::FileHeader>();
  if (memory == nullptr || plan == nullptr) return false;

  plan_sections(*plan, size, entry_points);
  file = static_cast<format::FileHeader*>(memory);
  *file = *plan;
  for (size_t index = 0; index < tables.size(); ++index) {
    const format::SectionHeader& section = plan->sections[index];
    tables[index] = {static_cast<char*>(memory) + section.offset,
                     section.record_size,
                     section.capacity,
                     0,
                     &file->sections[index],
                     nullptr};
  }
  const Table& cells = table(Section::kHeap);
  return heap.open({at<format::Cell>(1), cells.capacity}, *cells.header,
                   table(Section::kLaunchSites).header->dropped);
}

void publish_trace() {
  std::atomic_signal_fence(std::memory_order_release);
  file->magic = format::kMagic;
  if (has_file) platform::reveal_trace(folder.data());
}

bool has_dropped_healthy_traces() { return thinned.healthy; }
bool has_dropped_repeats() { return thinned.repeats; }

const char* run_folder() { return folder.data(); }

std::string_view trace_folder() { return has_file ? folder.data() : ""; }

void raise_count(Section section, uint32_t count) {
  fetch_max(table(section).count, count);
  fetch_max(table(section).header->count, count);
}

void count_dropped(Section section) { atomic_add(table(section).header->dropped, 1); }

bool is_full(Section section) { return room(table(section), Urgency::kRoutine) == 0; }

Id append_bytes(Section section, const void* record, Urgency urgency) {
  const Guard guard(lock);
  return add(table(section), record, 1, urgency);
}

Id intern_bytes(Section which, const void* record, size_t key_size, Urgency urgency) {
  Table& section = table(which);
  const uint64_t slots = section.capacity + section.capacity / 2 + 1;
  const Guard guard(lock);
  if (section.index == nullptr) section.index = make_zeroed_forever<Id>(slots);
  if (section.index == nullptr) return 0;

  uint64_t slot = hash_bytes({static_cast<const char*>(record), key_size}) % slots;
  for (; section.index[slot] != 0; slot = (slot + 1) % slots) {
    const char* known = section.records + size_t{section.index[slot] - 1} * section.record_size;
    if (std::memcmp(known, record, key_size) == 0) return section.index[slot];
  }
  return section.index[slot] = add(section, record, 1, urgency);
}

format::Text text(std::string_view letters, Urgency urgency, size_t longest) {
  return store_masked(letters, longest,
                      [&](std::string_view masked) { return add_text(masked, urgency); });
}

Ref heap_text(std::string_view letters, size_t longest) {
  return store_masked(letters, longest,
                      [](std::string_view masked) { return heap.intern_bytes(masked); });
}

}  // namespace gpushim::trace
