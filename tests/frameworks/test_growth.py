"""What TensorFlow and JAX take of a 16 GiB GPU in each mode of growth."""

import pytest
from harness import GIB, MIB, python

PREALLOCATE = {"TF_FORCE_GPU_ALLOW_GROWTH": "false", "XLA_PYTHON_CLIENT_PREALLOCATE": "true"}
TENSORFLOW_POOL = (16384 - 1536) * MIB


@pytest.fixture
def hold(run):
    """A healthy run that holds arrays of the given sizes in MiB."""

    def hold(framework, arguments, **variables):
        result = run(python(framework, f"{framework}_hold.py", *arguments.split()), **variables)
        assert (result.status, result.cause, result.report["warnings"]) == (0, "none", [])
        return result

    return hold


@pytest.mark.parametrize("capability", ["61", "75", "80", "90"])
def test_a_small_tensorflow_job_stays_small_and_logs_no_error(hold, capability):
    result = hold("tensorflow", "nothing 100", CUDASIM_CAPABILITY=capability)
    assert 100 * MIB <= result.peak_bytes <= 512 * MIB
    assert "OUT_OF_MEMORY" not in result.stderr
    assert "TF_FORCE_GPU_ALLOW_GROWTH=true" in result.text


def test_a_large_tensorflow_job_gets_the_whole_pool(hold):
    result = hold("tensorflow", "nothing 100 4200 5000 4500")
    assert result.peak_bytes == pytest.approx(TENSORFLOW_POOL, abs=2 * MIB)


@pytest.mark.parametrize(
    ("choice", "mib"),
    [("variable", 14848), ("growth", 130), ("limit", 4096), ("logical", 2048), ("fraction", 14336)],
)
def test_tensorflow_keeps_the_users_choice(hold, choice, mib):
    """Its own growth takes 2 MiB at the start, and then 128."""
    assert hold("tensorflow", f"{choice} 100").peak_bytes == mib * MIB


def test_a_job_that_fits_only_by_growth_is_told_the_setting_that_does_the_same(run):
    command = python("tensorflow", "tensorflow_hold.py", "shared", "100")
    result = run(command)
    (warning,) = result.report["warnings"]
    assert (result.status, result.cause) == (0, "none")
    assert "other code then used 4.0 GiB" in warning
    assert "TF_FORCE_GPU_ALLOW_GROWTH=true" in warning
    assert run(command, shim=False).status == 2
    assert run(command, shim=False, TF_FORCE_GPU_ALLOW_GROWTH="true").status == 0


def test_jax_is_left_alone(hold):
    assert hold("jax", "100").peak_bytes == 12 * GIB


@pytest.mark.parametrize("mode", ["on", "strict"])
@pytest.mark.parametrize(
    ("framework", "choice"), [("tensorflow", "variable"), ("jax", "preallocate")]
)
def test_growth_is_enforced_when_asked(hold, framework, choice, mode):
    result = hold(framework, f"{choice} 100", GPUSHIM_GROWTH=mode, **PREALLOCATE)
    assert 100 * MIB <= result.peak_bytes < GIB


def test_tensorflow_takes_the_gpu_with_growth_off(hold):
    assert hold("tensorflow", "nothing 100", GPUSHIM_GROWTH="off").peak_bytes == TENSORFLOW_POOL


@pytest.mark.parametrize("mode", ["auto", "on", "strict"])
def test_jax_can_still_use_more_than_three_quarters(hold, mode):
    assert hold("jax", "512 " * 26, GPUSHIM_GROWTH=mode).peak_bytes >= 13 * GIB


def test_another_allocator_of_jax_is_not_changed(hold):
    peaks = {
        hold("jax", "100", GPUSHIM_GROWTH=mode, XLA_PYTHON_CLIENT_ALLOCATOR="cuda_async").peak_bytes
        for mode in ("on", "off")
    }
    assert len(peaks) == 1


@pytest.mark.parametrize(
    ("framework", "arguments", "variables"),
    [
        ("jax", "4200 5000 5000", {"GPUSHIM_GROWTH": "on"}),
        ("tensorflow", "limit 1100 2200", {"GPUSHIM_GROWTH": "on"}),
        ("tensorflow", "nothing 10 14700", {}),
    ],
)
def test_a_grown_pool_that_runs_out_is_owned_up_to(run, framework, arguments, variables):
    result = run(python(framework, f"{framework}_hold.py", *arguments.split()), **variables)
    assert (result.status, result.cause) == (1, "growth-fragmented")
    assert "--growth off" in result.text
