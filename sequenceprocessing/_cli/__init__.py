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
from . import demo

PROGRAM = "sequenceprocessing"
MODEL_OPTIONS: dict[str, dict[str, Any]] = {
    "encoder": {"choices": ENCODERS},
    **{
        name: {"type": int}
        for name in (
            "seed",
            "embedding_dim",
            "hidden_size",
            "num_layers",
            "num_heads",
            "dim_feedforward",
        )
    },
    "dropout": {"type": float},
    "learning_rate": {"type": float},
    "features": {"choices": ("all", "word")},
    "positions": {"choices": ("rotary", "sinusoidal")},
}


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

    train = command("train", _train)
    train.add_argument("train", metavar="TRAIN", help="a labelled corpus, or - for standard input")
    train.add_argument("--dev", help="a corpus on which to choose the best epoch")
    train.add_argument("--output", "-o", metavar="MODEL", required=True)
    train.add_argument("--resume", metavar="MODEL", help="go on from this model, with its settings")
    train.add_argument("--epochs", type=int, default=10)
    train.add_argument("--batch-size", type=int, default=32)
    for name, options in MODEL_OPTIONS.items():
        train.add_argument("--" + name.replace("_", "-"), **options)
    evaluate = command("evaluate", _evaluate)
    evaluate.add_argument("model", metavar="MODEL")
    evaluate.add_argument("test", metavar="TEST", help="a labelled corpus, or - for standard input")
    tag = command("tag", _tag)
    tag.add_argument("model", metavar="MODEL")
    tag.add_argument(
        "file", metavar="FILE", nargs="?", default="-", help="by default, standard input"
    )
    tag.add_argument(
        "--batch-size",
        type=int,
        help="sentences to read before answering; use 1, with --format, in a dialogue",
    )
    command("demo", _demonstrate, reads=False).add_argument("corpus", metavar="CORPUS", nargs="?")
    command("info", _info, reads=False).add_argument("model", metavar="MODEL", nargs="?")
    return parser


def _read(path: str, arguments: argparse.Namespace) -> sp.Corpus:
    source = "/dev/stdin" if path == "-" else path
    return sp.read_corpus(
        source, arguments.format, column=arguments.column, word_column=arguments.word_column
    )


def _report(facts: dict[str, Any], as_json: bool) -> None:
    lines = (
        f"{name.replace('_', ' ')}: {value}" for name, value in facts.items() if value is not None
    )
    print(json.dumps(facts, ensure_ascii=False) if as_json else "\n".join(lines))


def _new_model(corpus: sp.Corpus, arguments: argparse.Namespace) -> Labeller:
    settings = {
        name: getattr(arguments, name)
        for name in MODEL_OPTIONS
        if getattr(arguments, name) is not None
    }
    if arguments.resume:
        if settings:
            raise ValueError(
                f"--resume keeps the model's settings, so it cannot take {', '.join(settings)}"
            )
        return Labeller.load(arguments.resume)
    if 2 * sum(" " in word for s in corpus for word in s.words) > sum(map(len, corpus)):
        raise ValueError(
            f"{corpus.path}: most words hold spaces; "
            "to label whole sentences, use the <S> LABEL format"
        )
    if any(sentence.labels for sentence in corpus):
        return sp.Tagger(**settings)
    if any(sentence.label for sentence in corpus):
        return sp.Classifier(**settings)
    raise ValueError(f"{corpus.path}: no labels, reading it as {corpus.format}; try --format")


def _train(arguments: argparse.Namespace) -> None:
    """Train a tagger, or a classifier if the corpus has one label a sentence."""
    container.check_writable(arguments.output)
    for path in (arguments.train, arguments.dev):
        if path and os.path.realpath(path) == os.path.realpath(arguments.output):
            raise ValueError(f"{arguments.output}: the model would overwrite this corpus")
    corpus, dev = (
        _read(arguments.train, arguments),
        arguments.dev and _read(arguments.dev, arguments),
    )
    model, start = _new_model(corpus, arguments), time.perf_counter()
    model.fit(
        corpus, dev=dev, epochs=arguments.epochs, batch_size=arguments.batch_size, warm_start=True
    )
    model.save(arguments.output)
    facts = {
        "model": arguments.output,
        "kind": model._kind,
        "sentences": len(corpus),
        "labels": len(model.classes_),
        "seconds": round(time.perf_counter() - start, 1),
        "dev_score": round(max(epoch.dev_score or 0 for epoch in model.history_), 4)
        if dev
        else None,
    }
    _report(facts, arguments.json)


def _evaluate(arguments: argparse.Namespace) -> None:
    """Score a model on a labelled corpus."""
    model, corpus = Labeller.load(arguments.model), _read(arguments.test, arguments)
    scores = model.evaluate(corpus)
    if {label for s in corpus for label in s.labels or [s.label or ""]}.isdisjoint(model.classes_):
        print(
            f"{PROGRAM}: warning: the model knows none of these labels; try --column",
            file=sys.stderr,
        )
    print(json.dumps(scores.to_dict(), ensure_ascii=False) if arguments.json else scores)


def _groups(blocks: Iterable[Block], size: int) -> Iterator[list[Block]]:
    """Up to `size` blocks at a time, and fewer if they are long."""
    remaining = iter(blocks)
    for first in remaining:
        group, words = [first], len(first.sentence or ())
        for block in itertools.islice(remaining, size - 1):
            group.append(block)
            words += len(block.sentence or ())
            if words > 10_000:
                break
        yield group


def _tagged(model: Any, group: list[Block], as_json: bool) -> Iterator[str]:
    sentences = [block.sentence for block in group if block.sentence is not None]
    if not as_json:
        labels = iter(model.predict(sentences))
        for block in group:
            yield from block.write("O" if block.sentence is None else next(labels))
        return
    for sentence, found in zip(sentences, model.predict_with_confidence(sentences)):
        if isinstance(model, sp.Classifier):
            record = {"label": found[0], "confidence": round(found[1], 4)}
        else:
            record = {
                "labels": [label for label, _ in found],
                "confidences": [round(p, 4) for _, p in found],
            }
            if model.has_spans:
                record["spans"] = [span._asdict() for span in sp.metrics.spans(record["labels"])]
        yield json.dumps({"words": sentence.words, **record}, ensure_ascii=False)


def _tag(arguments: argparse.Namespace) -> None:
    """Label a file or a pipe as it streams by, and write it back in its own format."""
    model = Labeller.load(arguments.model)
    piped = arguments.file == "-"
    typed = piped and sys.stdin.isatty()
    size = (1 if typed else 256) if arguments.batch_size is None else arguments.batch_size
    if size < 1:
        raise ValueError(f"--batch-size: expected at least 1, got {size}")
    with contextlib.ExitStack() as stack:
        stream = sys.stdin.buffer if piped else stack.enter_context(open(arguments.file, "rb"))
        format = arguments.format or ("text" if typed else None)
        _, blocks = read_blocks(
            stream,
            "standard input" if piped else arguments.file,
            Request(format, arguments.column, arguments.word_column, tagging=True),
        )
        bar = stack.enter_context(
            progress_bar(sys.stderr.isatty() and not sys.stdout.isatty(), 0, unit=" words")
        )
        for group in _groups(blocks, size):
            sys.stdout.writelines(line + "\n" for line in _tagged(model, group, arguments.json))
            sys.stdout.flush()
            if bar is not None:
                bar.update(sum(len(block.sentence or ()) for block in group))


def _demonstrate(arguments: argparse.Namespace) -> None:
    """Train a small attention tagger, written from the simple functions."""
    demo.run(arguments.corpus)


def _info(arguments: argparse.Namespace) -> None:
    """Describe this installation, and a model if one is given."""
    facts = {
        "version": sp.__version__,
        "instruction_set": sp.instruction_set(),
        "threads": sp.get_num_threads(),
        "format_version": container.VERSION,
    }
    if arguments.model:
        model = Labeller.load(arguments.model)
        weights = sum(array.size for array in model.state_dict().values())
        facts.update(
            kind=model._kind, **model.get_params(), weights=weights, classes=model.classes_
        )
    _report(facts, arguments.json)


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
