"""Usage: make_seeds.py FIXTURES SEEDS. Packs the fixtures' records together, as runs."""

import gzip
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


fixtures, seeds = map(Path, sys.argv[1:])
seeds.mkdir(parents=True, exist_ok=True)
runs = [
    b"".join(packed(gzip.decompress(path.read_bytes())) for path in sorted(run.glob("*.gz")))
    for run in sorted({path.parent for path in fixtures.rglob("*.gpushim.gz")})
]
if not runs:
    sys.exit(f"there are no traces in {fixtures}")
# Each run alone, and then with its neighbour, so that processes with different fates meet.
for number, seed in enumerate([*runs, *(a + b for a, b in zip(runs, runs[1:]))]):
    (seeds / f"seed-{number}").write_bytes(seed)
