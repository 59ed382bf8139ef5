"""What a pool held when it ran out, with the frameworks' own allocators on a 16 GiB GPU."""

import json
import re
import subprocess
from collections import Counter

import pytest
from harness import GIB, MIB, line_of, python

ASYNC = "backend:cudaMallocAsync"
EXPANDABLE = "expandable_segments:True"


def said(result):
    return " ".join(result.text.split())


def failed_device(result):
    (device,) = (each for each in result.process["memory"] if each["pool"])
    return device


def kind_of(result):
    assert result.cause == "out-of-memory"
    return result.report["verdict"]["kind"]


def location_of(result):
    location = result.report["verdict"]["location"]
    return location["file"], location["line"]


def names_in(result):
    return {(each["role"], each["name"]) for each in failed_device(result)["pool"]["groups"]}


def assert_accounts(result):
    """The script has printed the true sums."""
    device = failed_device(result)
    for role, truth in json.loads(result.stdout).items():
        assert device["tensors"][role] == pytest.approx(truth, rel=0.02), role
    pool = device["pool"]
    assert pool["census"] == "whole"
    assert pool["unidentified_bytes"] <= 0.1 * pool["in_use_bytes"]
    assert sum(device["tensors"].values()) == pool["reserved_bytes"]


def torch_case(case, *fix, env="torch"):
    return python(env, "torch_pool.py", case, *fix)


def advised_fraction(result):
    return re.search(r"sequence length to (1/\d+)", said(result))[1]


@pytest.mark.parametrize(
    ("case", "kind", "advice", "fix"),
    [
        ("optimizer_state", "optimizer-state", "SGD without momentum", "SGD"),
        ("optimizer_temporaries", "optimizer-state", "foreach=False", "foreach"),
        ("large_model", "model", "bfloat16 instead of float32: that frees 10.0 GiB", "bfloat16"),
        ("oversized", "oversized-request", "into 3 or more chunks", "3"),
        ("activations", "activations", "gradient checkpointing", "checkpoint"),
    ],
)
def test_the_advice_for_each_kind_makes_the_job_fit(run, case, kind, advice, fix):
    result = run(torch_case(case))
    assert kind_of(result) == kind
    assert advice in said(result)
    assert ("batch size or sequence" in said(result)) == (kind == "activations")
    if result.stdout:
        assert_accounts(result)
    assert run(torch_case(case, fix)).status == 0


@pytest.mark.parametrize(("env", "case"), [("torch", "backward"), ("transformers", "llama")])
def test_the_advised_batch_fits(run, env, case):
    result = run(torch_case(case, env=env))
    assert kind_of(result) == "activations"
    assert_accounts(result)
    if case == "llama":
        assert ("parameters", "model.model.layers.*.mlp.up_proj.weight") in names_in(result)
    else:
        assert result.process["failure"]["thread"] != result.process["pid"]
    assert run(torch_case(case, advised_fraction(result), env=env)).status == 0


@pytest.mark.parametrize(
    ("case", "holder", "marker"),
    [
        ("kept_graphs", "trainer.logs['score']", "makes the graph"),
        ("summed_graphs", "total", "makes the term"),
        ("kept_outputs", "predictions", "makes the output"),
        ("hooked", "features", "keeps the features"),
    ],
)
def test_a_leak_names_its_holder_and_its_line(run, case, holder, marker):
    result = run(torch_case(case))
    assert kind_of(result) == "leak"
    assert f"`{holder}` holds on to" in said(result)
    assert location_of(result) == line_of("torch_pool.py", marker)
    assert "pool grow" not in result.text
    assert run(torch_case(case, "fixed")).status == 0


def test_the_buckets_of_data_parallel_are_found(run):
    result = run(torch_case("data_parallel"))
    assert kind_of(result) == "optimizer-state"
    assert_accounts(result)
    assert ("other", "model.reducer") in names_in(result)
    assert "gradient_as_bucket_view=True" in result.text
    assert run(torch_case("data_parallel", "views")).status == 0


@pytest.mark.parametrize(
    ("case", "kind", "words"),
    [
        ("recurrent", "activations", "sequence length"),
        ("one_variable", None, "`table` holds 14.6 GiB"),
        ("shards", None, "a model's weights, the model does not fit"),
        ("copied_weights", None, "building a list"),
    ],
)
def test_what_only_looks_like_a_leak_or_a_batch(run, case, kind, words):
    result = run(torch_case(case))
    assert kind_of(result) == kind
    assert words in said(result)


def test_fragmentation_and_its_export(run, build, tmp_path):
    command = torch_case("fragmentation")
    result = run(command)
    assert kind_of(result) == "fragmentation"
    assert failed_device(result)["pool"]["largest_free_bytes"] == 900 * MIB
    assert f"PYTORCH_CUDA_ALLOC_CONF={EXPANDABLE} " in result.text
    assert run(command, PYTORCH_CUDA_ALLOC_CONF=EXPANDABLE).status == 0

    snapshot = tmp_path / "oom.pickle"
    subprocess.run(
        [build / "gpushim", "export", result.process["trace"], "-o", snapshot], check=True
    )
    viewer = next(command[0].parents[1].glob("lib/*/site-packages/torch/cuda/_memory_viz.py"))
    summary = subprocess.check_output([command[0], "-I", viewer, "stats", snapshot], text=True)
    assert "segments: 15" in summary
    assert "total_allocated: 1.3GiB" in summary
    assert b"lasting[*]" in snapshot.read_bytes()


@pytest.mark.parametrize(
    ("env", "allocator"),
    [("torch", EXPANDABLE), ("torch", ASYNC), ("torch-oldest", ""), ("torch-oldest", ASYNC)],
)
def test_other_allocators_and_the_oldest_pytorch(run, env, allocator):
    result = run(torch_case("kept_graphs", env=env), PYTORCH_CUDA_ALLOC_CONF=allocator)
    assert kind_of(result) == "leak"
    assert_accounts(result)
    assert names_in(result) >= {
        ("parameters", "trainer.model.*.0.weight"),
        ("optimizer", "trainer.optimizer.state[*]['exp_avg']"),
        ("activations", "trainer.logs['score'][*]"),
    }


def test_jax_gives_each_gpus_share_by_role(run):
    result = run(python("jax", "jax_pool.py", "optimizer_state"), CUDASIM_DEVICES="2")
    assert kind_of(result) == "optimizer-state"
    device = failed_device(result)
    assert device["tensors"]["parameters"] == device["tensors"]["gradients"] == 9 * 512 * MIB
    assert device["pool"]["unidentified_bytes"] <= 0.1 * device["pool"]["in_use_bytes"]
    assert ("optimizer", "opt_state.mu[*]['kernel']") in names_in(result)
    assert (
        run(python("jax", "jax_pool.py", "optimizer_state", "fix"), CUDASIM_DEVICES="2").status == 0
    )


def test_a_leak_in_jax_has_the_line_that_made_the_arrays(run):
    result = run(python("jax", "jax_pool.py", "leak"))
    assert kind_of(result) == "leak"
    # 30 or 31 fit, by where JAX put a small temporary. The last counts under the name `output`.
    arrays = failed_device(result)["pool"]["in_use_bytes"] // (512 * MIB)
    assert f"`history` holds on to {arrays - 1} arrays" in said(result)
    assert "Move the arrays in `history`" in said(result)
    assert location_of(result) == line_of("jax_pool.py", "makes the array")
    assert "GROWTH" not in result.text


def test_tensorflow_gives_its_allocators_figures(run):
    result = run(python("tensorflow", "tensorflow_hold.py", "nothing", "100", "9000", "9000"))
    device = failed_device(result)
    assert device["pool"]["in_use_bytes"] == pytest.approx(9100 * MIB, rel=0.02)
    assert device["tensors"]["parameters"] is None
    # The shim made its pool grow, but no layout would have had room.
    assert result.cause == "out-of-memory"
    assert not re.search("grow|piece", result.text.split("Changed")[0].lower())


def hazard(case, env="torch"):
    return python(env, "torch_pool_hazards.py", case)


@pytest.mark.parametrize("env", ["torch", "torch-oldest"])
def test_none_of_the_users_code_is_run(run, env):
    result = run(hazard("users_code", env))
    assert result.stdout == run(hazard("users_code", env), shim=False).stdout
    assert "mode empty" in result.stdout
    assert names_in(result) >= {("other", "plain.tensor"), ("parameters", "model.weight")}


@pytest.mark.parametrize("env", ["torch", "torch-oldest"])
def test_no_tensor_is_kept_alive_or_changed(run, env):
    result = run(hazard("lifetimes", env))
    assert result.stdout == 2 * "True\n[None, None, None, None] 0 False\n"
    assert failed_device(result)["pool"]["failures"] == 3


def test_a_signal_is_not_swallowed(run):
    assert run(hazard("signals")).stdout == 2 * "interrupted\n"


@pytest.mark.parametrize("allocator", ["", ASYNC])
def test_threads_that_allocate_meanwhile_do_not_deadlock(run, allocator):
    result = run(hazard("busy_threads"), PYTORCH_CUDA_ALLOC_CONF=allocator)
    assert result.stdout == "done\n"
    assert failed_device(result)["pool"]["failures"] == 5


def test_the_failed_thread_does_not_wait_for_the_gil(run):
    result = run(hazard("kept_gil"))
    assert failed_device(result)["pool"]["census"] == "interpreter-busy"
    assert "another thread kept the GIL" in said(result)
    # With only the driver's view, the framework's own words are quoted, and whole.
    assert re.search(r"The framework said: .*expandable_segments:True to avoid", said(result))


def test_a_loop_of_failures_is_not_examined_each_time(run):
    pool = failed_device(run(hazard("retries")))["pool"]
    assert (pool["failures"], pool["is_from_earlier_failure"]) == (401, True)


def test_ten_million_objects_do_not_hide_the_model(run):
    result = run(hazard("many_objects"))
    assert result.stdout == f"10000000 {256 * MIB}\n"
    assert failed_device(result)["tensors"]["parameters"] == 256 * MIB


def test_contents_and_keys_made_of_data_stay_out_of_the_trace(run):
    result = run(hazard("secrets"))
    assert ("other", "by_user[*]") in names_in(result)
    with open(result.process["trace"], "rb") as file:
        trace = file.read()
    assert b"privatename" not in trace
    assert (0x5EC2E75EC2E7).to_bytes(8, "little") not in trace


def test_an_unknown_pytorch_is_said_to_be(run):
    result = run(hazard("unknown_version"))
    assert result.stdout == "[]\n"
    assert failed_device(result)["tensors"]["parameters"] is None
    assert "does not know this version of PyTorch" in said(result)
    assert "OutOfMemoryError" in result.stderr


def test_the_probe_asks_the_driver_only_for_the_current_device(run):
    examined, not_examined = (run(hazard(case)) for case in ("plain", "plain_but_unknown"))
    assert failed_device(examined)["tensors"]["parameters"] == GIB // 16
    calls, others = (Counter(each.process["calls"]) for each in (examined, not_examined))
    assert calls - others == {"cuCtxGetDevice": 1}


@pytest.mark.parametrize("version", ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t"])
def test_variables_are_named_in_each_python(run, build, version):
    plugin = build / "tests" / "clients" / "libxla_cuda_plugin.so"
    result = run(python(f"python-{version}", "pool_names.py", plugin))
    if version.endswith("t"):
        assert failed_device(result)["pool"]["census"] == "unsupported-python"
        return
    assert {name for _, name in names_in(result)} == {
        "local",
        "slotted.slot",
        "pair.right",
        "nested['key'][1][*]",
        "argument",
        "Server.attribute",
    }
