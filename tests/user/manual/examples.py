"""The PyTorch jobs whose reports the manual shows, run on the simulated driver."""

from __future__ import annotations

import json
import os
import pty
import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent / "jobs"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
TORCH = CACHE / "gpushim" / "envs" / "torch" / "bin"
DEADLINE_SECONDS = 300  # Only turns a deadlock into a failure.
TWO_RANKS = ("torchrun", "--nproc-per-node", "2", "train.py")
HOST = "node07"


@dataclass
class Example:
    cause: str
    variables: dict = field(default_factory=dict)
    command: tuple = ("python", "train.py")


EXAMPLES = {
    "hang": Example("hang", {"CUDASIM_DEVICES": "2"}, TWO_RANKS),
    "one_rank": Example("framework-error", {"CUDASIM_DEVICES": "2"}, TWO_RANKS),
    "bad_label": Example(
        "kernel-fault", {"CUDASIM_FAULT": "kernel=nll_loss_forward,nth=3,code=710"}
    ),
    "crash": Example("kernel-fault", {"CUDASIM_FAULT": "kernel=take_kernel"}),
    "leak": Example("out-of-memory"),
    "wrong_gpu": Example("invalid-device", {"CUDASIM_DEVICES": "2", "CUDA_VISIBLE_DEVICES": "2,3"}),
}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def on_terminal(command: list, **options) -> str:
    """What a command prints where it may use colour."""
    ours, theirs = pty.openpty()
    output = b""
    with subprocess.Popen(command, stdout=theirs, stderr=subprocess.DEVNULL, **options):
        os.close(theirs)
        with suppress(OSError):  # Linux ends a terminal's output with EIO.
            while chunk := os.read(ours, 4096):
                output += chunk
    os.close(ours)
    return output.decode().replace("\r\n", "\n")


def report_of(name: str, build: Path, folder: Path) -> str:
    example = EXAMPLES[name]
    shutil.copytree(SCRIPTS / name, folder)
    gpushim = build / "gpushim"
    variables = {
        "PATH": f"{TORCH}:/usr/bin:/bin",
        "HOME": folder,
        "TMPDIR": folder,
        "TZ": "UTC",
        "LD_LIBRARY_PATH": f"{build}/sim:{build}/sim/standins",
        **example.variables,
    }
    if example.command == TWO_RANKS:
        # PyTorch finds the stand-in only if it is preloaded.
        variables["LD_PRELOAD"] = f"{build}/sim/standins/nccl/libnccl.so.2"
        variables["TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC"] = "100"
        variables["PET_MASTER_PORT"] = str(free_port())
    place = {"cwd": folder, "env": variables}

    command = [gpushim, "run", "--", *example.command]
    job = subprocess.run(
        command, capture_output=True, check=False, timeout=DEADLINE_SECONDS, **place
    )
    as_json = subprocess.check_output([gpushim, "report", "--format", "json"], **place)
    assert json.loads(as_json)["verdict"]["cause"] == example.cause, job.stderr.decode()
    report = on_terminal([gpushim, "report"], **place)
    report = re.sub(rf"\b{re.escape(socket.gethostname())}\b", HOST, report)
    for private in folder, build, CACHE:
        assert str(private) not in report, report
    return report


def run_all(build: Path, top: Path) -> dict[str, str]:
    """Each example's report in colour, with the host renamed. Its home is a folder of `top`."""
    with ThreadPoolExecutor(3) as pool:
        return dict(
            zip(EXAMPLES, pool.map(lambda name: report_of(name, build, top / name), EXAMPLES))
        )
