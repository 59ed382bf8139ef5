"""The shim sees how Python ends, and Python does not see the shim."""

import pytest
from harness import ENVS

START = "import ctypes; cuda = ctypes.CDLL('libcuda.so.1'); cuda.cuInit(0)\n"


@pytest.fixture(params=["3.9", "3.12", "3.14", "3.14t"])
def run_both_ways(request, run):
    def run_both_ways(program, start=START, **variables):
        command = [ENVS / f"python-{request.param}" / "bin" / "python", "-c", start + program]
        result, bare = run(command, **variables), run(command, shim=False, **variables)
        assert (result.status, result.stdout) == (bare.status, bare.stdout)
        return result

    return run_both_ways


def messages(result):
    return [exception["message"] for exception in result.process["exceptions"]]


COUNTED = """
class Counted(Exception):
    calls = 0
    def __str__(self):
        Counted.calls += 1
        print("called")
        return f"call {Counted.calls}"
"""


def test_an_exception_is_made_a_string_only_as_python_does(run_both_ways):
    assert messages(run_both_ways(COUNTED + "raise Counted('own')")) == ["call 1"]
    assert messages(run_both_ways(COUNTED + "raise OSError(Counted())")) == ["call 1"]


def test_an_exception_that_is_never_printed_is_recorded(run_both_ways):
    silent = "import sys; sys.excepthook = lambda *_: None; raise Counted(3, 'own')"
    assert messages(run_both_ways(COUNTED + silent)) == ["own"]


def test_an_exception_from_the_first_call_is_recorded(run_both_ways):
    start = (
        "import ctypes; init = ctypes.CDLL('libcuda.so.1').cuInit; init.errcheck = {}.fromkeys\n"
    )
    (exception,) = run_both_ways("init(0)", start).process["exceptions"]
    assert exception["type"] == "TypeError"


def test_an_exception_that_a_prompt_caught_is_not(run_both_ways):
    typo = "import code; code.InteractiveConsole().runsource('tpyo')\n"
    assert messages(run_both_ways(typo + "raise SystemExit(1)")) == []
    assert messages(run_both_ways("len([]); raise SystemExit(1)", typo + START)) == []


def test_atexit_holds_nothing_new(run_both_ways):
    program = """
import atexit, threading
thread = threading.Thread(target=cuda.cuInit, args=[0])
thread.start(); thread.join()
print(atexit._ncallbacks())
"""
    assert run_both_ways(program).stdout.strip().isdigit()


def test_daemon_threads_launch_while_python_shuts_down(run_both_ways):
    program = """
import threading
def launch(depth, started):
    if depth:
        return launch(depth - 1, started)
    context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0); cuda.cuCtxSetCurrent(context)
    cuda.cuModuleLoadData(ctypes.byref(module), b".version 8.0\\n.target sm_80\\n")
    cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"step")
    while True:
        cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
        started.set()
for _ in range(6):
    started = threading.Event()
    threading.Thread(target=launch, args=[380, started], daemon=True).start()
    started.wait()
"""
    assert run_both_ways(program).cause == "none"


def test_a_secret_in_the_guilty_line_is_masked(run, tmp_path):
    script = tmp_path / "job.py"
    script.write_text(START + "dict(token='MADEUP')['missing']\n")
    result = run([ENVS / "python-3.12" / "bin" / "python", script])
    assert "token='******'" in result.text
    assert "MADEUP" not in result.text
