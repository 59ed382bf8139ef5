"""Compiles gpushim for a wheel, whose data folder is then the tree that `make install` makes.

WHEEL_TOOLCHAIN names the conda environment to compile with, and WHEEL_BUILD the build folder.
"""

from __future__ import annotations

import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Linked statically, made only of headers or renamed, so no file in the wheel leads to them.
COMPILED_IN = ("fmt", "cli11", "nlohmann_json", "libunwind", "gcc_impl_")

PROBE = """
#if !defined(__clang__) && __GNUC__ < 12
#error The compiler is too old.
#endif
#if !(__has_include(<CLI/CLI.hpp>) && __has_include(<elfutils/libdwfl.h>) && \\
      __has_include(<fmt/core.h>) && __has_include(<libunwind.h>) && \\
      __has_include(<nlohmann/json.hpp>) && __has_include(<zlib.h>))
#error A library is missing.
#endif
"""

NO_TOOLCHAIN = """
gpushim: building from source needs one of these, and neither could be had:
  - conda-forge within reach, to fetch a compiler and the libraries without root
  - GCC 12 or newer, make and the libraries. On Debian or Ubuntu, as root:
    apt-get install g++ make libunwind-dev libdw-dev libfmt-dev libcli11-dev \\
      nlohmann-json3-dev zlib1g-dev
A wheel from `make wheel` needs nothing.
"""


def machine_can_compile() -> bool:
    compiler = shlex.split(os.environ.get("CXX") or "g++")
    if not (shutil.which(compiler[0]) and shutil.which("make")):
        return False
    command = [*compiler, "-E", "-x", "c++", "-"]
    probe = subprocess.run(command, input=PROBE.encode(), capture_output=True, check=False)
    return probe.returncode == 0


def find_toolchain(root: Path) -> Path | None:
    """Nothing stands for the machine's own compiler and libraries."""
    if named := os.environ.get("WHEEL_TOOLCHAIN"):
        return Path(named)
    if machine_can_compile():
        return None
    # pip's isolation of the build would hide pip itself, which the script may need.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if subprocess.call([root / "scripts" / "make-env.sh", "manylinux"], env=environment) != 0:
        sys.exit(NO_TOOLCHAIN)
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache) / "gpushim" / "envs" / "manylinux"


def licences(toolchain: Path, tree: Path) -> dict[str, str]:
    """Maps the licence files of all that the tree holds to their names in the wheel."""
    bundled = {f"lib/{library.name}" for library in tree.rglob("*.so.*")}
    found = {}
    for record in sorted((toolchain / "conda-meta").glob("*.json")):
        package = json.loads(record.read_text(encoding="utf-8"))
        if not package["name"].startswith(COMPILED_IN) and bundled.isdisjoint(package["files"]):
            continue
        unpacked = Path(package["extracted_package_dir"])
        folders = [unpacked / "info" / "licenses", unpacked / "share" / "licenses"]
        files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
        if not files:
            sys.exit(f"gpushim: found no licence in {unpacked}; remove {toolchain} and try again")
        for file in files:
            found[str(file)] = f"licenses/{package['name']}-{package['version']}/{file.name}"
    # The LGPL and GCC's exception both are additions to the GPL, whose text they leave out.
    gpl = Path("/usr/share/common-licenses/GPL-3")
    if gpl.exists():
        found[str(gpl)] = "licenses/GPL-3.0"
    return found


class CompileHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        toolchain = find_toolchain(root)
        default_build = f"build/{'manylinux' if toolchain else 'wheel'}"
        build = os.environ.get("WHEEL_BUILD") or default_build
        environment = dict(os.environ)
        if toolchain:
            tools = [toolchain / f"{platform.machine()}-conda-linux-gnu" / "bin", toolchain / "bin"]
            environment["PATH"] = os.pathsep.join([*map(str, tools), os.environ["PATH"]])
            launcher = "ccache " if shutil.which("ccache") else ""
            environment["CXX"] = f"{launcher}{platform.machine()}-conda-linux-gnu-g++"
        headers = metadata.distribution("nvidia-cuda-runtime").locate_file("nvidia/cu13/include")
        jobs = os.environ.get("JOBS") or min(len(os.sched_getaffinity(0)), 16)
        settings = [f"BUILD={build}", f"TOOLCHAIN={toolchain or ''}", f"CUDA_INCLUDE={headers}"]
        command = ["make", f"-j{jobs}", "wheel-tree", f"PYTHON={sys.executable}", *settings]
        subprocess.run(command, cwd=root, env=environment, check=True)

        tree = root / build / "tree"
        build_data["shared_data"] = {
            str(file): str(file.relative_to(tree)) for file in tree.rglob("*") if file.is_file()
        }
        build_data["extra_metadata"] = licences(toolchain, tree) if toolchain else {}
        build_data["pure_python"] = False
        # auditwheel makes it manylinux, once it has checked that this is true.
        build_data["tag"] = f"py3-none-linux_{platform.machine()}"
