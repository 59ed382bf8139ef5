"""With default settings, the report of the first crash leads to the kernel and the line."""

import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ENVS, line_of, python

SCRIPT = "first_crash.py"


def crash(run, program, rule, env="torch", **variables):
    result = run(python(env, SCRIPT, program), CUDASIM_FAULT=f"kernel={rule}", **variables)
    assert result.cause == "kernel-fault"
    return result


def location(result):
    found = result.report["verdict"]["location"]
    return found and (found["file"], found["line"])


def said(result, part):
    return " ".join(result.report["verdict"][part])


@pytest.fixture
def compilers(build, tmp_path):
    return {
        "TRITON_LIBCUDA_PATH": build / "sim",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "TORCHINDUCTOR_CACHE_DIR": tmp_path / "torchinductor_cache",
    }


@pytest.mark.parametrize(
    ("program", "kernel", "marker", "meaning"),
    [
        ("classifier", "nll_loss_forward,nth=3", "scores", "A class label is out of range"),
        ("classifier", "vectorized_gather_kernel,nth=3", "embeds", ">= num_embeddings"),
        ("checks", "index_elementwise", "indexes", "An index is out of bounds"),
        ("checks", "scatter_gather", "gathers", "An index is out of bounds"),
        ("checks", "binary_cross_entropy", "compares", "outside 0 to 1"),
        ("checks", "assert_async", "samples", "hold NaN"),
    ],
)
def test_an_assertion_names_its_line_and_needs_no_rerun(run, program, kernel, marker, meaning):
    result = crash(run, program, f"{kernel},code=710")
    assert location(result) == line_of(SCRIPT, marker)
    assert meaning in result.report["verdict"]["summary"]
    assert "The kernel was" in said(result, "evidence")
    assert "gpushim run" not in said(result, "advice")
    assert len(re.findall(r"Assertion `.*` failed.\n", result.stderr)) == 1


def test_with_no_message_the_kernels_that_can_assert_come_first(run):
    result = crash(run, "classifier", "nll_loss_forward,nth=3,code=710,silent=1")
    first = sorted(result.process["suspects"], key=lambda each: each["priority"])[:2]
    assert {each["location"]["line"] for each in first} == {
        line_of(SCRIPT, marker)[1] for marker in ("embeds", "scores")
    }
    assert "(best guess)" in result.text


def test_with_no_evidence_every_line_is_shown_and_none_is_blamed(run):
    result = crash(run, "classifier", "GeluBackward,nth=5")
    assert location(result) is None
    lines = [
        line_of(SCRIPT, marker)[1] for marker in ("embeds", "activates", "scores", "differentiates")
    ]
    places = [result.text.index(f"{SCRIPT}:{line} in") for line in lines]
    assert places == sorted(places)


@pytest.mark.parametrize(("nth", "marker"), [(5, "activates again"), (6, "activates")])
def test_a_backward_kernel_gets_its_own_forward_line(run, nth, marker):
    result = crash(run, "classifier", f"GeluBackward,nth={nth}", GPUSHIM_BLAME="markers")
    (suspect,) = result.process["suspects"]
    assert location(result) == line_of(SCRIPT, "differentiates")
    assert suspect["forward_location"]["line"] == line_of(SCRIPT, marker)[1]
    assert "The kernel comes with the framework" in said(result, "advice")


def test_a_graph_is_split_by_the_rerun_that_is_advised(run):
    advice = said(crash(run, "graph", "sigmoid,nth=2"), "advice")
    assert "--blame dump" in advice
    assert "markers" not in advice
    assert "NO_CUDA_MEMORY_CACHING" not in advice
    result = crash(run, "graph", "sigmoid,nth=2", GPUSHIM_BLAME="dump")
    assert location(result) == line_of(SCRIPT, "is captured")


def test_a_librarys_model_gets_its_own_line_and_class(run):
    result = crash(run, "llama", "silu_kernel", "transformers", GPUSHIM_BLAME="markers")
    assert location(result) == line_of(SCRIPT, "calls the model")
    assert re.search(r"modeling_llama.py:\d+ in LlamaMLP.forward", result.text)


def test_compiled_kernels_get_the_lines_that_they_came_from(run, compilers, build, tmp_path):
    process = crash(run, "compiled", "atan", "compilers", **compilers).process
    suspects = process["suspects"]

    def line(kernel, member="location"):
        return next(each[member]["line"] for each in suspects if kernel in each["label"])

    assert line("fused_embedding_0") == line_of(SCRIPT, "is compiled first")[1]
    assert line("gemm") == line_of(SCRIPT, "is compiled second")[1]
    assert line("fused_sigmoid_sum") == line_of(SCRIPT, "is compiled third")[1]
    assert line("sigmoid_backward", "forward_location") == line_of(SCRIPT, "is compiled third")[1]

    # The lines come from Inductor's cache, which the reader of a bundle lacks.
    bundle = tmp_path / "bundle"
    subprocess.run([build / "gpushim", "bundle", process["trace"], "-o", bundle], check=True)
    shutil.rmtree(compilers["TORCHINDUCTOR_CACHE_DIR"])
    report = subprocess.check_output([build / "gpushim", "report", bundle, "--format=json"])
    assert json.loads(report)["processes"][0]["suspects"] == suspects


def test_a_triton_kernel_stands_out_among_stock_ones(run, compilers):
    result = run(
        python("compilers", "triton_kernel.py"),
        CUDASIM_FAULT="kernel=scale_rows,nth=3",
        **compilers,
    )
    assert location(result) == line_of("triton_kernel.py", "scales")
    assert "custom kernel" in result.text


def test_a_dump_is_read_as_cuda_gdb_reads_it(run, compilers, build):
    lines = set()
    for offset in (0x60, 0xA0, 0xF0):
        rule = f"kernel=scale_rows,nth=3,offset={offset}"
        result = run(
            python("compilers", "triton_kernel.py"),
            CUDASIM_FAULT=rule,
            GPUSHIM_BLAME="dump",
            **compilers,
        )
        dump = result.process["core_dump"]
        assert location(result) == line_of("triton_kernel.py", "scales")
        gdb = [
            ENVS / "cuda-gdb/bin/cuda-gdb",
            "-batch",
            "-ex",
            f"target cudacore {dump['path']}",
            "-ex",
            "bt",
        ]
        shown = subprocess.run(
            gdb, capture_output=True, text=True, check=True, env={"PATH": ENVS / "cuda-gdb/bin"}
        ).stdout
        assert f"CUDA Exception: {dump['exception']}" in shown
        assert (
            "block ({},{},{}), thread ({},{},{})".format(*dump["block"], *dump["thread"]) in shown
        )
        assert re.search(
            rf"#0 .*{dump['kernel']}.* at .*{Path(dump['file']).name}:{dump['line']}\n", shown
        ), shown
        lines.add(dump["line"])
    assert len(lines) > 1

    # The fuzzer's own dumps have no lines in them.
    path, chance = Path(dump["path"]), random.Random(1)
    whole = path.read_bytes()
    for _ in range(25):
        damaged = bytearray(whole)
        for _ in range(30):
            damaged[chance.randrange(len(whole))] = chance.randrange(256)
        path.write_bytes(damaged)
        assert (
            subprocess.run(
                [build / "gpushim", "report", path.parent], capture_output=True, check=False
            ).returncode
            == 0
        )


def test_tinygrad(run):
    nvrtc = ENVS / "compilers/lib/python3.12/site-packages/nvidia/cu13/lib/libnvrtc.so.13"
    result = run(
        python("compilers", "tinygrad_sum.py"),
        DEV="CUDA",
        NVRTC_PATH=nvrtc,
        CUDA_PATH="libcuda.so.1",
        CUDASIM_FAULT="kernel=E_3",
    )
    (suspect,) = (each for each in result.process["suspects"] if each["label"] == "E_3")
    assert suspect["location"]["line"] == line_of("tinygrad_sum.py", "doubles")[1]
