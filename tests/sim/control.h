// Scripts the simulated driver and reads its accounting. A test that may meet a real driver looks
// these up with dlsym. Only cudasim_run makes queued work advance.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The next kernel, copy or fill that any thread queues, captures or adds to a graph breaks its
// context with `code` when it runs. Zero withdraws the request.
void cudasim_fault_next(int code);

// Bytes in live allocations on a device, as they were asked for. What contexts, pools' caches and
// graphs take lowers the free figure of cuMemGetInfo, and is not counted here.
uint64_t cudasim_device_bytes(int device);
uint64_t cudasim_device_peak_bytes(int device);

// Bytes of pinned and registered host memory, and of reserved address space.
uint64_t cudasim_pinned_bytes(void);
uint64_t cudasim_reserved_bytes(void);

// Seeds the choice of stream that cudasim_run makes.
void cudasim_seed(uint64_t seed);

// Runs up to `count` queued kernels, copies and fills in a random legal order, and returns how many
// ran. One that faults counts as run.
uint64_t cudasim_run(uint64_t count);

// How many kernels, copies and fills are queued and have not run.
uint64_t cudasim_queued(void);

#ifdef __cplusplus
}
#endif
