"""From texts to a checkpoint's subword tokens."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..._bridge.arrays import Array
from ..._checkpoints.architectures.blocks import Inputs
from ..._checkpoints.checkpoint import Description
from ..._checkpoints.cutting import Cutter, Offsets, Template
from ..._runtime.graph import Graph
from ..._text.chunks import Chunk, Chunker
from ..network.long import Limited


class Tokens:
    """An item's tokens, as one sequence or several."""

    __slots__ = ("ids", "is_whole", "lengths", "offsets", "regrouped", "rows", "types")

    def __init__(
        self,
        ids: list[int],
        lengths: list[int],
        offsets: Offsets = (),
        types: Sequence[int] = (),
        rows: Sequence[int] = (),
        is_whole: bool = True,
    ) -> None:
        self.ids = ids
        self.lengths = lengths
        self.offsets = offsets  # where in its text each token that was read stands
        self.types = types
        self.rows = rows  # the places of the tokens whose vectors are wanted, if not all are
        self.is_whole = is_whole
        self.regrouped: Any = None  # a tagger's note, if its rows are not the item's own words

    def __len__(self) -> int:
        return len(self.ids)


class Prompted(str):
    """A text that starts with `prompt`."""

    prompt: str


def as_text(item: str | Sequence[str]) -> str:
    return item if isinstance(item, str) else " ".join(item)


def _packed(lists: list[Any]) -> Array:
    cells = lists[0] if len(lists) == 1 else list(itertools.chain.from_iterable(lists))
    return np.array(cells, np.int64)


class Subwords(Limited):
    """Its `gives_` flags say which of the optional `Inputs` a batch has."""

    gives_types = False
    needs_types = False  # they are not all 0
    gives_rows = False
    texts_in_sequence = 1
    dropped: int | None = None  # a token that the model is never given

    def __init__(self, description: Description) -> None:
        self.description = description
        self.limit = description.limit
        self.gives_positions = description.architecture.counts_from_padding
        self.gives_ones = description.readout.poolings == ("cls",) and not self.gives_rows
        self._tokenizer = description.tokenizer
        self._template = Template.of(self._tokenizer, *"a" * self.texts_in_sequence)
        room = description.limit - self._template.size
        self._cutter = Cutter(self._tokenizer, room, description.cut_side == "left")

    def prompted(self, prompt: str, texts: Iterable[str]) -> Iterator[str]:
        """Each text after the prompt, which must leave room for it."""
        room = self._cutter.room
        if 4 * len(prompt) >= room and len(self._cutter.one(prompt.rstrip()).ids) == room:
            raise ValueError(f"prompt: it fills all {room} tokens that the model reads of a text")
        return (prompt + text for text in texts) if prompt else iter(texts)

    def count(self, item: Any) -> int:
        return self.limit - self._cutter.room + self._cutter.count(as_text(item))

    def cut_ones(self, examples: Sequence[Any]) -> list[int]:
        return [place for place, own in enumerate(examples) if not own.is_whole]

    def is_within(self, text: str, limit: int) -> bool:
        return self.count(text) <= limit

    def chunks(
        self, text: str, limit: int, overlap: int = 0, prompts: Sequence[str] = ("",)
    ) -> Iterator[Chunk]:
        """Each has at most `limit` tokens, with the special ones and any of the prompts."""
        room = limit - max(map(self.count, prompts))
        if room < 1:
            raise ValueError(f"max_tokens: {limit} leaves no room beside {limit - room} others")
        if overlap >= room:
            raise ValueError(f"overlap: expected fewer than a chunk's {room} tokens, got {overlap}")

        def fits(chunk: str) -> bool:
            return all(self.is_within(prompt + chunk, limit) for prompt in prompts)

        return Chunker(self._cutter.starts, fits, room, overlap).chunks(text)

    def windows(self, item: Any, prompt: str) -> Iterator[Any]:
        chunks = self.chunks(as_text(item), self.limit, prompts=[prompt])
        return iter([chunk.text for chunk in chunks] or [""])

    def join(self, examples: Sequence[Any]) -> Any:
        """One example of several texts, so that they stay in one batch."""
        starts = itertools.accumulate(map(len, examples), initial=0)
        rows = [start + row for start, own in zip(starts, examples) for row in own.rows]
        ids = [token for own in examples for token in own.ids]
        is_whole = all(own.is_whole for own in examples)
        return Tokens(ids, list(map(len, examples)), rows=rows, is_whole=is_whole)

    def alone(self, token: int) -> Tokens:
        """An example of one token, such as a word's ending, which no text need give."""
        texts = [[token]] + [[]] * (self.texts_in_sequence - 1)
        ids, types = self._template.filled(*texts)
        return Tokens(ids, [len(ids)], types=types, rows=[len(self._template.special[0])])

    def declare(self, g: Graph) -> Inputs:
        def column(name: str, axis: str, given: bool = True) -> Any:
            return g.input(name, (axis,), dtype="int64") if given else None

        return Inputs(
            column("ids", "tokens"),
            column("lengths", "sequences"),
            column("positions", "tokens", self.gives_positions),
            column("types", "tokens", self.gives_types),
            column("ones", "sequences", self.gives_ones),
            column("firsts", "rows", self.gives_rows),
            column("words", "sentences", self.gives_rows),
        )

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
            batch["types"] = _packed([example.types for example in examples])
        if self.gives_rows:
            batch["words"] = np.array([len(example.rows) for example in examples], np.int64)
            batch["firsts"] = _packed([example.rows for example in examples])
            if len(examples) > 1:
                sizes = np.array([len(example) for example in examples])
                batch["firsts"] += np.repeat(np.cumsum(sizes) - sizes, batch["words"])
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
        opening, closing = self._template.special
        examples = []
        for item in items:
            cut = self._cutter.one(as_text(item))
            ids = opening + cut.ids + closing
            examples.append(Tokens(ids, [len(ids)], cut.offsets, is_whole=cut.is_whole))
        return examples


class TextsPastPrompts(Texts):
    """A prompt is read, but neither it nor the opening token before it is pooled."""

    gives_rows = True

    def prompted(self, prompt: str, texts: Iterable[str]) -> Iterator[str]:
        for text in map(Prompted, super().prompted(prompt, texts)):
            text.prompt = prompt
            yield text

    def encode(self, items: Sequence[Any]) -> list[Tokens]:
        prompts = [getattr(item, "prompt", "") for item in items]
        distinct = list(set(prompts) - {""})
        closing = bool(self._template.special[-1])
        skipped = {
            own: len(found) - closing for own, found in zip(distinct, super().encode(distinct))
        }
        examples = super().encode(items)
        for example, prompt in zip(examples, prompts):
            example.rows = range(skipped.get(prompt, 0), len(example))
        return examples

    def collate(
        self, examples: Sequence[Tokens], rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        """The rows are counted for each sequence, of which an example in training has several."""
        batch = super().collate(examples)
        sequences = np.searchsorted(np.cumsum(batch["lengths"]), batch["firsts"], side="right")
        return {**batch, "words": np.bincount(sequences, minlength=len(batch["lengths"]))}
