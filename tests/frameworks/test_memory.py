"""Strict growth and the limit, with the frameworks' own allocators on a 16 GiB GPU."""

import pytest
from harness import GIB, MIB, line_of, python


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
    assert "limit of 2.0 GiB (GPUSHIM_LIMIT)" in result.text
    assert [owner["owner"] for owner in device_of(result)["owners"]] == ["PyTorch"]
    for marker in ("weights", "cache", "batch"):
        assert f"torch_limit.py:{line_of('torch_limit.py', marker)[1]}" in result.text
