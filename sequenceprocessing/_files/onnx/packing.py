"""Packed batches, in a format whose sequence operators take padded ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Callable

from .writer import Value, ints, where

Step = Callable[[list[Value], list[Value]], list[Value]]


class Packing:
    """Where the rows of a packed `x` lie in a batch of (sequences, longest).

    With no `lengths` they are one sequence. Each property writes its operators when first used.
    """

    def __init__(self, x: Value, lengths: Value | None = None) -> None:
        self.writer = x.writer
        self.tokens = ints(x, x.size(0))
        self.lengths = lengths or self.tokens.unsqueeze(0)

    @property
    def sequences(self) -> Value:
        return self.lengths.op("Size")

    @property
    def longest(self) -> Value:
        """At least 1, since runtimes refuse a loop or a reduction over nothing."""
        return self.lengths.op("Concat", [1], axis=0).reduce("Max")

    @property
    def starts(self) -> Value:
        return self.lengths.op("CumSum", 0, exclusive=1)

    @property
    def present(self) -> Value:
        """Which places of the padded batch hold a token."""
        return self.writer.arange(self.longest) < self.lengths.unsqueeze(1)

    @property
    def rows(self) -> Value:
        """The row at each place of the padded batch, or for padding the number of rows."""
        rows = self.starts.unsqueeze(1) + self.writer.arange(self.longest)
        return where(self.present, rows, self.tokens)

    @property
    def places(self) -> Value:
        """Each token's place in the flattened padded batch."""
        return self.present.reshape(-1).op("NonZero").take(0)

    @property
    def owners(self) -> Value:
        """Each token's sequence."""
        return self.places // self.longest

    @property
    def positions(self) -> Value:
        return self.places.op("Mod", self.longest)

    def take(self, x: Value, rows: Value) -> Value:
        """Rows of `x`, where the one after the last is zeros."""
        return x.writer.node("Pad", [x, ints(x, [0, 1]), None, ints(x, [0])], [x.dtype])[0].take(
            rows
        )

    def pad(self, x: Value) -> Value:
        return self.take(x, self.rows)

    def pack(self, padded: Value) -> Value:
        rows = self.writer.vector([self.sequences * self.longest])
        shape = rows.op("Concat", padded.op("Shape", start=2), axis=0)
        return padded.op("Reshape", shape, allowzero=1).take(self.places)

    def reversed(self, x: Value) -> Value:
        """Each sequence backwards."""
        return x.take((self.starts + self.lengths - 1).take(self.owners) - self.positions)

    def sweep(
        self,
        step: Step,
        firsts: Sequence[Value],
        ranks: Sequence[int],
        xs: Sequence[Value],
        reverse: bool = False,
    ) -> tuple[list[Value], list[Value]]:
        """The last carries and the packed ys of `step(carries, xs)`, which gives both in one list.

        Each carry has a row for each sequence, and one of `ranks`.
        """
        padded = [self.pad(self.reversed(x) if reverse else x) for x in xs]

        def body(position: Value, carries: list[Value]) -> list[Value]:
            results = step(carries, [x.take(position, axis=1) for x in padded])
            running = position < self.lengths
            for i, (carry, rank) in enumerate(zip(carries, ranks)):
                results[i] = where(running.unsqueeze(*range(1, rank)), results[i], carry)
            return results

        results = self.writer.loop(self.longest, firsts, body)
        ys = [self.pack_steps(y) for y in results[len(firsts) :]]
        return results[: len(firsts)], [self.reversed(y) if reverse else y for y in ys]

    def pack_steps(self, padded: Value) -> Value:
        """As `pack`, from (longest, sequences, ...)."""
        pairs = self.positions.unsqueeze(1).op("Concat", self.owners.unsqueeze(1), axis=1)
        return padded.op("GatherND", pairs)
