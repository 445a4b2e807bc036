"""Runs the Python tests in a copy of the tree that is built with AddressSanitizer and UBSan."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

root = Path(__file__).resolve().parent.parent
copy = root / "build" / "sanitized"
shutil.copytree(
    root, copy, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "build", "*.so")
)

flags = "-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all"
build = {**os.environ, "CC": "gcc", "SEQUENCEPROCESSING_CFLAGS": flags, "LDFLAGS": flags}
subprocess.run(
    [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"],
    cwd=copy,
    env=build,
    check=True,
)

libraries = [
    subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
    for name in ("libasan.so", "libstdc++.so")
]
run = {
    **os.environ,
    "PYTHONPATH": str(copy),
    "PYTHONMALLOC": "malloc",
    "LD_PRELOAD": " ".join(libraries),
    # Python leaks by design at exit; the C tests look for our own leaks.
    "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
}
command = [sys.executable, "-m", "pytest", "--capture=sys", "-m", "not heavy", *sys.argv[1:]]
sys.exit(subprocess.run(command, cwd=copy, env=run).returncode)
