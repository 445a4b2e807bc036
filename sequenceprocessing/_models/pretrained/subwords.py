"""From texts, pairs of texts or words to a checkpoint's subword tokens."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._bridge.arrays import Array
from ..._checkpoints.architectures.blocks import Inputs
from ..._checkpoints.checkpoint import Description
from ..._checkpoints.tokenizer import Template
from ..._runtime.graph import Graph
from ..network.parts import Featurizer

Offsets = Sequence[tuple[int, int]]


class Tokens:
    """An item's tokens, as one sequence or several."""

    __slots__ = ("ids", "lengths", "marks", "offsets")

    def __init__(
        self, ids: list[int], lengths: list[int], marks: Sequence[int] = (), offsets: Offsets = ()
    ) -> None:
        self.ids = ids
        self.lengths = lengths
        self.marks = marks  # a pair's token types, or the place of each word's first token
        self.offsets = offsets  # where in its text each token that was read stands

    def __len__(self) -> int:
        return len(self.ids)

    def __add__(self, other: Tokens) -> Tokens:
        return Tokens(self.ids + other.ids, self.lengths + other.lengths)


def _packed(lists: list[Any]) -> Array:
    cells = lists[0] if len(lists) == 1 else list(itertools.chain.from_iterable(lists))
    return np.array(cells, np.int64)


class Subwords(Featurizer):
    """It cuts and wraps a text's tokens itself, so that the tokenizer is never changed."""

    gives_types = False
    gives_words = False

    def __init__(self, description: Description) -> None:
        self.description = description
        self.gives_positions = description.architecture.counts_from_padding
        self.gives_ones = description.readout.poolings == ("cls",)
        self._tokenizer = description.tokenizer
        self._template = Template.of(self._tokenizer, "a")
        self._room = description.limit - self._template.size

    def declare(self, g: Graph) -> Inputs:
        def column(name: str, axis: str, given: bool = True) -> Any:
            return g.input(name, (axis,), dtype="int64") if given else None

        return Inputs(
            column("ids", "tokens"),
            column("lengths", "sequences"),
            column("positions", "tokens", self.gives_positions),
            column("types", "tokens", self.gives_types),
            column("ones", "sequences", self.gives_ones),
            column("firsts", "rows", self.gives_words),
            column("words", "sentences", self.gives_words),
        )

    def _kept(self, count: int) -> slice:
        is_left = self.description.cut_side == "left" and count
        return slice(-count, None) if is_left else slice(count)

    def _tokenize(self, text: Any, **options: bool) -> Any:
        """A text at a time: the tokenizer's batches would start threads of its own."""
        try:
            return self._tokenizer.encode(text, add_special_tokens=False, **options)
        except (TypeError, UnicodeError):
            raise ValueError(
                f"the text {text!r:.80} holds a lone surrogate, which is not Unicode text"
            ) from None

    def collate(
        self, examples: Sequence[Tokens], rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        ids = _packed([example.ids for example in examples])
        lengths = _packed([example.lengths for example in examples])
        batch = {"ids": ids, "lengths": lengths}
        if self.gives_positions:
            batch["positions"] = _positions(ids, lengths, self.description.architecture.padding)
        if self.gives_ones:
            batch["ones"] = np.ones(len(lengths), np.int64)
        if self.gives_types:
            batch["types"] = _packed([example.marks for example in examples])
        return batch


def _positions(ids: Array, lengths: Array, padding: int) -> Array:
    """RoBERTa's: from padding + 1 in each sequence, not counting a padding token in the text."""
    real = ids != padding
    counts = np.cumsum(real)
    before = (counts - real)[np.cumsum(lengths) - lengths]
    positions: Array = (counts - np.repeat(before, lengths)) * real + padding
    return positions


class Texts(Subwords):
    """A text, or a list of words, is one sequence, cut at the limit."""

    def encode(self, items: Sequence[Any]) -> list[Tokens]:
        kept = self._kept(self._room)
        opening, closing = self._template.special
        examples = []
        for item in items:
            encoding = self._tokenize(item if isinstance(item, str) else " ".join(item))
            ids = opening + encoding.ids[kept] + closing
            examples.append(Tokens(ids, [len(ids)], (), encoding.offsets[kept]))
        return examples


class Pairs(Subwords):
    """Two texts are one sequence. The longer is cut first."""

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self.gives_types = description.architecture.types_pairs
        self._template = Template.of(self._tokenizer, "a", "a")
        self._room = description.limit - self._template.size

    def encode(self, items: Sequence[Any]) -> list[Tokens]:
        return [self._joined(*map(self._tokenize, pair)) for pair in items]

    def _joined(self, first: Any, second: Any) -> Tokens:
        shorter = min(len(first), len(second), self._room // 2)
        counts = [shorter, self._room - shorter][:: -1 if len(first) > len(second) else 1]
        one, two = map(self._kept, counts)
        ids, types = self._template.filled(first.ids[one], second.ids[two])
        return Tokens(ids, [len(ids)], types, first.offsets[one] + second.offsets[two])


class Words(Subwords):
    """A sentence is as many overlapping windows as it needs. A word is its first token."""

    gives_words = True

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        unknown = description.special.get("unk_token")
        stand_ins = [*self._template.special[-1], description.architecture.padding]
        self._unknown = stand_ins[0] if unknown is None else self._tokenizer.token_to_id(unknown)

    def encode(self, items: Sequence[Any]) -> list[Tokens]:
        return [self._windows(*self._pieces(words)) for words in items]

    def _pieces(self, words: Sequence[str]) -> tuple[list[int], list[int]]:
        """The pieces, and where each word starts. A word that has none is the unknown token."""
        encoding = self._tokenize(list(words), is_pretokenized=True)
        own: list[list[int]] = [[] for _ in words]
        for token, word in zip(encoding.ids, encoding.word_ids):
            own[word].append(token)
        ids: list[int] = []
        starts = []
        for pieces in own:
            starts.append(len(ids))
            ids += pieces or [self._unknown]
        return ids, starts

    def _windows(self, pieces: list[int], starts: list[int]) -> Tokens:
        """Windows share at least a quarter, and each answers for its half of what they share."""
        room = min(self._room, len(pieces))
        last = len(pieces) - room
        begins = [*range(0, last, max(room - room // 4, 1)), last]
        opening, closing = self._template.special
        ids: list[int] = []
        firsts: list[int] = []
        for begin, following in itertools.zip_longest(begins, begins[1:]):
            border = len(pieces) if following is None else (begin + room + following) // 2
            owned = starts[len(firsts) : bisect.bisect_left(starts, border)]
            firsts += [len(ids) + len(opening) + start - begin for start in owned]
            ids += opening + pieces[begin : begin + room] + closing
        return Tokens(ids, [room + self._template.size] * len(begins), firsts)

    def collate(
        self, examples: Sequence[Tokens], rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        batch = super().collate(examples)
        batch["words"] = np.array([len(example.marks) for example in examples], np.int64)
        batch["firsts"] = _packed([example.marks for example in examples])
        if len(examples) > 1:
            sizes = np.array([len(example) for example in examples])
            batch["firsts"] += np.repeat(np.cumsum(sizes) - sizes, batch["words"])
        return batch
