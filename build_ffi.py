"""Builds the native module. Its declarations are cut out of the public headers."""

import os
import re
import sys
import sysconfig
from pathlib import Path

from cffi import FFI

ROOT = Path(__file__).resolve().parent
SOURCE = ROOT / "csrc"
BRIDGE = ["sequenceprocessing/_bridge/calls.c", "sequenceprocessing/_bridge/memo.c"]
OF_BRIDGE = """
void python_install_calls(uintptr_t, uintptr_t);
int python_recall(const char*, int64_t, const int32_t*, uint32_t,
                  const int32_t*, int64_t*, int64_t*);
"""

# The Operation of every function that is written in Python.
CALLBACKS = """
extern "Python" Status python_shape(const void* function, Signature* signature);
extern "Python" Status python_forward(const void* function, const Call* call);
extern "Python" Status python_gradient(const void* function, const Call* call);
"""

FLAGS = ["-std=c11", "-O2", "-g0", "-fvisibility=hidden", "-pthread"]
FLAGS += ["-ffp-contract=fast", "-fno-math-errno", "-Wno-psabi"]

if sys.platform == "darwin":
    EXPORTS = "-Wl,-exported_symbol,_PyInit__native"
else:
    EXPORTS = "-Wl,--version-script=packaging/exports.map"


def declarations() -> str:
    umbrella = (SOURCE / "sequenceprocessing.h").read_text(encoding="utf-8")
    parts = []
    for header in re.findall(r'#include "(.+)"', umbrella):
        text = (SOURCE / header).read_text(encoding="utf-8")
        parts += re.findall(r"^BEGIN_PUBLIC$(.*?)^END_PUBLIC$", text, re.DOTALL | re.MULTILINE)
    return re.sub(r"\s*__attribute__\(\(.*\)\)", "", "".join(parts))


def files(pattern: str) -> "list[str]":
    return sorted(str(path.relative_to(ROOT)) for path in SOURCE.glob(pattern) if path.is_file())


ffi = FFI()
ffi.cdef(declarations() + CALLBACKS + OF_BRIDGE)
ffi.set_source(
    "sequenceprocessing._native",
    "".join(f'#include "{name}"\n' for name in BRIDGE),
    sources=files("**/*.c"),
    depends=[*files("**/*"), *BRIDGE],
    include_dirs=["csrc", "."],
    libraries=["m"],
    extra_compile_args=FLAGS + os.environ.get("SEQUENCEPROCESSING_CFLAGS", "").split(),
    extra_link_args=["-pthread", EXPORTS],
    py_limited_api=not sysconfig.get_config_var("Py_GIL_DISABLED"),
)
