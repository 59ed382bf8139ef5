"""`pip install`, into a fresh environment outside the checkout."""

import platform
import re
import subprocess
import zipfile
from pathlib import Path

import pytest
from home import CHECKOUT, ENVS, PYTHON, THIRD_STEP_FAULTS, assert_names_the_fault
from test_notebook import LOAD, report_in, run_cells

OLD_GLIBC = ENVS / "manylinux" / f"{platform.machine()}-conda-linux-gnu" / "sysroot" / "lib64"


@pytest.fixture(scope="module")
def wheel(build):
    (wheel,) = build.glob("dist/*.whl")
    return wheel


@pytest.fixture(scope="module")
def venv(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("venv")
    subprocess.run([PYTHON, "-m", "venv", folder], check=True)
    from_git = request.config.getoption("from_git")
    source = (
        [f"git+{CHECKOUT.as_uri()}"]
        if from_git
        else ["--no-index", request.getfixturevalue("wheel")]
    )
    subprocess.run([folder / "bin/pip", "install", "--quiet", *source], cwd=folder, check=True)
    return folder


@pytest.fixture
def user(home, venv):
    home.gpushim = "gpushim"
    home.environment["PATH"] = f"{venv}/bin:/usr/bin:/bin"
    return home


def test_two_lines_give_the_report_with_source_lines(user):
    ended = user.run("gpushim", "run", "--", "python", "train.py", status=1, **THIRD_STEP_FAULTS)
    assert_names_the_fault(ended.stderr)
    assert "ffi_call" in user.ask("report", "--full")
    assert_names_the_fault(user.ask("report", "--format", "html"))
    assert "flight recorder" in user.run("man", "gpushim").stdout


def test_a_notebook_gets_the_report(user, venv):
    (packages,) = venv.glob("lib/*/site-packages")
    variables = {"PYTHONPATH": packages, "LD_PRELOAD": user.ask("path").strip()}
    _, failed = run_cells(user, LOAD, "%run train.py", **variables, **THIRD_STEP_FAULTS)
    assert_names_the_fault(report_in(failed)["text/html"])


def test_nothing_is_loaded_from_where_it_was_built(user, venv):
    ended = user.train(status=1, LD_DEBUG="libs", **THIRD_STEP_FAULTS)
    assert f"calling init: {venv}/libexec/gpushim/gpushim-libs/libgpushim-unwind.so" in ended.stderr
    searched = re.findall(r"trying file=(\S+)", ended.stderr)
    assert any(path.startswith(str(venv)) and "libdw" in path for path in searched)
    assert not [
        path for path in searched if path.startswith((str(CHECKOUT), str(ENVS / "manylinux")))
    ]


LIST_LIBRARIES = """
import ctypes, lzma, re, runpy, sys
ctypes.CDLL("libstdc++.so.6")
runpy.run_path("train.py")
print("\\n".join(sorted(set(re.findall(r"/\\S+\\.so\\S*", open("/proc/self/maps").read())))))
"""


def test_a_conda_python_keeps_its_own_libraries(user):
    python = ENVS / "python-3.14t/bin/python"  # It has conda's libstdc++ beside it.
    plain = set(user.run(python, "-c", LIST_LIBRARIES).stdout.split())
    shimmed = set(user.ask("run", "--", python, "-c", LIST_LIBRARIES).split())
    assert [path for path in plain if path.startswith(f"{python.parents[1]}/lib/libstdc++")]
    assert plain < shimmed
    assert all(Path(path).name.startswith("libgpushim") for path in shimmed - plain)


def test_python_m_keeps_the_status_and_the_signals(user):
    command = ["sh", "-c", "grep SigIgn /proc/self/status; exit 7"]
    through_python = user.run("python", "-m", "gpushim", "run", "--quiet", "--", *command, status=7)
    assert through_python.stdout == user.run(*command, status=7).stdout


def test_wheel_serves_the_oldest_python_in_a_target_folder(home, wheel):
    python = ENVS / "python-3.8" / "bin" / "python"
    home.run(python, "-m", "pip", "install", "--no-index", "--target", "packages", wheel)
    library = home.run(python, "-m", "gpushim", "path", PYTHONPATH="packages").stdout
    assert library == f"{home.folder}/packages/libexec/gpushim/libgpushim.so\n"


def test_wheel_is_manylinux_and_has_the_licences_of_what_it_bundles(wheel):
    assert wheel.name.endswith(f"-py3-none-manylinux_2_28_{platform.machine()}.whl")
    audit = subprocess.check_output([ENVS / "packaging/bin/auditwheel", "show", wheel], text=True)
    assert int(re.search(r'tag:\s+"manylinux_2_(\d+)', audit)[1]) <= 28
    with zipfile.ZipFile(wheel) as archive:
        names = "\n".join(archive.namelist())
    assert ".libs/" not in names
    for package in ("elfutils", "libunwind", "fmt", "cli11", "nlohmann_json", "zstd", "gcc"):
        assert re.search(rf"dist-info/.*licenses/{package}[^/]*/\w", names)


# The simulator was compiled for this machine's glibc, so NVIDIA's driver fails to find a GPU instead.
def test_wheel_records_and_reports_on_glibc_2_28(user, venv):
    (loader,) = OLD_GLIBC.glob("ld-linux*")
    old = [loader, "--library-path", f"{OLD_GLIBC}:{ENVS}/driver-575"]
    version = user.run(*old, PYTHON, "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))")
    assert version.stdout == "glibc 2.28\n"
    user.run(
        *old,
        PYTHON,
        "train.py",
        status=1,
        LD_PRELOAD=user.ask("path").strip(),
        CUDA_VISIBLE_DEVICES="",
    )
    report = user.run(*old, venv / "bin/gpushim", "report", "--full").stdout
    assert "check(cuda.cuInit(0))" in report
    assert "ffi_call" in report
