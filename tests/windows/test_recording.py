"""What the shim records and does on Windows."""

import json
import os
import shutil
from pathlib import Path

import pytest

CLIENT = Path(__file__).with_name("client.cpp")
MIB = 1 << 20


def line_of(path, marker):
    (line,) = (
        n for n, text in enumerate(path.read_text().splitlines(), 1) if text.endswith(marker)
    )
    return line


def client_lines(stack):
    return [
        frame["line"] for frame in stack["native"] if (frame["file"] or "").endswith(CLIENT.name)
    ]


def test_each_suspect_has_its_own_native_stack(job):
    assert job.client("fault", CUDASIM_FAULT="kernel=second").status == 1
    report = job.report()
    assert report["verdict"]["cause"] == "kernel-fault"
    suspects = report["processes"][0]["suspects"]
    assert [suspect["kernel"] for suspect in suspects] == ["first", "second"] * 2
    callers = [client_lines(suspect["stack"])[3] for suspect in suspects]
    assert callers == [line_of(CLIENT, "// large"), line_of(CLIENT, "// small")] * 2


@pytest.mark.parametrize("blame", ["markers", "sync"])
def test_a_second_run_narrows_the_suspects_to_one(job, blame):
    job.client("fault", CUDASIM_FAULT="kernel=second", GPUSHIM_BLAME=blame)
    (suspect,) = job.report()["processes"][0]["suspects"]
    assert suspect["kernel"] == "second"


def test_a_driver_that_is_unloaded_and_loaded_again(plain):
    plain.run(plain.build / "tests" / "loading_client.exe", "reload", CUDASIM_FAULT="kernel=second")
    (process,) = plain.report()["processes"]
    assert process["calls"]["cuInit"] == 2
    assert [suspect["kernel"] for suspect in process["suspects"]] == ["first", "second"] * 2


def test_a_driver_of_two_dlls(job):
    shutil.copy(job.build / "sim" / "nvcuda.dll", job.folder / "nvcuda64.dll")
    job.search[0] = job.build / "tests" / "store"
    job.search.append(job.folder)
    job.script("gradient.py", CUDASIM_FAULT="kernel=gradient")
    (process,) = job.report()["processes"]
    assert process["driver_path"].endswith("/store/nvcuda.dll")
    assert process["calls"]["cuLaunchKernel"] == 2
    assert [suspect["kernel"] for suspect in process["suspects"]] == ["complex_abs_gradient"]


def test_the_other_commands_take_names_in_any_alphabet(job):
    job.client("fault", CUDASIM_FAULT="kernel=second", GPUSHIM_RUN="échec")
    assert "échec" in job.wine(job.gpushim, "list").stdout
    job.wine(job.gpushim, "report", "échec", "--format", "html", "-o", "報告.html")
    assert "second" in (job.folder / "報告.html").read_text()
    timeline = json.loads(job.wine(job.gpushim, "export", "échec").stdout)
    assert "suspect: second" in {event["name"] for event in timeline["traceEvents"]}
    assert job.wine(job.gpushim, "clean", "--all").status == 0
    assert not list(job.traces.iterdir())


def test_calls_are_counted_once_on_threads_that_come_and_go(job):
    assert job.client("threads").status == 0
    (process,) = job.report()["processes"]
    assert process["calls"]["cuLaunchKernel"] == 2000
    assert process["calls"]["cuCtxSetCurrent"] == 201
    assert "cuDriverGetVersion" not in process["calls"]
    assert process["ending"] == {"kind": "exited", "code": 0}
    assert process["driver_path"].endswith("/sim/nvcuda.dll")


def test_the_last_error_is_kept(job):
    assert job.client("last_error").status == 0


@pytest.mark.parametrize("scenario", ["crash", "call_null"])
def test_a_crash_has_its_code_and_line(job, scenario):
    assert "0xC0000005 (an access violation)" in job.client(scenario).stderr
    (process,) = job.report()["processes"]
    assert process["ending"] == {"kind": "exited", "code": 0xC0000005}
    assert process["crash_stack"]["native"][0]["line"] == line_of(CLIENT, "// " + scenario)


def test_a_crash_in_a_destructor_outweighs_the_exit(job):
    script = "import sys,driver;driver.load(sys.argv[1])"
    job.run(job.python, "-c", script, job.build / "tests/last_words.dll", PYTHONPATH=job.scripts)
    assert job.report()["processes"][0]["ending"] == {"kind": "exited", "code": 0xC0000409}


def test_an_export_is_not_taken_for_the_code_after_it(job):
    """conda's libffi has no PDB, and makes its calls from a function that it does not export."""
    job.script("gradient.py", CUDASIM_FAULT="kernel=gradient")
    frames = job.report()["processes"][0]["suspects"][0]["stack"]["native"]
    inside = [frame for frame in frames if "ffi" in frame["module"].rpartition("/")[2]]
    assert inside
    assert {frame["function"] for frame in inside} <= {None, "ffi_call", "ffi_call_go"}


def test_the_limit_holds(job):
    run = job.script("allocate.py", "600", "600", flags=["--limit", "1G"])
    assert run.status == 1
    report = job.report()
    assert report["verdict"]["cause"] == "limit-reached"
    assert report["processes"][0]["memory"][0]["peak_bytes"] == 600 * MIB
    assert [each["owner"] for each in report["processes"][0]["memory"][0]["owners"]] == ["ctypes"]


@pytest.mark.parametrize(("growth", "seen"), [("on", "b'true'"), ("off", "None")])
def test_growth_reaches_the_programs_c_runtime(job, growth, seen):
    assert job.script("allocate.py", flags=["--growth", growth]).stdout.strip() == seen


def test_arguments_are_recorded_with_secrets_masked(job):
    words = ["two words", 'a"quote\\', "", "é 日本", "--token"]
    job.script("gradient.py", *words, "secret")
    assert job.report()["processes"][0]["command"][2:] == [*words, "******"]


def test_traces_go_to_the_users_profile(job):
    del job.variables["GPUSHIM_DIR"]
    start = "import os,subprocess,sys;os.environ['USERPROFILE']=os.getcwd();subprocess.run(sys.argv[1:])"
    job.wine(job.python, "-c", start, job.gpushim, "run", job.python, job.scripts / "gradient.py")
    assert len(list(job.folder.glob(".gpushim/*/*.gpushim"))) == 1


def test_a_folder_that_cannot_be_made_does_not_stop_the_program(job):
    (job.folder / "file").write_text("")
    run = job.script("gradient.py", GPUSHIM_DIR=job.folder / "file" / "traces")
    assert run.status == 0
    assert "not recording this job" in run.stderr


def test_a_child_is_seen_running_and_then_killed(injected):
    assert injected.script("supervise.py", injected.gpushim).stdout.strip() == "running"
    verdict = injected.report()["verdict"]
    assert verdict["cause"] == "killed"
    assert "dmesg" not in json.dumps(verdict)


def test_a_finished_trace_shrinks_and_keeps_its_answer(job):
    job.client("fault", CUDASIM_FAULT="kernel=first")
    (trace,) = job.traces.glob("*/*")
    assert trace.stat().st_size < MIB
    assert job.report()["verdict"]["cause"] == "kernel-fault"


def test_old_healthy_runs_make_room_in_the_default_folder(job):
    del job.variables["GPUSHIM_DIR"]
    job.variables["XDG_STATE_HOME"] = job.folder
    job.client("fault", GPUSHIM_RUN="failed", CUDASIM_FAULT="kernel=first")
    job.client("none", GPUSHIM_RUN="healthy")
    for trace in job.folder.glob("gpushim/*/*.gpushim"):
        os.truncate(trace, 600 * MIB)
    job.client("none", GPUSHIM_RUN="new")
    assert {run.name for run in job.folder.glob("gpushim/*")} == {"failed", "new", ".dropped"}


def test_one_runs_finished_processes_make_room_too(job):
    del job.variables["GPUSHIM_DIR"]
    job.variables |= {"XDG_STATE_HOME": job.folder, "GPUSHIM_TRACE_SIZE": "1M"}
    job.client("none", GPUSHIM_RUN="sweep")
    (trace,) = job.folder.glob("gpushim/*/*.gpushim")
    for trial in range(63):
        shutil.copy(trace, trace.with_stem(f"{trace.stem}{trial}"))
    job.wine(job.build / "tests" / "loading_client.exe", "none", GPUSHIM_RUN=trace.parent.name)
    assert len(list(trace.parent.iterdir())) == 1
