"""Functions that only move cells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._bridge import Handle
from ..._bridge.arguments import as_integer
from ..._bridge.arrays import BOOL
from ..._ir.node import Node
from ..base import ANY, INTEGER, MAX_RANK, Nary


class Take(Nary):
    _constructor = "take"

    def _accepts(self, position: int) -> str:
        return INTEGER if position else ANY

    def _gives_truths(self, inputs: Sequence[Node]) -> bool:
        return inputs[0].dtype == BOOL


class Rearranging(Nary):
    def _accepts(self, position: int) -> str:
        return ANY

    def _gives_truths(self, inputs: Sequence[Node]) -> bool:
        return all(node.dtype == BOOL for node in inputs)


class Reshape(Rearranging):
    """A size of -1 takes what is left, and one of -2 - a copies the input's axis a."""

    sizes: tuple[int, ...]

    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__(sizes=tuple(sizes))

    def _create(self) -> Handle:
        return Handle("reshape", len(self.sizes), self.sizes)


def copied(axis: int) -> int:
    """The size, for Reshape, that copies one of its input's."""
    return -2 - axis


class Permute(Rearranging):
    order: tuple[int, ...]

    def __init__(self, order: Sequence[int]) -> None:
        super().__init__(order=tuple(order))

    def _create(self) -> Handle:
        return Handle("permute", len(self.order), self.order)


class Slice(Rearranging):
    ranges: tuple[tuple[int, int, int], ...]

    def __init__(self, ranges: Sequence[tuple[int, int, int]]) -> None:
        super().__init__(ranges=tuple(ranges))

    def _create(self) -> Handle:
        return Handle("slice", len(self.ranges), self.ranges)


class Concat(Rearranging):
    """Joins any number of inputs along an axis."""

    _constructor = "concat"
    axis: int

    def __init__(self, axis: int) -> None:
        super().__init__(axis=as_integer(axis, "axis", -MAX_RANK, MAX_RANK))


class Split(Rearranging):
    """Cuts an axis into parts of the given sizes: `q, k, v = Split([8, 8, 8])(x)`."""

    sizes: tuple[int, ...]
    axis: int

    def __init__(self, sizes: Sequence[int], axis: int = -1) -> None:
        super().__init__(
            sizes=tuple(as_integer(size, "sizes", 0) for size in sizes),
            axis=as_integer(axis, "axis", -MAX_RANK, MAX_RANK),
        )

    def _create(self) -> Handle:
        return Handle("split", self.axis, len(self.sizes), self.sizes)


class StopGradient(Rearranging):
    _constructor = "stop_gradient"


def stop_gradient(x: Any) -> Any:
    """The same value, through which no gradient flows back."""
    return StopGradient()(x)


def take(table: Any, indices: Any) -> Any:
    """The rows table[indices], on nodes or arrays. A parameter's gradient is row-sparse."""
    return Take()(table, indices)
