"""Writes the shim's table of entry points, given NVIDIA's preprocessed headers on stdin.

A file is rewritten only if its text changes, so that editing a hook rebuilds little.
"""

from __future__ import annotations

import argparse
import itertools
import re
import sys
from pathlib import Path

from prototypes import Prototype, read_prototypes

SIDES = {"": "Side::kUnified", "Host": "Side::kHost", "Device": "Side::kDevice"}
# The runtime makes a dozen of these queries for each launch.
HOT = {"cuLaunchKernel", "cuLaunchKernelEx"}
HOT |= {"cuCtxGetCurrent", "cuCtxGetDevice", "cuDevicePrimaryCtxGetState", "cuStreamIsCapturing"}


def describe_side(names: list[str], side: str) -> tuple[str, str]:
    """The address and the kind of one side of a transfer. An array has no address."""
    for suffix, kind in SIDES.items():
        if side + suffix in names:
            return f"as_number({side}{suffix})", kind
    return "0", SIDES["Device"]


def describe_transfer(entry: Prototype) -> str:
    names = entry.arguments
    if "pCopy" in names:
        return "describe_copy(pCopy)"
    if "sizes" in names:
        return "describe_batch(sizes, count)"
    element = re.search(r"D(8|16|32)", entry.family)
    factors = [name for name in names if name in ("ByteCount", "N", "Width", "Height")] or ["0"]
    size = " * ".join([f"uint64_t{{{int(element[1]) // 8 if element else 1}}}", *factors])
    (destination, to), (source, origin) = describe_side(names, "dst"), describe_side(names, "src")
    return f"Transfer{{{{{destination}, {source}, {size}}}, {to}, {origin}}}"


def body_of(entry: Prototype, hooks: list[Prototype]) -> str:
    for hook in hooks:
        if hook.family == entry.family and hook.types == entry.types:
            return f"hook::{hook.symbol}({', '.join(['call', *entry.arguments])})"
    if any(hook.family == entry.family for hook in hooks):
        print(f"note: no hook has the parameters of {entry.symbol}", file=sys.stderr)
    if entry.family.startswith(("cuMemcpy", "cuMemset")):
        kind = "kCopy" if entry.family.startswith("cuMemcpy") else "kFill"
        stream = f"true, {entry.stream}" if entry.stream else "false, nullptr"
        description = f"{{format::EventKind::{kind}, {stream}, {describe_transfer(entry)}}}"
        return f"transfer({', '.join(['call', description, *entry.arguments])})"
    if entry.stream:
        return f"call.forward_on({', '.join([entry.stream, *entry.arguments])})"
    return f"call.forward({', '.join(entry.arguments)})"


def generate(entries: list[Prototype], hooks: list[Prototype]) -> dict[str, list[str]]:
    offsets = itertools.accumulate((len(entry.symbol) + 1 for entry in entries[:-1]), initial=0)
    wrappers = {
        entry.symbol: f"GPUSHIM_WRAPPER({entry.symbol}, {str(bool(entry.twin)).lower()},"
        f" ({', '.join(entry.parameters)}), ({', '.join(entry.arguments)}),"
        f" ({body_of(entry, hooks)}))"
        for entry in entries
    }
    return {
        "entry_points.h": [
            "#pragma once\n#include <array>\n#include <cstdint>\nnamespace gpushim {",
            f"inline constexpr uint16_t kEntryPointCount = {len(entries)};",
            "enum class EntryPoint : uint16_t { kNone,",
            *(f"{entry.symbol}," for entry in entries),
            "};\n}",
        ],
        "entry_point_names.inc": [
            "constexpr char kNames[] =",
            *(f'"{entry.symbol}\\0"' for entry in entries),
            ";\nconstexpr std::array<uint16_t, kEntryPointCount> kNameOffsets = {",
            *(f"{offset}," for offset in offsets),
            "};",
        ],
        "hooks.h": [
            '#pragma once\n#include "shim/hooks/call.h"\nnamespace gpushim::hook {',
            *(
                f"CUresult {e.symbol}({', '.join(['const Call&', *e.parameters])});"
                for e in entries
            ),
            "}",
        ],
        "wrappers.inc": list(wrappers.values()),
        "hot_wrappers.inc": [wrappers[e.symbol] for e in entries if e.family in HOT],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sources", nargs="+", type=Path, help="the files that define hooks")
    options = parser.parse_args()
    entries = read_prototypes(sys.stdin.read())
    if not entries:
        sys.exit("CUDA 13's cuda.h was not found: run scripts/install-deps.sh")
    sources = "".join(path.read_text() for path in options.sources)
    hooked = set(re.findall(r"\bCUresult\s+hook::(cu[A-Z]\w+)\(", sources))
    for name, lines in generate(entries, [e for e in entries if e.symbol in hooked]).items():
        path, text = options.folder / name, "\n".join(lines) + "\n"
        if not path.exists() or path.read_text() != text:
            path.write_text(text)


if __name__ == "__main__":
    main()
