"""A kernel of each framework faults, and the report leads to the line that launched it."""

import pytest
from harness import line_of, native_modules, python, python_lines


def fault(run, env, script, kernel, **variables):
    result = run(python(env, script), CUDASIM_FAULT=f"kernel={kernel}", **variables)
    assert result.cause == "kernel-fault"
    return result


def suspects_named(result, kernel):
    return [each for each in result.process["suspects"] if kernel in (each["kernel"] or "")]


def assert_blames(result, kernel, script, marker):
    """The kernel is a suspect with its own line, in the JSON and on the screen."""
    path, line = line_of(script, marker)
    stacks = [suspect["stack"] for suspect in suspects_named(result, kernel)]
    assert any((path, line) in python_lines(stack) for stack in stacks)
    assert f"{script}:{line}" in result.text


@pytest.mark.parametrize(
    ("env", "script", "kernel", "marker", "module"),
    [
        ("torch", "torch_train.py", "sigmoid_kernel", "sigmoid", "libtorch_cuda.so"),
        ("tensorflow", "tensorflow_compute.py", "Tanh", "tanh", "libtensorflow_"),
        ("jax", "jax_compute.py", "tanh", "tanh", "xla_cuda_plugin.so"),
        ("cuda-bindings", "bindings_launch.py", "scale", "launch", "driver.cpython"),
    ],
)
def test_report_names_the_error_the_call_and_the_line(run, env, script, kernel, marker, module):
    result = fault(run, env, script, kernel)
    failure = result.process["failure"]
    assert (failure["code"], failure["name"]) == (700, "CUDA_ERROR_ILLEGAL_ADDRESS")
    assert result.process["calls"][failure["call"]] > 0
    assert failure["call"] in result.text
    assert any(name.startswith(module) for name in native_modules(failure["stack"]))
    assert_blames(result, kernel, script, marker)


def test_pytorch_fault_noticed_many_lines_later(run):
    result = fault(run, "torch", "torch_train.py", "sigmoid_kernel")
    assert line_of("torch_train.py", "item") in python_lines(result.process["failure"]["stack"])
    assert len(result.process["suspects"]) > 5
    assert_blames(result, "sigmoid_kernel", "torch_train.py", "sigmoid")


def test_markers_name_the_pytorch_operation_alone(run):
    result = fault(run, "torch", "torch_train.py", "sigmoid_kernel", GPUSHIM_BLAME="markers")
    assert len(result.process["suspects"]) == 1
    assert_blames(result, "sigmoid_kernel", "torch_train.py", "sigmoid")


def test_backward_pass_gets_the_line_that_waited_for_it(run):
    result = fault(run, "torch", "torch_train.py", "sigmoid_backward", GPUSHIM_BLAME="markers")
    assert_blames(result, "sigmoid_backward", "torch_train.py", "backward")
    assert all(each["python_inferred"] for each in suspects_named(result, "sigmoid_backward"))
    assert "(or a later line)" not in result.text


def test_pytorch_graph_blames_the_line_of_the_capture(run):
    result = fault(run, "torch", "torch_graph.py", "sigmoid_kernel")
    assert_blames(result, "sigmoid_kernel", "torch_graph.py", "sigmoid")


def test_fault_inside_a_jax_graph(run):
    result = fault(run, "jax", "jax_compute.py", "cosine")
    assert result.process["calls"]["cuGraphLaunch"] > 0
    assert_blames(result, "cosine", "jax_compute.py", "step")


def test_tensorflow_function_gets_the_last_line_seen_and_says_so(run):
    """Its kernels come from a pool's thread, and the line that calls it records nothing."""
    result = fault(run, "tensorflow", "tensorflow_compute.py", "AddV2")
    assert_blames(result, "AddV2", "tensorflow_compute.py", "tanh")
    assert all(suspect["python_inferred"] for suspect in suspects_named(result, "AddV2"))
    assert "(or a later line)" in result.text
