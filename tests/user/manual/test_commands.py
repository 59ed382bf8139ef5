"""Runs each command of the manual, as it is written there, on the simulated driver."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass, field

import pytest
from home import DEADLINE_SECONDS, ENVS, PYTHON, THIRD_STEP_FAULTS, Home, line_of
from pages import PAGES

RUNS = ".local/state/gpushim"
GUILTY = line_of("guilty")

# By a line's first word. test_pages.py still checks their flags, settings and targets.
NOT_RUN = {
    "srun": "needs Slurm",
    "mpirun": "tests/frameworks/test_launchers.py runs Open MPI in this way",
    "docker": "needs Docker",
    "kubectl": "needs Kubernetes",
    "RUN": "a line of a Dockerfile",
    "ENTRYPOINT": "a line of a Dockerfile",
    "gpushim.exe": "tests/windows runs it under Wine",
    "pip": "test_wheel.py installs the wheel and the git URL",
    "make": "builds or tests the project itself",
    "sudo": "test_install.py installs under another prefix",
    "apt-get": "changes the system",
    "scripts/install-deps.sh": "changes the system; CI starts with it",
    "scp": "needs another host",
    "ssh": "needs another host",
}

# Rank 1 alone keeps the scripted fault.
TORCHRUN = """#!/bin/bash
ranks=$(grep -oP -- '--nproc-per-node \\K\\d+' <<<"$*")
for ((rank = ranks - 1; rank >= 0; rank--)); do
  fault=; ((rank == 1)) && fault=$CUDASIM_FAULT
  RANK=$rank WORLD_SIZE=$ranks CUDASIM_FAULT=$fault python "${@: -1}" || status=1
done
exit $status
"""
# Stays alive until `gpushim watch` has shown it, and then faults.
PAUSED = """import pathlib, runpy, sys, time
sys.argv[1:] = ["2"]
step = runpy.run_path("train.py")["step"]
while "paused.py" not in pathlib.Path("screen").read_text():
    time.sleep(0.1)
step(2)
"""
FLAMEGRAPH = "#!/bin/sh\ngrep -E ' [0-9]+$'\n"


@dataclass
class Does:
    """The line, and `then` any second one, print something that matches `shows`."""

    shows: str
    then: str = ""
    before: str = ""
    status: tuple = (0,)
    example: str = ""  # Whose run is the newest; by default it is train.py's fault.
    shell: tuple = ("bash", "-o", "pipefail", "-c")
    variables: dict = field(default_factory=dict)


def fails(shows, then=""):
    return Does(shows, then, status=(1,))


DOES = {
    "gpushim help": Does("doctor"),
    "gpushim help report": Does("--full"),
    "gpushim --version": Does(r"gpushim \d+\.\d+"),
    # Recording.
    "gpushim run -- python train.py": fails(f"Cause.*{GUILTY}"),
    "gpushim run --blame markers -- python train.py": fails(
        r"\Agather\n\Z", "gpushim report --format json | jq -r '.processes[0].suspects[0].kernel'"
    ),
    "gpushim run --blame dump -- python train.py": Does(
        r"\.nvcudmp", f"ls {RUNS}/*/", status=(134,)
    ),
    "gpushim run --limit 8G --growth on -- python train.py": fails(
        r'"limit_bytes": ?8589934592', "gpushim report --format json"
    ),
    "gpushim run -- torchrun --nproc-per-node 2 train.py": fails("rank 1 of 2"),
    "gpushim run -- torchrun --nproc-per-node 8 train.py": fails("rank 1 of 8"),
    "gpushim run --blame markers --limit 8G -- torchrun --nproc-per-node 8 train.py": fails(
        f"rank 1 of 8.*{GUILTY}"
    ),
    "gpushim run --run llama-42 -- torchrun --nnodes 4 --nproc-per-node 8 train.py": fails(
        "llama-42.*kernel-fault", "gpushim list"
    ),
    "gpushim run --limit 50% -- python detect.py": fails(
        r'"limit_bytes": ?8589934592', "gpushim report --format json"
    ),
    "LD_PRELOAD=$(gpushim path) python train.py": fails(r"\A3\n", f"ls {RUNS} | wc -l"),
    "export LD_PRELOAD=$(gpushim path)": Does("libgpushim.so", "cat /proc/self/maps"),
    "export GPUSHIM_DIR=/tmp/gpushim-$USER": Does("/tmp/gpushim-manual", "gpushim doctor"),
    "LD_LIBRARY_PATH=build/sim CUDASIM_FAULT=kernel=softmax,nth=3 ./program": fails(
        "CUDA error 700"
    ),
    "LD_LIBRARY_PATH=build/sim:build/sim/standins CUDASIM_FAULT=kernel=softmax "
    "build/gpushim run -- ~/.cache/gpushim/envs/torch/bin/python train.py": fails(
        "ILLEGAL_ADDRESS.*oft[mM]ax"
    ),
    # Reading.
    "gpushim report": Does(f"Cause.*{GUILTY}"),
    "gpushim report --stacks": Does(r"torch/nn/functional.py", example="bad_label"),
    "gpushim report --rank 1 --stacks": Does("rank 1 of 2.*next_batch", example="hang"),
    "gpushim report slurm-4711 --full": Does("slurm-4711.*ffi_call"),
    "gpushim report slurm-$SLURM_JOB_ID": Does(f"slurm-4711.*{GUILTY}"),
    "gpushim report ~/traces": Does(GUILTY),
    "gpushim report core.nvcudmp RUN_FOLDER": Does("core dump"),
    "gpushim report -o report.html": Does("<html.*gather", "cat report.html"),
    "gpushim report node*/ --format json -o report.json": Does(
        r"\A2\n", "jq '.processes | length' report.json"
    ),
    "gpushim report --format json | jq -r .verdict.cause": Does(r"\Akernel-fault\n\Z"),
    "gpushim watch": Does(
        f"paused.py.*Cause.*{GUILTY}", before="gpushim run python paused.py &>log &"
    ),
    "gpushim watch slurm-4711 --interval 5": Does(GUILTY),
    "gpushim bundle": Does(GUILTY, f"rm -r {RUNS} train.py; gpushim report *.bundle.gz"),
    "gpushim bundle slurm-4711": Does(r"\Aslurm-4711.bundle.gz", "find slurm-4711.* -newer driver"),
    "gpushim bundle --dry-run --full": Does(r"launch_of\(kernel_name"),
    "gpushim report slurm-4711.bundle.gz": Does(GUILTY, before="gpushim bundle; rm -r .local *.py"),
    "gpushim list": Does("slurm-4711.*kernel-fault"),
    "gpushim export -o timeline.json": Does(r"\Atrue", "jq '.traceEvents != []' timeline.json"),
    "gpushim export -o oom.pickle": Does("segments", "python -m pickle oom.pickle", example="leak"),
    "gpushim export --format folded --weight peak | flamegraph.pl > memory.svg": Does(
        " 536870912\n", "cat memory.svg"
    ),
    """gpushim export --format jsonl | jq 'select(.state == "suspect")'""": Does('"gather"'),
    "gpushim clean": Does(r"\Aslurm-4711\n\Z", f"ls {RUNS}"),
    "gpushim clean slurm-4711": Does(r"\Alast-month\n\Z", f"ls {RUNS}"),
    "gpushim clean --dry-run --older-than 12h ~/traces": Does("last-month"),
    # With no job. Whether doctor finds a problem depends on the machine.
    "gpushim doctor": Does("Driver.*libcuda.so.1", status=(0, 1)),
    "gpushim doctor --python .venv/bin/python": Does(r"\.venv/bin/python", status=(0, 1)),
    "gpushim explain": Does("kernel-fault.*out-of-memory"),
    "gpushim explain 802": Does("Fabric Manager"),
    "gpushim explain cudnn 4": Does("CUDNN_STATUS_INTERNAL_ERROR"),
    "gpushim explain no-device/hidden": Does("CUDA_VISIBLE_DEVICES"),
    "gpushim explain CUBLAS_STATUS_NOT_SUPPORTED": Does("CUBLAS_STATUS_NOT_SUPPORTED"),
    "gpushim explain 'received 0 items of ancdata'": Does("host-limit"),
    # Setting up.
    'eval "$(gpushim completion bash)"': Does("-F", "complete -p gpushim"),
    'eval "$(gpushim completion zsh)"': Does(
        "gpushim",
        "echo $_comps[gpushim]",
        shell=("zsh", "-fc", 'autoload compinit; compinit -D -u; eval "$0"'),
    ),
    "gpushim completion fish | source": Does(
        "doctor", "complete -C 'gpushim doc'", shell=("fish", "--no-config", "-c")
    ),
    'python -m ipykernel install --user --name gpushim --env LD_PRELOAD "$(gpushim path)"': Does(
        'LD_PRELOAD": "/.*libgpushim.so',
        "cat .local/share/jupyter/kernels/gpushim/kernel.json",
        variables={"PYTHONPATH": ENVS / "notebook/lib/python3.12/site-packages"},
    ),
}
COMMANDS = sorted({command for page in PAGES for command in page.commands})


def write_program(path, text):
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture(scope="session")
def furnished(build, tmp_path_factory):
    """A home with the scripts, runs and files that the manual's commands name."""
    home = Home(tmp_path_factory.mktemp("furnished"), build)
    folder = home.folder
    for programs in folder / "bin", folder / ".venv/bin":
        programs.mkdir(parents=True)
        (programs / "python").symlink_to(PYTHON)
    (folder / "bin/gpushim").symlink_to(home.gpushim)
    (folder / "build").symlink_to(build)
    (folder / ".cache").symlink_to(ENVS.parents[1])
    (folder / "detect.py").symlink_to("train.py")
    (folder / "paused.py").write_text(PAUSED)
    write_program(folder / "bin/torchrun", TORCHRUN)
    write_program(folder / "bin/flamegraph.pl", FLAMEGRAPH)
    write_program(folder / "program", "#!/bin/sh\nexec python train.py 3 softmax\n")

    home.train(GPUSHIM_RUN="last-month")
    long_ago = time.time() - 30 * 24 * 3600
    for path in (folder / RUNS / "last-month", *(folder / RUNS).glob("last-month/*")):
        os.utime(path, (long_ago, long_ago))
    for node in "node1", "node2":
        home.train(GPUSHIM_DIR=node, GPUSHIM_RUN="job")
    dump = {"GPUSHIM_BLAME": "dump", "CUDA_COREDUMP_FILE": folder / "core.nvcudmp"}
    home.train(status=-6, GPUSHIM_DIR="RUN_FOLDER", **dump, **THIRD_STEP_FAULTS)
    home.train(status=1, GPUSHIM_RUN="slurm-4711", **THIRD_STEP_FAULTS)
    shutil.copytree(folder / RUNS, folder / "traces")
    return folder


def test_every_command_is_run_or_has_a_reason_not_to_be():
    excused = {command for command in COMMANDS if command.split()[0] in NOT_RUN}
    assert set(COMMANDS) - excused == set(DOES)
    assert {command.split()[0] for command in excused} == set(NOT_RUN)


@pytest.mark.parametrize("line", DOES)
def test_command(line, furnished, tmp_path, request):
    does, home = DOES[line], tmp_path / "home"
    shutil.copytree(furnished, home, symlinks=True)
    if does.example:
        request.getfixturevalue("reports")
        shutil.rmtree(home / RUNS)
        shutil.copytree(request.getfixturevalue("example_homes") / does.example / RUNS, home / RUNS)
    if "envs/torch" in line:
        (home / "train.py").write_text("import torch\ntorch.ones(4).cuda().softmax(0)[0].item()\n")
    variables = {
        "PATH": f"{home}/bin:/usr/bin:/bin",
        "HOME": home,
        "USER": "manual",
        "SLURM_JOB_ID": "4711" if "$SLURM_JOB_ID" in line else "",
        "LD_LIBRARY_PATH": home / "driver",
        **THIRD_STEP_FAULTS,
        **does.variables,
    }
    # `then` runs in the same shell, to see what the line exported or defined.
    status = "$status" if does.shell[0] == "fish" else "$?"
    then = does.then and f"printf '\\f'; {does.then}"
    with (home / "screen").open("w") as screen:
        subprocess.run(
            [*does.shell, f"{does.before}\n{line}\necho {status} >status\n{then}"],
            env=variables,
            cwd=home,
            stdin=subprocess.DEVNULL,
            stdout=screen,
            stderr=screen,
            check=False,
            timeout=DEADLINE_SECONDS,
        )
    shown = (home / "screen").read_text()
    assert int((home / "status").read_text()) in does.status, shown
    assert re.search(does.shows, shown.split("\f")[-1], re.DOTALL), shown
