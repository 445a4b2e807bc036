"""Installs a wheel into another system's Python, and tests it there.

    python tests/systems/visit.py windows|aarch64 FOLDER WHEEL C_TESTS [--quick] [PYTEST OPTION ...]

Without --quick it downloads a checkpoint from the Hugging Face hub.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from guests import Aarch64, Windows

ROOT = Path(__file__).resolve().parents[2]
GUESTS = {"windows": Windows, "aarch64": Aarch64}
CHECKPOINT = "sentence-transformers/all-MiniLM-L6-v2"
PYTEST = ["-m", "pytest", "-q", "--disable-warnings", "-m", "not (heavy or source or smollm2)"]
QUICK = [
    "tests/test_platform.py",
    "tests/test_processes.py",
    "tests/bridge",
    "tests/files/test_container.py",
    "tests/files/test_programs.py",
    "tests/models/pretrained/test_kept_files.py",
    "tests/runtime/test_precision.py",
]


def copy_tests(copy):
    """Without the package's own folder, so that only the wheel can be imported."""
    shutil.rmtree(copy, ignore_errors=True)
    for name in ("tests", "docs", "examples"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("README.md", "pyproject.toml"):
        shutil.copy(ROOT / name, copy)


def exchange_files(guest, copy, *checkpoint):
    def host(*arguments, cwd):
        subprocess.run([sys.executable, *arguments], cwd=cwd, check=True)

    script = "tests/systems/exchange.py"
    for folder, writer, reader in (
        ("from the host", host, guest.python),
        ("from the guest", guest.python, host),
    ):
        writer(script, "write", folder, *checkpoint, cwd=copy)
        reader(script, "read", folder, *checkpoint, cwd=copy)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("system", choices=GUESTS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("c_tests", type=Path)
    parser.add_argument("--quick", action="store_true")
    arguments, options = parser.parse_known_args()
    guest = GUESTS[arguments.system](arguments.folder.resolve())
    copy = guest.folder / "copy"
    with guest:
        guest.run(*guest.launcher, arguments.c_tests.resolve(), cwd=ROOT)
        guest.install(arguments.wheel.resolve())
        copy_tests(copy)
        exchange_files(guest, copy, *([] if arguments.quick else [CHECKPOINT]))
        chosen = QUICK if arguments.quick else []
        left_out = [f"--deselect={name}" for name in guest.left_out]
        guest.python(*PYTEST, *chosen, *left_out, *options, cwd=copy)


if __name__ == "__main__":
    main()
