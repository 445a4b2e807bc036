"""Builds a wheel for another system, on Linux, with nothing of that system but what Zig brings.

    python packaging/cross.py PLATFORM_TAG ZIG_TARGET STAGING DIST

The compiled objects stay in STAGING/objects.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import abi3info
from abi3info.models import PyVersion

OLDEST_PYTHON = PyVersion(3, 9)
OPTIONS = """
[build]
build_base = {staging}
build_temp = {staging}/objects
[egg_info]
egg_base = {staging}
[build_ext]
include_dirs = {staging}/python
library_dirs = {staging}/python
[bdist_wheel]
plat_name = {tag}
"""


def run(*arguments: str | Path, **environment: str | Path) -> None:
    subprocess.run(
        [sys.executable, "-m", *arguments], env={**os.environ, **environment}, check=True
    )


def imitate_python(folder: Path) -> None:
    """This Python's headers, made to suit any system, and the import library of python3.dll."""
    shutil.copytree(sysconfig.get_path("include"), folder)
    shutil.copy("packaging/pyconfig.h", folder)
    exports = [
        f"{entry.symbol.name} {kind}"
        for kind, entries in (("", abi3info.FUNCTIONS), ("DATA", abi3info.DATAS))
        for entry in entries.values()
        if entry.added <= OLDEST_PYTHON
    ]
    listing = folder / "python3.def"
    listing.write_text("\n".join(["LIBRARY python3.dll", "EXPORTS", *exports, ""]), "ascii")
    run("ziglang", "dlltool", "-m", "i386:x86-64", "-d", listing, "-l", folder / "python3.lib")


def build_wheel(tag: str, target: str, staging: Path, dist: Path) -> None:
    """From an empty `staging`, so that no stale file ships. Zig keeps its own cache of objects."""
    shutil.rmtree(staging, ignore_errors=True)
    imitate_python(staging / "python")
    options = staging / "options.cfg"
    options.write_text(OPTIONS.format(tag=tag, staging=staging), "utf-8")
    run(
        *("pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation", "--wheel-dir", dist, "."),
        DIST_EXTRA_CONFIG=options,
        SEQUENCEPROCESSING_ZIG_TARGET=target,
    )


if __name__ == "__main__":
    tag, target, staging, dist = sys.argv[1:]
    build_wheel(tag, target, Path(staging), Path(dist))
