import json
from collections import Counter

import pytest
from home import MIB, THIRD_STEP_FAULTS, line_of


def folded(home, *flags):
    lines = home.ask("export", "--format", "folded", *flags).splitlines()
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}


def weight_under(stacks, marker):
    return sum(weight for stack, weight in stacks.items() if f"{line_of(marker)} in" in stack)


def test_timeline_has_streams_waits_memory_and_the_error(home):
    home.train(status=1, **THIRD_STEP_FAULTS)
    events = json.loads(home.ask("export"))["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    launches = [e for e in events if e.get("cat") == "launch"]
    names = ["embed", "gather", "all_reduce"]
    assert [e["name"] for e in launches] == 2 * names + [f"suspect: {name}" for name in names]
    assert len({tracks[e["tid"]] for e in launches}) == 2
    assert launches[1]["args"]["line"] == f"{line_of('guilty')} in step"
    waits = [e for e in events if e.get("cat") == "synchronize"]
    assert [e["ph"] for e in waits] == 3 * ["X"]
    assert (
        launches[2]["ts"] <= waits[0]["ts"] <= waits[0]["ts"] + waits[0]["dur"] <= launches[3]["ts"]
    )
    assert max(e["args"]["highest"] for e in events if e["ph"] == "C") == 768 * MIB
    assert ["ILLEGAL_ADDRESS" in e["name"] for e in events if e.get("cat") == "error"] == [True]


def test_json_lines_define_each_stack_before_its_use(home):
    home.train(status=1, **THIRD_STEP_FAULTS)
    home.ask("export", "-o", "events.JSONL")
    lines = [json.loads(line) for line in (home.folder / "events.JSONL").read_text().splitlines()]
    stacks = {}
    for line in lines:
        if line["type"] == "stack":
            assert stacks.setdefault(line["id"], line) is line
        elif "stack" in line:
            line["stack"] = stacks[line["stack"]]
    suspects = [line for line in lines if line.get("state") == "suspect"]
    (process,) = json.loads(home.ask("report", "--format", "json"))["processes"]
    assert [each["kernel"] for each in suspects] == [each["kernel"] for each in process["suspects"]]
    assert suspects[1]["grid"] == [6, 1, 1]
    assert f"train.py:{suspects[1]['stack']['python'][0]['line']}" == line_of("guilty")
    assert [line["bytes"] for line in lines if line["type"] == "allocate"] == [512 * MIB, 256 * MIB]


def test_the_json_lines_of_one_rank_stand_alone(home):
    home.train(GPUSHIM_RUN="job", RANK="0")
    home.train(status=1, GPUSHIM_RUN="job", RANK="1", **THIRD_STEP_FAULTS)
    lines = [json.loads(line) for line in home.ask("export", "--format=jsonl").splitlines()]
    processes = json.loads(home.ask("report", "--format", "json"))["processes"]
    assert len({(line["process"], line["rank"]) for line in lines}) == 2
    assert {(line["rank"], line["pid"], line["host"]) for line in lines} == {
        (each["rank"], each["pid"], each["host"]) for each in processes
    }
    by_rank = [[line for line in lines if line["rank"] == rank] for rank in (0, 1)]
    for own in by_rank:
        defined = {line["id"] for line in own if line["type"] == "stack"}
        assert defined == {line["stack"] for line in own if "stack" in line}
    first, second = ([line["stack"] for line in own if "kernel" in line] for own in by_rank)
    assert first == second
    assert [(line["type"], line["name"]) for line in lines if line.get("result")] == [
        ("synchronize", "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ("error", "CUDA_ERROR_ILLEGAL_ADDRESS"),
    ]


def test_folded_stacks_count_the_whole_run_of_every_rank(home):
    steps = 5000
    for rank in "01":
        home.train(str(steps), "a;b c\nd", GPUSHIM_TRACE_SIZE="1M", GPUSHIM_RUN="job", RANK=rank)
    kept = Counter(
        json.loads(line)["type"] for line in home.ask("export", "--format=jsonl").splitlines()
    )
    assert kept["process"] == 2
    assert 0 < kept["launch"] < 2 * 3 * steps
    stacks = folded(home)
    assert sum(stacks.values()) == 2 * 3 * steps
    assert weight_under(stacks, "guilty") == 2 * steps
    assert not any("_PyEval" in stack for stack in stacks)


def test_folded_memory_at_each_moment(home):
    home.train("100", "gather", "128", status=1, GPUSHIM_LIMIT="800M")
    peak, failure = folded(home, "--weight", "peak"), folded(home, "--weight", "failure")
    assert sum(peak.values()) == 768 * MIB
    assert (weight_under(failure, "weights"), weight_under(failure, "leak")) == (
        512 * MIB,
        256 * MIB,
    )
    assert weight_under(folded(home, "--weight", "end"), "scratch") == 0


@pytest.mark.parametrize("command", ["export", "report"])
def test_an_unreadable_trace_costs_no_earlier_output(home, command):
    (home.folder / "bad.gpushim").write_text("not a trace")
    (home.folder / "old.json").write_text("kept")
    ended = home.run(home.gpushim, command, "bad.gpushim", "-o", "old.json", status=2)
    assert "bad.gpushim" in ended.stderr
    assert (home.folder / "old.json").read_text() == "kept"


def test_a_weight_is_refused_where_it_would_mean_nothing(home):
    ended = home.run(home.gpushim, "export", "--format", "jsonl", "--weight", "peak", status=2)
    assert "--weight is for --format folded" in ended.stderr
