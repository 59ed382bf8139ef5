import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import Run

DEADLINE_SECONDS = 300  # Only turns a deadlock into a failure.


def pytest_addoption(parser):
    parser.addoption("--build", type=Path, default="build", help="the build folder")
    parser.addoption("--cuda-include", type=Path, help="the headers that the shim was built from")
    parser.addoption("--programs", type=int, default=4, help="how many test_fit.py tries")
    parser.addoption("--seed", type=int, default=1, help="which ones")


@pytest.fixture(scope="session")
def build(pytestconfig):
    return pytestconfig.getoption("build").resolve()


@pytest.fixture
def environment(build, tmp_path):
    """A job's variables: by default under the shim and on the simulator. Only PATH is inherited."""

    def environment(*, shim=True, libraries=None, **variables):
        libraries = libraries or [build / "sim", build / "sim" / "standins"]
        return {
            "PATH": os.environ["PATH"],
            "HOME": tmp_path,
            "LD_LIBRARY_PATH": ":".join(map(str, libraries)),
            "LD_PRELOAD": build / "libgpushim.so" if shim else "",
            "GPUSHIM_DIR": tmp_path / "traces",
            **variables,
        }

    return environment


@pytest.fixture
def run(build, environment, tmp_path):
    """Runs a command in an `environment`, whose keywords it takes, and reads its report."""

    def read_report(traces, *flags):
        command = [build / "gpushim", "report", traces, *flags]
        return subprocess.check_output(command, encoding="utf-8", timeout=DEADLINE_SECONDS)

    def run(command, *, shim=True, **variables):
        traces = tempfile.mkdtemp(dir=tmp_path)
        ended = subprocess.run(
            command,
            env=environment(shim=shim, **{"GPUSHIM_DIR": traces, **variables}),
            cwd=tmp_path,
            capture_output=True,
            errors="replace",
            check=False,
            timeout=DEADLINE_SECONDS,
        )
        result = Run(ended.returncode, ended.stdout, ended.stderr)
        print(result.stderr, file=sys.stderr)  # pytest shows these if the test fails.
        if shim:
            result.report = json.loads(read_report(traces, "--format", "json"))
            result.text = read_report(traces)
            print(result.text)
        return result

    return run
