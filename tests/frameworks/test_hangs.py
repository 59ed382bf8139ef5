"""Jobs that hang, during the hang and after it. The stand-in for NCCL really waits for its peers."""

import json
import os
import signal
import subprocess
import time
from contextlib import ExitStack, suppress

import pytest
from harness import ENVS, line_of, python

from scripts import nccl_ranks

DEADLINE_SECONDS = 300


class Job:
    """Processes that share a folder of traces."""

    def __init__(self, build, folder, variables):
        self.build, self.folder, self.processes = build, folder, []
        folder.mkdir()
        self.variables = variables | {
            "GPUSHIM_DIR": folder / "traces",
            "GPUSHIM_RUN": "job",
            "TMPDIR": folder,
        }

    def start(self, command):
        self.processes.append(
            subprocess.Popen(command, env=self.variables, cwd=self.folder, start_new_session=True)
        )

    def end(self, number):
        for process in self.processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)
        return [process.wait(DEADLINE_SECONDS) for process in self.processes]

    def text(self, *flags):
        command = [self.build / "gpushim", "report", self.folder / "traces", *flags]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    def report(self):
        return json.loads(self.text("--format", "json") or "null")

    def report_once(self, holds):
        deadline = time.monotonic() + DEADLINE_SECONDS
        while not ((report := self.report()) and holds(report)):
            assert time.monotonic() < deadline, self.text()
            time.sleep(1)
        print(self.text())
        return report


@pytest.fixture
def new_job(build, environment, tmp_path):
    with ExitStack() as stack:

        def new_job(name, *, linked=True, **variables):
            nccl = build / "sim/standins/nccl"
            if linked:
                variables["LD_PRELOAD"] = f"{build}/libgpushim.so:{nccl}/libnccl.so.2"
            libraries = [build / "sim", build / "sim/standins", nccl]
            job = Job(build, tmp_path / name, environment(libraries=libraries, **variables))
            # torchrun gives its ranks sessions of their own, and ends them when it is asked to.
            stack.callback(job.end, signal.SIGTERM)
            return job

        yield new_job


@pytest.fixture
def torchrun(new_job):
    def torchrun(ranks, *arguments):
        job = new_job("job", CUDASIM_DEVICES=str(ranks), TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC="100")
        interpreter, *script = python("torch", "hangs.py", *arguments)
        job.start(
            [
                interpreter,
                "-m",
                "torch.distributed.run",
                "--standalone",
                f"--nproc-per-node={ranks}",
                *script,
            ]
        )
        return job

    return torchrun


def answer(report):
    verdict = report["verdict"]
    location = verdict["location"] or {}
    return (
        verdict["cause"],
        verdict["kind"],
        verdict["rank"],
        (location.get("file"), location.get("line")),
    )


def rank_of(report, rank):
    return next(process for process in report["processes"] if process["rank"] == rank)


def is_silent(process):
    return process["position"] is not None and process["position"]["silent_seconds"] > 11


def have_all_stopped(size):
    def holds(report):
        ranks = [each for each in report["processes"] if each["gpu"] is not None]
        return len(ranks) == size and all(
            is_silent(each) or each["ending"]["kind"] != "running" for each in ranks
        )

    return holds


@pytest.mark.parametrize(
    ("backend", "mishap", "marker"),
    [("gloo", "sleeps", "sleeps"), ("nccl", "ddp", "sleeps"), ("nccl", "fsdp", "locks")],
)
def test_a_timeout_is_put_down_to_the_rank_that_never_came(torchrun, backend, mishap, marker):
    job = torchrun(2, backend, mishap, "5")
    assert job.processes[0].wait(DEADLINE_SECONDS) == 1
    report = job.report_once(bool)
    assert answer(report) == ("hang", "stalled-rank", 1, line_of("hangs.py", marker))
    assert rank_of(report, 1)["position"]["source"] == "signal"
    assert any(each.startswith("Rank 0 timed out") for each in report["verdict"]["evidence"])


@pytest.mark.parametrize("backend", ["gloo", "nccl"])
def test_a_skipped_collective_is_traced_to_the_error_that_only_one_rank_caught(torchrun, backend):
    job = torchrun(2, backend, "skips", "600")
    live = job.report_once(lambda report: report["verdict"]["cause"] == "hang")
    job.end(signal.SIGTERM)
    for report in (live, job.report()):
        assert answer(report) == (
            "hang",
            "mismatched-collectives",
            1,
            line_of("hangs.py", "leaves"),
        )
        evidence = " ".join(report["verdict"]["evidence"])
        assert "Rank 1 is 1 collective short: it made 5" in evidence
        assert (
            f"hangs.py:{line_of('hangs.py', 'runs out')[1]} in train: c10::OutOfMemoryError"
            in evidence
        )


def test_an_idle_server_is_not_hung(torchrun):
    job = torchrun(2, "nccl", "serves", "600")
    report = job.report_once(lambda report: "nothing to send" in report["verdict"]["summary"])
    assert report["verdict"]["cause"] == "none"
    job.end(signal.SIGTERM)
    assert job.report()["verdict"]["cause"] == "killed"


def test_one_divergence_in_a_random_program_is_always_found(new_job, pytestconfig):
    """The jobs run at once, since each must stand still for ten seconds."""
    count = 2 * len(nccl_ranks.MISHAPS)
    jobs = {}
    for seed in range(
        count * pytestconfig.getoption("seed"), count * (pytestconfig.getoption("seed") + 1)
    ):
        size, _, mishap, program = nccl_ranks.plan(seed)
        # Until they have met, only variables tell which rank is which.
        job = jobs[seed] = new_job(str(seed), linked=False)
        (job.folder / "program.py").write_text(program)
        for rank in range(size):
            if mishap == "no-join":
                job.variables |= {"RANK": str(rank), "WORLD_SIZE": str(size)}
            job.start(python("python-3.12", "nccl_ranks.py", str(seed), str(rank)))

    for seed, job in jobs.items():
        size, odd, mishap, program = nccl_ranks.plan(seed)
        print(seed, mishap, odd, program, sep="\n")
        live = job.report_once(have_all_stopped(size))
        job.end(
            signal.SIGTERM if mishap in {"stall", "no-join", "exit", "skip"} else signal.SIGKILL
        )
        for report in (live, job.report()):
            cause, kind, rank, _ = answer(report)
            if mishap == "none":
                assert cause == "none"
                continue
            is_stalled = mishap in {"stall", "no-join"}
            assert (cause, kind, rank) == (
                "hang",
                "stalled-rank" if is_stalled else "mismatched-collectives",
                odd,
            )
            if is_stalled:
                line = rank_of(report, odd)["position"]["location"]["line"]
                assert "time.sleep" in program.splitlines()[line - 1]


def test_the_real_nccl_answers_alike_and_its_errors_are_kept(run):
    library = ENVS / "torch/lib/python3.12/site-packages/nvidia/nccl/lib/libnccl.so.2"
    command = python("python-3.12", "real_nccl.py", library)
    settings = {"libraries": [ENVS / "driver-595"], "CUDA_VISIBLE_DEVICES": ""}
    bare, shimmed = run(command, shim=False, **settings), run(command, **settings)
    assert (shimmed.status, shimmed.stdout) == (0, bare.stdout)
    unopened, no_communicator = shimmed.process["nccl"]["errors"]
    assert (unopened["call"], unopened["code"]) == ("ncclGroupEnd", 5)
    assert unopened["stack"]["python"][0]["line"] == line_of("real_nccl.py", "unopened")[1]
    assert no_communicator["call"] == "ncclAllReduce"
    assert "NULL" in no_communicator["message"]
