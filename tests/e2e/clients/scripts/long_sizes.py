"""Usage: long_sizes.py WORK COUNT [unwaited]. Does one thing many times, and then faults."""

import ctypes
import hashlib
import sys

from sim_driver import Handle, capture, cuda, generated, kernel, must, new_stream, start

module = start()
stream = new_stream()
ordinary = kernel(module, "ordinary")
graphs = []


def arguments(function, grid=1):
    return function, grid, 1, 1, 32, 1, 1, 0, stream, None, None


def launch(function, grid=1):
    must(cuda.cuLaunchKernel(*arguments(function, grid)))


def kernels(number):
    launch(kernel(module, f"triton_poi_fused_add_{number}"))


def lookups(number):
    kernel(module, f"never_launched_{number}")


def long_name(number):
    return "k" + hashlib.shake_128(str(number).encode()).hexdigest(500)


def long_names(number):
    launch(kernel(module, long_name(number)))


def functions(number):
    must(generated(number)(cuda.cuLaunchKernel, *arguments(ordinary)))


def allocate(number, size):
    block = Handle()
    must(generated(number)(cuda.cuMemAlloc_v2, ctypes.byref(block), ctypes.c_size_t(size)))
    return block


def passing_allocations(number):
    block = allocate(number, 512 if number != 7 else 1 << 20)
    if number != 7:
        must(cuda.cuMemFree_v2(block))


def lasting_allocations(number):
    allocate(number, 512 if number != 7 else 1 << 20)


def resets(_):
    global module, stream
    must(cuda.cuDevicePrimaryCtxReset_v2(0))
    module, stream = start(), new_stream()
    launch(kernel(module, "ordinary"))


def capture_model(batch):
    """No two nodes have one shape. The first graph's second kernel is guilty."""

    def work():
        for node in range(1000):
            name = "guilty_node" if (batch, node) == (0, 1) else f"layer_{node % 50}"
            launch(kernel(module, name), 1000 * batch + node + 1)

    graphs.append(capture(stream, work))


def last_step():
    if graphs:
        must(cuda.cuGraphLaunch(graphs[0], stream))
    must(cuda.cuLaunchKernel(*arguments(kernel(module, "guilty_and_new"))))  # the guilty line
    must(cuda.cuCtxSynchronize())


for count in range(int(sys.argv[2])):
    globals()[sys.argv[1]](count)
    if count % 100 == 99 and len(sys.argv) == 3:
        must(cuda.cuCtxSynchronize())
last_step()
