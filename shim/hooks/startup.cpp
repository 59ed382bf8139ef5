#include "shim/hooks/startup.h"

#include <cstdlib>

#include "shim/base/arena.h"
#include "shim/base/per_process.h"
#include "shim/base/settings.h"
#include "shim/common/launchers.h"
#include "shim/hooks/contexts.h"
#include "shim/hooks/core_dumps.h"
#include "shim/hooks/substitute.h"
#include "shim/objects/thread.h"
#include "shim/probes/initialisation.h"
#include "shim/probes/libraries.h"
#include "shim/probes/python_exit.h"
#include "shim/probes/system.h"
#include "shim/trace/process.h"
#include "shim/trace/progress.h"

namespace gpushim {
namespace {

using format::NoteKind;

enum class Stage : uint8_t { kNotBegun, kBusy, kActive, kInactive };

constinit Stage load_stage = Stage::kNotBegun;
constinit format::Time loaded = 0;
constinit uint32_t traced_ancestor = 0;
constinit bool is_under_run = false;
constinit thread_local bool is_loading = false;

GPUSHIM_PER_PROCESS Stage trace_stage = Stage::kNotBegun;
GPUSHIM_PER_PROCESS bool is_driver_described = false;

// The first caller does the work, and the others wait for its answer.
template <typename Work>
bool once(Stage& stage, Work work) {
  if (load_acquire(stage) == Stage::kNotBegun &&
      compare_exchange(stage, Stage::kNotBegun, Stage::kBusy)) {
    store_release(stage, work() ? Stage::kActive : Stage::kInactive);
  }
  for (unsigned attempt = 0; load_acquire(stage) == Stage::kBusy; ++attempt) {
    platform::back_off(attempt);
  }
  return load_acquire(stage) == Stage::kActive;
}

void name_run() {
  if (platform::is_separate_job()) platform::set_variable(common::kInheritedRunVariable, nullptr);
  if (common::given_run_name()[0] != '\0') return;
  const auto seconds = static_cast<int64_t>(platform::unix_nanoseconds() / 1'000'000'000);
  platform::set_variable(common::kInheritedRunVariable,
                         common::made_up_run_name(seconds, platform::process_id()).data());
}

bool load() {
  if (!platform::claim_process()) return false;
  loaded = platform::now();
  read_settings();
  if (settings.disable != 0) return false;
  name_run();
  probes::remember_visible_devices();
  trace::choose_trace_folder();
  ask_for_core_dumps();
  if (platform::starts_separate_jobs()) {
    platform::set_variable(common::kInheritedRunVariable, nullptr);
  }
  is_under_run = std::getenv(common::kChosenRunVariable) != nullptr;
  return true;
}

bool begin_trace() {
  if (!trace::open_trace(kEntryPointCount) || !trace::open_ring()) {
    say("not recording this job, or limiting its GPU memory: the host is out of RAM");
    return false;
  }
  trace::raise_epoch();
  trace::begin_process(loaded);
  for (uint16_t id = 1; id <= kEntryPointCount; ++id) {
    const format::Text name = trace::text(driver::name_of(EntryPoint{id}));
    trace::append(format::EntryPointRecord{name}, trace::Urgency::kFatal);
  }
  if (traced_ancestor != 0) {
    trace::add_note({.kind = NoteKind::kForkedFrom, .number = traced_ancestor});
  }
  if (trace::has_dropped_healthy_traces()) trace::add_note({NoteKind::kThinnedRun});
  if (trace::has_dropped_repeats()) trace::add_note({.kind = NoteKind::kThinnedRun, .number = 1});
  if (is_under_run) trace::add_note({NoteKind::kUnderRun});
  probes::note_inherited_driver();
  trace::publish_trace();
  platform::watch_process_end();
  return true;
}

}  // namespace

bool load_shim() {
  if (is_loading) return false;
  is_loading = true;
  const bool is_active = once(load_stage, load);
  is_loading = false;
  return is_active;
}

bool is_shim_active() { return load_acquire(load_stage) == Stage::kActive; }

bool start_tracing() {
  if (load_acquire(trace_stage) == Stage::kActive) return true;
  if (load_acquire(trace_stage) == Stage::kInactive || !load_shim()) return false;
  // What needs the loader is done outside `once`, where a library's constructor may be waiting.
  const bool has_unwinder = platform::load_unwinder();
  if (!once(trace_stage, begin_trace)) return false;
  if (!has_unwinder) trace::add_note({NoteKind::kNoUnwinder});
  if (platform::may_exit_unseen()) trace::add_note({NoteKind::kExitsUnseen});
  stacks::find_interpreter();
  probes::watch_python_exit();
  probes::list_libraries();
  if (platform::has_driver_started()) describe_driver();
  return true;
}

void describe_driver() {
  if (load_relaxed(is_driver_described)) return;
  const void* function = platform::driver_function("cuInit");
  if (function == nullptr || atomic_exchange(is_driver_described, true)) return;
  auto* module = make_zeroed_forever<platform::Module>();
  if (module != nullptr && platform::find_module(function, *module)) {
    trace::add_note({.kind = NoteKind::kDriver, .value = module->path.data()});
  }
  int version = 0;
  if (GPUSHIM_DRIVER(cuDriverGetVersion)(&version) == CUDA_SUCCESS) {
    trace::process()->driver_version = version;
    check_core_dumps(version);
  }
  platform::watch_driver_output(function);
}

void leave_parent_trace() {
  if (const format::ProcessRecord* parent = trace::process()) traced_ancestor = parent->pid;
  loaded = platform::now();
  locals = {};
}

void forget_unloaded_code() {
  stacks::forget_native_code();
  driver::forget_functions();
  forget_unloaded_targets();
  if (load_relaxed(is_driver_described) && platform::driver_function("cuInit") == nullptr) {
    store_relaxed(is_driver_described, false);
    for (auto* context = objects::newest_context(); context != nullptr; context = context->older) {
      end_context(*context);
    }
  }
}

}  // namespace gpushim
