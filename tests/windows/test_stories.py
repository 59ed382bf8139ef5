"""The two failures that people have reported from Windows, from a Python script to the verdict."""

import json
import subprocess

import pytest
from conftest import DEADLINE_SECONDS, set_watchdog_delay
from test_recording import line_of

FAIL_FAST = 0xC0000409


@pytest.fixture(params=["python", "venv"])
def story(request, job):
    job.search.append(job.build / "tests" / "cudnn")
    if request.param == "venv":
        assert job.wine(job.python, "-m", "venv", "--without-pip", "venv").status == 0
        job.python = job.folder / "venv" / "Scripts" / "python.exe"
    return job


def lines_in(stack, script):
    return [frame["line"] for frame in stack["python"] if frame["file"].endswith("/" + script)]


def test_a_fault_met_on_a_polling_thread(story):
    set_watchdog_delay(DEADLINE_SECONDS)
    run = story.script(
        "gradient.py", CUDASIM_FAULT="kernel=gradient,code=719", CUDASIM_WATCHDOG="1"
    )
    guilty = line_of(story.scripts / "gradient.py", "# guilty")
    assert "complex_abs_gradient" in run.stderr
    for report in story.report(), story.report_on_linux():
        (process,) = report["processes"]
        assert report["verdict"]["cause"] == "kernel-fault"
        assert "watchdog" in " ".join(report["verdict"]["ruled_out"])
        assert (process["failure"]["call"], process["failure"]["code"]) == ("cuEventQuery", 719)
        (suspect,) = process["suspects"]
        assert suspect["kernel"] == "complex_abs_gradient"
        assert lines_in(suspect["stack"], "gradient.py")[0] == guilty


def test_a_bundle_gives_the_same_report_on_linux(job):
    job.script("gradient.py", CUDASIM_FAULT="kernel=gradient")
    bundle = job.folder / "envoyé.gz"
    assert job.wine(job.gpushim, "bundle", "-o", bundle).status == 0
    on_windows = json.loads(job.wine(job.gpushim, "report", bundle, "--format=json").stdout)
    on_linux = subprocess.check_output([job.linux_reader, "report", bundle, "--format=json"])
    assert on_windows == job.report()
    assert json.loads(on_linux)["processes"] == on_windows["processes"]
    assert b"function_at(" in subprocess.check_output([job.linux_reader, "report", bundle])


def test_a_silent_end_inside_cudnn(story):
    run = story.script("convolution.py", "handle")
    assert "0xC0000409" in run.stderr
    for report in story.report(), story.report_on_linux():
        (process,) = report["processes"]
        assert process["ending"] == {"kind": "exited", "code": FAIL_FAST}
        (call,) = process["in_flight"]
        assert call["call"] == "cudnnCreate"
        create = line_of(story.scripts / "convolution.py", "# create")
        assert lines_in(call["stack"], "convolution.py") == [create]
        assert "8.9.7.29" in json.dumps(report)
        # Only an injected shim sees what cuDNN itself loads.
        if not story.has_detours:
            assert report["verdict"]["cause"] == "library-crash"
        else:
            assert report["verdict"]["cause"] == "library-missing"
            assert "zlibwapi.dll" in report["verdict"]["summary"]


def test_the_dependency_that_is_really_missing(job):
    job.search.append(job.build / "tests" / "cudnn")
    assert job.script("convolution.py", "part").status == 1
    verdict = job.report()["verdict"]
    assert verdict["cause"] == "library-missing"
    assert "zlibwapi.dll" in verdict["summary"]
    assert "zlib's 64-bit" in json.dumps(verdict)


@pytest.mark.parametrize(
    ("dependency", "named", "command"),
    [
        ("zlibwapi.dll", "zlibwapi.dll", "where zlibwapi.dll"),
        ("cublas11.dll", "cuBLAS", "pip check"),
    ],
)
def test_a_dependency_that_lacks_a_function(job, dependency, named, command):
    part = job.build / "tests" / "cudnn" / "cudnn_cnn_infer64_8.dll"
    image = part.read_bytes()
    (job.folder / part.name).write_bytes(image.replace(b"zlibwapi.dll", dependency.encode()))
    # Wine would load it and bind the function to a stub, so this one has a missing import too.
    (job.folder / dependency).write_bytes(image.replace(b"zlibwapi", b"notthere"))
    assert job.script("convolution.py", "part").status == 1
    verdict = job.report()["verdict"]
    assert verdict["cause"] == "library-mixed"
    assert f"needs a different version of {named} from" in verdict["summary"]
    assert f"inflateEnd, which {dependency} lacks" in " ".join(verdict["evidence"])
    assert command in json.dumps(verdict["advice"])


def test_a_dependency_of_32_bits(job):
    job.search += [job.build / "tests" / "cudnn", job.build / "tests" / "zlib32"]
    assert job.script("convolution.py", "part").status == 1
    verdict = job.report()["verdict"]
    assert verdict["summary"] == "The library zlibwapi.dll could not be loaded."
    assert "is a 32-bit DLL" in " ".join(verdict["evidence"])


def test_an_abort_in_a_call_that_has_no_hook(job):
    job.search.append(job.build / "tests" / "cudnn")
    job.script("convolution.py", "forward")
    verdict = job.report()["verdict"]
    assert (verdict["cause"], verdict["confidence"]) == ("library-crash", "possible")
    assert "just after trying to load cudnn64_8.dll" in verdict["summary"]
    assert "where zlibwapi.dll" in json.dumps(verdict["advice"])


def test_cudnn_fails_to_load_zlib_by_itself(injected):
    injected.search += [injected.build / "tests" / "cudnn", injected.build / "tests" / "zlib32"]
    injected.script("convolution.py", "forward")
    verdict = injected.report()["verdict"]
    assert verdict["summary"] == "The library zlibwapi.dll could not be loaded."


def test_an_abort_after_later_work_blames_nothing_and_clears_nothing(job):
    job.search += [job.build / "tests" / "cudnn", job.build / "tests" / "zlib"]
    job.script("convolution.py", "handle", "launch", "empty_path", "forward")
    verdict = job.report()["verdict"]
    assert (verdict["cause"], verdict["confidence"]) == ("framework-error", "possible")
    assert verdict["ruled_out"] == []


def test_a_workers_abort_comes_before_its_parents_exception(job):
    job.search.append(job.build / "tests" / "cudnn")
    assert job.script("convolution.py", "worker").status == 1
    assert job.report()["verdict"]["cause"] in ("library-crash", "library-missing")


def test_with_that_dependency_all_is_well(job):
    job.search += [job.build / "tests" / "cudnn", job.build / "tests" / "zlib"]
    assert job.script("convolution.py", "handle").status == 0
    assert job.report()["verdict"]["cause"] == "none"


def test_the_watchdog_and_its_delay(job):
    set_watchdog_delay(7)
    job.script("gradient.py", CUDASIM_FAULT="kernel=gradient,code=702", CUDASIM_WATCHDOG="1")
    verdict = job.report()["verdict"]
    assert verdict["cause"] == "watchdog"
    assert "TdrDelay allows a kernel 7 s." in verdict["evidence"]
