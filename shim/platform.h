// What the shim needs from an operating system. Each platform's folder defines all of it.
//
// Everything under shim/ runs inside somebody else's job, and keeps these rules:
//  - When something of ours fails, say so in one line and keep forwarding. The functions here leave
//    errno as they found it.
//  - No exceptions, no malloc, no destructors at exit, and no large buffers on the stack: hooks run
//    during teardown, in signal handlers and on small stacks.
//  - Never call the loader while holding a lock. A library's constructor holds the loader's lock,
//    and may call the driver.
//  - A launch from a known stack takes no lock and makes no system call.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "shim/common/run_folder.h"
#include "shim/format/process.h"

namespace gpushim::platform {

format::Time now();
uint64_t unix_nanoseconds();
uint32_t process_id();
uint32_t thread_id();

// Lets other threads run, for longer as the attempts mount.
void back_off(unsigned attempt);

// Zeroed memory that costs nothing until it is touched, or null.
void* reserve_pages(size_t size);
// Gives the memory back but keeps its addresses readable, for readers that hold no lock.
void discard_pages(void* pages, size_t size);
void release_pages(void* pages, size_t size);

void write_to_standard_error(std::string_view text);

// NAME=value strings, up to a null.
char** environment();
// For this process and its children. A null value unsets it.
void set_variable(const char* name, const char* value);

struct Identity {
  uint32_t parent_pid;
  std::string_view host;
  std::string_view boot_id;
  std::string_view executable;
  std::string_view directory;
  // Each ends with a zero byte.
  std::span<char> arguments;
  // The same, but only for a worker of multiprocessing, whose own say nothing of its program.
  std::string_view parent_arguments;
};
// The texts lie in `buffer`.
Identity identify_process(std::span<char> buffer);

// Empty if it is unknown. Safe in a signal handler.
format::ShortName name_of_process(uint32_t pid);

// Whether the programs that this process starts are jobs of their own, as at a shell's prompt.
bool starts_separate_jobs();
// Whether it is one itself, whatever started it, as a notebook's kernel is.
bool is_separate_job();
// Whether some process of this run has a trace.
bool has_run_begun();
// Whether the program can exit without the C library's knowing.
bool may_exit_unseen();
// Arranges to hear of the C++ exceptions of the frameworks that are loaded by now.
void watch_framework_exceptions();

// Puts the working folder before a relative path, and returns whether it did.
bool make_absolute(common::Path& path);

// Creates the trace in `folder`, with all its space reserved, locks it and maps it. Returns null,
// and says why in `problem`, if any of that fails.
void* map_new_trace(const char* folder, size_t size, const char*& problem);
void flush_trace();
// Call on a thread before it writes to the trace, so that it survives the loss of the file.
void prepare_to_write_trace();

// Once, as the shim loads. Returns false if another copy of the shim is already in charge.
bool claim_process();
// Before the trace begins, perhaps on several threads at once. Returns whether it worked.
bool load_unwinder();
// Arranges for trace::end_process to be called however the process ends.
void watch_process_end();
// Arranges for retire_thread(thread) to be called when the calling thread ends.
void watch_thread_end(void* thread);

struct Module {
  uintptr_t begin;
  uintptr_t end;
  uintptr_t load_bias;
  uint64_t file_size;
  uint64_t modified_ns;
  std::string_view build_id;
  common::Path path;
};
bool find_module(const void* address, Module& module);
bool is_in_a_module(const void* address);
bool is_in_shim(const void* address);

// The name under which some module exports exactly this address, or null.
const char* exported_name(const void* address);
// A function or variable of the Python interpreter, or null.
void* interpreter_symbol(const char* name);
// A function of the driver, or null if it lacks it or is not loaded. This never loads it.
void* driver_function(const char* name);
// False while the driver is mapped, but its own initialisation has still to run.
bool has_driver_started();

struct UnwoundStack {
  // Innermost first, without the shim's own frames.
  std::array<uintptr_t, format::kMaxStackDepth> addresses;
  uint32_t depth;
  bool is_cut_short;

  // The words of the stack that decided the result, innermost first. For as long as the same anchor
  // and the earlier words hold the same values, the next word is safe to read, and if all do then
  // unwinding would give the same addresses. None if the result depended on anything else.
  std::array<const uintptr_t*, 4 * format::kMaxStackDepth> deciding_words;
  uint32_t deciding_word_count;
};
// `anchor` is a local of a caller whose frame has a fixed size and holds every saved register.
void unwind(const uintptr_t* anchor, UnwoundStack& stack);

}  // namespace gpushim::platform
