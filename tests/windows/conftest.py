import fcntl
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

DEADLINE_SECONDS = 300  # Only turns a deadlock into a failure.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpushim"
PYTHON = CACHE / "envs" / "python-3.12-windows"
SCRIPTS = Path(__file__).resolve().parent / "scripts"
WINE = {
    "PATH": os.environ["PATH"],
    "LC_ALL": "C.UTF-8",
    "WINEPREFIX": str(CACHE / "wine"),
    "WINEDEBUG": "-all",
    # Wine would offer to fetch the first two, and wait in the third. It has its own C runtime.
    "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe=;ucrtbase=b",
}
NO_DETOURS = "injection needs Microsoft Detours: set DETOURS_PREFIX (docs/reference/windows.md)"


def pytest_addoption(parser):
    parser.addoption("--build", type=Path, default="build", help="the build folder")


def on_windows(word):
    return "Z:" + str(word).replace("/", "\\") if isinstance(word, Path) else word


def set_watchdog_delay(seconds):
    key = r"HKLM\SYSTEM\CurrentControlSet\Control\GraphicsDrivers"
    value = ["/v", "TdrDelay", "/t", "REG_DWORD", "/d", str(seconds), "/f"]
    subprocess.run(["wine", "reg", "add", key, *value], env=WINE, check=True)


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str


class Job:
    """Runs Windows programs in a folder of its own. A Path among the words is made Windows'."""

    python = PYTHON / "python.exe"
    scripts = SCRIPTS

    def __init__(self, build, folder):
        self.linux_reader = build / "gpushim"
        self.build = build / "windows"
        self.gpushim = self.build / "gpushim.exe"
        self.has_detours = (self.build / "detours-prefix").read_text().strip() != ""
        self.folder = folder
        self.traces = folder / "tracés 日本 🙂"
        self.search = [self.build / "sim", self.build, PYTHON / "Library" / "bin"]
        self.variables = {"GPUSHIM_DIR": self.traces, "PYTHONDONTWRITEBYTECODE": "1"}

    def wine(self, *words, **variables):
        variables = {**self.variables, **variables}
        ended = subprocess.run(
            ["wine", *map(on_windows, words)],
            env={
                **WINE,
                "WINEPATH": ";".join(map(on_windows, self.search)),
                **{name: on_windows(value) for name, value in variables.items()},
            },
            cwd=self.folder,
            input="",
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
            timeout=DEADLINE_SECONDS,
        )
        print(ended.stderr, file=sys.stderr)  # pytest shows this if the test fails.
        return Run(ended.returncode, ended.stdout, ended.stderr)

    def run(self, *words, **variables):
        return self.wine(self.gpushim, "run", *words, **variables)

    def script(self, name, *arguments, flags=(), **variables):
        return self.run(*flags, "--", self.python, SCRIPTS / name, *arguments, **variables)

    def client(self, scenario, **variables):
        name = "loading_client.exe" if "LOAD_SHIM" in self.variables else "linked_client.exe"
        return self.run(self.build / "tests" / name, scenario, **variables)

    def report(self):
        return json.loads(self.wine(self.gpushim, "report", "--format", "json").stdout)

    def report_on_linux(self):
        command = [self.linux_reader, "report", self.traces, "--format", "json"]
        return json.loads(subprocess.check_output(command, timeout=DEADLINE_SECONDS))


@pytest.fixture(scope="session")
def wine_server():
    """Wine's services would hold the first test's pipes open, so they are started here."""
    (CACHE / "wine").mkdir(parents=True, exist_ok=True)
    quietly = {"env": WINE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # Checkouts share the prefix, and each session ends by killing all that runs in it.
    with (CACHE / "wine.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(["wineserver", "--persistent"], check=False, **quietly)
        subprocess.run(["wine", "wineboot"], check=True, timeout=DEADLINE_SECONDS, **quietly)
        yield
        subprocess.run(["wineserver", "--kill"], check=False, **quietly)


@pytest.fixture
def plain(wine_server, pytestconfig, tmp_path):
    """A job whose program need not be recorded."""
    return Job(pytestconfig.getoption("build").resolve(), tmp_path)


@pytest.fixture
def injected(plain):
    if not plain.has_detours:
        pytest.skip(NO_DETOURS)
    return plain


@pytest.fixture(params=["injected", "loaded"])
def job(request, plain):
    """Both ways in. A program can load the shim itself even in a build without Detours."""
    if request.param == "injected":
        return request.getfixturevalue("injected")
    plain.variables["LOAD_SHIM"] = plain.build / "gpushim.dll"
    return plain
