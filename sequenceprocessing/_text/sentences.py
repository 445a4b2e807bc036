"""Sentences, corpora, and the limits on their size."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, overload

from .._bridge.arguments import as_instance
from .labels import Label, as_label, as_label_set, as_labels, is_label_set
from .schemes import Span

MAX_WORDS = 100_000  # in a sentence
MAX_LINE = 1_000_000  # characters
MAX_FILE = 2**30  # bytes of a corpus that is read whole


class CorpusError(ValueError):
    """A corpus file is broken or ambiguous. The message has the file, the line and the cause."""


def as_strings(items: Any, name: str) -> list[str]:
    """A list of strings from any ordered collection of them, but not from one string."""
    if type(items) is not list:
        if isinstance(items, (str, bytes, set, frozenset, dict)) or not isinstance(items, Iterable):
            raise TypeError(
                f"{name}: expected a list of strings, got {type(items).__name__} {items!r:.40}"
            )
        items = list(items)
    try:
        "".join(items)  # the quickest check of every item
    except TypeError:
        wrong = next(item for item in items if not isinstance(item, str))
        raise TypeError(f"{name}: expected strings, got {wrong!r:.40}") from None
    return items  # type: ignore[no-any-return]


class Pair(NamedTuple):
    """Two texts that a model reads together, such as a premise and a hypothesis."""

    first: str
    second: str


class Sentence:
    """`words`; a label for each in `labels`, or None; and one for the whole in `label`, or None.

    `label` is a list if a text may have several. `text` is the raw text, where the file has it.
    `spans` are those of its characters, where the labels were given so, and otherwise None.
    A row of two texts has them in `pair`, the words of both, and any further texts in `negatives`.
    """

    __slots__ = ("label", "labels", "line", "negatives", "pair", "spans", "text", "words")

    def __init__(
        self,
        words: Sequence[str],
        labels: Sequence[Label] | None = None,
        label: Label | None = None,
        *,
        line: int | None = None,
        text: str | None = None,
    ) -> None:
        self.words = as_strings(words, "words")
        self.labels = None if labels is None else as_labels(labels, "labels")
        if label is not None:
            label = (as_label_set if is_label_set(label) else as_label)(label, "label")
        self.label: Label | None = label
        self.line = line  # where it starts in its file
        self.text = None if text is None else as_instance(text, "text", str)
        self.spans: list[Span] | None = None
        self.pair: Pair | None = None
        self.negatives: tuple[str, ...] = ()
        if self.labels is not None and len(self.labels) != len(self.words):
            raise ValueError(
                f"expected a label for each of {len(self.words)} words, got {len(self.labels)}"
            )

    def __len__(self) -> int:
        return len(self.words)

    def __eq__(self, other: object) -> bool:
        fields = ("words", "labels", "label", "pair", "negatives")
        return isinstance(other, Sentence) and all(
            getattr(self, f) == getattr(other, f) for f in fields
        )

    def __repr__(self) -> str:
        given = [
            f"{name}={getattr(self, name)!r}"
            for name in ("labels", "label")
            if getattr(self, name) is not None
        ]
        return f"Sentence({', '.join([repr(self.words), *given])})"


class Corpus(Sequence[Sentence]):
    """The sentences of a file, with its `path` and `format`. Slices and sums are corpora too.

    `column` is the name or number of the labels' column, which a model remembers, and `layout`
    says in a line how the file was understood.
    """

    def __init__(
        self,
        sentences: Iterable[Sentence],
        path: str | None = None,
        format: str | None = None,
        *,
        column: int | str | None = None,
        layout: str | None = None,
    ) -> None:
        self._sentences = list(sentences)
        self.path = path
        self.format = format
        self.column = column
        self.layout = layout

    def __len__(self) -> int:
        return len(self._sentences)

    def __iter__(self) -> Iterator[Sentence]:
        return iter(self._sentences)

    @overload
    def __getitem__(self, index: int) -> Sentence: ...
    @overload
    def __getitem__(self, index: slice) -> Corpus: ...
    def __getitem__(self, index: int | slice) -> Sentence | Corpus:
        if isinstance(index, slice):
            part = self._sentences[index]
            return Corpus(part, self.path, self.format, column=self.column, layout=self.layout)
        return self._sentences[index]

    def __add__(self, other: Iterable[Sentence]) -> Corpus:
        agreed = getattr(other, "column", self.column) == self.column
        return Corpus([*self, *other], column=self.column if agreed else None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (Corpus, list)) and self._sentences == list(other)

    def __repr__(self) -> str:
        source = f" from {self.path!r}" if self.path else ""
        return f"<Corpus of {len(self)} sentences, {sum(map(len, self))} words{source}>"
