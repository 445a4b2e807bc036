"""Texts that are longer than a model reads: cut with a warning, refused, or read in windows."""

from __future__ import annotations

import itertools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Callable, NamedTuple

import numpy as np

from ..._bridge.arguments import as_choice
from ..._bridge.arrays import Array
from ..._feedback import TruncationWarning, warn
from .network import ITEMS_AT_ONCE, Network
from .parts import Featurizer

WAYS = ("cut", "error", "windows")

Merge = Callable[[Array, Array], Array]  # one row, from the windows' rows and counts of tokens


class Limited(Featurizer):
    """A featurizer that reads at most `limit` tokens of an item."""

    limit: int

    @abstractmethod
    def prompted(self, prompt: str, texts: Iterable[str]) -> Iterator[str]: ...

    @abstractmethod
    def count(self, item: Any) -> int:
        """Its tokens before any cut, with the special ones."""

    @abstractmethod
    def cut_ones(self, examples: Sequence[Any]) -> list[int]:
        """The places of those that lost tokens."""

    @abstractmethod
    def windows(self, item: Any, prompt: str) -> Iterator[Any]:
        """Items that each fit after the prompt, and that together hold all of it."""


def mean(rows: Array, tokens: Array) -> Array:
    merged: Array = tokens @ rows / tokens.sum()
    return merged


def mean_direction(rows: Array, tokens: Array) -> Array:
    """Of vectors that were normalised, whose mean would be shorter than they are."""
    merged = mean(rows, tokens)
    length = mean(np.linalg.norm(rows, axis=1), tokens)
    stretched: Array = merged * length / max(float(np.linalg.norm(merged)), 1e-12)
    return stretched


def best(rows: Array, tokens: Array) -> Array:
    """The window that is surest of any one thing."""
    row: Array = rows[rows.max(1).argmax()]
    return row


class Reader(NamedTuple):
    """Gives a row of an output for each item, however long. `name` is the items' in messages."""

    network: Network
    output: str
    name: str
    long: str = "cut"
    merge: Merge = mean
    prompt: str = ""

    def rows(self, items: Iterable[Any], bar: Any = None) -> Array:
        as_choice(self.long, "long", WAYS)
        network, featurizer = self.network, self.network.featurizer
        if not isinstance(featurizer, Limited):
            return network.gather(items, self.output)
        cells = bytearray()  # it grows in place, where joining the batches would hold them twice
        cut: list[int] = []
        count = 0
        remaining = iter(items)
        while some := list(itertools.islice(remaining, ITEMS_AT_ONCE)):
            examples = featurizer.encode(list(featurizer.prompted(self.prompt, some)))
            over = featurizer.cut_ones(examples)
            if over and self.long == "error":
                raise ValueError(
                    f"{self.name}[{count + over[0]}]: it has more tokens than the "
                    f"{featurizer.limit} that the model reads; split it, or give long='windows'"
                )
            if over and self.long == "windows":
                batches = self._in_windows(featurizer, some, examples, set(over))
            else:
                batches = (rows for (rows,) in network.run(examples, self.output))
                cut += [count + place for place in over]
            for rows in batches:
                cells += rows.data
                if bar is not None:
                    bar.update(len(rows))
            count += len(some)
        if cut:
            _warn(featurizer, cut, count, self.name, "long='windows' reads it all")
        width: Any = -1 if count else network.outputs[self.output].shape[1]
        return np.frombuffer(cells, np.float32).reshape(count, width)

    def _in_windows(
        self, featurizer: Limited, items: Sequence[Any], examples: Sequence[Any], over: set[int]
    ) -> Iterator[Array]:
        for are_cut, run in itertools.groupby(range(len(items)), over.__contains__):
            if are_cut:
                yield from (self._merged(featurizer, items[i]) for i in run)
            else:
                whole = [examples[i] for i in run]
                yield from (rows for (rows,) in self.network.run(whole, self.output))

    def _merged(self, featurizer: Limited, item: Any) -> Array:
        windows = list(featurizer.prompted(self.prompt, featurizer.windows(item, self.prompt)))
        tokens = np.array([max(featurizer.count(window), 1) for window in windows])
        return self.merge(self.network.gather(windows, self.output), tokens)[None].astype("float32")


def _warn(featurizer: Limited, places: Sequence[int], total: int, name: str, advice: str) -> None:
    warning = TruncationWarning(
        f"{name}: {len(places):,} of {total:,} had more than the {featurizer.limit} tokens "
        f"that the model reads, and the rest was cut; {advice}"
    )
    warning.places = places
    warn(warning)


def check_lengths(featurizer: Featurizer, examples: Sequence[Any], name: str) -> None:
    """For training and scoring, which always cut."""
    if isinstance(featurizer, Limited) and (places := featurizer.cut_ones(examples)):
        _warn(featurizer, places, len(examples), name, "max_length sets the limit")
