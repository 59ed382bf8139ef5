"""Usage: caught.py CASE. One process that catches its exceptions, with no framework."""

import ctypes
import logging
import sys
import threading
import traceback

cuda = ctypes.CDLL("libcuda.so.1")
context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuModuleLoadData(ctypes.byref(module), b".version 8.0\n.target sm_80\n")
cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"step")


def launch():
    assert cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None) == 0


def serve(request):
    try:
        {}["input"]  # origin
    except KeyError as error:
        raise ValueError(f"request {request} has token=hunter2hunter2") from error  # raised


def logged():
    for request in range(5):
        try:
            serve(request)
        except ValueError:
            logging.getLogger().exception("failed")
            traceback.print_exc()
    launch()


def silent():
    for request in range(5):
        try:
            serve(request)
        except ValueError as error:
            print(error)


def in_thread():
    thread = threading.Thread(target=serve, args=(0,))
    thread.start()
    thread.join()
    launch()


def gives_up():
    try:
        serve(0)
    except ValueError:
        traceback.print_exc()
        sys.exit(2)


def passed_on(depth=0):
    """As a framework's wrapper does to tidy a traceback, before the program sees it."""
    if depth:
        passed_on(depth - 1)
    try:
        serve(0)  # wrapper
    except ValueError:
        traceback.format_exc()
        raise


def wrapped(depth=0):
    try:
        passed_on(depth)  # calls the wrapper
    except ValueError:
        sys.exit(2)


def wrapped_deeply():
    wrapped(300)


def gets_over_it():
    logged()
    sys.exit(2)


def many_kinds():
    for number in range(20):
        try:
            exec(compile("\n" * number + "1 / 0", "kinds.py", "exec"))  # noqa: S102
        except ZeroDivisionError:
            traceback.format_exc()


def odd_errors():
    class Watched(OSError):
        @property
        def errno(self):
            print("the program's code ran")

    try:
        raise Watched(5, "x" * 470 + " postgres://user:" + "hunter2" * 9 + "@host/db")
    except OSError:
        traceback.format_exc()


def pinning():
    block = ctypes.create_string_buffer(1 << 20)
    try:
        if cuda.cuMemHostRegister_v2(block, ctypes.c_size_t(1 << 20), 1) != 0:  # pins
            launch()
            raise RuntimeError("CUDA error: out of memory")
    except RuntimeError:
        traceback.print_exc()


launch()
globals()[sys.argv[1]]()
