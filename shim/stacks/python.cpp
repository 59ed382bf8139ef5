#include "shim/stacks/python.h"

#include <cstdlib>
#include <cstring>

#include "shim/base/handle_table.h"
#include "shim/base/per_process.h"
#include "shim/stacks/python_layout.h"
#include "shim/trace/process.h"

namespace gpushim::stacks {
namespace {

using format::Id;
using trace::Urgency;
using Object = const char*;
using Deallocator = void (*)(void*);

constexpr size_t kMaxCachedStacks = 30'000;
constexpr size_t kLongestText = size_t{64} << 10;

// A forked child inherits the interpreter, with our deallocator in it.
struct Interpreter {
  Object (*this_thread_state)();
  int (*is_initialised)();
  Object code_type;
  Deallocator deallocate_code;
};
constinit Interpreter interpreter{};

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS bool was_found = false;
GPUSHIM_PER_PROCESS const PythonLayout* active_layout = nullptr;
// The thread that will finalise Python, whose own frames are therefore always safe to read.
GPUSHIM_PER_PROCESS Object main_thread = nullptr;
GPUSHIM_PER_PROCESS bool is_finalising = false;
// How many other threads are reading their frames, spread out so that they seldom share a line.
struct alignas(64) Readers {
  int count;
};
GPUSHIM_PER_PROCESS std::array<Readers, 16> readers{};
GPUSHIM_PER_PROCESS HandleTable<Id> codes;
// From a hash of each frame's code and position, to one more than the stack's id.
GPUSHIM_PER_PROCESS HandleTable<Id> known_stacks;
// Seeds that hash, so that a change outdates every entry.
GPUSHIM_PER_PROCESS uint64_t codes_dropped = 0;

template <typename Field>
Field field(Object object, size_t offset) {
  Field value;
  std::memcpy(&value, object + offset, sizeof value);
  return value;
}

// Code objects' addresses are reused all the time, and checking each frame's contents at each
// launch would cost more than the rest of the launch. So the code type tells us when one goes.
void deallocate_code(void* code) {
  if (load_acquire(active_layout) != nullptr) {
    const Guard guard(lock);
    if (codes.take(key_of(code))) atomic_add(codes_dropped, 1);
  }
  interpreter.deallocate_code(code);
}

const PythonLayout* layout_for(uint32_t version, bool is_free_threaded, Object code_type) {
  for (const PythonLayout& layout : kPythonLayouts) {
    if (layout.version != version || layout.is_free_threaded != is_free_threaded) continue;
    // A build that traces references has a longer header, and none of the offsets hold.
    const auto name = field<Object>(code_type, layout.object_header + kTypeName);
    const bool fits = platform::is_in_a_module(name) && std::strcmp(name, "code") == 0;
    return fits ? &layout : nullptr;
  }
  return nullptr;
}

Object code_of(Object frame, const PythonLayout& layout) {
  constexpr uintptr_t kTagBits = 3;
  return reinterpret_cast<Object>(field<uintptr_t>(frame, layout.frame_code) & ~kTagBits);
}

int32_t position_of(Object frame, Object code, const PythonLayout& layout) {
  if (layout.version <= 310) {
    return field<int32_t>(frame, layout.frame_position) * (layout.version == 310 ? 2 : 1);
  }
  Object bytecode = code + layout.code_bytecode;
  if (layout.is_free_threaded) {
    const auto index = field<int32_t>(frame, kFrameBytecodeIndex);
    bytecode = field<Object>(field<Object>(code, kCodeBytecodeCopies), (1 + index) * sizeof code);
  }
  return static_cast<int32_t>(field<Object>(frame, layout.frame_position) - bytecode);
}

// The frames that the interpreter itself would show.
bool is_shown(Object frame, const PythonLayout& layout) {
  if (layout.version <= 310) return true;
  const auto owner = field<uint8_t>(frame, layout.frame_owner);
  if (owner >= kOwnedByInterpreter) return false;
  const Object code = code_of(frame, layout);
  if (field<Object>(code, layout.object_header - sizeof code) != interpreter.code_type)
    return false;
  return owner == kOwnedByGenerator ||
         position_of(frame, code, layout) >= 2 * field<int32_t>(code, layout.code_first_traceable);
}

format::Text record_string(Object string, const PythonLayout& layout, uint16_t& width,
                           Urgency urgency) {
  const unsigned state =
      layout.is_free_threaded
          ? field<uint8_t>(string, layout.object_header + kFreeThreadedStringBits)
          : field<uint8_t>(string, layout.object_header + kStringState) >> 2;
  const bool is_compact = (state & 8) != 0;
  const bool is_ascii = (state & 16) != 0;
  width = state & 7;
  Object letters = string + (is_ascii ? layout.ascii_string_header : layout.wide_string_header);
  if (!is_compact) letters = field<Object>(string, layout.wide_string_header);
  const size_t size = field<size_t>(string, layout.object_header) * width;
  const std::string_view bytes(letters, std::min(size, kLongestText));
  return width == 1 ? trace::text(bytes, urgency) : trace::binary(bytes, urgency);
}

Id record_code(Object code, const PythonLayout& layout, Urgency urgency) {
  if (const Id id = codes.get(key_of(code))) return id;
  format::PythonCodeRecord added{};
  added.name =
      record_string(field<Object>(code, layout.code_name), layout, added.name_width, urgency);
  added.file =
      record_string(field<Object>(code, layout.code_file), layout, added.file_width, urgency);
  const auto lines = field<Object>(code, layout.code_line_table);
  const size_t lines_size = field<size_t>(lines, layout.object_header);
  added.line_table =
      trace::binary({lines + layout.object_header + kBytesData, lines_size}, urgency);
  added.first_line = field<uint32_t>(code, layout.code_first_line);
  // Without its table, every position would read as the first line.
  const bool is_whole =
      added.line_table.size == lines_size &&
      ((added.name.size != 0 && added.file.size != 0) || !trace::is_full(format::Section::kText));
  const Id id = is_whole ? trace::intern(added, urgency) : 0;
  // Even with no id, so that its going outdates the stacks that it was in.
  return codes.set(key_of(code), id) ? id : 0;
}

// One copy for each layout, so that the offsets are constants in the loop.
template <size_t Row>
[[gnu::hot]] uint64_t hash_frames(Object frame, uint64_t hash) {
  constexpr PythonLayout kLayout = kPythonLayouts[Row];
  for (uint32_t depth = 0; frame != nullptr && depth <= 2 * format::kMaxStackDepth;
       ++depth, frame = field<Object>(frame, kLayout.frame_caller)) {
    if constexpr (kLayout.version <= 310) {
      hash = mix(mix(hash, field<uint64_t>(frame, kLayout.frame_code)),
                 field<uint32_t>(frame, kLayout.frame_position));
    } else if (field<uint8_t>(frame, kLayout.frame_owner) < kOwnedByInterpreter) {
      // The position points into the code object, except that a thread's copy may move.
      if (kLayout.is_free_threaded) hash = mix(hash, field<uint64_t>(frame, kLayout.frame_code));
      hash = mix(hash, field<uint64_t>(frame, kLayout.frame_position));
    }
  }
  return hash;
}

template <size_t... Rows>
constexpr auto make_hashers(std::index_sequence<Rows...> /*rows*/) {
  return std::array{&hash_frames<Rows>...};
}
constexpr auto kHashers = make_hashers(std::make_index_sequence<kPythonLayouts.size()>());

template <typename Function>
bool look_up(Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(platform::interpreter_symbol(name));
  return function != nullptr;
}

}  // namespace

void find_interpreter() {
  const char* (*version_text)() = nullptr;
  Interpreter found{};
  if (load_acquire(was_found) || !look_up(version_text, "Py_GetVersion") ||
      !look_up(found.this_thread_state, "PyGILState_GetThisThreadState") ||
      !look_up(found.is_initialised, "Py_IsInitialized")) {
    return;
  }
  auto* code_type = static_cast<char*>(platform::interpreter_symbol("PyCode_Type"));
  if (code_type == nullptr || atomic_exchange(was_found, true)) return;
  found.code_type = code_type;

  const char* text = version_text();
  char* rest = nullptr;
  uint32_t version = 100 * std::strtoul(text, &rest, 10);
  if (*rest == '.') version += std::strtoul(rest + 1, nullptr, 10);
  const PythonLayout* layout =
      layout_for(version, std::strstr(text, "free-threading") != nullptr, code_type);
  trace::process()->python_version = version;
  trace::process()->python_stacks = layout != nullptr ? format::PythonStacks::kRecorded
                                                      : format::PythonStacks::kUnsupportedVersion;
  if (layout == nullptr) return;

  if (interpreter.code_type == nullptr) {
    auto& slot =
        *reinterpret_cast<Deallocator*>(code_type + layout->object_header + kTypeDeallocator);
    found.deallocate_code = slot;
    interpreter = found;
    store_release(slot, &deallocate_code);
  }
  store_release(active_layout, layout);
}

void note_main_python_thread() {
  if (load_acquire(active_layout) == nullptr) return;
  store_relaxed(main_thread, interpreter.this_thread_state());
}

void stop_python_stacks_of_other_threads() {
  // A reader that was stopped by a debugger must not keep the process from ending.
  constexpr uint64_t kLongestWait = 5'000'000'000;
  note_main_python_thread();
  atomic_exchange(is_finalising, true);
  const format::Time deadline = platform::now() + kLongestWait;
  for (Readers& each : readers) {
    for (unsigned attempt = 0; atomic_add(each.count, 0) != 0 && platform::now() < deadline;) {
      platform::back_off(attempt++);
    }
  }
}

[[gnu::hot]] Id PythonStacks::capture(Urgency urgency) {
  if (load_acquire(active_layout) == nullptr || interpreter.is_initialised() == 0) return 0;
  const Object thread = interpreter.this_thread_state();
  if (thread == nullptr) return 0;
  if (thread == load_relaxed(main_thread)) return read_frames(thread, urgency);

  int& count = readers[(key_of(thread) * kGoldenRatio) >> 60].count;
  atomic_add(count, 1);
  const Id stack =
      __atomic_load_n(&is_finalising, __ATOMIC_SEQ_CST) ? 0 : read_frames(thread, urgency);
  atomic_add(count, -1);
  return stack;
}

[[gnu::hot]] Id PythonStacks::read_frames(Object thread, Urgency urgency) {
  const PythonLayout* layout = load_relaxed(active_layout);
  auto top = field<Object>(thread, layout->thread_top);
  if (layout->c_frame_top >= 0 && top != nullptr) top = field<Object>(top, layout->c_frame_top);
  if (top == nullptr) return 0;

  const uint64_t seed = mix(kGoldenRatio, load_acquire(codes_dropped));
  const uint64_t hash = kHashers[layout - kPythonLayouts.data()](top, seed);
  const Id known = known_stacks.peek(hash);
  // A stack that found no room as routine may fit in the reserve.
  if (known > 1 || (known == 1 && urgency == Urgency::kRoutine)) return known - 1;

  const Guard guard(lock);
  const Id stack = record_frames(top, urgency);
  if (known_stacks.size() >= kMaxCachedStacks) known_stacks.clear();
  known_stacks.set(hash, stack + 1);
  return stack;
}

Id PythonStacks::record_frames(Object top, Urgency urgency) {
  const PythonLayout& layout = *active_layout;
  size_t depth = 0;
  Object frame = top;
  for (; frame != nullptr && depth < frames_.size();
       frame = field<Object>(frame, layout.frame_caller)) {
    if (is_shown(frame, layout)) frames_[depth++] = frame;
  }
  while (frame != nullptr && !is_shown(frame, layout)) {
    frame = field<Object>(frame, layout.frame_caller);
  }

  Id stack = frame != nullptr ? trace::intern(format::PythonFrameRecord{}, urgency) : 0;
  bool is_whole = true;
  while (depth-- > 0) {
    const Object code = code_of(frames_[depth], layout);
    const format::PythonFrameRecord added = {record_code(code, layout, urgency), stack,
                                             position_of(frames_[depth], code, layout)};
    if (is_whole) stack = added.code != 0 ? trace::intern(added, urgency) : 0;
    is_whole = stack != 0;
  }
  return stack;
}

}  // namespace gpushim::stacks
