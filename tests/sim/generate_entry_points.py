"""Writes the simulated driver's exported functions, given NVIDIA's preprocessed headers on stdin.

Each export leads to the model of the same name in the sources. A per-thread twin shares its plain
form's model, and so do versions of a call that have the same parameters.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from prototypes import Prototype, read_prototypes


@dataclass
class Entry(Prototype):
    since: int = 0


def read_entries(headers: str) -> list[Entry]:
    """Pairs a call's revisions (_v2, _v3) in order with the versions of its PFN_ typedefs."""
    versions = defaultdict(list)
    for name, version, twin in re.findall(r"\*\s*PFN_(cu\w+?)_v(\d+)(_pt..)?\)", headers):
        versions[name, twin].append(int(version))

    families: dict[tuple[str, str], dict[str, Entry]] = defaultdict(dict)
    for each in read_prototypes(headers):
        families[each.family, each.twin][each.symbol] = Entry(**vars(each))

    entries = []
    for key, family in sorted(families.items()):
        revisions = sorted(family.values(), key=lambda entry: entry.revision)
        if len(revisions) != len(versions[key]):
            sys.exit(f"cudaTypedefs.h has versions {versions[key]} for {sorted(family)} in cuda.h")
        for entry, since in zip(revisions, sorted(versions[key])):
            entry.since = since
        entries += revisions
    return entries


def find_model(entry: Entry, modelled: list[Entry]) -> Entry | None:
    alike = [m for m in modelled if m.family == entry.family and m.types == entry.types]
    return min(alike, key=lambda model: abs(model.revision - entry.revision), default=None)


def write_source(headers: str, version: int, model_names: set[str]) -> None:
    everything = read_entries(headers)
    if unknown := model_names - {entry.symbol for entry in everything}:
        sys.exit(f"cuda.h does not declare these modelled calls: {sorted(unknown)}")
    modelled = [entry for entry in everything if entry.symbol in model_names]
    entries = [entry for entry in everything if entry.since <= version]

    print('#include "tests/sim/driver/entry.h"\nnamespace cudasim {\nnamespace api {')
    for entry in modelled:
        print(f"CUresult {entry.symbol}({', '.join(entry.parameters)});")
    print(f"}}\nconst int kBuiltVersion = {version};\nstatic const Entry kTable[] = {{")
    for entry in entries:
        address = f"reinterpret_cast<void*>(&::{entry.symbol})"
        per_thread = "true" if entry.twin else "false"
        print(f'{{"{entry.symbol}", "{entry.family}", {entry.since}, {per_thread}, {address}}},')
    print("};\nstd::span<const Entry> entries() { return kTable; }")
    print("const char* error_name(CUresult code) {\nswitch (code) {")
    for name in re.findall(r"\b(CUDA_SUCCESS|CUDA_ERROR_\w+)\s*=\s*\d", headers):
        print(f'case {name}: return "{name}";')
    print("}\nreturn nullptr;\n}\n}")

    print('#pragma GCC diagnostic ignored "-Wunused-parameter"')
    for index, entry in enumerate(entries):
        row = f"cudasim::kTable[{index}]"
        body = f"cudasim::enter_unmodelled({row})"
        if model := find_model(entry, modelled):
            call = f"cudasim::api::{model.symbol}({', '.join(entry.arguments)})"
            body = f"cudasim::enter({row}, [&] {{ return {call}; }})"
        print(f"CUresult {entry.symbol}({', '.join(entry.parameters)}) {{ return {body}; }}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", type=int, help="export nothing newer than this CUDA version")
    parser.add_argument("sources", nargs="+", type=Path)
    options = parser.parse_args()
    headers = sys.stdin.read()
    newest = re.search(r"#define CUDA_VERSION (\d+)", headers)
    if not newest:
        sys.exit("cuda.h was not found: run scripts/install-deps.sh")
    sources = "".join(path.read_text() for path in options.sources)
    models = set(re.findall(r"^CUresult (cu[A-Z]\w+)\(", sources, re.MULTILINE))
    write_source(headers, options.version or int(newest[1]), models)


if __name__ == "__main__":
    main()
