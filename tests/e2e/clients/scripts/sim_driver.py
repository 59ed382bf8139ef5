"""The few driver calls that the long jobs make. Each raises unless it succeeds."""

import ctypes

Handle = ctypes.c_void_p
THREAD_LOCAL_CAPTURE = 1
cuda = ctypes.CDLL("libcuda.so.1")


def must(result):
    if result != 0:
        raise RuntimeError(f"CUDA error {result}")


def make(function, *arguments):
    handle = Handle()
    must(function(ctypes.byref(handle), *arguments))
    return handle


def start():
    must(cuda.cuInit(0))
    must(cuda.cuCtxSetCurrent(make(cuda.cuDevicePrimaryCtxRetain, 0)))
    return make(cuda.cuModuleLoadData, b".version 8.0\n.target sm_80\n")


def kernel(module, name):
    return make(cuda.cuModuleGetFunction, module, name.encode())


def new_stream():
    return make(cuda.cuStreamCreate, 1)


def capture(stream, work):
    must(cuda.cuStreamBeginCapture_v2(stream, THREAD_LOCAL_CAPTURE))
    work()
    graph = Handle()
    must(cuda.cuStreamEndCapture(stream, ctypes.byref(graph)))
    executable = make(cuda.cuGraphInstantiateWithFlags, graph, ctypes.c_uint64(0))
    must(cuda.cuGraphDestroy(graph))
    return executable


def generated(number):
    """A new function in gen_NUMBER.py, which calls its first argument on line NUMBER % 50 + 1."""
    source = "\n" * (number % 50) + "def forward(call, *arguments): return call(*arguments)"
    names = {}
    exec(compile(source, f"gen_{number}.py", "exec"), names)  # noqa: S102
    return names["forward"]
