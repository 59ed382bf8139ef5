"""Strict growth, the limit and other processes, with the frameworks' own allocators on a 16 GiB GPU."""

import pytest
from harness import GIB, MIB, line_of, python


def said(result):
    return " ".join(result.text.split())


def device_of(result):
    (device,) = result.process["memory"]
    return device


@pytest.mark.parametrize(
    ("env", "sizes"),
    [
        ("jax", ["4200", "5000"]),
        ("jax", ["5000", "4200"]),
        ("tensorflow", ["nothing", "4200", "5000"]),
    ],
)
def test_strict_fits_two_large_arrays_closely(run, env, sizes):
    result = run(python(env, f"{env}_hold.py", *sizes), GPUSHIM_GROWTH="strict")
    assert (result.status, result.cause) == (0, "none")
    assert 9200 * MIB <= result.peak_bytes <= 1.15 * 9200 * MIB


@pytest.mark.parametrize("allocator", ["", "expandable_segments:True"])
def test_pytorch_meets_the_limit_with_its_own_error(run, allocator):
    command = python("torch", "torch_limit.py")
    result = run(command, GPUSHIM_LIMIT="2GiB", PYTORCH_CUDA_ALLOC_CONF=allocator)
    assert "torch.OutOfMemoryError" in result.stderr
    assert "free and total: 248 2048" in result.stdout
    assert result.cause == "limit-reached"
    assert result.peak_bytes <= 2 * GIB
    assert "GPUSHIM_LIMIT tells gpushim to limit the process to 2.0 GiB" in said(result)
    assert [owner["owner"] for owner in device_of(result)["owners"]] == ["PyTorch"]
    assert "`weights` holds 1.2 GiB" in said(result)
    assert f"torch_limit.py:{line_of('torch_limit.py', 'batch')[1]}" in result.text


def test_a_rank_that_strayed_onto_the_gpu_is_named_with_its_line(run):
    executable, script = python("torch", "torch_stray_rank.py")
    command = [executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    # Simulated processes do not share a GPU's memory, so this stands for rank 1's.
    result = run([*command, script], CUDASIM_DEVICES="2", CUDASIM_OTHERS_MIB="3072")
    line = line_of("torch_stray_rank.py", "strays")[1]
    assert result.cause == "out-of-memory"
    assert f"rank 1 had 3.0 GiB on the same GPU, allocated at {script}:{line} " in said(result)
    assert "torch.cuda.set_device(local_rank)" in said(result)


def test_giving_up_after_asking_what_is_free(run):
    result = run(python("torch", "torch_checks_free.py"), CUDASIM_OTHERS_MIB="6144")
    assert result.cause == "other-process"
    assert "Other processes held 6.0 GiB" in said(result)
    assert f"torch_checks_free.py:{line_of('torch_checks_free.py', 'asks')[1]} " in said(result)
