"""The arguments that name a model or a file, and the opening of both."""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, Callable, NamedTuple, TypeVar

from .._files.container import PRECISIONS
from .._models import open_model
from .._text.containers import holds_rows, unzipped
from .._text.formats import FORMATS
from .._text.layout import Layout, Request
from .._text.lines import read_lines, rejoined, suffix
from .._text.reading import CHOICES, as_names, read_blocks, read_whole
from .._text.sentences import MAX_FILE, Corpus, Sentence
from .features import Columns, attach, copied, read_copy
from .output import complain

T = TypeVar("T")
PIPE = "-"
_TABLES = {"csv": "csv", "tsv": "csv", **dict.fromkeys(("jsonl", "ndjson", "json"), "jsonl")}


def add_model(parser: argparse.ArgumentParser, **options: Any) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a model's file, a checkpoint's folder, or a name on the Hugging Face hub",
        **options,
    )
    parser.add_argument("--precision", choices=PRECISIONS, default="float32", help="of the weights")
    parser.add_argument("--revision", help="of a name on the hub: a branch, a tag or a commit")
    parser.add_argument("--max-length", type=int, help="the tokens that it reads at once")


def add_outside(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--outside", metavar="LABEL", help="a checkpoint's, for words in no span")


def model_of(name: str, kinds: Collection[str], **options: Any) -> Any:
    model = open_model(name, kinds=kinds, **options)
    if kinds and model.kind not in kinds:
        raise ValueError(f"{name}: expected a model of kind {' or '.join(kinds)}, got {model.kind}")
    return model


def chosen_model(arguments: argparse.Namespace, *kinds: str) -> Any:
    options = {name: getattr(arguments, name) for name in ("precision", "revision", "max_length")}
    options["outside"] = getattr(arguments, "outside", None)
    return model_of(arguments.model, kinds, **options)


def _column(text: str) -> int | str:
    return int(text) if text.removeprefix("-").isdecimal() else text


def names(text: str) -> dict[int, str] | None:
    return as_names([name.strip() for name in text.split(",")])


def add_layout(parser: argparse.ArgumentParser, words: bool = True, labels: bool = True) -> None:
    """With the options for a file of `words`, and for one whose `labels` are read."""
    group = parser.add_argument_group("layout", "By default, the file's content decides.")
    group.add_argument("--format", choices=FORMATS)
    group.add_argument("--text-column", type=_column, help="a name, or a number from 0")
    if words:
        group.add_argument("--pair-column", type=_column, help="of each pair's second text")
        group.add_argument(
            "--column", type=_column, help="of the labels, such as xpos or misc:name"
        )
        group.add_argument("--word-column", type=_column, help="where a row is a word")
        group.add_argument("--sentence-column", type=_column, help="that numbers the sentences")
        group.add_argument(
            "--feature-column",
            type=_column,
            action="append",
            help="with a feature of each word, such as upos; it may be repeated",
        )
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="a row of names")
    group.add_argument("--encoding", help="such as cp1252, if it is not UTF-8, UTF-16 or UTF-32")
    if labels:
        group.add_argument(
            "--label-names",
            type=names,
            metavar="NAME,...",
            help="of the labels 0, 1, ..., where the file has numbers",
        )
        group.add_argument("--label-separator", metavar="TEXT", help="between a text's labels")
        group.add_argument(
            "--offsets", choices=CHOICES["offsets"], help="what those of spans count"
        )
        group.add_argument("--nested", choices=CHOICES["nested"], help="which such spans to keep")


def request_of(arguments: argparse.Namespace, **known: Any) -> Request:
    given = {name: value for name, value in vars(arguments).items() if name in Request._fields}
    return Request(**{**given, **known})


@contextlib.contextmanager
def opened(path: str) -> Iterator[tuple[Any, str]]:
    """A binary stream, and its name in messages."""
    if path == PIPE:
        yield sys.stdin.buffer, "standard input"
    else:
        with open(path, "rb") as stream:
            yield stream, path


def corpus_at(
    path: str,
    arguments: argparse.Namespace,
    remembered: Any = None,
    features: Columns = (),
    pairs: bool = True,
) -> Corpus:
    """`features` are the columns whose values go with each word."""
    request = request_of(arguments, remembered=remembered, pairs=pairs)
    with opened(path) as (stream, source):
        if not features:
            return read_whole(stream, source, request)
        with copied(stream) as copy:
            corpus = read_copy(copy, source, request)
            others = attach(corpus, copy, source, request_of(arguments), features)
    for column, other in zip(features, others):
        if other == corpus:
            raise ValueError(
                f"{source}: column {column} holds the labels, so it cannot be a feature too; "
                "name the labels' with --column"
            )
    return corpus


def labelled_part(corpus: Corpus) -> tuple[Corpus, list[Sentence]]:
    """The sentences with labels, and those with none. A corpus with no label at all stays whole."""
    parts: tuple[list[Sentence], list[Sentence]] = ([], [])
    for sentence in corpus:
        parts[sentence.label is None and sentence.labels is None].append(sentence)
    if not all(parts):
        return corpus, []
    kept = Corpus(parts[0], corpus.path, corpus.format, column=corpus.column, layout=corpus.layout)
    return kept, [own for own in parts[1] if own.words]


def warn_of_unlabelled(corpus: Corpus, unlabelled: Sequence[Sentence], advice: str = "") -> None:
    if unlabelled:
        count = f"{len(unlabelled):,} of {len(corpus) + len(unlabelled):,} texts"
        first = f"the first on line {unlabelled[0].line}"
        complain("warning", f"{corpus.path}: {count} have no label, {first}; left out{advice}")


def add_stream(parser: argparse.ArgumentParser, holds: str) -> None:
    parser.add_argument(
        "file", metavar="FILE", nargs="?", default=PIPE, help=f"{holds}; by default, standard input"
    )
    parser.add_argument(
        "--batch-size", type=int, help="how many to read before answering; use 1 in a dialogue"
    )


def is_typed(arguments: argparse.Namespace) -> bool:
    return arguments.file == PIPE and sys.stdin.isatty()


def batch_size(arguments: argparse.Namespace, usual: int) -> int:
    size: int | None = arguments.batch_size
    if size is not None and size < 1:
        raise ValueError(f"--batch-size: expected at least 1, got {size}")
    return size or (1 if is_typed(arguments) else usual)


def groups(
    items: Iterable[T], count: int, size: Callable[[T], int], most: int
) -> Iterator[list[T]]:
    """Up to `count` items at a time, and fewer if their sizes come to more than `most`."""
    group = []
    total = 0
    for item in items:
        group.append(item)
        total += size(item)
        if len(group) == count or total > most:
            yield group
            group = []
            total = 0
    if group:
        yield group


class Document(NamedTuple):
    text: str
    fields: Callable[[], dict[str, Any]] = dict  # all that its record holds


def documents(
    stream: Any, source: str, arguments: argparse.Namespace, labels: str | None = None
) -> Iterator[Document]:
    """Each line, blank or not; or each record, if the arguments or the file say it has some.

    A column called `labels` is never taken for texts.
    """
    format = arguments.format
    if not holds_rows(stream):
        format = format or _TABLES.get(suffix(source))
        if format == "text" or (format is None and arguments.text_column is None):
            lines = read_lines(unzipped(stream, source), source, arguments.encoding, MAX_FILE)
            return (Document(line.text + line.blanks) for line in rejoined(lines))
    dialogue = getattr(arguments, "batch_size", None) == 1
    request = request_of(
        arguments,
        format=format,
        tagging=True,
        of_texts=True,
        dialogue=dialogue,
        remembered=labels,
        pairs=False,
    )
    layout, blocks = read_blocks(stream, source, request)
    warn_of_titles(source, layout)
    return (
        Document(" ".join(own.words) if own.text is None else own.text, block.fields)
        for block in blocks
        if (own := block.sentence) is not None
    )


def warn_of_titles(source: str, layout: Layout) -> None:
    """With no header below it, a title may as well be a row with empty cells."""
    if layout.titles and layout.text is not None and not layout.header:
        place = f"{source}: {layout.unit} {layout.titles[0]}"
        complain("warning", f"{place}: taken for a title, so it gets no answer; add a header")
