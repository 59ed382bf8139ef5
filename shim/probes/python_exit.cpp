// Python's uncaught exception, which it keeps as sys.last_value until its exit callbacks have run.
//
// The shim cannot take the GIL, so it has the main thread register the callback when that next runs
// its pending calls. Finalisation runs them too. Only the stable ABI is used.
#include "shim/probes/python_exit.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "shim/common/privacy.h"
#include "shim/objects/thread.h"
#include "shim/trace/process.h"

namespace gpushim::probes {
namespace {

using trace::Urgency;

struct Object;
using Size = ptrdiff_t;

struct MethodDefinition {
  const char* name;
  Object* (*function)(Object*, Object*);
  int flags;
  const char* documentation;
};

struct Api {
  int (*is_initialised)();
  int (*add_pending_call)(int (*)(void*), void*);
  Object* (*import_module)(const char*);
  Object* (*make_function)(MethodDefinition*, Object*, Object*);
  Object* (*call)(Object*, ...);
  Object* (*of_sys)(const char*);
  Object* (*attribute)(Object*, const char*);
  Object* (*item)(Object*, const char*);
  Object* (*type)(Object*);
  Object* (*to_string)(Object*);
  int (*is_true)(Object*);
  long (*to_long)(Object*);
  Object* (*encode)(Object*, const char*, const char*);
  int (*bytes)(Object*, char**, Size*);
  void (*retain)(Object*);
  void (*release)(Object*);
  void (*clear_error)();
  Object* none;
};

// A forked child inherits these along with the interpreter and its callbacks.
constinit Api api{};
constinit bool is_claimed = false;
constinit uint32_t registered_in = 0;

// Owns an object. It is empty for None and after an error, and then so is all that comes of it.
class Reference {
 public:
  explicit Reference(Object* owned) : object_(owned) {
    if (owned == nullptr) api.clear_error();
  }
  Reference(Reference&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Reference& operator=(Reference&& other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Reference() { api.release(object_); }

  explicit operator bool() const { return object_ != nullptr && object_ != api.none; }
  Object* get() const { return object_; }

  template <typename... Rest>
  Reference then(Object* (*function)(Object*, Rest...), std::type_identity_t<Rest>... rest) const {
    return Reference(*this ? function(object_, rest...) : nullptr);
  }
  Reference operator[](const char* name) const { return then(api.attribute, name); }

  // Of a bytes object, for as long as this lives.
  std::string_view bytes() const {
    char* data = nullptr;
    Size size = 0;
    if (*this && api.bytes(object_, &data, &size) == 0) return {data, static_cast<size_t>(size)};
    api.clear_error();
    return {};
  }

 private:
  Object* object_;
};

Reference in_utf8(const Reference& string) {
  return string.then(api.encode, "utf-8", "backslashreplace");
}

// As format::PythonCodeRecord keeps it, four bytes a character.
format::Text record_string(const Reference& string) {
  constexpr size_t kByteOrderMark = 4;
  const Reference encoded = string.then(api.encode, "utf-32", "surrogatepass");
  std::string_view bytes = encoded.bytes();
  bytes.remove_prefix(std::min(bytes.size(), kByteOrderMark));
  return trace::text(bytes, Urgency::kFatal);
}

// Each frame is given as a function that begins on the line which it had reached.
format::Id record_traceback(const Reference& exception) {
  format::Id stack = 0;
  size_t left = format::kMaxStackDepth;
  for (Reference entry = exception["__traceback__"]; entry; entry = entry["tb_next"]) {
    const Reference code = entry["tb_frame"]["f_code"];
    const Reference line = entry["tb_lineno"];
    const format::PythonCodeRecord function = {
        record_string(code["co_name"]),
        record_string(code["co_filename"]),
        {},
        static_cast<uint32_t>(line ? std::max(api.to_long(line.get()), 0L) : 0),
        4,
        4};
    const format::Id id = left-- != 0 ? trace::intern(function, Urgency::kFatal) : 0;
    stack = id != 0 ? trace::intern(format::PythonFrameRecord{id, stack, -1}, Urgency::kFatal) : 0;
    // Without its innermost frames it would point at the wrong line.
    if (stack == 0) break;
  }
  return stack;
}

// TensorFlow's messages run to hundreds of lines, with the point at one end or the other. They are
// masked before they are cut, so that no cut parts a secret from its name.
void record_exception(const Reference& exception, std::string_view message, int64_t depth) {
  constexpr size_t kKeptAtEachEnd = 2048;
  constexpr std::string_view kCut = "\n...\n";
  const size_t size = message.size() + 1;
  auto* copy = static_cast<char*>(platform::reserve_pages(size));
  if (copy == nullptr) return;
  char* end = std::ranges::copy(message, copy).out;
  common::mask_secrets({copy, end});
  if (message.size() > 2 * kKeptAtEachEnd + kCut.size()) {
    end = std::copy(end - kKeptAtEachEnd, end, std::ranges::copy(kCut, copy + kKeptAtEachEnd).out);
  }
  const Reference type = in_utf8(exception.then(api.type)["__name__"]);
  trace::add_note({.kind = format::NoteKind::kException,
                   .name = type.bytes(),
                   .value = {copy, end},
                   .number = depth,
                   .stacks = {0, record_traceback(exception)}});
  platform::release_pages(copy, size);
}

// What Python's own traceback would show before it.
Reference raised_from(const Reference& exception) {
  Reference cause = exception["__cause__"];
  const Reference is_suppressed = exception["__suppress_context__"];
  if (cause || (is_suppressed && api.is_true(is_suppressed.get()) != 0)) return cause;
  return exception["__context__"];
}

void record_exceptions() {
  constexpr int64_t kLongestChain = 4;
  Object* const last = api.of_sys("last_value");
  api.retain(last);
  Reference exception(last);
  for (int64_t depth = 0; exception && depth < kLongestChain; ++depth) {
    const Reference message = in_utf8(exception.then(api.to_string));
    // A forked child has no trace until it uses CUDA, and PyTorch stops it short of that.
    const bool is_wanted =
        trace::process() != nullptr || message.bytes().find("CUDA") != std::string_view::npos;
    if (!is_wanted || current_thread() == nullptr) return;
    record_exception(exception, message.bytes(), depth);
    exception = raised_from(exception);
  }
}

Object* at_exit(Object* /*self*/, Object* /*arguments*/) {
  record_exceptions();
  api.clear_error();
  stacks::stop_python_stacks_of_other_threads();
  api.retain(api.none);
  return api.none;
}

Object* before_exit(Object* /*self*/, Object* /*arguments*/) {
  // A forked worker of multiprocessing runs this too, with its parent's last exception.
  if (platform::process_id() == registered_in) record_exceptions();
  api.clear_error();
  api.retain(api.none);
  return api.none;
}

void add_callback(const Reference& add, MethodDefinition& definition) {
  const Reference callback(api.make_function(&definition, nullptr, nullptr));
  if (callback && add) Reference(api.call(add.get(), callback.get(), nullptr));
}

int register_callback(void* /*argument*/) {
  constexpr int kNoArguments = 4;
  static constinit MethodDefinition late = {"gpushim_at_exit", at_exit, kNoArguments, nullptr};
  static constinit MethodDefinition early = {"gpushim_before_exit", before_exit, kNoArguments,
                                             nullptr};
  add_callback(Reference(api.import_module("atexit"))["register"], late);
  // Python then waits for its threads and runs the program's own callbacks, and may be killed in
  // either. This hook comes first, where the program has threading and threading has the hook.
  Object* const modules = api.of_sys("modules");
  Object* const threading = modules != nullptr ? api.item(modules, "threading") : nullptr;
  registered_in = platform::process_id();
  api.retain(threading);
  add_callback(Reference(threading)["_register_atexit"], early);
  return 0;
}

template <typename Pointer>
bool look_up(Pointer*& pointer, const char* name) {
  pointer = reinterpret_cast<Pointer*>(platform::interpreter_symbol(name));
  return pointer != nullptr;
}

bool look_up(Api& found) {
  return look_up(found.add_pending_call, "Py_AddPendingCall") &&
         look_up(found.import_module, "PyImport_ImportModule") &&
         look_up(found.make_function, "PyCFunction_NewEx") &&
         look_up(found.call, "PyObject_CallFunctionObjArgs") &&
         look_up(found.of_sys, "PySys_GetObject") &&
         look_up(found.attribute, "PyObject_GetAttrString") &&
         look_up(found.item, "PyDict_GetItemString") && look_up(found.type, "PyObject_Type") &&
         look_up(found.to_string, "PyObject_Str") && look_up(found.is_true, "PyObject_IsTrue") &&
         look_up(found.to_long, "PyLong_AsLong") &&
         look_up(found.encode, "PyUnicode_AsEncodedString") &&
         look_up(found.bytes, "PyBytes_AsStringAndSize") && look_up(found.retain, "Py_IncRef") &&
         look_up(found.release, "Py_DecRef") && look_up(found.clear_error, "PyErr_Clear") &&
         look_up(found.none, "_Py_NoneStruct");
}

}  // namespace

void watch_python_exit() {
  constexpr uint32_t kOldestPython = 308;
  Api found{};
  if (load_relaxed(is_claimed) || trace::process()->python_version < kOldestPython ||
      !look_up(found.is_initialised, "Py_IsInitialized") || found.is_initialised() == 0 ||
      !look_up(found) || atomic_exchange(is_claimed, true)) {
    return;
  }
  api = found;
  // Its queue is short, and may be full.
  if (api.add_pending_call(register_callback, nullptr) != 0) store_release(is_claimed, false);
}

}  // namespace gpushim::probes
