// Where every member of a trace lies, checked on each platform that the shim is built for. Traces
// outlive releases and travel between machines, so no offset here may change. A new member takes
// spare bytes or goes at the end of a record, and gets its entry.
#include <cstddef>

#include "shim/format/collectives.h"
#include "shim/format/errors.h"
#include "shim/format/evidence.h"
#include "shim/format/exceptions.h"
#include "shim/format/heap.h"
#include "shim/format/layout.h"
#include "shim/format/memory.h"
#include "shim/format/pool.h"
#include "shim/format/process.h"
#include "shim/format/settings.h"
#include "shim/format/stacks.h"
#include "shim/format/work.h"

namespace gpushim::format {

#define AT(member, offset) static_assert(offsetof(Checked, member) == (offset), #member " moved");
#define LAYOUT(Type, size, members)                                     \
  namespace layout_of_##Type {                                          \
    using Checked = Type;                                               \
    static_assert(sizeof(Checked) == (size), #Type " changed in size"); \
    members                                                             \
  }

// clang-format off
LAYOUT(Text, 8, AT(offset, 0) AT(size, 4))
LAYOUT(SectionHeader, 64, AT(offset, 0) AT(record_size, 8) AT(capacity, 12) AT(count, 16)
  AT(reserved, 20) AT(dropped, 24))
LAYOUT(FileHeader, 4096, AT(magic, 0) AT(version, 8) AT(section_count, 12) AT(file_size, 16)
  AT(sections, 64))

LAYOUT(Amount, 16, AT(bytes, 0) AT(millionths, 8))
LAYOUT(Settings, 64, AT(limit, 0) AT(headroom, 16) AT(requested_trace_size, 32) AT(growth, 40)
  AT(blame, 41) AT(stacks, 42) AT(quiet, 43) AT(disable, 44) AT(marker_interval, 45)
  AT(spare, 46))

LAYOUT(SentSignal, 32, AT(time, 0) AT(sender, 8) AT(signal, 12) AT(sender_name, 16))
LAYOUT(SignalRecord, 48, AT(event, 0) AT(number, 4) AT(time, 8) AT(pid, 16) AT(thread, 20)
  AT(stacks, 24) AT(name, 32))
LAYOUT(ProcessRecord, 320, AT(pid, 0) AT(parent_pid, 4) AT(host, 8) AT(boot_id, 16) AT(run, 24)
  AT(executable, 32) AT(arguments, 40) AT(directory, 48) AT(shim_version, 56) AT(started, 64)
  AT(started_unix_ns, 72) AT(loaded, 80) AT(settings, 88) AT(driver_version, 152)
  AT(python_version, 156) AT(python_stacks, 160) AT(ending, 164) AT(ending_code, 168)
  AT(crashed_thread, 172) AT(ended, 176) AT(crash_stacks, 184) AT(libraries_listed, 192)
  AT(newest_cuda_asked, 200) AT(memory_kills, 204) AT(sent_signals, 208) AT(collected, 272)
  AT(title, 280) AT(command_succeeded, 296) AT(python_is_free_threaded, 300)
  AT(python_code_type, 304) AT(address, 312))
LAYOUT(NoteRecord, 56, AT(kind, 0) AT(thread, 4) AT(time, 8) AT(name, 16) AT(value, 24)
  AT(detail, 32) AT(number, 40) AT(stacks, 48))
LAYOUT(EntryPointRecord, 8, AT(name, 0))
LAYOUT(CallCountRecord, 8, AT(calls, 0))
LAYOUT(ThreadRecord, 64, AT(thread, 0) AT(entry_point, 4) AT(entered, 8) AT(stacks, 16)
  AT(waited_ns, 24) AT(library_call, 32) AT(library_entered, 40) AT(library_stacks, 48)
  AT(python_state, 56))

LAYOUT(Stacks, 8, AT(native, 0) AT(python, 4))
LAYOUT(ModuleRecord, 40, AT(path, 0) AT(build_id, 8) AT(load_bias, 16) AT(file_size, 24)
  AT(modified_ns, 32))
LAYOUT(NativeFrameRecord, 16, AT(address, 0) AT(caller, 8) AT(module, 12))
LAYOUT(PythonCodeRecord, 32, AT(name, 0) AT(file, 8) AT(line_table, 16) AT(first_line, 24)
  AT(name_width, 28) AT(file_width, 30))
LAYOUT(PythonFrameRecord, 12, AT(code, 0) AT(caller, 4) AT(position, 8))

LAYOUT(Shape, 28, AT(grid, 0) AT(block, 12) AT(shared_bytes, 24))
LAYOUT(KernelRecord, 16, AT(name, 0) AT(largest_grid, 8))
LAYOUT(LaunchSiteRecord, 64, AT(kernel, 0) AT(stacks, 4) AT(is_graph, 12) AT(launches, 16))
LAYOUT(ContextRecord, 40, AT(device, 0) AT(destroyed, 4) AT(finished_before, 8) AT(created, 16)
  AT(creation_stacks, 24) AT(is_broken, 32) AT(reserved, 36))
LAYOUT(StreamRecord, 64, AT(serial, 0) AT(handle, 8) AT(context, 16) AT(kind, 20)
  AT(finished_before, 24) AT(reached, 32) AT(newest_lost, 40) AT(marker_is_final, 48))
LAYOUT(LaunchDetail, 40, AT(kernel, 0) AT(shape, 4) AT(previous_largest_grid, 32))
LAYOUT(GraphLaunchDetail, 4, AT(last_node, 0))
LAYOUT(TransferDetail, 24, AT(destination, 0) AT(source, 8) AT(bytes, 16))
LAYOUT(StreamWaitDetail, 16, AT(awaited_stream, 0) AT(awaited_epoch, 8))
LAYOUT(DurationDetail, 16, AT(nanoseconds, 0) AT(handle, 8))
LAYOUT(MemoryDetail, 32, AT(address, 0) AT(bytes, 8) AT(device, 16) AT(kind, 20) AT(refusal, 24))
LAYOUT(EventDetail, 40, AT(launch, 0) AT(graph, 0) AT(transfer, 0) AT(wait, 0) AT(duration, 0)
  AT(memory, 0))
LAYOUT(EventRecord, 96, AT(kind, 0) AT(flags, 1) AT(entry_point, 2) AT(thread, 4) AT(time, 8)
  AT(stacks, 16) AT(stream, 24) AT(context, 32) AT(result, 36) AT(left, 40) AT(entered, 48)
  AT(detail, 56))
LAYOUT(ChunkRecord, 64, AT(claim, 0) AT(count, 8))
LAYOUT(GraphNodeRecord, 52, AT(previous, 0) AT(kind, 4) AT(is_update, 5) AT(entry_point, 6)
  AT(kernel, 8) AT(child_last_node, 12) AT(shape, 16) AT(stacks, 44))

LAYOUT(CellTag, 4, AT(kind, 0) AT(size, 1) AT(generation, 2))
LAYOUT(Cell, 32, AT(tag, 0) AT(words, 4))
LAYOUT(TextCell, 32, AT(previous, 4) AT(bytes, 8))
LAYOUT(FileCell, 32, AT(path, 4) AT(build_id, 8) AT(file_size, 16) AT(modified_ns, 24))
LAYOUT(ModuleCell, 32, AT(file, 4) AT(load_bias, 8))
LAYOUT(NativeFrameCell, 32, AT(caller, 4) AT(module, 8) AT(address, 24))
LAYOUT(PythonCodeCell, 32, AT(name, 4) AT(file, 8) AT(line_table, 12) AT(first_line, 16)
  AT(name_width, 20) AT(file_width, 22))
LAYOUT(PythonFrameCell, 32, AT(caller, 4) AT(code, 8) AT(position, 12))
LAYOUT(KernelCell, 32, AT(name, 4) AT(is_collective, 8) AT(largest_grid, 24))
LAYOUT(LaunchSiteCell, 32, AT(kernel, 4) AT(stacks, 8) AT(is_graph, 16) AT(is_collective, 18)
  AT(counter, 20) AT(launches, 24))
LAYOUT(ShapeCell, 32, AT(shape, 4))
LAYOUT(GraphNodeCell, 32, AT(previous, 4) AT(child_last_node, 8) AT(kernel, 12) AT(shape, 16)
  AT(stacks, 20) AT(kind, 28) AT(is_update, 29) AT(entry_point, 30))
LAYOUT(NotebookCell, 32, AT(file, 4) AT(source, 8) AT(number, 12))

LAYOUT(Raised, 16, AT(type, 0) AT(message, 4) AT(stacks, 8))
LAYOUT(Occurrence, 48, AT(time, 0) AT(thread, 8) AT(traceback_depth, 12) AT(exception, 16) AT(origin, 32))
LAYOUT(ExceptionRecord, 176, AT(sighting, 0) AT(count, 8) AT(last, 16) AT(described, 24)
  AT(first, 32) AT(latest, 80))

LAYOUT(Failure, 184, AT(time, 0) AT(thread, 8) AT(context, 12) AT(stream, 16) AT(stacks, 24)
  AT(calls_so_far, 32) AT(driver_log, 40) AT(kind, 48) AT(met_by_shim, 49) AT(reserved, 50)
  AT(detail, 56) AT(next_allocation, 96) AT(next_allocation_bytes, 104)
  AT(next_allocation_stacks, 112) AT(kernel_limits, 120) AT(spare, 136))
LAYOUT(KernelLimits, 16, AT(most_threads, 0) AT(registers, 4) AT(static_shared_bytes, 8)
  AT(most_dynamic_shared_bytes, 12))
LAYOUT(ErrorRecord, 568, AT(entry_point, 0) AT(code, 4) AT(count, 8) AT(first, 16) AT(latest, 200))
LAYOUT(FaultRecord, 192, AT(entry_point, 0) AT(code, 4) AT(failure, 8))

LAYOUT(MemoryReading, 24, AT(time, 0) AT(free_bytes, 8) AT(live_bytes, 16))
LAYOUT(DeviceUser, 64, AT(pid, 0) AT(name, 4) AT(bytes, 56))
LAYOUT(OutOfMemory, 368, AT(serial, 0) AT(time, 8) AT(live_bytes, 16) AT(reading, 24)
  AT(cached_bytes, 48) AT(host_total_bytes, 56) AT(host_available_bytes, 64) AT(users, 72)
  AT(refusal, 328) AT(reserved, 332) AT(spare, 336))
LAYOUT(FreeQuery, 288, AT(reading, 0) AT(stacks, 24) AT(users, 32))
LAYOUT(DeviceRecord, 784, AT(ordinal, 0) AT(shares_host_memory, 4) AT(name, 8) AT(total_bytes, 16)
  AT(live_bytes, 24) AT(peak_bytes, 32) AT(peak_time, 40) AT(peak_serial, 48) AT(first_reading, 56)
  AT(last_reading, 80) AT(out_of_memory, 104) AT(refused_by_limit, 472) AT(refused_by_headroom, 480)
  AT(refused_by_strict, 488) AT(free_query, 496))
LAYOUT(Held, 16, AT(bytes, 0) AT(blocks, 8))
LAYOUT(Holding, 80, AT(live, 0) AT(peak_bytes, 16) AT(allocations, 24) AT(before_peak_passed, 32)
  AT(at_last_out_of_memory, 56))
LAYOUT(MemoryOwnerRecord, 96, AT(device, 0) AT(name, 4) AT(reserved, 12) AT(holding, 16))
LAYOUT(MemorySiteRecord, 120, AT(device, 0) AT(owner, 4) AT(stacks, 8) AT(kind, 16) AT(thread, 20)
  AT(time, 24) AT(grabbed_bytes, 32) AT(holding, 40))
LAYOUT(MemorySample, 88, AT(time, 0) AT(live_bytes, 8) AT(lowest_bytes, 16) AT(highest_bytes, 24)
  AT(by_owner, 32))
LAYOUT(MemorySeriesRecord, 22568, AT(device, 0) AT(count, 4) AT(interval_log2, 8) AT(owners, 12)
  AT(samples, 40))

LAYOUT(TensorGroup, 88, AT(bytes, 0) AT(count, 8) AT(name, 16) AT(saved_by, 20) AT(type_name, 24)
  AT(role, 28) AT(scalar_type, 29) AT(dimensions, 30) AT(stacks, 32) AT(shape, 40))
LAYOUT(TensorHolder, 40, AT(bytes, 0) AT(graph_bytes, 8) AT(tensors, 16) AT(items, 20)
  AT(parameters_reached, 24) AT(parameter_uses, 28) AT(name, 32) AT(is_users, 36))
LAYOUT(PoolRecord, 8952, AT(time, 0) AT(last_failure, 8) AT(failures, 16) AT(probe_ns, 24)
  AT(framework, 32) AT(census, 33) AT(has_figures, 34) AT(is_expandable, 35) AT(device, 36)
  AT(in_use_bytes, 40) AT(reserved_bytes, 48) AT(largest_free_bytes, 56) AT(limit_bytes, 64)
  AT(private_free_bytes, 72) AT(unidentified_bytes, 80) AT(bytes_by_role, 88)
  AT(host_parameter_bytes, 128) AT(trainable_bytes, 136) AT(trainable_count, 144)
  AT(optimized_bytes, 152) AT(stepped_bytes, 160) AT(optimizer, 168) AT(requested_kib, 172)
  AT(holders, 176) AT(groups, 496) AT(block_count, 8944) AT(are_blocks_abridged, 8948))
LAYOUT(PoolBlockRecord, 24, AT(address, 0) AT(bytes, 8) AT(group, 16) AT(role, 20) AT(flags, 21))

LAYOUT(GpuRecord, 92, AT(ordinal, 0) AT(name, 4) AT(pci_address, 12) AT(uuid, 20)
  AT(capability_major, 36) AT(capability_minor, 40) AT(is_integrated, 44) AT(has_watchdog, 48)
  AT(compute_mode, 52) AT(most_threads, 56) AT(largest_block, 60) AT(largest_grid, 72)
  AT(shared_bytes, 84) AT(shared_bytes_by_opt_in, 88))
LAYOUT(LibraryRecord, 40, AT(path, 0) AT(real_path, 8) AT(version, 16) AT(needed_by, 24)
  AT(seen, 32))
LAYOUT(HandleRecord, 80, AT(call, 0) AT(status, 8) AT(device, 12) AT(count, 16) AT(library, 24)
  AT(thread, 32) AT(context, 36) AT(entered, 40) AT(left, 48) AT(stacks, 56) AT(free_before, 64)
  AT(free_after, 72))
LAYOUT(ImageTarget, 4, AT(architecture, 0) AT(ptx_major, 2) AT(ptx_minor, 3))
LAYOUT(ImageRecord, 128, AT(code, 0) AT(owner, 4) AT(jit_log, 12) AT(targets, 20) AT(thread, 116)
  AT(time, 120))

LAYOUT(CommunicatorRecord, 64, AT(serial, 0) AT(is_destroyed, 4) AT(key, 8) AT(size, 16)
  AT(rank, 20) AT(collectives, 24) AT(created, 32) AT(stacks, 40) AT(last_checked, 48)
  AT(aborted, 56))
LAYOUT(CollectiveCall, 24, AT(count, 0) AT(communicator, 8) AT(peer, 12) AT(kind, 16) AT(type, 17)
  AT(flags, 18))
LAYOUT(CollectiveRecord, 80, AT(position, 0) AT(call, 8) AT(number, 32) AT(time, 40) AT(stacks, 48)
  AT(stream, 56) AT(left, 64) AT(thread, 72))
// clang-format on

}  // namespace gpushim::format
