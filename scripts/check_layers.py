"""Checks that includes run one way: a folder may include itself and the folders after it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SHARED = ["shim/common", "shim/format"]
SHIM = [
    "shim/platform",
    "shim/hooks",
    "shim/probes",
    "shim/memory",
    "shim/objects",
    "shim/stacks",
    "shim/trace",
    "shim/driver",
    "shim/base",
    # The system's interface is declared at the bottom, and defined at the top.
    "shim/platform.h",
    *SHARED,
]
TOOLS = [
    "tools/cli",
    "tools/doctor",
    "tools/output",
    "tools/diagnosis",
    "tools/facts",
    "tools/symbols",
    "tools/trace",
    "tools/platform",
    "tools/base",
    *SHARED,
]
INCLUDE = re.compile(r'\s*#\s*include\s+"((?:shim|tools|tests|\.\.)/[^"]+)"')


def layer_of(path: str) -> str:
    return "/".join(path.split("/")[:2])


def problems_in(source: Path) -> Iterator[str]:
    order = SHIM if source.parts[0] == "shim" else TOOLS
    own = layer_of(source.as_posix())
    if own not in order:
        if source.name != "precompiled.h":
            yield f"{source}: {own} has no place in the order in {sys.argv[0]}"
        return
    for number, line in enumerate(source.read_text().splitlines(), 1):
        found = INCLUDE.match(line)
        # What the build generates is not in the tree.
        is_checked = found and (found[1].startswith("..") or Path(found[1]).exists())
        if found and is_checked and layer_of(found[1]) not in order[order.index(own) :]:
            yield f"{source}:{number}: {own} may not include {found[1]}"


def main() -> int:
    sources = [Path(name) for name in sys.argv[1:] if name.startswith(("shim/", "tools/"))]
    problems = [problem for source in sources for problem in problems_in(source)]
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
