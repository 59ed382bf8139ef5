#include "shim/probes/python_exception.h"

#include "shim/memory/out_of_memory.h"
#include "shim/objects/thread.h"
#include "shim/probes/exceptions.h"
#include "shim/probes/libraries.h"
#include "shim/probes/notebook.h"
#include "shim/probes/python_exception_reader.h"
#include "shim/probes/python_frames.h"
#include "shim/probes/python_surroundings.h"
#include "shim/probes/surroundings.h"
#include "shim/trace/process.h"

namespace gpushim::probes::python {
namespace {

// A traceback begins at the frame that caught the exception, or else at the outermost.
bool is_uncaught(const Reference& exception) {
  const Reference outermost = exception["__traceback__"]["tb_frame"];
  return outermost && !outermost["f_back"] && api.of_sys("ps1") == nullptr;
}

// A forked child has no trace until it uses CUDA, and PyTorch stops it short of that. A loader's
// worker never does.
bool is_worth_a_trace(const Reference& message) {
  return trace::process() != nullptr || message.bytes().find("CUDA") != std::string_view::npos ||
         platform::has_run_begun();
}

// One exception is read many times, by a report and by the next. A new one may have the address of
// the last, and then it is new if the code that first read that is reading again.
bool is_new_to_thread(const Reference& exception, uint64_t kind, bool may_recur) {
  struct Reading {
    uint64_t exception;
    uint64_t reader;
  };
  static constinit thread_local Reading first{};
  const Reading now = {mix(kind, key_of(exception.get())), stacks::python_fingerprint()};
  if (now.exception == first.exception && (now.reader != first.reader || !may_recur)) return false;
  first = now;
  return true;
}

void record_caught(const Reference& exception, const Reference& traceback) {
  if (trace::process() == nullptr && !is_worth_a_trace(own_message(exception))) return;
  if (current_thread() == nullptr) return;
  const auto [kind, sighting] = identify(exception, traceback);
  if (!is_new_to_thread(exception, kind, sighting == format::Sighting::kReported)) return;
  bool is_described = false;
  memory::note_exception_after_query();
  record_exception(sighting, kind, [&](format::Occurrence& occurrence) {
    is_described = true;
    describe_handled(exception, occurrence);
  });
  record_notebook_cells();
  if (is_described) note_surroundings(exception, own_message(exception).bytes(), false);
}

}  // namespace

void record_if_reported(Object* traceback) {
  const Reference exception = handled_exception();
  const Reference own = exception.then(api.traceback_of);
  if (own.get() == traceback) record_caught(exception, own);
}

void record_if_it_ended_thread() {
  const Reference exception = handled_exception();
  const Reference own = exception.then(api.traceback_of);
  if (has_ended_thread(own)) record_caught(exception, own);
}

void record_if_uncaught(Reference exception) {
  if (!is_uncaught(exception)) return;
  memory::note_exception_after_query();
  for (size_t depth = 0; exception && depth < kLongestChain; ++depth) {
    const Reference message = own_message(exception);
    const bool is_wanted = is_worth_a_trace(message) || has_loaded_framework();
    Thread* const thread = is_wanted ? current_thread() : nullptr;
    if (thread == nullptr) return;
    const Reference type = in_utf8(exception.then(api.type)["__name__"]);
    await_message(exception,
                  trace::add_note({.kind = format::NoteKind::kException,
                                   .name = type.bytes(),
                                   .value = message.bytes(),
                                   .number = static_cast<int64_t>(depth),
                                   .stacks = record_traceback(exception, thread->pins)}));
    note_last_surroundings();
    note_surroundings(exception, message.bytes(), true);
    exception = raised_from(exception);
  }
}

}  // namespace gpushim::probes::python
