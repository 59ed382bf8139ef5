"""Usage: throw_steps.py thrown|reported.

For each number on stdin, raises and catches that many exceptions and prints their seconds.
"""

import sys
import time
import traceback

import torch  # type: ignore[import-not-found]

batch = torch.ones(4, device="cuda")


def thrown() -> None:
    try:
        batch.view(3)
    except RuntimeError:
        return


def reported() -> None:
    try:
        int("none")
    except ValueError:
        traceback.format_exc()


step = {"thrown": thrown, "reported": reported}[sys.argv[1]]
for line in sys.stdin:
    start = time.perf_counter()
    for _ in range(int(line)):
        step()
    print(time.perf_counter() - start, flush=True)
