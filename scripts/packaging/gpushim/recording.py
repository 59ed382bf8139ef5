"""Whether gpushim is recording this very process, and where."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from pathlib import Path

from gpushim import program

# The report takes about a second. This is for a file system that has stopped answering.
DEADLINE_SECONDS = 20


def _mapped_files() -> list[str]:
    lines = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    return [fields[5] for line in lines if len(fields := line.split(None, 5)) == 6]


def own_trace() -> str | None:
    """There is none until the process has used CUDA."""
    return next((path for path in _mapped_files() if path.endswith(".gpushim")), None)


def ask(*arguments: str) -> str:
    """What a gpushim command prints. Raises if it fails."""
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    return subprocess.run(
        [str(program()), *arguments],
        env={**environment, "NO_COLOR": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=DEADLINE_SECONDS,
        check=True,
    ).stdout


def how_to_turn_on(*, is_kernel: bool) -> str | None:
    """Nothing if it is on."""
    if any("/libgpushim.so" in path for path in _mapped_files()):
        if os.environ.get("GPUSHIM_DISABLE", "").lower() not in ("1", "on", "true", "yes"):
            return None
        return "gpushim is not recording, since GPUSHIM_DISABLE is set. Unset it, and start again."
    if not is_kernel:
        command = [str(program()), "run", "--", sys.executable, "-m", "IPython"]
        return f"gpushim is not recording. Start IPython like this:\n  {shlex.join(command)}"
    library = ask("path").strip()
    # LD_PRELOAD cannot take such a path, and `gpushim run` has a way around that.
    if any(letter in library for letter in " :$"):
        command = [str(program()), "run", "--", "jupyter", "lab"]
        return f"gpushim is not recording. Start Jupyter like this:\n  {shlex.join(command)}"
    libraries = ":".join(filter(None, [library, os.environ.get("LD_PRELOAD")]))
    command = [sys.executable, "-m", "ipykernel", "install", "--user", "--name", "gpushim"]
    command += ["--env", "LD_PRELOAD", libraries]
    return (
        "gpushim is not recording this kernel: it has to be loaded when a kernel starts.\n"
        "1. Run this in a cell, once:\n"
        f"     !{shlex.join(command)}\n"
        "2. Reload the page, and switch to the kernel named gpushim (Kernel > Change Kernel).\n"
        "3. Run the notebook again, from %load_ext gpushim."
    )
