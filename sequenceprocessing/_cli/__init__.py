"""The command line. Each command is a module with `add_arguments(parser)` and `run(arguments)`."""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import NoReturn

import sequenceprocessing as sp

from .._platform import system
from . import (
    demo,
    distil,
    embed,
    evaluate,
    extract,
    info,
    rerank,
    serve,
    suggest,
    tag,
    train,
    zero_shot,
)
from .output import PROGRAM, complain

COMMANDS = {
    "train": train,
    "zero-shot": zero_shot,
    "suggest": suggest,
    "distil": distil,
    "evaluate": evaluate,
    "tag": tag,
    "extract": extract,
    "embed": embed,
    "rerank": rerank,
    "serve": serve,
    "demo": demo,
    "info": info,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog=PROGRAM, description="Train and run sequence models on a CPU.")
    parser.add_argument("--version", action="version", version=sp.__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        own = commands.add_parser(name, help=command.run.__doc__, description=command.run.__doc__)
        own.set_defaults(run=command.run)
        command.add_arguments(own)
        own.add_argument("--threads", type=int, help="by default, all that this process may use")
    return parser


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    return str(error) or "out of memory"


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which is to unwind and clean up as Ctrl-C does."""


@contextlib.contextmanager
def _stopping_cleanly() -> Iterator[None]:
    def stop(*_: object) -> NoReturn:
        raise _Terminated

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(system.STOP_SIGNAL) != signal.SIG_DFL:
        yield  # whoever runs us has a plan of their own
        return
    signal.signal(system.STOP_SIGNAL, stop)
    try:
        yield
    finally:
        signal.signal(system.STOP_SIGNAL, signal.SIG_DFL)


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):  # the same bytes, whatever the locale or the system
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    arguments = _parser().parse_args(argv)
    try:
        if arguments.threads is not None:
            sp.set_num_threads(arguments.threads)
        with _stopping_cleanly(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain("warning", str(message))
            arguments.run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt as interrupt:
        print(f"{PROGRAM}: interrupted", file=sys.stderr)
        return 143 if isinstance(interrupt, _Terminated) else 130
    except (OSError, ValueError, TypeError, ImportError, MemoryError) as error:
        if system.is_broken_pipe(error):  # the reader has had enough, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        complain("error", _describe(error))
        return 1
    return 0
