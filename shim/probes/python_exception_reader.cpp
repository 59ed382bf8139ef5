#include "shim/probes/python_exception_reader.h"

#include <algorithm>
#include <cstdio>

#include "shim/probes/exceptions.h"
#include "shim/probes/python_frames.h"
#include "shim/trace/process.h"

namespace gpushim::probes::python {
namespace {

using trace::heap;
using trace::Ref;
using ToString = Object*(Object*);

// `__str__` is the program's code, and may count its calls or fail. So the message is taken as it
// passes, when Python prints it. Until then the exception's own strings stand in.
struct Awaited {
  // Only compared, since a reference would keep the exception's frames and tensors alive.
  const Object* exception;
  Object* type;
  ToString* to_string;
  format::Id note;
};
constinit std::array<Awaited, 2 * kLongestChain> awaited{};
constinit size_t awaited_count = 0;
constinit uint32_t awaited_in = 0;

Object* pass_on_message(Object* self) {
  const Reference type = borrowed(self).then(api.type);
  // A class that is made from now on inherits this function, and needs its nearest base's.
  const Awaited* nearest = nullptr;
  for (const Awaited& each : std::span(awaited).first(awaited_count)) {
    if (api.is_subtype(type.get(), each.type) != 0 &&
        (nearest == nullptr || api.is_subtype(each.type, nearest->type) != 0)) {
      nearest = &each;
    }
  }
  Object* message = (nearest != nullptr ? nearest : awaited.data())->to_string(self);
  for (Awaited& each : std::span(awaited).first(awaited_count)) {
    if (each.exception != self || message == nullptr) continue;
    each.exception = nullptr;
    if (awaited_in != platform::process_id()) continue;
    trace::replace_note_value(each.note, in_utf8(borrowed(message)).bytes());
  }
  return message;
}

// What follows the header that every object has, whose size depends on the build.
template <typename Body>
Body* body_of(Object* object) {
  static constinit long header_size = 0;
  if (load_relaxed(header_size) == 0) {
    const Reference size = borrowed(api.object_type)["__basicsize__"];
    if (!size) return nullptr;
    store_relaxed(header_size, api.to_long(size.get()));
  }
  return reinterpret_cast<Body*>(reinterpret_cast<char*>(object) + load_relaxed(header_size));
}

size_t traceback_depth(const Reference& exception) {
  size_t depth = 0;
  for (Reference entry = exception["__traceback__"]; entry; entry = entry["tb_next"]) ++depth;
  return depth;
}

Ref record_frame_at(Ref caller, const Reference& frame, const Reference& line) {
  return record_frame(caller, frame["f_code"], line ? api.to_long(line.get()) : 0);
}

// The traceback, and before it `caller` and the frames that called that, which must be running.
Ref record_frames(const Reference& exception, Reference caller = Reference(nullptr)) {
  size_t depth = traceback_depth(exception);
  // Borrowed, since a frame that is running stays alive.
  std::array<Object*, format::kMaxStackDepth> callers{};
  size_t count = 0;
  for (; caller && depth + count < callers.size(); caller = caller["f_back"]) {
    callers[count++] = caller.get();
  }
  Ref stack = caller || depth > format::kMaxStackDepth ? heap.intern(format::PythonFrameCell{}) : 0;
  while (count != 0) {
    const Reference frame = borrowed(callers[--count]);
    stack = record_frame_at(stack, frame, frame["f_lineno"]);
  }
  for (Reference entry = exception["__traceback__"]; entry; entry = entry["tb_next"]) {
    if (depth-- > format::kMaxStackDepth) continue;
    stack = record_frame_at(stack, entry["tb_frame"], entry["tb_lineno"]);
  }
  return stack;
}

// Through OSError's own descriptor, which refuses other types. A property would be the program's
// code.
Reference member_of_os_error(const Reference& exception, const char* name) {
  const Reference get = loaded_module("builtins")["OSError"][name]["__get__"];
  return Reference(get ? api.call(get.get(), exception.get(), nullptr) : nullptr);
}

// As Python words it, since its name and the path are not among its strings.
Ref record_message(const Reference& exception) {
  const Reference number = member_of_os_error(exception, "errno");
  const Reference reason = in_utf8(member_of_os_error(exception, "strerror"));
  if (!number || !reason) return trace::heap_text(own_message(exception).bytes(), kLongestMessage);
  const Reference path = in_utf8(member_of_os_error(exception, "filename"));
  // Whole, since a secret that is cut short may not be known for one.
  const size_t size = reason.bytes().size() + path.bytes().size() + 64;
  auto* text = static_cast<char*>(platform::reserve_pages(size));
  if (text == nullptr) return 0;
  std::snprintf(text, size, path ? "[Errno %ld] %s: '%s'" : "[Errno %ld] %s",
                api.to_long(number.get()), reason.bytes().data(), path.bytes().data());
  const Ref message = trace::heap_text(text, kLongestMessage);
  platform::release_pages(text, size);
  return message;
}

format::Raised describe(const Reference& exception, Reference caller) {
  return {trace::heap_text(in_utf8(exception.then(api.type)["__name__"]).bytes()),
          record_message(exception),
          {0, record_frames(exception, std::move(caller))}};
}

// Its type and the line that raised it.
uint64_t kind_of(const Reference& exception) {
  Reference innermost = exception["__traceback__"];
  while (Reference next = innermost["tb_next"]) innermost = std::move(next);
  const Reference line = innermost["tb_lineno"];
  const uint64_t file = hash_bytes(in_utf8(innermost["tb_frame"]["f_code"]["co_filename"]).bytes());
  return mix(mix(file, key_of(exception.then(api.type).get())), line ? api.to_long(line.get()) : 0);
}

// PyTracebackObject's first members, which no version has changed.
struct TracebackBody {
  Object* next;
  Object* frame;
  int instruction;
};

// Of where it was raised and caught, by address. Zero if that cannot be had.
uint64_t signature_of(const Reference& exception, const Reference& traceback) {
  if (api.code_of_frame == nullptr || !traceback) return 0;
  const auto* entry = body_of<TracebackBody>(traceback.get());
  if (entry == nullptr) return 0;
  const Reference catcher = borrowed(entry->frame).then(api.code_of_frame);
  while (entry->next != nullptr) entry = body_of<TracebackBody>(entry->next);
  const Reference raiser = borrowed(entry->frame).then(api.code_of_frame);
  if (!raiser) return 0;
  const uint64_t place = mix(key_of(raiser.get()), api.line_at(raiser.get(), entry->instruction));
  return mix(mix(place, key_of(catcher.get())), key_of(exception.then(api.type).get()));
}

}  // namespace

void await_message(const Reference& exception, format::Id note) {
  // PyTypeObject's tp_str.
  constexpr size_t kToStringSlot = 15;
  const Reference type = exception.then(api.type);
  ToString** slots = body_of<ToString*>(type.get());
  if (slots == nullptr || awaited_count == awaited.size()) return;
  ToString* own = slots[kToStringSlot];
  if (own == pass_on_message) {
    const auto same = std::ranges::find(awaited, type.get(), &Awaited::type);
    if (same == awaited.end()) return;
    own = same->to_string;
  }
  api.retain(type.get());
  awaited_in = platform::process_id();
  awaited[awaited_count++] = {exception.get(), type.get(), own, note};
  store_release(slots[kToStringSlot], &pass_on_message);
}

Reference own_message(const Reference& exception) {
  const Reference members = exception["__dict__"];
  for (const char* name : {"_message", "message", "msg"}) {
    Reference message = in_utf8(borrowed(members ? api.item(members.get(), name) : nullptr));
    if (message) return message;
  }
  const Reference arguments = exception["args"];
  Reference longest(nullptr);
  for (Size index = 0; arguments; ++index) {
    const Reference argument = borrowed(api.tuple_item(arguments.get(), index));
    if (argument.get() == nullptr) break;
    Reference text = in_utf8(argument);
    if (text.bytes().size() > longest.bytes().size()) longest = std::move(text);
  }
  return longest;
}

format::Stacks record_traceback(const Reference& exception, trace::Pins& pins) {
  const bool has_room = objects::with_room([&] { pins.stacks = {0, record_frames(exception)}; });
  return has_room ? pins.stacks : format::Stacks{0, trace::kLost};
}

Reference raised_from(const Reference& exception) {
  Reference cause = exception["__cause__"];
  const Reference is_suppressed = exception["__suppress_context__"];
  if (cause || (is_suppressed && api.is_true(is_suppressed.get()) != 0)) return cause;
  return exception["__context__"];
}

// A framework's wrapper may be the first to catch it, and then the program's line is among the
// wrapper's callers. The frames that caught its origin may have moved on since.
void describe_handled(const Reference& exception, format::Occurrence& occurrence) {
  occurrence.traceback_depth = static_cast<uint32_t>(traceback_depth(exception));
  occurrence.exception = describe(exception, exception["__traceback__"]["tb_frame"]["f_back"]);
  Reference origin = raised_from(exception);
  for (size_t depth = 2; depth < kLongestChain && raised_from(origin); ++depth) {
    origin = raised_from(origin);
  }
  if (origin) occurrence.origin = describe(origin, Reference(nullptr));
}

Reference handled_exception() {
  Object* type = nullptr;
  Object* value = nullptr;
  Object* traceback = nullptr;
  api.get_handled(&type, &value, &traceback);
  api.release(type);
  api.release(traceback);
  // Before 3.11 an extension can leave any object there.
  Reference exception(value);
  const Reference own_type = exception.then(api.type);
  const bool is_exception = own_type && api.is_subtype(own_type.get(), *api.base_exception) != 0;
  return is_exception ? std::move(exception) : Reference(nullptr);
}

bool has_ended_thread(const Reference& traceback) {
  return in_utf8(traceback["tb_frame"]["f_code"]["co_name"]).bytes() == "_bootstrap_inner";
}

// Looking attributes up by name would slow a loop of exceptions by a fifth, so the last is kept.
Identity identify(const Reference& exception, const Reference& traceback) {
  using enum format::Sighting;
  static constinit thread_local uint64_t last_signature = 0;
  static constinit thread_local Identity last{};
  const uint64_t signature = signature_of(exception, traceback);
  if (std::exchange(last_signature, signature) != signature || signature == 0) {
    last = {kind_of(exception), has_ended_thread(traceback) ? kEndedThread : kReported};
  }
  return last;
}

}  // namespace gpushim::probes::python
