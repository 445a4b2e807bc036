"""From a pair of texts to one sequence of a checkpoint's tokens."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from ..._checkpoints.checkpoint import Description
from ..._text.chunks import Chunker
from ..._text.sentences import Pair
from .subwords import Subwords, Texts, Tokens

MOST_WINDOWS = 10_000  # of a pair of which both texts are long


class Pairs(Subwords):
    texts_in_sequence = 2

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self.gives_types = self.needs_types = description.types_pairs

    def encode(self, items: Sequence[Any]) -> list[Tokens]:
        examples = []
        for first, second in itertools.starmap(self._cutter.pair, items):
            ids, types = self._template.filled(first.ids, second.ids)
            offsets = [*first.offsets, *second.offsets]
            is_whole = first.is_whole and second.is_whole
            examples.append(Tokens(ids, [len(ids)], offsets, types, is_whole=is_whole))
        return examples

    def count(self, item: Any) -> int:
        if not isinstance(item, Pair):
            return Texts(self.description).count(item)
        return self._template.size + sum(map(self._cutter.count, item))

    def windows(self, item: Any, prompt: str) -> Iterator[Any]:
        """The shorter text stays whole beside each part of the longer, if it leaves half the room.

        Otherwise each part of one meets each part of the other.
        """
        room = self._cutter.room
        counts = [len(self._cutter.one(text).ids) for text in item]
        shorter = min(*counts, room // 2)
        shares = [shorter, room - shorter]
        sides = list(map(self._parts, item, shares[::-1] if counts[0] > counts[1] else shares))
        count = len(sides[0]) * len(sides[1])
        if count > max(MOST_WINDOWS, *map(len, sides)):
            raise ValueError(
                f"both texts of the pair {item.first[:40]!r} are long, and make {count:,} windows, "
                f"which is past the limit of {MOST_WINDOWS:,}"
            )
        return itertools.starmap(Pair, itertools.product(*sides))

    def _parts(self, text: str, room: int) -> list[str]:
        cutter = self._cutter._replace(room=room)
        if not room or cutter.one(text).is_whole:
            return [text]
        chunker = Chunker(cutter.starts, lambda part: cutter.count(part) <= room, room, 0)
        return [chunk.text for chunk in chunker.chunks(text)] or [""]


class TextsOrPairs(Texts):
    """For a finished checkpoint, which may have been trained on either."""

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self.gives_types = description.types_pairs
        self._pairs = Pairs(description)

    def encode(self, items: Sequence[Any]) -> list[Tokens]:
        examples = []
        for is_pair, run in itertools.groupby(items, lambda item: isinstance(item, Pair)):
            encode = self._pairs.encode if is_pair else super().encode
            examples += encode(list(run))
        for example in examples:
            example.types = example.types or [0] * len(example)
        return examples

    def count(self, item: Any) -> int:
        return self._pairs.count(item) if isinstance(item, Pair) else super().count(item)

    def windows(self, item: Any, prompt: str) -> Iterator[Any]:
        windows = self._pairs.windows if isinstance(item, Pair) else super().windows
        return windows(item, prompt)
