"""Usage: python_sites.py LIBRARY LEVELS.

Launches from each leaf of a tree of modules with ten children each, as a model's forward pass
does: 10 ** LEVELS different Python stacks of 30 frames, each with its own native stack of 60.
Prints the nanoseconds that the shim adds to a launch, and that one unw_backtrace does.
"""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

FRAMES = 30
BARE, UNWIND, SHIM = range(3)
library, levels = ctypes.PyDLL(sys.argv[1]), int(sys.argv[2])
Module = Callable[[], None]


def function(body: str, child: Module) -> Module:
    names: dict[str, Any] = {"child": child}
    exec(f"def forward():\n{body}", names)  # noqa: S102
    forward: Module = names["forward"]
    return forward


def wrapped(module: Module, times: int) -> Module:
    for _ in range(times):
        module = function("    child()\n", module)
    return module


def make_model() -> Module:
    # PyTorch puts two frames of its own around each `forward`.
    model: Module = library.launch_from_next_site
    for _ in range(levels):
        model = wrapped(function("    child()\n" * 10, model), 2)
    return wrapped(model, FRAMES - 3 * levels - 2)


def main() -> None:
    model, sites = make_model(), 10**levels
    passes = max(1, 20_000 // sites)
    added, baseline = [], []
    for _ in range(45):
        times = []
        for mode in (BARE, UNWIND, SHIM):
            start = time.thread_time_ns()
            for _ in range(passes):
                library.begin_pass(mode)
                model()
            times.append((time.thread_time_ns() - start) / (passes * sites))
        added.append(times[SHIM] - times[BARE])
        baseline.append(times[UNWIND] - times[BARE])
    # The first rounds fill the caches.
    print(statistics.median(added[4:]), statistics.median(baseline[4:]))


main()
