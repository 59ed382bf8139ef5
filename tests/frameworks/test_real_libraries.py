"""NVIDIA's own libraries on NVIDIA's own driver, which gets as far as finding no GPU."""

import pytest
from harness import ENVS, native_modules, python

NVIDIA_12 = ENVS / "nvidia-12/lib/python3.12/site-packages/nvidia"
NVIDIA_13 = ENVS / "nvidia-13/lib/python3.12/site-packages/nvidia"
FOLDERS = [NVIDIA_12 / "cuda_runtime/lib", NVIDIA_13 / "cu13/lib", NVIDIA_13 / "cudnn/lib"]
NO_DEVICE = 100


def fails_alike(run, command, driver):
    """Returns the stack of the failing cuInit. Hiding the GPUs suits a machine that has some."""
    settings = {"libraries": [ENVS / driver, *FOLDERS], "CUDA_VISIBLE_DEVICES": ""}
    bare, shimmed = run(command, shim=False, **settings), run(command, **settings)
    assert bare.status == 1
    assert (shimmed.status, shimmed.stdout) == (bare.status, bare.stdout)
    failure = shimmed.process["failure"]
    assert (failure["call"], failure["code"]) == ("cuInit", NO_DEVICE)
    # The runtime looks up OpenGL's functions, which have no wrappers, and calls none.
    assert not any("driver function" in warning for warning in shimmed.report["warnings"])
    return failure["stack"]


def test_static_runtime(run, build):
    stack = fails_alike(run, [build / "tests" / "static-runtime"], "driver-595")
    assert {"cudaGetDeviceCount", "main"} <= {frame["function"] for frame in stack["native"]}


@pytest.mark.parametrize(
    ("library", "function", "driver"),
    [
        ("libcudart.so.12", "cudaGetDeviceCount", "driver-575"),
        ("libcudart.so.12", "cudaGetDeviceCount", "driver-595"),
        ("libcudart.so.13", "cudaGetDeviceCount", "driver-595"),
        ("libcublas.so.13", "cublasCreate_v2", "driver-595"),
        ("libcudnn.so.9", "cudnnCreate", "driver-595"),
    ],
)
def test_shared_library(run, library, function, driver):
    stack = fails_alike(run, python("python-3.12", "first_call.py", library, function), driver)
    assert any(name.startswith(library.split(".")[0]) for name in native_modules(stack))


def test_pytorch_with_its_own_libraries(run):
    stack = fails_alike(run, python("torch", "torch_train.py"), "driver-595")
    assert "libcudart.so.13" in native_modules(stack)
