"""A JAX plugin that stands in for /dev/nvidiactl, which the simulator cannot create.

JAX tries CUDA only on a machine that has such a node, and otherwise uses the CPU without a word.
"""

from jax._src import hardware_utils


def initialize():
    hardware_utils.has_visible_nvidia_gpu = lambda: True
