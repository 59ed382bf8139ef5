"""The verdict, where a program has more than one thing go wrong."""

import os
import shlex

import pytest
from harness import GIB, python
from test_causes import said

FAULT = {"CUDASIM_FAULT": "kernel=gather"}


def mishap(*arguments):
    return python("python-3.12", "mishaps.py", *arguments)


def in_turn(*commands):
    return ["bash", "-c", "; ".join(shlex.join(map(str, each)) for each in commands) + "; true"]


def test_the_latest_command_of_a_shell_is_reported(run):
    result = run(in_turn(mishap("overfill"), mishap("train")), **FAULT)
    assert result.cause == "kernel-fault"
    assert "about attempt 2" in said(result)
    assert "in another attempt" in result.text


def test_a_trial_that_failed_does_not_hide_its_parents_failure(run):
    assert run(mishap("after_a_failed_trial", "returns"), **FAULT).cause == "kernel-fault"
    assert "KeyError" in said(run(mishap("after_a_failed_trial", "raises")))
    (warning,) = run(mishap("after_a_failed_trial", "returns")).report["warnings"]
    assert "The job continued after" in warning
    assert run(mishap("after_a_failed_trial", "misses_it")).cause == "out-of-memory"


def test_a_forked_worker_does_not_take_its_parents_old_exception(run):
    assert len(run(mishap("forks_after_a_notebooks_error")).report["processes"]) == 1


def test_a_check_before_a_job_is_no_start_of_its_ranks(run):
    rank = ["env", "RANK=0", "WORLD_SIZE=2", "CUDASIM_FAULT=kernel=gather", *mishap("train")]
    result = run(in_turn(mishap("start"), mishap("start"), rank))
    assert result.cause == "kernel-fault"
    assert "times in this run" not in said(result)


def test_work_on_the_way_out_is_no_recovery(run):
    assert (
        run(mishap("saves_on_the_way_out"), CUDASIM_FAIL="call=cuMemHostAlloc,code=2").cause
        == "out-of-memory"
    )


def test_a_fault_after_a_failed_allocation_mentions_it(run):
    result = run(mishap("never_checks"), **FAULT)
    assert result.cause == "kernel-fault"
    assert "CUDA_ERROR_OUT_OF_MEMORY (2) for 19.5 GiB" in said(result)


@pytest.mark.parametrize("devices", ["0", "1"])
def test_a_full_disk_is_not_put_down_to_an_earlier_error(run, devices):
    result = run(mishap("falls_back", "disk"), CUDASIM_DEVICES=devices)
    assert result.cause == "disk-full"
    assert "No space left on device" in said(result)


def test_an_exception_that_may_be_unrelated_is_shown(run):
    result = run(mishap("falls_back", "row"))
    assert result.report["verdict"]["confidence"] == "likely"
    assert "ValueError: bad row" in said(result)


def test_a_bad_argument_is_named_when_the_exception_is_cudas(run):
    result = run(mishap("bad_attribute"), CUDASIM_FAIL="call=cuFuncSetAttribute,code=1")
    assert "cuFuncSetAttribute returned CUDA_ERROR_INVALID_VALUE" in said(result)
    assert "Not a GPU problem" not in said(result)


def test_the_gpu_that_the_exception_names(run):
    result = run(mishap("capped_on_the_second_gpu"), CUDASIM_DEVICES="2")
    assert "GPU 1 ran out of memory" in said(result)
    assert result.report["verdict"]["kind"] == "pool-cap"


@pytest.mark.parametrize("status", ["1", "3"])
def test_an_exception_that_a_prompt_showed_is_not_the_cause(run, status):
    result = run(mishap("exits_after_a_typo", status))
    assert result.cause == "framework-error"
    assert "NameError" in result.stderr
    assert "NameError" not in result.text


@pytest.mark.parametrize("where", ["thread", "callback"])
def test_an_exception_outlives_a_kill_during_the_exit(run, where):
    result = run(mishap("killed_while_exiting", where))
    assert result.process["ending"] == {"kind": "signalled", "code": 9}
    assert result.cause == "framework-error"
    assert "KeyError" in said(result)


def test_an_abort_from_outside_is_no_crash(run):
    result = run(mishap("aborted_from_outside"))
    assert result.cause == "killed"
    assert "SIGABRT" in said(result)


def test_the_rerun_is_the_whole_job_with_its_limit(run):
    result = run(mishap("in_a_worker"), GPUSHIM_LIMIT="8G", **FAULT)
    command = shlex.join(map(str, mishap("in_a_worker")))
    assert f"gpushim run --limit 8G --blame markers -- {command}" in said(result)


def test_run_prints_no_secret(run, build):
    script = shlex.join(map(str, mishap("train")))
    command = [build / "gpushim", "run", "sh", "-c", script, "--token", "hunter2"]
    errors = run(command, shim=False, **FAULT).stderr
    assert "export GPUSHIM_BLAME=markers" in errors
    assert "hunter2" not in errors


def test_a_run_with_a_dismissed_worker_makes_room(run, build, tmp_path):
    root = tmp_path / ".local/state/gpushim"
    preloaded = {"shim": False, "LD_PRELOAD": build / "libgpushim.so", "GPUSHIM_DIR": ""}
    run(mishap("dismisses_a_worker"), GPUSHIM_RUN="old", **preloaded)
    _, worker = root.glob("old/*")
    os.truncate(worker, GIB)
    run(mishap("train"), GPUSHIM_RUN="new", **preloaded)
    assert {each.name for each in root.iterdir()} == {"new", ".dropped"}
