"""Runs programs of allocations and frees, each in a fresh process, and prints which of them fit.

Usage: random_allocations.py tensorflow|jax PROGRAMS.json. A step is [key, MiB], and 0 MiB frees.
"""

import json
import os
import sys
from pathlib import Path

# An allocator that has run out waits for ten seconds before it says so.
AT_ONCE = 12
OUT_OF_MEMORY = 3

if sys.argv[1] == "tensorflow":
    import tensorflow as tf

    def allocate(mib):
        with tf.device("GPU:0"):
            return tf.raw_ops.Empty(shape=[mib, 1 << 18], dtype=tf.float32)
else:
    import jax
    import jax.numpy as jnp

    def allocate(mib):
        # Named, since everything would fit if JAX fell back to the CPU.
        with jax.default_device(jax.devices("cuda")[0]):
            return jnp.zeros((mib, 1 << 18), jnp.float32).block_until_ready()


def run(program):
    held = {}
    try:
        for key, mib in program:
            held[key] = allocate(mib) if mib else None
    except Exception as error:
        if "RESOURCE_EXHAUSTED" in str(error) or "ResourceExhausted" in type(error).__name__:
            return OUT_OF_MEMORY
        raise
    return 0


programs = json.loads(Path(sys.argv[2]).read_text())
running, statuses = {}, [None] * len(programs)


def collect():
    pid, status = os.wait()
    statuses[running.pop(pid)] = os.waitstatus_to_exitcode(status)


for index, program in enumerate(programs):
    if len(running) == AT_ONCE:
        collect()
    if (pid := os.fork()) == 0:
        os._exit(run(program))
    running[pid] = index
while running:
    collect()
assert set(statuses) <= {0, OUT_OF_MEMORY}, statuses
print(json.dumps([status == 0 for status in statuses]))
