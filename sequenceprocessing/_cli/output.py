"""What the commands print, and where they may write."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

from .._feedback import progress_bar
from .._files.replacing import check_writable
from .._text.formats.blocks import as_json

PROGRAM = "sequenceprocessing"


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="write JSON")


def complain(severity: str, message: str) -> None:
    print(f"{PROGRAM}: {severity}: {' '.join(message.splitlines())}", file=sys.stderr)


def report(facts: dict[str, Any], in_json: bool) -> None:
    known = {name.replace("_", " "): value for name, value in facts.items() if value is not None}
    print(as_json(facts) if in_json else "\n".join(f"{k}: {v}" for k, v in known.items()))


def answer(lines: Iterable[str]) -> None:
    """Writes lines at once, since whoever sent the input may be waiting for them."""
    sys.stdout.writelines(line + "\n" for line in lines)
    sys.stdout.flush()


def counter(unit: str) -> AbstractContextManager[Any]:
    """A running count on the terminal, unless the answers go there too; or None."""
    return progress_bar(sys.stderr.isatty() and not sys.stdout.isatty(), 0, unit=unit)


def check_output(path: str, what: str, others: Iterable[str | None]) -> None:
    """Fails before the work, if `path` cannot be written or is one of the command's other files."""
    check_writable(path)
    for other in others:
        if other and os.path.realpath(other) == os.path.realpath(path):
            raise ValueError(f"{path}: {what} would overwrite this file, which is needed too")
