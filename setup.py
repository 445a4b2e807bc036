import os
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class ParallelBuild(build_ext):
    """setuptools builds extensions side by side, but the sources of each one in turn."""

    def build_extension(self, ext: Extension) -> None:
        compiler: Any = self.compiler
        compile_in_turn = compiler.compile

        def compile_at_once(sources: "list[str]", **options: Any) -> "list[str]":
            with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
                return list(pool.map(lambda one: compile_in_turn([one], **options)[0], sources))

        compiler.compile = compile_at_once
        super().build_extension(ext)


# Free-threaded Python has no stable ABI, so there a wheel serves one version.
ABI = {} if sysconfig.get_config_var("Py_GIL_DISABLED") else {"py_limited_api": "cp39"}

setup(
    cffi_modules=["build_ffi.py:ffi"],
    cmdclass={"build_ext": ParallelBuild},
    options={"bdist_wheel": ABI},
)
