"""Programs in which the obvious suspect is innocent. The first argument names a function below."""

import atexit
import code
import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from ctypes import byref, c_size_t, c_uint64, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")
module = c_void_p()


def check(result):
    if result != 0:
        raise RuntimeError(f"CUDA error {result}")


def start(device=0):
    context = c_void_p()
    check(cuda.cuInit(0))
    check(cuda.cuDevicePrimaryCtxRetain(byref(context), device))
    check(cuda.cuCtxSetCurrent(context))
    check(cuda.cuModuleLoadData(byref(module), b"any image"))


def allocate(mib):
    return cuda.cuMemAlloc_v2(byref(c_uint64()), c_size_t(mib << 20))


def kernel(name):
    function = c_void_p()
    check(cuda.cuModuleGetFunction(byref(function), module, name.encode()))
    return function


def launch(name):
    check(cuda.cuLaunchKernel(kernel(name), 1, 1, 1, 32, 1, 1, 0, None, None, None))


def train():
    start()
    launch("gemm")
    launch("gather")
    check(cuda.cuCtxSynchronize())


def overfill():
    start()
    check(allocate(20000))


def after_a_failed_trial(ending):
    subprocess.run([sys.executable, __file__, "overfill"], check=False)
    train()
    if ending == "raises":
        raise KeyError("label")
    if ending == "misses_it":
        raise RuntimeError("a worker died")


def forks_after_a_notebooks_error():
    train()
    sys.last_value = RuntimeError("CUDA out of memory")
    worker = multiprocessing.get_context("fork").Process()
    worker.start()
    worker.join()


def exits_after_a_typo(status):
    code.InteractiveConsole().runsource("print(tpyo)")
    train()
    sys.exit(int(status))


def saves_on_the_way_out():
    start()
    allocate(2000)
    cuda.cuMemHostAlloc(byref(c_void_p()), c_size_t(1 << 30), 0)
    launch("with_pageable_memory")
    try:
        if allocate(15000):
            raise MemoryError("Out of memory allocating a batch")
    finally:
        allocate(1)
        launch("cast_to_half")


def never_checks():
    start()
    allocate(20000)
    train()


def falls_back(ending):
    if cuda.cuInit(0) == 0:
        start()
        allocate(20000)
    if ending == "disk":
        os.write(os.open("/dev/full", os.O_WRONLY), b"checkpoint")
    raise ValueError("bad row")


def bad_attribute():
    train()
    if cuda.cuFuncSetAttribute(kernel("attention"), 8, 200 << 10):
        raise RuntimeError("Triton Error [CUDA]: invalid argument")


def capped_on_the_second_gpu():
    for device, mib in (0, 12000), (1, 10000):
        start(device)
        allocate(mib)
    raise RuntimeError("CUDA out of memory. Tried to allocate 1.00 GiB. GPU 1 has a total capacity")


def killed_while_exiting(where):
    def die():
        threading.main_thread().join()
        os.kill(os.getpid(), signal.SIGKILL)

    train()
    if where == "thread":
        threading.Thread(target=die).start()
    else:
        atexit.register(os.kill, os.getpid(), signal.SIGKILL)
    raise KeyError("label")


def aborted_from_outside():
    train()
    subprocess.run(["sh", "-c", f"kill -ABRT {os.getpid()}"], check=False)


def in_a_worker():
    start()
    worker = multiprocessing.get_context("spawn").Process(target=train)
    worker.start()
    worker.join()


def wait_in_pool(ready):
    train()
    ready.release()
    signal.pause()


def dismisses_a_worker():
    train()
    context = multiprocessing.get_context("spawn")
    ready = context.Semaphore(0)
    context.Process(target=wait_in_pool, args=[ready], daemon=True).start()
    ready.acquire()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
