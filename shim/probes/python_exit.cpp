// Hears of Python's exceptions and of its shutdown, by means that the program does not see.
//
// The shim cannot take the GIL, so it has the main thread do the work when that next runs its
// pending calls. Finalisation runs them too.
#include "shim/probes/python_exit.h"

#include <cstring>

#include "shim/base/per_process.h"
#include "shim/probes/notebook.h"
#include "shim/probes/python_exception.h"
#include "shim/stacks/python.h"
#include "shim/trace/process.h"

namespace gpushim::probes {
namespace {

using namespace python;

// A forked child inherits these along with the interpreter and its callbacks.
constinit bool is_claimed = false;
constinit bool is_pending = false;
constinit bool has_api = false;
constinit void* main_thread = nullptr;
// The state of the Python thread that last made its first call to the driver.
constinit void* latest_thread = nullptr;
constinit bool is_shutdown_watched = false;
// Since the trace began.
GPUSHIM_PER_PROCESS bool has_met_main_thread = false;

Reference argument(Object* arguments, Size index) {
  return borrowed(api.tuple_item(arguments, index));
}

// Unlike sys.excepthook, this cannot be replaced, and it comes before anything is printed.
void on_uncaught(Object* arguments) { record_if_uncaught(argument(arguments, 2)); }

// Whatever formats a traceback in Python has to read this attribute.
void on_attribute(Object* arguments) {
  const Reference name = argument(arguments, 1);
  if (name && api.compare_to_ascii(name.get(), "tb_frame") == 0) {
    record_if_reported(api.tuple_item(arguments, 0));
  }
}

// A thread's last exception is printed by C, which opens the source of its outermost frame.
void on_open(Object* arguments) {
  if (in_utf8(argument(arguments, 0)).bytes().ends_with("threading.py"))
    record_if_it_ended_thread();
}

void on_exec(Object* arguments) { note_running(argument(arguments, 0)); }

int on_audit_event(const char* event, Object* arguments, void* /*data*/) {
  // Reading an exception raises events too.
  static constinit thread_local bool is_inside = false;
  const auto is = [&](const char* name) {
    return *event == *name && std::strcmp(event, name) == 0;
  };
  auto* const handle = is("object.__getattr__") ? on_attribute
                       : is("open")             ? on_open
                       : is("exec")             ? on_exec
                       : is("sys.excepthook")   ? on_uncaught
                                                : nullptr;
  if (handle == nullptr || is_inside || api.error_occurred() != nullptr) return 0;
  is_inside = true;
  handle(arguments);
  api.clear_error();
  is_inside = false;
  return 0;
}

Object* new_none() {
  api.clear_error();
  api.retain(api.none);
  return api.none;
}

template <Object* (*Function)(Object*, Object*)>
bool add_callback(const Reference& add) {
  constexpr int kNoArguments = 4;
  static constinit MethodDefinition definition = {"gpushim", Function, kNoArguments, nullptr};
  const Reference callback(api.make_function(&definition, nullptr, nullptr));
  return callback && add &&
         Reference(api.call(add.get(), callback.get(), nullptr)).get() != nullptr;
}

Object* before_frames_are_freed(Object* /*self*/, Object* /*arguments*/) {
  stacks::stop_python_stacks_of_other_threads();
  return new_none();
}

// Only atexit's callbacks come after the wait for threads and before their frames are freed.
Object* add_exit_callback(Object* /*self*/, Object* /*arguments*/) {
  add_callback<before_frames_are_freed>(Reference(api.import_module("atexit"))["register"]);
  return new_none();
}

// The callback is added only as shutdown begins, where threading can say when that is.
void watch_shutdown() {
  if (add_callback<add_exit_callback>(loaded_module("threading")["_register_atexit"])) {
    store_relaxed(is_shutdown_watched, true);
  } else if (void* other = load_relaxed(latest_thread); other != nullptr && other != main_thread) {
    api.release(add_exit_callback(nullptr, nullptr));
    store_relaxed(is_shutdown_watched, true);
  }
}

int on_main_thread(void* /*argument*/) {
  store_release(is_pending, false);
  stacks::note_main_python_thread();
  const bool is_traced = trace::process() != nullptr;
  store_relaxed(has_met_main_thread, is_traced);
  if (atomic_exchange(main_thread, api.this_thread_state()) == nullptr) {
    api.add_audit_hook(on_audit_event, nullptr);
    // The call that began the trace may have raised the exception that has ended the program.
    record_if_uncaught(borrowed(api.of_sys("last_value")));
  }
  if (is_traced && !load_relaxed(is_shutdown_watched)) watch_shutdown();
  api.clear_error();
  return 0;
}

void call_main_thread() {
  if (api.is_initialised() == 0 || atomic_exchange(is_pending, true)) return;
  // Its queue is short, and may be full.
  if (api.add_pending_call(on_main_thread, nullptr) != 0) store_release(is_pending, false);
}

}  // namespace

void watch_python_exit() {
  if (Api found{};
      !load_relaxed(is_claimed) && find_api(found) && !atomic_exchange(is_claimed, true)) {
    api = found;
    store_release(has_api, true);
  }
  const bool is_due = trace::process() != nullptr ? !load_relaxed(has_met_main_thread)
                                                  : load_relaxed(main_thread) == nullptr;
  if (load_acquire(has_api) && is_due) call_main_thread();
}

void watch_python_thread() {
  if (!load_acquire(has_api) || load_relaxed(is_shutdown_watched)) return;
  void* state = api.is_initialised() != 0 ? api.this_thread_state() : nullptr;
  if (state == nullptr) return;
  store_relaxed(latest_thread, state);
  call_main_thread();
}

}  // namespace gpushim::probes
