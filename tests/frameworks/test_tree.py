"""Jobs of several processes, in which the one that meets the cause is not the one that tells."""

import json
import re

import pytest
from harness import line_of, python

SCRIPT = "torch_tree.py"


@pytest.fixture
def tree(run):
    return lambda *words, **variables: run(
        python("torch", SCRIPT, *words), CUDASIM_DEVICES="2", **variables
    )


def subject(result):
    (found,) = (
        p for p in result.report["processes"] if p["pid"] == result.report["verdict"]["pid"]
    )
    return found


def assert_verdict(result, cause, marker):
    location = result.report["verdict"]["location"]
    assert (result.cause, (location["file"], location["line"])) == (cause, line_of(SCRIPT, marker))
    assert subject(result)["name"] == SCRIPT
    others = [each["role"] for each in result.report["processes"] if each is not subject(result)]
    assert set(others) <= {"followed", "healthy"}


def story(result):
    return [re.sub(r"pid \d+| at \S+ in \S+", "", each["text"]) for each in result.report["story"]]


def test_supervisor_kills_the_tree(tree):
    result = tree("supervisor")
    assert_verdict(result, "out-of-memory", "takes")
    assert story(result)[0] == " (worker, GPU 0) raised OutOfMemoryError"
    assert " (worker, GPU 0) was killed by SIGKILL from the parent, " in story(result)


def test_only_the_child_knows(tree):
    assert_verdict(tree("engine"), "dev-shm-full", "engine")


def test_spawned_workers_share_no_rank(tree):
    result = tree("spawn", SLURM_PROCID="3", SLURM_STEP_NUM_TASKS="4")
    assert_verdict(result, "framework-error", "shapes")
    assert (subject(result)["worker_of_rank"], subject(result)["gpu"]) == (3, 1)
    assert [each["rank"] for each in result.report["processes"]].count(3) == 1
    assert "<string>" not in result.text


def test_a_pool_passes_on_what_its_worker_got_over(tree):
    assert_verdict(tree("pool"), "framework-error", "task")


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_dataset_raises(tree, start):
    result = tree("loader", "missing", start)
    assert_verdict(result, "framework-error", "dataset")
    assert "[Errno 2] No such file or directory: '/nowhere/40.jpg'" in result.text
    # The worker passed the exception on, and exited normally.
    assert re.match(rf"{SCRIPT} \(pid \d+ on \S+\) exited with status 1 ", result.text)
    assert f"The details are of pid {subject(result)['pid']} " in result.text
    assert "caught the exception" not in result.text


def test_a_dataset_uses_cuda_after_a_fork(tree):
    assert_verdict(tree("loader", "cuda"), "fork-after-init", "takes")


@pytest.mark.parametrize("words", [("loader", "killed"), ("worker_is_lost",)])
def test_a_worker_with_no_trace_is_killed(tree, words):
    result = tree(*words)
    assert (result.cause, subject(result)["trace"]) == ("killed", None)
    assert subject(result)["ending"] == {"kind": "signalled", "code": 9}


def test_a_parent_that_finds_its_pipe_closed_only_followed(tree):
    assert_verdict(tree("pipe_closes"), "killed", "dies")


def test_a_server_whose_requests_all_fail(tree):
    result = tree("server")
    assert_verdict(result, "out-of-memory", "takes")
    assert result.status == 0
    assert "caught the exception 5 times" in result.text


@pytest.mark.parametrize(
    "case",
    ["search_down", "search_up", "search_by_halves", "search_in_children", "closes_its_pool"],
)
def test_is_no_failure(tree, case):
    result = tree(case)
    assert (result.status, result.cause) == (0, "none")


def test_a_helper_is_not_blamed_for_a_typo(tree):
    result = tree("helper_fails")
    assert result.report["verdict"]["location"]["line"] == line_of(SCRIPT, "own")[1]


def test_a_notebook(run, build, tmp_path):
    cells = [
        "password = 'swordfish'; login = str('s3cret-word')",
        "import torch\ndef activate(x):\n    return torch.sigmoid(x)",
        "y = activate(torch.ones(8, device='cuda'))",
        "y.cpu()",
        f"!{build}/gpushim report --format json; {build}/gpushim report",
    ]
    result = run(python("notebook", "notebook.py", *cells), CUDASIM_FAULT="kernel=sigmoid")
    report, end = json.JSONDecoder().raw_decode(result.stdout)
    kernel = report["processes"][0]
    assert (report["verdict"]["cause"], kernel["ending"]["kind"]) == ("kernel-fault", "running")
    text = result.stdout[end:]
    assert re.search(r"Cell In\[2\]:3 in activate\s+return torch.sigmoid\(x\)", text)
    assert "Restart the notebook's kernel" in text
    assert "ipykernel_launcher" not in text
    for trace in tmp_path.rglob("*.gpushim"):
        assert b"s3cret" not in trace.read_bytes()
