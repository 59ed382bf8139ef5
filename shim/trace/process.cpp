#include "shim/trace/process.h"

#include "shim/base/handle_table.h"
#include "shim/base/per_process.h"
#include "shim/base/settings.h"
#include "shim/common/privacy.h"
#include "shim/common/version.h"
#include "shim/trace/trace.h"

namespace gpushim::trace {
namespace {

constexpr size_t kLongestValue = 4096;
// For the host's name, two paths and the arguments, which are cut short to fit.
constexpr size_t kIdentitySize = size_t{24} << 10;

GPUSHIM_PER_PROCESS format::ProcessRecord* own_record = nullptr;
GPUSHIM_PER_PROCESS uint32_t own_pid = 0;
GPUSHIM_PER_PROCESS Lock notes_lock;
GPUSHIM_PER_PROCESS HandleTable<bool> noted;

void note_environment(std::span<char> buffer) {
  for (char** entry = platform::environment(); entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    const size_t equals = assignment.find('=');
    if (equals == std::string_view::npos || !common::is_recorded_variable({*entry, equals}))
      continue;
    const size_t size = std::min(assignment.size() - equals - 1, kLongestValue);
    std::copy_n(*entry + equals + 1, size, buffer.data());
    common::mask_secrets(buffer.first(size));
    add_note({format::NoteKind::kEnvironment, {*entry, equals}, {buffer.data(), size}});
  }
}

}  // namespace

void begin_process(format::Time loaded) {
  static constinit std::array<char, kIdentitySize> buffer{};
  const platform::Identity identity = platform::identify_process(buffer);
  common::mask_secrets(identity.arguments);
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
  note_environment(buffer);
}

format::ProcessRecord* process() { return load_acquire(own_record); }

void end_process(format::Ending ending, int32_t code) {
  format::ProcessRecord* record = process();
  if (record == nullptr || own_pid != platform::process_id()) return;
  store_relaxed(record->ending_code, code);
  store_relaxed(record->ended, ending != format::Ending::kUnrecorded ? platform::now() : 0);
  store_release(record->ending, ending);
}

void add_note(const Note& note) {
  uint64_t key = mix(static_cast<uint64_t>(note.kind) << 48, note.number);
  for (const std::string_view part : {note.name, note.value, note.detail}) {
    key = mix(key, hash_bytes(part));
  }
  const Guard guard(notes_lock);
  if (noted.find(key) != nullptr) return;
  const Urgency urgency =
      note.kind == format::NoteKind::kUnwrappedEntryPoint ? Urgency::kRoutine : Urgency::kError;
  const format::NoteRecord record = {note.kind,
                                     platform::thread_id(),
                                     platform::now(),
                                     text(note.name, urgency),
                                     text(note.value, urgency),
                                     text(note.detail, urgency),
                                     note.number,
                                     note.stacks};
  if (append(record, urgency) != 0) noted.set(key, true);
}

}  // namespace gpushim::trace
