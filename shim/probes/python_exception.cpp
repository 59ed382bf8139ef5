#include "shim/probes/python_exception.h"

#include <algorithm>

#include "shim/objects/thread.h"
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
constexpr size_t kLongestChain = 4;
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

void await_message(const Reference& exception, format::Id note) {
  // PyTypeObject's tp_str, in words after the header that every object has.
  constexpr size_t kToStringSlot = 15;
  const Reference header = borrowed(api.object_type)["__basicsize__"];
  const Reference type = exception.then(api.type);
  if (!header || awaited_count == awaited.size()) return;
  auto** slots =
      reinterpret_cast<ToString**>(reinterpret_cast<char*>(type.get()) + api.to_long(header.get()));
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

// Where TensorFlow, Triton and most others keep their message; or else the longest argument.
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

// One byte a character if that will do, or else four.
Ref record_string(const Reference& string, uint16_t& width) {
  constexpr size_t kByteOrderMark = 4;
  const Reference narrow = string.then(api.encode, "latin-1", "strict");
  width = narrow ? 1 : 4;
  if (narrow) return stacks::record_python_string(narrow.bytes(), width);
  const Reference wide = string.then(api.encode, "utf-32", "surrogatepass");
  std::string_view bytes = wide.bytes();
  bytes.remove_prefix(std::min(bytes.size(), kByteOrderMark));
  return stacks::record_python_string(bytes, width);
}

// Each frame is given as a function that begins on the line which it had reached.
Ref record_frames(const Reference& exception) {
  size_t depth = 0;
  for (Reference entry = exception["__traceback__"]; entry; entry = entry["tb_next"]) ++depth;
  Ref stack = depth > format::kMaxStackDepth ? heap.intern(format::PythonFrameCell{}) : 0;
  for (Reference entry = exception["__traceback__"]; entry; entry = entry["tb_next"]) {
    if (depth-- > format::kMaxStackDepth) continue;
    const Reference code = entry["tb_frame"]["f_code"];
    const Reference line = entry["tb_lineno"];
    format::PythonCodeCell function;
    function.name = record_string(code["co_name"], function.name_width);
    function.file = record_string(code["co_filename"], function.file_width);
    function.first_line = line ? std::max(api.to_long(line.get()), 0L) : 0;
    stack = heap.intern(
        format::PythonFrameCell{.caller = stack, .code = heap.intern(function), .position = -1});
  }
  return stack;
}

format::Stacks record_traceback(const Reference& exception, trace::Pins& pins) {
  const bool has_room = objects::with_room([&] { pins.stacks = {0, record_frames(exception)}; });
  return has_room ? pins.stacks : format::Stacks{0, trace::kLost};
}

// What Python's own traceback would show before it.
Reference raised_from(const Reference& exception) {
  Reference cause = exception["__cause__"];
  const Reference is_suppressed = exception["__suppress_context__"];
  if (cause || (is_suppressed && api.is_true(is_suppressed.get()) != 0)) return cause;
  return exception["__context__"];
}

// A traceback begins at the frame that caught the exception, or else at the outermost.
bool is_uncaught(const Reference& exception) {
  const Reference outermost = exception["__traceback__"]["tb_frame"];
  return outermost && !outermost["f_back"] && api.of_sys("ps1") == nullptr;
}

}  // namespace

void record_if_uncaught(Reference exception) {
  if (!is_uncaught(exception)) return;
  for (size_t depth = 0; exception && depth < kLongestChain; ++depth) {
    const Reference message = own_message(exception);
    // A forked child has no trace until it uses CUDA, and PyTorch stops it short of that.
    const bool is_wanted =
        trace::process() != nullptr || message.bytes().find("CUDA") != std::string_view::npos;
    Thread* const thread = is_wanted ? current_thread() : nullptr;
    if (thread == nullptr) return;
    const Reference type = in_utf8(exception.then(api.type)["__name__"]);
    await_message(exception,
                  trace::add_note({.kind = format::NoteKind::kException,
                                   .name = type.bytes(),
                                   .value = message.bytes(),
                                   .number = static_cast<int64_t>(depth),
                                   .stacks = record_traceback(exception, thread->pins)}));
    exception = raised_from(exception);
  }
}

}  // namespace gpushim::probes::python
