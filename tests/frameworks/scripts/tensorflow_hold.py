"""Makes a choice about memory, as late as it can, and holds arrays of the given sizes in MiB."""

import ctypes
import os
import sys

import tensorflow as tf

choice, *sizes = sys.argv[1:]
(gpu,) = tf.config.list_physical_devices("GPU")
limits = {"limit": [4096], "logical": [2048, 2048]}
if choice == "variable":
    os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "false"
elif choice == "growth":
    tf.config.experimental.set_memory_growth(gpu, True)
elif choice == "fraction":
    config = tf.compat.v1.ConfigProto()
    config.gpu_options.per_process_gpu_memory_fraction = 0.875
    session = tf.compat.v1.Session(config=config)
elif choice in limits:
    devices = [tf.config.LogicalDeviceConfiguration(memory_limit=mib) for mib in limits[choice]]
    tf.config.set_logical_device_configuration(gpu, devices)

with tf.device("GPU:0"):
    held = [tf.raw_ops.Empty(shape=[int(size), 1 << 18], dtype=tf.float32) for size in sizes]

if choice == "shared":
    driver = ctypes.CDLL("libcuda.so.1")
    context, address = ctypes.c_void_p(), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxSetCurrent(context)
    sys.exit(driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(4 << 30)))
