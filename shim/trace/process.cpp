#include "shim/trace/process.h"

#include <bit>
#include <cstring>

#include "shim/base/handle_table.h"
#include "shim/base/per_process.h"
#include "shim/base/settings.h"
#include "shim/common/privacy.h"
#include "shim/common/version.h"
#include "shim/trace/trace.h"

namespace gpushim::trace {
namespace {

// For the host's name, two paths and the arguments, which are cut short to fit.
constexpr size_t kIdentitySize = size_t{24} << 10;

GPUSHIM_PER_PROCESS format::ProcessRecord* own_record = nullptr;
GPUSHIM_PER_PROCESS uint32_t own_pid = 0;
GPUSHIM_PER_PROCESS uint32_t signals = 0;
GPUSHIM_PER_PROCESS Lock notes_lock;
GPUSHIM_PER_PROCESS HandleTable<format::Id> noted;

void note_environment() {
  for (char** entry = platform::environment(); entry != nullptr && *entry != nullptr; ++entry) {
    const size_t equals = std::string_view(*entry).find('=');
    // CUDA_COREDUMP_FILE can be a pipe to a shell command, which may hold a secret.
    if (equals != std::string_view::npos && common::is_recorded_variable({*entry, equals}) &&
        std::strchr(*entry, '|') == nullptr) {
      add_note({format::NoteKind::kEnvironment, {*entry, equals}, *entry + equals + 1});
    }
  }
}

// TensorFlow's messages run to hundreds of lines, with the point at one end or the other.
format::Text value_text(std::string_view value, Urgency urgency) {
  constexpr size_t kLongestValue = 4096;
  return text(value, urgency, kLongestValue);
}

}  // namespace

void begin_process(format::Time loaded) {
  static constinit std::array<char, kIdentitySize> buffer{};
  const platform::Identity identity = platform::identify_process(buffer);
  const std::string_view folder = trace_folder();

  format::ProcessRecord record{};
  record.pid = own_pid = platform::process_id();
  record.parent_pid = identity.parent_pid;
  record.host = text(identity.host);
  record.boot_id = text(identity.boot_id);
  record.run = text({folder.begin() + (folder.rfind('/') + 1), folder.end()});
  record.executable = text(identity.executable);
  record.arguments = text({identity.arguments.data(), identity.arguments.size()});
  record.directory = text(identity.directory);
  record.shim_version = text(common::kProductVersion);
  record.started = platform::now();
  record.started_unix_ns = platform::unix_nanoseconds();
  record.loaded = loaded;
  record.settings = settings;
  store_release(own_record, at<format::ProcessRecord>(append(record)));
  own_record->address = reinterpret_cast<uintptr_t>(own_record);
  note_environment();
  note_title();
  if (!identity.parent_arguments.empty()) {
    add_note({.kind = format::NoteKind::kParentArguments, .value = identity.parent_arguments});
  }
}

format::ProcessRecord* process() { return load_acquire(own_record); }

bool has_own_trace() { return process() != nullptr && own_pid == platform::process_id(); }

void note_title() {
  format::ShortName title = platform::name_of_process(own_pid);
  common::mask_secrets(title);
  const Guard guard(notes_lock);
  process()->title = title;
}

format::SignalRecord& begin_signal(int32_t number, int32_t pid, const format::ShortName& name) {
  platform::prepare_to_write_trace();
  const uint32_t half = table(Section::kSignals).capacity / 2;
  const uint32_t before = atomic_add(signals, 1) - 1;
  const Id id = 1 + (before < half ? before : half + before % half);
  format::SignalRecord& record = *at<format::SignalRecord>(id);
  store_release(record.event, {});
  record = {{}, number, platform::now(), pid, platform::thread_id(), {}, name};
  raise_count(Section::kSignals, id);
  return record;
}

void end_process(format::Ending ending, int32_t code) {
  if (!has_own_trace()) return;
  format::ProcessRecord* record = process();
  platform::prepare_to_write_trace();
  store_relaxed(record->ending_code, code);
  store_relaxed(record->ended, ending != format::Ending::kUnrecorded ? platform::now() : 0);
  store_release(record->ending, ending);
}

format::Id add_note(const Note& note) {
  uint64_t key = mix(static_cast<uint64_t>(note.kind) << 48, note.number);
  for (const std::string_view part : {note.name, note.value, note.detail}) {
    key = mix(key, hash_bytes(part));
  }
  const Guard guard(notes_lock);
  if (const format::Id known = noted.get(key)) return known;
  const Urgency urgency =
      note.kind == format::NoteKind::kException ? Urgency::kFatal : Urgency::kError;
  const format::NoteRecord record = {note.kind,
                                     platform::thread_id(),
                                     platform::now(),
                                     text(note.name, urgency),
                                     value_text(note.value, urgency),
                                     text(note.detail, urgency),
                                     note.number,
                                     note.stacks};
  const format::Id id = append(record, urgency);
  if (id != 0) noted.set(key, id);
  return id;
}

void replace_note_value(format::Id note, std::string_view value) {
  const format::Text added = value_text(value, Urgency::kFatal);
  if (note == 0 || added.size == 0) return;
  // In one store, so that the trace is whole at every instant.
  using Word [[gnu::may_alias]] = uint64_t;
  __atomic_store_n(reinterpret_cast<Word*>(&at<format::NoteRecord>(note)->value),
                   std::bit_cast<uint64_t>(added), __ATOMIC_RELEASE);
}

}  // namespace gpushim::trace
