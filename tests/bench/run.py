"""Measures what the shim and the reader cost, and prints each figure beside its target."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
Command = Sequence[str | Path]
Environment = dict[str, str]
Stepper = subprocess.Popen[str]

# Instructions that the shim may add to a call, with GCC 12 on x86-64. A launch's count varies
# by a few with how often its thread trusts the processor's ticks, which depends on the machine.
BUDGETS = [
    ("A launch with GPUSHIM_STACKS=failures", "launches", "failures", 150),
    ("The same on the default stream", "default_stream_launches", "failures", 202),
    ("The same from a program linked to the driver", "linked_launches", "failures", 174),
    ("The same with cuLaunchKernelEx", "extended_launches", "failures", 154),
    ("A call that is only counted and checked", "queries", "all", 28),
    ("The same for one that takes a stream", "stream_queries", "all", 33),
]


def show(what: str, figure: float, unit: str, target: float | None, detail: str = "") -> None:
    verdict = "" if target is None else f"{'meets' if figure <= target else 'MISSES'} {target:g}"
    print(f"{what:<52}{figure:>9.2f} {unit:<13}{verdict:<13}{detail}", flush=True)


def run(command: Command, environment: Environment) -> str:
    return subprocess.run(
        command, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def timed(command: Command, environment: Environment) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in MiB."""
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def side_by_side(command: Command, environments: Sequence[Environment]) -> list[float]:
    """Seconds of CPU. The runs share one core, and so any change in the machine's speed."""
    pinned = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *command]
    children = [subprocess.Popen(pinned, env=environment) for environment in environments]
    endings = [os.wait4(child.pid, 0) for child in children]
    if any(status != 0 for _, status, _ in endings):
        raise SystemExit(f"{command} failed")
    return [usage.ru_utime + usage.ru_stime for _, _, usage in endings]


def time_steps(stepper: Stepper, steps: int) -> float:
    """Seconds for each step."""
    assert stepper.stdin and stepper.stdout
    print(steps, file=stepper.stdin, flush=True)
    return float(stepper.stdout.readline()) / steps


class Bench:
    def __init__(self, build: Path, environments: Path, scratch: Path) -> None:
        self.build, self.scratch = build, scratch
        self.workload = build / "bench/workload"
        self.python = environments / "python-3.12/bin/python"
        self.torch = environments / "transformers/bin/python"
        self.bare = {"PATH": os.environ["PATH"], "HOME": str(scratch)}
        self.shim = self.bare | {
            "LD_PRELOAD": str(build / "libgpushim.so"),
            "GPUSHIM_DIR": str(scratch / "traces"),
        }
        self.simulator = {"LD_LIBRARY_PATH": f"{build}/sim:{build}/sim/standins"}

    def nanoseconds(self, command: Command, pattern: str) -> dict[str, float]:
        results = self.scratch / "results.json"
        flags = [f"filter={pattern}", "repetitions=41", "min_time=0.05", f"out={results}"]
        flags.append("enable_random_interleaving=true")
        flagged = [*command, *(f"--benchmark_{flag}" for flag in flags)]
        subprocess.run(flagged, env=self.shim, check=True, capture_output=True)
        rows = json.loads(results.read_text())["benchmarks"]
        return {r["run_name"]: r["cpu_time"] for r in rows if r.get("aggregate_name") == "median"}

    def launches(self) -> None:
        def against_unwinding(what: str, added: float, baseline: float, target: float) -> None:
            show(what, added / baseline, "of baseline", target, f"{added:.0f} / {baseline:.0f} ns")

        def with_python(levels: int) -> list[float]:
            script = [HERE / "python_sites.py", self.build / "bench/libbenchmarks.so", str(levels)]
            return [float(word) for word in run([self.python, *script], self.shim).split()]

        times = self.nanoseconds([self.workload, "benchmarks"], "launch")
        alone = times["launch/shim/threads:1"] - times["launch/bare/threads:1"]
        baseline = times["launch/unwind/threads:1"] - times["launch/bare/threads:1"]
        against_unwinding("A launch with its native stack", alone, baseline, 0.3)
        shared = times["launch/shim/threads:2"] - times["launch/bare/threads:2"]
        show("With two threads launching", shared / alone, "of one's", 1.2, f"{shared:.0f} ns")
        few, baseline = with_python(3)
        against_unwinding("A launch with both stacks, over 1,000 sites", few, baseline, 0.3)
        many, _ = with_python(5)
        show("The same over 100,000 sites", many / few, "of that", 2, f"{many:.0f} ns")

    def instructions(self) -> None:
        def count(work: str, repeats: int, environment: Environment) -> int:
            profile = self.scratch / "callgrind.out"
            tool = ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={profile}"]
            # How often the true clock is read depends on the machine's speed.
            tool += ["--toggle-collect=*QuickClock*::read()", "--collect-atstart=yes"]
            run([*tool, self.workload, work, str(repeats)], environment)
            return int(re.findall(r"summary: (\d+)", profile.read_text())[0])

        # Both runs are long enough to go round the ring, and their difference leaves out start-up.
        def each(work: str, environment: Environment) -> float:
            return (count(work, 200_000, environment) - count(work, 100_000, environment)) / 100_000

        is_over = False
        for what, work, stacks, budget in BUDGETS:
            added = each(work, self.shim | {"GPUSHIM_STACKS": stacks}) - each(work, self.bare)
            show(what, round(added), "instructions", budget)
            is_over |= round(added) > budget
        if is_over:
            raise SystemExit("The shim is over its budget of instructions.")

    def allocations(self) -> None:
        times = self.nanoseconds([self.workload, "benchmarks"], "allocate")
        few, many = times["allocate_and_free/100"], times["allocate_and_free/100000"]
        detail = f"{many:.0f} / {few:.0f} ns"
        show("Allocate and free with 100,000 live blocks", many / few, "of 100's", 2, detail)

    def memory(self) -> None:
        def held(launches: int, environment: Environment) -> float:
            return int(run([self.workload, "sites", str(launches)], environment).split()[1]) / 1024

        early, late = held(10_000_000, self.shim), held(100_000_000, self.shim)
        show("Memory beyond the trace", late - held(1, self.bare), "MiB", 16)
        # Where the stack and the heap begin moves the figure by a page or two.
        show("Its growth from 10 to 100 million launches", late - early, "MiB", 0.02)

    def start_up(self) -> None:
        starts = [[timed(["true"], e)[0] for e in (self.bare, self.shim)] for _ in range(500)]
        added = statistics.median(shim - bare for bare, shim in starts)
        show("Starting a process that never uses CUDA", 1e3 * added, "ms", 1)

        both = [environment | self.simulator for environment in (self.bare, self.shim)]
        imports = [side_by_side([self.torch, "-c", "import torch"], both) for _ in range(9)]
        slower = sorted(100 * (shim / bare - 1) for bare, shim in imports)
        seconds = statistics.median(bare for bare, _ in imports)
        detail = f"of {seconds:.2f} s; {slower[0]:.1f} to {slower[-1]:.1f}"
        show("import torch", statistics.median(slower), "%", 2, detail)

    def start_stepper(self, environment: Environment, script: Sequence[str]) -> Stepper:
        return subprocess.Popen(
            [self.torch, HERE / script[0], *script[1:]],
            env=environment | self.simulator,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def compare_steps(
        self, what: str, script: Sequence[str], steps: int, target: float | None, peer: str = ""
    ) -> None:
        # Two processes differ by their luck with addresses, so there are several pairs. Within a
        # pair the two take turns, so that both meet the same noise.
        pairs, turns = (3, 15) if peer else (9, 150)
        rival = (self.bare, [*script, peer]) if peer else (self.shim, script)
        percents, seconds = [], []
        for _ in range(pairs):
            with self.start_stepper(self.bare, script) as bare, self.start_stepper(*rival) as other:
                times = [(time_steps(bare, steps), time_steps(other, steps)) for _ in range(turns)]
            percents.append(100 * (statistics.median(own / base for base, own in times) - 1))
            seconds.append(statistics.median(base for base, _ in times))
        spread = f"{min(percents):.1f} to {max(percents):.1f}"
        detail = f"of {1e3 * statistics.median(seconds):.3g} ms; {spread}"
        show(what, statistics.median(percents), "%", target, detail)

    def compare_training(self, model: str, steps: int, target: float | None) -> None:
        script = ["train_steps.py", model]
        self.compare_steps(f"A training step of the {model} model", script, steps, target)
        for peer in "memory-history", "profiler":
            self.compare_steps(f"  with PyTorch's {peer} instead", script, steps, None, peer)

    def training(self) -> None:
        self.compare_training("tiny", 20, 2)

    def transformer(self) -> None:
        self.compare_training("transformer", 1, None)

    def exceptions(self) -> None:
        for how in "thrown", "reported":
            self.compare_steps(f"A loop of exceptions, each {how}", ["throw_steps.py", how], 100, 5)

    def report(self) -> None:
        reader = [self.build / "gpushim", "report"]
        folder = self.scratch / "one"
        environment = self.shim | {"GPUSHIM_DIR": str(folder)}
        with self.start_stepper(environment, ["train_steps.py", "tiny"]) as trainer:
            time_steps(trainer, 5000)
        seconds = statistics.median(timed([*reader, folder], self.bare)[0] for _ in range(5))
        show("Report on one full trace of PyTorch's", seconds, "s", 1)

    def collectives(self) -> None:
        def seconds(count: int, environment: Environment) -> float:
            command = [self.workload, "collectives", str(count)]
            return min(timed(command, environment)[0] for _ in range(5))

        def each(environment: Environment) -> float:
            return 1e9 * (seconds(4_000_000, environment) - seconds(1, environment)) / 4_000_000

        added = each(self.shim | {"GPUSHIM_STACKS": "failures"}) - each(self.bare)
        show("A collective, beyond its stacks", added, "ns", 200)

    def ranks(self) -> None:
        folder = self.scratch / "ranks"
        job = self.shim | {"GPUSHIM_DIR": str(folder), "GPUSHIM_RUN": "job", "WORLD_SIZE": "1024"}
        for rank in range(1024):
            command = [self.workload, "hang", "60050"]
            subprocess.run(command, env=job | {"RANK": str(rank)}, check=False)
        os.sync()
        page = self.scratch / "report.html"
        for what, flags in (("Report", []), ("Page", ["-o", str(page)])):
            seconds, peak = timed([self.build / "gpushim", "report", folder, *flags], self.bare)
            show(f"{what} on 1,024 full traces of a hang", seconds, "s", 10)
            show("Its memory", peak, "MiB", 1024)
        if "rank 200 called AllReduce of 1 float32" not in page.read_text():
            raise SystemExit("The report missed the rank that went astray.")
        bundle = self.scratch / "job.bundle.gz"
        seconds, peak = timed([self.build / "gpushim", "bundle", folder, "-o", bundle], self.bare)
        detail = f"{seconds:.1f} s, {peak:.0f} MiB of memory"
        show("Their bundle", bundle.stat().st_size / 2**20, "MiB", None, detail)
        shutil.rmtree(folder)


PARTS: dict[str, Callable[[Bench], None]] = {
    "launches": Bench.launches,
    "instructions": Bench.instructions,
    "allocations": Bench.allocations,
    "collectives": Bench.collectives,
    "memory": Bench.memory,
    "start-up": Bench.start_up,
    "training": Bench.training,
    "transformer": Bench.transformer,
    "exceptions": Bench.exceptions,
    "report": Bench.report,
    "ranks": Bench.ranks,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("environments", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    for part in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Bench(options.build.resolve(), options.environments, Path(scratch)))


if __name__ == "__main__":
    main()
