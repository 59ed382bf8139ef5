"""Usage: raises.py CODE. Tries to start the driver, carries on regardless, and runs CODE."""

import contextlib
import ctypes
import sys

with contextlib.suppress(OSError):
    ctypes.CDLL("libcuda.so.1").cuInit(0)


def wrap_an_error():
    try:
        {}["étiquette"]  # inner
    except KeyError as error:
        raise ValueError("\nbad batch, token=hunter2\n" + "more\n" * 5000) from error  # outer


class UnprintableError(Exception):
    def __str__(self):
        raise TypeError


exec(sys.argv[1])  # noqa: S102
