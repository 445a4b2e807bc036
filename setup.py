"""Compiles the native module: with the system's gcc or clang, or else with Zig's clang."""

import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))

NEEDS_COMPILER = """\
sequenceprocessing needs gcc or clang, and Python's headers, to build from source,
but `{command}` could not compile {probe}.
    Debian, Ubuntu:  apt install gcc python3-dev
    Fedora:          dnf install gcc python3-devel
    Alpine:          apk add gcc musl-dev python3-dev
    macOS:           xcode-select --install
To choose another compiler, set CC. A wheel needs none."""


def in_parallel(compile_one: Callable[[str], str], sources: "list[str]") -> "list[str]":
    """setuptools builds extensions side by side, but the sources of each one in turn."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        return list(pool.map(compile_one, sources))


class SystemBuild(build_ext):
    def build_extension(self, ext: Extension) -> None:
        self._check_compiler(ext)
        compiler: Any = self.compiler
        compile_in_turn = compiler.compile

        def compile_at_once(sources: "list[str]", **options: Any) -> "list[str]":
            return in_parallel(lambda one: compile_in_turn([one], **options)[0], sources)

        compiler.compile = compile_at_once
        super().build_extension(ext)

    def _check_compiler(self, ext: Extension) -> None:
        compiler: Any = self.compiler
        probe = "packaging/probe.c"
        try:
            compiler.compile([probe], self.build_temp, extra_postargs=ext.extra_compile_args)
        except (CCompilerError, ExecError, OSError):
            message = NEEDS_COMPILER.format(command=compiler.compiler_so[0], probe=probe)
            raise PlatformError(message) from None


class ZigBuild(build_ext):
    """For Windows, where MSVC lacks GNU C's vectors and gcc misaligns them; and for cross.py."""

    target = os.environ.get("SEQUENCEPROCESSING_ZIG_TARGET", "")

    def finalize_options(self) -> None:
        super().finalize_options()
        if self.target:
            return
        if sysconfig.get_platform() != "win-amd64" or IS_FREE_THREADED:
            raise PlatformError(
                "on Windows, sequenceprocessing needs a Python for x86-64 that is not "
                f"free-threaded, got {sys.version}"
            )
        self.target = "x86_64-windows-gnu"

    def get_ext_filename(self, fullname: str) -> str:
        suffix = ".pyd" if "windows" in self.target else ".abi3.so"
        return os.path.join(*fullname.split(".")) + suffix

    def build_extension(self, ext: Extension) -> None:
        flags = [f"-I{own}" for own in (*ext.include_dirs, *self.include_dirs)]
        flags += [*ext.extra_compile_args, "-fPIC"]
        if "windows" in self.target:
            flags.append("-DMS_WIN64")  # an older pyconfig.h says so only to MSVC
        sources = list(map(str, ext.sources))
        objects = in_parallel(lambda one: self._make(one + ".o", "-c", one, *flags), sources)
        destination = self.get_ext_fullpath(ext.name)
        flags = ["-shared", "-s", *objects, *self._link_flags()]
        module = self._make(os.path.basename(destination), *flags)
        self.mkpath(os.path.dirname(destination))
        self.copy_file(module, destination)

    def _make(self, name: str, *arguments: str) -> str:
        """Makes a file in the folder of objects, where the linker may leave others beside it."""
        path = Path(self.build_temp, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        zig = [sys.executable, "-m", "ziglang", "cc", "-target", self.target]
        subprocess.run([*zig, *arguments, "-o", path], check=True)
        return str(path)

    def _link_flags(self) -> "list[str]":
        """Without -rtlib=none, Zig's own memcpy and exp would take the place of the system's."""
        if "windows" in self.target:
            return [*(f"-L{own}" for own in self.library_dirs), "-lpython3"]
        if "macos" in self.target:
            return ["-rtlib=none", "-Wl,-undefined,dynamic_lookup", "-Wl,-dead_strip"]
        return ["-rtlib=none", "-Wl,--version-script=packaging/exports.map"]


setup(
    cffi_modules=["build_ffi.py:ffi"],
    cmdclass={"build_ext": ZigBuild if ZigBuild.target or os.name == "nt" else SystemBuild},
    # Free-threaded Python has no stable ABI, so there a wheel serves one version.
    options={"bdist_wheel": {} if IS_FREE_THREADED else {"py_limited_api": "cp39"}},
)
