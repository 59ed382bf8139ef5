"""Installs conda-forge's micromamba in a folder, with conda's own library py-rattler."""

import argparse
import asyncio
from pathlib import Path

import rattler


async def install(spec: str, folder: Path, cache: Path) -> None:
    packages = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=cache),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(packages, folder, cache_dir=cache, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", help="such as micromamba=2.9.0")
    parser.add_argument("folder", type=Path)
    parser.add_argument("cache", type=Path, help="for the downloads")
    options = parser.parse_args()
    asyncio.run(install(options.spec, options.folder, options.cache))


if __name__ == "__main__":
    main()
