"""Finds the `gpushim` program that was installed with this package, and is an IPython extension."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any


def _places() -> Iterator[Path]:
    # `pip install --target` moves the files after it has recorded where they are.
    yield Path(__file__).parent.parent / "bin" / "gpushim"
    yield from (Path(str(file.locate())) for file in metadata.files("gpushim") or [])


def program() -> Path:
    """The program's path, whether or not its folder is on PATH."""
    for path in _places():
        if path.parts[-2:] == ("bin", "gpushim") and path.is_file():
            return path.resolve()
    raise FileNotFoundError("the gpushim program is missing; install the package again")


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext gpushim` shows the report under each cell that fails because of the GPU."""
    from gpushim import notebook

    notebook.load(shell)


def unload_ipython_extension(shell: Any) -> None:
    from gpushim import notebook

    notebook.unload(shell)
