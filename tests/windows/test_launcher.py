"""gpushim.exe run, as a way to start a program."""

import json
import re
import shutil
import subprocess

import pytest
from conftest import on_windows

ARGUMENTS = [
    "",
    "two words",
    'a"quote',
    "back\\",
    'both\\" \\',
    "*.py",
    "%PATH%",
    "é 日本",
    "--dir",
]


def test_arguments_arrive_exactly(plain):
    run = plain.run(plain.python, "-c", "import sys,json;print(json.dumps(sys.argv))", *ARGUMENTS)
    assert json.loads(run.stdout)[1:] == ARGUMENTS


def test_the_line_arrives_as_it_was_typed(plain):
    typed = '  "a"b   c\\"d'
    (plain.folder / "line.py").write_text(
        "import ctypes\n"
        "get = ctypes.windll.kernel32.GetCommandLineW\n"
        "get.restype = ctypes.c_wchar_p\n"
        "print(get())\n"
    )
    start = "import subprocess,sys;subprocess.run(f'{sys.argv[1]} run {sys.executable} line.py{sys.argv[2]}')"
    run = plain.wine(plain.python, "-c", start, plain.gpushim, typed)
    assert run.stdout.rstrip().endswith("line.py" + typed)


@pytest.mark.parametrize("code", [0, 7, 1000, 0xC0000409])
def test_the_exit_code_keeps_all_its_bits(plain, code):
    end = f"import ctypes;ctypes.windll.kernel32.ExitProcess(ctypes.c_uint({code}))"
    start = "import subprocess,sys;print(subprocess.call(sys.argv[1:]))"
    run = plain.wine(plain.python, "-c", start, plain.gpushim, "run", plain.python, "-c", end)
    assert int(run.stdout) == code


def test_a_missing_program_is_named(plain):
    run = plain.run("no-such-program")
    assert run.status == 127
    assert "cannot run no-such-program" in run.stderr


def test_a_batch_file_is_explained(plain):
    (plain.folder / "conda.bat").write_text("@exit 7\n")
    assert "put `cmd /c` before it" in plain.run("conda").stderr
    assert plain.run("cmd", "/c", "conda").status == 7


def test_a_name_is_looked_for_as_cmd_does(plain):
    """CreateProcess would take the one beside gpushim.exe."""
    tools = plain.folder / "tools"
    tools.mkdir()
    for name in "gpushim.exe", "gpushim.dll":
        shutil.copy(plain.build / name, tools)
    shutil.copy(plain.gpushim, tools / "python.exe")
    plain.gpushim = tools / "gpushim.exe"
    plain.search.append(plain.python.parent)
    for name in "python", "Python.EXE":
        assert plain.run(name, "-c", "print(6 * 7)").stdout.strip() == "42"

    (plain.folder / "shims").mkdir()
    (plain.folder / "shims" / "python.bat").write_text("@exit 7\n")
    plain.search.insert(0, plain.folder / "shims")
    assert "put `cmd /c` before it" in plain.run("python").stderr


def test_terminating_the_launcher_ends_the_command(plain):
    supervise = (
        "import subprocess,sys\n"
        "command = [sys.executable, '-c', 'import time;print(flush=True);time.sleep(60);print(1)']\n"
        "job = subprocess.Popen([sys.argv[1], 'run', *command], stdout=subprocess.PIPE)\n"
        "job.stdout.readline()\n"
        "job.terminate()\n"
        "print(job.stdout.read())\n"
    )
    assert plain.wine(plain.python, "-c", supervise, plain.gpushim).stdout.strip() == "b''"


def test_a_program_without_cuda_leaves_nothing(injected):
    run = injected.run(injected.python, "-c", "print('hello')")
    assert (run.status, run.stdout, run.stderr) == (0, "hello\n", "")
    assert not injected.traces.exists()


def test_the_dll_can_be_injected_on_windows_itself(plain):
    """Wine does without the first ordinal, and finds the compiler's own DLLs."""
    command = ["x86_64-w64-mingw32-objdump", "-p", plain.build / "gpushim.dll"]
    headers = subprocess.check_output(command, text=True)
    assert re.search(r"\+base\[ *1\] \w+ Export RVA", headers)
    needed = {name.lower() for name in re.findall(r"DLL Name: (\S+)", headers)}
    assert needed <= {"kernel32.dll", "advapi32.dll", "ntdll.dll", "msvcrt.dll"}


def test_a_program_that_cannot_start_for_want_of_a_dll(plain):
    plain.search.remove(plain.build / "sim")
    run = plain.client("none")
    assert "0xC0000135" in run.stderr
    assert f'gpushim report "{on_windows(plain.traces)}' in run.stderr
    assert plain.report()["verdict"]["cause"] == "driver-missing"


def test_doctor_finds_the_driver_and_the_libraries(plain):
    plain.search.append(plain.build / "tests" / "cudnn")
    run = plain.wine(plain.gpushim, "doctor", "--python", plain.python)
    assert "Simulated GPU" in run.stdout
    assert "cuDNN" in run.stdout
    assert run.status == 0
