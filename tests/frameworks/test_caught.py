"""Exceptions that a program catches: what is recorded of them, and when one is the cause."""

import pytest
from harness import line_of, python, python_lines

VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t"]


def case(name, version="3.12"):
    return python(f"python-{version}", "caught.py", name)


@pytest.mark.parametrize("version", VERSIONS)
def test_keeps_the_first_and_the_latest_that_were_logged(run, version):
    result = run(case("logged", version))
    (kind,) = result.process["caught"]
    assert (kind["seen"], kind["count"], kind["latest"]["type"]) == ("reported", 5, "ValueError")
    assert kind["first"]["message"] == "request 0 has token=**************"
    assert kind["latest"]["message"].startswith("request 4")
    assert python_lines(kind["latest"]["stack"])[0] == line_of("caught.py", "raised")
    assert result.cause == "none"
    assert result.stderr == run(case("logged", version), shim=False).stderr


@pytest.mark.parametrize("version", VERSIONS)
def test_warns_of_a_thread_that_died(run, version):
    result = run(case("in_thread", version))
    (kind,) = result.process["caught"]
    assert (kind["seen"], kind["count"], result.cause) == ("ended-thread", 1, "none")
    assert "A thread died at" in result.report["warnings"][0]


def test_reads_an_os_error_whole_without_running_the_programs_code(run):
    result = run(case("odd_errors"))
    message = result.process["caught"][0]["first"]["message"]
    assert message.startswith("[Errno 5] xxx")
    assert message.endswith("***@host/db")
    assert result.stdout == ""


def test_records_no_ordinary_output(run):
    assert run(case("silent")).process["caught"] == []


def test_blames_one_that_the_program_gave_up_at(run):
    result = run(case("gives_up"))
    assert result.cause == "framework-error"
    assert result.report["verdict"]["location"]["line"] == line_of("caught.py", "raised")[1]
    assert [each["type"] for each in result.process["exceptions"]] == ["ValueError", "KeyError"]


@pytest.mark.parametrize("version", VERSIONS)
def test_keeps_the_callers_of_the_frame_that_caught_it(run, version):
    (kind,) = run(case("wrapped", version)).process["caught"]
    marks = ["raised", "wrapper", "calls the wrapper"]
    assert python_lines(kind["latest"]["stack"])[:3] == [line_of("caught.py", m) for m in marks]


def test_keeps_the_innermost_of_too_many_callers(run):
    (kind,) = run(case("wrapped_deeply")).process["caught"]
    functions = [frame["function"] for frame in kind["latest"]["stack"]["python"]]
    assert functions[:200] == ["serve"] + ["passed_on"] * 199
    assert "wrapped" not in functions


def test_shows_the_programs_line_for_an_error_that_tensorflow_passed_on(run):
    result = run(python("tensorflow", "tensorflow_caught.py"))
    assert result.cause == "out-of-memory"
    location = result.report["verdict"]["location"]
    assert location["line"] == line_of("tensorflow_caught.py", "too large")[1]


def test_does_not_blame_one_that_work_followed(run):
    assert run(case("gets_over_it")).process["exceptions"] == []


def test_keeps_the_latest_of_more_kinds_than_fit(run):
    kinds = run(case("many_kinds"), GPUSHIM_TRACE_SIZE="1M").process["caught"]
    assert len(kinds) == 16
    assert python_lines(kinds[-1]["latest"]["stack"])[0] == ("kinds.py", 20)


def test_run_and_check_agree_on_a_failure_behind_status_0(run, build):
    result = run(
        [build / "gpushim", "run", *case("pinning")],
        LD_PRELOAD="",
        CUDASIM_FAIL="call=cuMemHostRegister,code=2",
    )
    assert (result.status, result.cause) == (0, "pinned-host-memory")
    assert result.report["verdict"]["location"]["line"] == line_of("caught.py", "pins")[1]
    assert "Allocating pinned" in result.stderr
