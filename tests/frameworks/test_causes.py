"""The causes that NVIDIA's own driver, stub and libraries give without a GPU, and Python's part."""

import ctypes
import shutil

import pytest
from harness import ENVS, line_of, python, python_lines

NVIDIA_12 = ENVS / "nvidia-12/lib/python3.12/site-packages/nvidia"
NVIDIA_13 = ENVS / "nvidia-13/lib/python3.12/site-packages/nvidia"
RUNTIME_12 = NVIDIA_12 / "cuda_runtime/lib/libcudart.so.12"
RUNTIME_13 = NVIDIA_13 / "cu13/lib/libcudart.so.13"
CUDNN = NVIDIA_13 / "cudnn/lib"


def has_driver():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


needs_no_driver = pytest.mark.skipif(has_driver(), reason="this machine has a driver")


def said(result):
    verdict = result.report["verdict"]
    return "\n".join(
        [verdict["summary"], *verdict["evidence"], *verdict["ruled_out"], *verdict["advice"]]
    )


def first_call(library, function="cudaGetDeviceCount"):
    return python("python-3.12", "first_call.py", library, function)


@needs_no_driver
def test_driver_missing(run, build, tmp_path):
    for command in (first_call(RUNTIME_13), [build / "tests" / "static-runtime"]):
        result = run(command, libraries=[tmp_path])
        assert result.stdout.startswith("35")
        assert result.cause == "driver-missing"


def test_driver_too_old_gives_the_same_status(run, build):
    settings = {"libraries": [ENVS / "driver-575"], "CUDA_VISIBLE_DEVICES": ""}
    for command in (first_call(RUNTIME_13), [build / "tests" / "static-runtime"]):
        result = run(command, **settings)
        assert result.stdout.startswith("35")
        assert result.cause == "driver-too-old"
        assert "libcuda.so.575.57.08" in said(result)
        assert "580 or later" in said(result)


def test_no_device_with_a_runtime_that_suits_the_driver(run):
    result = run(first_call(RUNTIME_12), libraries=[ENVS / "driver-575"], CUDA_VISIBLE_DEVICES="")
    assert result.cause == "no-device"
    assert "hides every GPU" in said(result)
    versions = {library["path"]: library["version"] for library in result.process["libraries"]}
    assert versions[str(RUNTIME_12.resolve())] == "12.9.79"


def test_stub_driver(run):
    result = run(first_call(RUNTIME_13), libraries=[ENVS / "driver-stub"])
    assert result.stdout == "34\n"
    assert result.cause == "stub-driver"
    assert "stubs/libcuda.so" in said(result)
    assert "env -u LD_LIBRARY_PATH" in said(result)


def test_real_handles_are_recorded_and_the_driver_is_blamed(run):
    folders = [ENVS / "driver-595", NVIDIA_13 / "cu13/lib", CUDNN]
    for library, call in (("libcudnn.so.9", "cudnnCreate"), ("libcublas.so.13", "cublasCreate_v2")):
        result = run(first_call(library, call), libraries=folders, CUDA_VISIBLE_DEVICES="")
        assert result.cause == "no-device"
        (error,) = (e for e in result.process["errors"] if e["call"] == call.removesuffix("_v2"))
        assert (error["code"], error["count"]) == (int(result.stdout), 1)
        assert "_STATUS_" in error["name"]


def test_cudnn_with_a_part_that_did_not_download(run, tmp_path):
    shutil.copy(CUDNN / "libcudnn.so.9", tmp_path)
    for name in ("libcudnn_graph.so.9", "libcudnn_graph.so"):
        (tmp_path / name).touch()
    result = run(
        first_call("libcudnn.so.9", "cudnnCreate"), libraries=[tmp_path, ENVS / "driver-595"]
    )
    assert result.cause == "library-missing"
    assert "libcudnn_graph.so" in result.report["verdict"]["summary"]


def test_tensorflow_placement_error(run):
    result = run(python("tensorflow", "tensorflow_placement.py"), GPUSHIM_GROWTH="off")
    assert "no supported kernel for GPU devices is available" in result.stderr
    assert result.cause == "framework-error"
    assert result.report["verdict"]["summary"].startswith("InvalidArgumentError: Cannot assign")
    for part in (
        "no supported kernel",
        "Not a GPU problem",
        "no GPU allocation failed",
        "soft_device_placement",
    ):
        assert part in said(result)
    assert f"tensorflow_placement.py:{line_of('tensorflow_placement.py', 'run')[1]}" in result.text
    location = result.report["verdict"]["location"]
    assert (location["file"], location["line"]) == line_of("tensorflow_placement.py", "run")


def test_launch_failure_in_a_gradient_is_not_the_watchdog(run):
    result = run(
        python("torch", "torch_train.py"),
        CUDASIM_FAULT="kernel=sigmoid_backward,code=719",
        GPUSHIM_BLAME="markers",
    )
    assert result.cause == "kernel-fault"
    assert "Not a timeout" in said(result)
    assert f"torch_train.py:{line_of('torch_train.py', 'backward')[1]}" in result.text


def test_pytorch_fork_after_init(run):
    result = run(python("torch", "torch_fork.py", "fork"))
    assert result.cause == "fork-after-init"
    assert f"torch_fork.py:{line_of('torch_fork.py', 'init')[1]}" in said(result)


@pytest.mark.parametrize("version", ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t"])
def test_uncaught_exception(run, version):
    command = python(f"python-{version}", "raises.py", "wrap_an_error()")
    result = run(command)
    assert result.stderr == run(command, shim=False).stderr
    assert result.report["verdict"]["summary"] == "ValueError: bad batch, token=*******"
    outer, inner = result.process["exceptions"]
    assert len(outer["message"]) < 5000
    assert (inner["type"], inner["message"]) == ("KeyError", "'étiquette'")
    assert python_lines(outer["stack"])[0] == line_of("raises.py", "outer")
    assert python_lines(inner["stack"])[0] == line_of("raises.py", "inner")


@pytest.mark.parametrize(
    ("code", "types"),
    [
        ("raise UnprintableError", ["UnprintableError"]),
        ("sys.exit(3)", []),
        ("sys.last_value = OSError()", []),
    ],
)
def test_odd_endings_are_left_as_they_were(run, code, types):
    command = python("python-3.12", "raises.py", code)
    result, bare = run(command), run(command, shim=False)
    assert (result.status, result.stderr) == (bare.status, bare.stderr)
    assert [exception["type"] for exception in result.process["exceptions"]] == types


@pytest.mark.parametrize(
    ("driver", "cause"),
    [("driver-595", "no-device"), pytest.param("none", "driver-missing", marks=needs_no_driver)],
)
def test_the_exception_tells_a_fall_back_from_a_failure(run, driver, cause):
    def raising(code):
        return run(
            python("python-3.12", "raises.py", code),
            libraries=[ENVS / driver],
            CUDA_VISIBLE_DEVICES="",
        )

    assert raising("raise RuntimeError('No GPUs are available')").cause == cause
    unrelated = raising("wrap_an_error()")
    assert (unrelated.cause, unrelated.process["failure"]) == ("framework-error", None)
    assert "fallen back to the CPU" in unrelated.report["warnings"][0]


@pytest.mark.parametrize(
    ("mishap", "settings", "answer", "words"),
    [
        ("ordinal", {"SLURM_LOCALID": "2"}, ("invalid-device", "local-rank"), "asked for number 2"),
        ("pointer", {}, ("bad-file", "damaged"), "model.pt (43 B) is a Git LFS pointer"),
        ("cut_short", {}, ("bad-file", "damaged"), "is truncated"),
        ("slip_beside_an_empty_file", {}, ("framework-error", None), "ValueError"),
        ("port", {}, ("distributed-setup", "port-in-use"), "--master-port"),
        ("open_files", {}, ("host-limit", "open-files"), "ulimit -n 1024"),
        ("bus_error", {}, ("dev-shm-full", None), "The size of /dev/shm is"),
        ("image", {}, ("bad-file", "image"), "was using 1.jpg"),
        ("old_flag --local-rank=0", {}, ("distributed-setup", "rank-flag"), "argument parser"),
        ("old_flag --rank=0", {}, ("framework-error", None), "status 2"),
        ("devices", {}, ("framework-error", "devices"), "model.to(device)"),
    ],
)
def test_everyday_failures(run, mishap, settings, answer, words):
    result = run(python("torch", "everyday.py", *mishap.split()), **settings)
    assert (result.cause, result.report["verdict"]["kind"]) == answer
    assert words in said(result)


def test_a_wait_inside_a_capture(run):
    result = run(python("torch", "everyday.py", "capture"))
    verdict = result.report["verdict"]
    assert (result.cause, verdict["kind"]) == ("graph-capture", "wait")
    assert verdict["location"]["line"] == line_of("everyday.py", "waits")[1]
    assert f"everyday.py:{line_of('everyday.py', 'captures')[1]} " in verdict["summary"]


def test_the_line_that_hid_the_gpus(run):
    result = run(python("torch", "everyday.py", "hidden"), CUDASIM_DEVICES="0")
    assert result.cause == "no-device"
    assert f"everyday.py:{line_of('everyday.py', 'hides')[1]}." in said(result)


def test_jax_without_its_plugin_is_seen_although_it_never_asks_the_driver(run, tmp_path):
    (packages,) = (ENVS / "jax").glob("lib/*/site-packages")
    own = tmp_path / "site-packages"
    own.mkdir()
    for entry in packages.iterdir():
        if not any(word in entry.name for word in ("cuda", "jax_plugins", "nvidia")):
            (own / entry.name).symlink_to(entry)
    command = [ENVS / "jax/bin/python", "-S", "-c", "import jax; jax.devices('gpu')"]
    result = run(command, PYTHONPATH=own)
    assert (result.cause, result.report["verdict"]["confidence"]) == ("cpu-only-build", "certain")


def test_mig_mode_with_no_instance(run):
    command = first_call("libcudart.so.13")
    result = run(command, CUDASIM_DEVICES="1", CUDASIM_FAIL="call=cuInit,code=100", CUDASIM_MIG="1")
    assert (result.cause, result.report["verdict"]["kind"]) == ("no-device", "mig")


def test_runtime_12_refuses_a_launch_without_asking_the_driver(run):
    script = """if True:
        import ctypes
        class Size(ctypes.Structure):
            _fields_ = [(axis, ctypes.c_uint) for axis in "xyz"]
        runtime = ctypes.CDLL("libcudart.so.12")
        runtime.cudaGetErrorString.restype = ctypes.c_char_p
        status = runtime.cudaLaunchKernel(None, Size(0, 1, 1), Size(32, 1, 1), None, 0, None)
        raise RuntimeError("CUDA error: " + runtime.cudaGetErrorString(status).decode())
    """
    result = run([ENVS / "python-3.12/bin/python", "-c", script])
    assert (result.cause, result.report["verdict"]["kind"]) == (
        "launch-config",
        "refused-by-runtime",
    )
    assert "cuLaunchKernel" not in result.text
