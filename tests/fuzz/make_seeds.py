"""Usage: make_seeds.py FIXTURES DRIVER SEEDS

Packs the fixtures' records together, as runs, and has the simulated driver write a core dump.
"""

import ctypes
import gzip
import os
import struct
import sys
from pathlib import Path

HEADER_SIZE = 4096
SECTION = struct.Struct("<QIII")


def packed(trace: bytes) -> bytes:
    seed = bytearray(trace[:HEADER_SIZE])
    for place in range(64, HEADER_SIZE, 64):
        offset, width, capacity, count = SECTION.unpack_from(trace, place)
        SECTION.pack_into(seed, place, len(seed), width, capacity, count)
        seed += trace[offset : offset + width * count]
    struct.pack_into("<Q", seed, 16, len(seed))
    return bytes(seed)


def dump_core(driver: Path, path: Path) -> None:
    os.environ["CUDA_ENABLE_COREDUMP_ON_EXCEPTION"] = "1"
    os.environ["CUDA_COREDUMP_GENERATION_FLAGS"] = "skip_abort"
    os.environ["CUDA_COREDUMP_FILE"] = str(path)
    os.environ["CUDASIM_FAULT"] = "kernel=gather"
    cuda = ctypes.CDLL(str(driver))
    context, module, kernel = (ctypes.c_void_p() for _ in range(3))
    cuda.cuInit(0)
    cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0)
    cuda.cuModuleLoadData(ctypes.byref(module), b"")
    cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"gather")
    cuda.cuLaunchKernel(kernel, 2, 1, 1, 32, 1, 1, 0, None, None, None)
    cuda.cuCtxSynchronize()
    if not path.exists():
        sys.exit("the simulator wrote no core dump")


fixtures, simulator, seeds = map(Path, sys.argv[1:])
seeds.mkdir(parents=True, exist_ok=True)
dump_core(simulator, seeds / "seed-dump")
runs = [
    b"".join(
        packed(gzip.decompress(path.read_bytes())) for path in sorted(run.glob("*.gpushim.gz"))
    )
    for run in sorted({path.parent for path in fixtures.rglob("*.gpushim.gz")})
]
if not runs:
    sys.exit(f"there are no traces in {fixtures}")
# Each run alone, and then with its neighbour, so that processes with different fates meet.
for number, seed in enumerate([*runs, *(a + b for a, b in zip(runs, runs[1:]))]):
    (seeds / f"seed-{number}").write_bytes(seed)
