"""Usage: long_sizes.py WORK COUNT [unwaited]. Does one thing many times, and then faults."""

import ctypes
import hashlib
import sys

from sim_driver import Handle, capture, cuda, generated, kernel, make, must, new_stream, start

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


def collectives(number):
    launch(kernel(module, f"ncclDevKernel_{number}" if number % 3 == 0 else f"other_{number}"))


def large_graph_then_kernels(number):
    if number == 0:
        executable = capture(stream, lambda: [launch(ordinary, grid) for grid in range(1, 6001)])
        must(cuda.cuGraphExecDestroy(executable))
    kernels(number)


class KernelNode(ctypes.Structure):
    _fields_ = [("function", Handle), ("shape", ctypes.c_uint * 7), ("rest", Handle * 4)]


def new_shapes(number):
    global node
    parameters = ctypes.byref(KernelNode(ordinary, (number + 1, 1, 1, 32, 1, 1, 0)))
    if number == 0:
        graph = make(cuda.cuGraphCreate, 0)
        node = make(cuda.cuGraphAddKernelNode_v2, graph, None, ctypes.c_size_t(0), parameters)
        graphs.append(make(cuda.cuGraphInstantiateWithFlags, graph, ctypes.c_uint64(0)))
    must(cuda.cuGraphExecKernelNodeSetParams_v2(graphs[0], node, parameters))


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
