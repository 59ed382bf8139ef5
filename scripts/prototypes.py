"""The driver's functions, as NVIDIA's preprocessed headers declare them."""

from __future__ import annotations

import re
from dataclasses import dataclass


@dataclass
class Prototype:
    # For cuMemcpyHtoD_v2_ptds: that, cuMemcpyHtoD, 2 and _ptds.
    symbol: str
    family: str
    revision: int
    twin: str
    parameters: list[str]

    @property
    def arguments(self) -> list[str]:
        return [re.findall(r"\w+", parameter)[-1] for parameter in self.parameters]

    @property
    def types(self) -> list[str]:
        return [re.sub(r"\w+$|\s", "", parameter) for parameter in self.parameters]

    @property
    def stream(self) -> str | None:
        pairs = zip(self.types, self.arguments)
        return next((name for kind, name in pairs if kind == "CUstream"), None)


def read_prototypes(headers: str) -> list[Prototype]:
    """In the order of their symbols."""
    pattern = r"CUresult\s+((cu\w+?)(?:_v(\d+))?(_pt..)?)\s*\(([^)]*)\)\s*;"
    found = {}
    for symbol, family, revision, twin, text in re.findall(pattern, headers):
        parameters = [" ".join(p.split()) for p in text.split(",") if p.strip() not in ("", "void")]
        found[symbol] = Prototype(symbol, family, int(revision or 1), twin, parameters)
    return [found[symbol] for symbol in sorted(found)]
