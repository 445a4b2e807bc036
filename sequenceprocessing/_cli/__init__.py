"""The command line."""

from __future__ import annotations

import argparse
import contextlib
import io
import itertools
import json
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NoReturn

import sequenceprocessing as sp

from .._files import container
from .._models import Labeller
from .._models.settings import ENCODERS
from .._models.training import progress_bar
from .._text import Block, Request, read_blocks
from .._text.formats import FORMATS
from . import demo, evaluate, info, tag, train
from .common import PROGRAM
from .train import MODEL_OPTIONS


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


def _column(text: str) -> int | str:
    return int(text) if text.lstrip("-").isdecimal() else text


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog=PROGRAM, description="Train and run small sequence models on a CPU.")
    parser.add_argument("--version", action="version", version=sp.__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, action: Any, reads: bool = True) -> Any:
        own = commands.add_parser(name, help=action.__doc__, description=action.__doc__)
        own.set_defaults(action=action)
        own.add_argument("--threads", type=int, help="by default, all that this process may use")
        if action is not _demonstrate:
            own.add_argument("--json", action="store_true", help="write JSON")
        if reads:
            own.add_argument("--format", choices=FORMATS, help="by default, the content decides")
            own.add_argument(
                "--column",
                type=_column,
                help="of the labels: a number from 0, or a CoNLL-U name such as xpos",
            )
            own.add_argument("--word-column", type=_column, help="of the words, likewise")
        return own

    own = command("train", train.run)
    own.add_argument("train", metavar="TRAIN", help="a labelled corpus, or - for standard input")
    own.add_argument("--dev", help="a corpus on which to choose the best epoch")
    own.add_argument("--output", "-o", metavar="MODEL", required=True)
    own.add_argument("--resume", metavar="MODEL", help="go on from this model, with its settings")
    own.add_argument("--epochs", type=int, default=10)
    own.add_argument("--batch-size", type=int, default=32)
    for name, options in MODEL_OPTIONS.items():
        own.add_argument("--" + name.replace("_", "-"), **options)
    own = command("evaluate", evaluate.run)
    own.add_argument("model", metavar="MODEL")
    own.add_argument("test", metavar="TEST", help="a labelled corpus, or - for standard input")
    own = command("tag", tag.run)
    own.add_argument("model", metavar="MODEL")
    own.add_argument(
        "file", metavar="FILE", nargs="?", default="-", help="by default, standard input"
    )
    own.add_argument(
        "--batch-size",
        type=int,
        help="sentences to read before answering; use 1, with --format, in a dialogue",
    )
    command("demo", _demonstrate, reads=False).add_argument("corpus", metavar="CORPUS", nargs="?")
    command("info", info.run, reads=False).add_argument("model", metavar="MODEL", nargs="?")
    return parser


def _demonstrate(arguments: argparse.Namespace) -> None:
    """Train a small attention tagger, written from the simple functions."""
    demo.run(arguments.corpus)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        if arguments.threads is not None:
            sp.set_num_threads(arguments.threads)
        arguments.action(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print(f"{PROGRAM}: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (OSError, ValueError, TypeError, MemoryError) as error:
        named = isinstance(error, OSError) and error.filename is not None
        message = (
            f"{error.filename}: {error.strerror}"
            if isinstance(error, OSError) and named
            else str(error) or "out of memory"
        )
        print(f"{PROGRAM}: error: {' '.join(message.splitlines())}", file=sys.stderr)
        return 1
    return 0
