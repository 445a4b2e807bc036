"""Sums, extremes and their positions, along axes."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ..._bridge.arguments import as_flag
from ..._ir.node import Node
from ..elementwise.integers import IntegerReduce
from ..structure.along import Argmax, Cumsum
from ..structure.join import Reduce
from .promotion import as_reals, counts
from .shapes import axes_of, axis_of, keep

_OF_INTEGERS = {"sum": "add", "max": "max", "min": "min"}


def _with_ones(result: Node, rank: int, reduced: Collection[int], keepdims: bool) -> Node:
    if not as_flag(keepdims, "keepdims"):
        return result
    kept = iter(range(result.ndim))
    return keep(result, [None if axis in reduced else next(kept) for axis in range(rank)])


def reduce(aggregator: str, node: Node, axis: Any = None, *, keepdims: bool = False) -> Node:
    reduced = range(node.ndim) if axis is None else axes_of(node.shape, axis)
    if counts(node) and aggregator in _OF_INTEGERS:
        result = node if reduced or aggregator != "sum" else node + 0
        for number in sorted(reduced, reverse=True):
            result = IntegerReduce(number, _OF_INTEGERS[aggregator])(result)
    else:
        kept = [number for number in range(node.ndim) if number not in reduced]
        sides = (" ".join(f"axis{number}" for number in side) for side in (range(node.ndim), kept))
        result = Reduce(" -> ".join(sides), aggregator)(as_reals(node.graph, node))
    return _with_ones(result, node.ndim, reduced, keepdims)


def locate(smallest: bool, node: Node, axis: Any = None, *, keepdims: bool = False) -> Node:
    if axis is None:
        found = Argmax(0, smallest)(node.reshape(-1))
        return _with_ones(found, node.ndim, range(node.ndim), keepdims)
    number = axis_of(node.shape, axis)
    return _with_ones(Argmax(number, smallest)(node), node.ndim, [number], keepdims)


def cumsum(node: Node, axis: Any = None) -> Node:
    if axis is None:
        return Cumsum(0)(node.reshape(-1))
    return Cumsum(axis_of(node.shape, axis))(node)
