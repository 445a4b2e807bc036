"""Indexing, reshaping, joining and matrix products."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from ..._bridge.arguments import as_integer
from ..._bridge.arrays import LARGEST
from ..._ir.node import Node
from ..._ir.sizes import Size
from ..neural.matmul import Matmul
from ..starlang import Transpose
from ..structure.along import TakeAlongAxis
from ..structure.rearrange import Concat, Permute, Reshape, Slice, Split, copied
from .promotion import alike, as_node, as_reals, graph_of, is_real

_MATMUL = Matmul()


def axis_of(shape: Sequence[Size], axis: object) -> int:
    rank = len(shape)
    return as_integer(axis, f"an axis of shape {shape}", -rank, rank - 1) % rank


def axes_of(shape: Sequence[Size], axis: object) -> list[int]:
    """From one axis or several."""
    axes = [axis_of(shape, one) for one in (axis if isinstance(axis, (tuple, list)) else [axis])]
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis: {axis} repeats an axis")
    return axes


def keep(node: Node, axes: Sequence[int | None]) -> Node:
    """A view with these of the node's axes; None adds one of size 1, and the rest must have it."""
    if list(axes) == list(range(node.ndim)):
        return node
    return Reshape([1 if axis is None else copied(axis) for axis in axes])(node)


def matmul(left: object, right: object) -> Node:
    """A vector on the left is a row, and on the right a column, for the length of the product."""
    graph = graph_of(left, right)
    a = as_reals(graph, left)
    b = as_reals(graph, right)
    product = _MATMUL(
        keep(a, [None, 0]) if a.ndim == 1 else a, keep(b, [0, None]) if b.ndim == 1 else b
    )
    *batch, rows, columns = range(product.ndim)
    return keep(product, batch + [rows] * (a.ndim > 1) + [columns] * (b.ndim > 1))


def transpose(node: Node, axes: Sequence[Any]) -> Node:
    natural = list(range(node.ndim))
    order = [axis_of(node.shape, axis) for axis in axes] or natural[::-1]
    if order == natural:
        return node
    swaps_last = order == natural[:-2] + natural[:-3:-1] and is_real(node)
    return (Transpose() if swaps_last else Permute(order))(node)


def reshape(node: Node, shape: Sequence[Any]) -> Node:
    free = dict(enumerate(node.shape))
    sizes = []
    for size in shape:
        if size is None or isinstance(size, str):
            axis = next((axis for axis, own in free.items() if own == size), None)
            if axis is None:
                raise ValueError(f"reshape: shape {node.shape} has no size {size!r} left to copy")
            del free[axis]
            sizes.append(copied(axis))
        else:
            sizes.append(as_integer(size, "reshape", -1))
    return Reshape(sizes)(node)


def _range(item: slice) -> tuple[int, int, int]:
    def end(given: Any, default: int) -> int:
        return default if given is None else max(-LARGEST, min(operator.index(given), LARGEST))

    step = end(item.step, 1)
    first, last = (LARGEST, -LARGEST - 1) if step < 0 else (0, LARGEST)
    return end(item.start, first), end(item.stop, last), step


def index(node: Node, key: Any) -> Node:
    items = list(key) if isinstance(key, tuple) else [key]
    ellipses = [i for i, item in enumerate(items) if item is Ellipsis]
    spare = node.ndim - sum(item is not None for item in items) + len(ellipses)
    if spare < 0 or len(ellipses) > 1:
        raise _BadIndexError(f"too many indices for shape {node.shape}")
    place = ellipses[0] if ellipses else len(items)
    items[place : place + 1] = [slice(None)] * spare

    ranges: list[tuple[int, int, int]] = []
    axes: list[int | None] = []
    for item in items:
        if item is None:
            axes.append(None)
        elif isinstance(item, slice):
            axes.append(len(ranges))
            ranges.append(_range(item))
        else:
            position = as_integer(item, "an index (for an array of them, use take)")
            size = node.shape[len(ranges)]
            if isinstance(size, int) and not -size <= position < size:
                raise _BadIndexError(f"index {position} is out of range for an axis of {size}")
            ranges.append(_range(slice(position, position + 1 or None)))
    whole = all(taken == _range(slice(None)) for taken in ranges)
    return keep(node if whole else Slice(ranges)(node), axes)


class _BadIndexError(IndexError, ValueError):
    pass


def swapaxes(node: Node, axis1: int, axis2: int) -> Node:
    order = list(range(node.ndim))
    order[axis_of(node.shape, axis1)] = axis2
    order[axis_of(node.shape, axis2)] = axis1
    return transpose(node, order)


def expand_dims(node: Node, axis: Any) -> Node:
    rank = node.ndim + (len(axis) if isinstance(axis, (tuple, list)) else 1)
    added = axes_of((None,) * rank, axis)
    own = iter(range(node.ndim))
    return keep(node, [None if number in added else next(own) for number in range(rank)])


def squeeze(node: Node, axis: Any = None) -> Node:
    ones = [number for number, size in enumerate(node.shape) if size == 1]
    dropped = ones if axis is None else axes_of(node.shape, axis)
    if not set(dropped) <= set(ones):
        raise ValueError(f"squeeze: axis {axis} of shape {node.shape} is not of size 1")
    return keep(node, [number for number in range(node.ndim) if number not in dropped])


def _parts(arrays: object) -> list[Node]:
    if not isinstance(arrays, (tuple, list)):
        raise TypeError(f"arrays: expected a list of nodes, got {type(arrays).__name__}")
    return alike(*arrays)


def concatenate(arrays: object, axis: int | None = 0) -> Node:
    parts = _parts(arrays)
    if axis is None:
        return Concat(0)(*(part.reshape(-1) for part in parts))
    return Concat(axis_of(parts[0].shape, axis))(*parts)


def stack(arrays: object, axis: int = 0) -> Node:
    return concatenate([expand_dims(part, axis) for part in _parts(arrays)], axis)


def split(node: Node, indices_or_sections: Any, axis: int = 0) -> list[Node]:
    number = axis_of(node.shape, axis)
    if not hasattr(indices_or_sections, "__len__"):
        count = as_integer(indices_or_sections, "indices_or_sections", 1)
        size = node.shape[number]
        if not isinstance(size, int) or size % count:
            raise ValueError(f"split: axis {axis} of shape {node.shape} has no {count} equal parts")
        return (
            [node] if count == 1 else list(Split([size // count] * count, number).add_edge([node]))
        )
    cuts = [None, *indices_or_sections, None]
    return [index(node, (*[slice(None)] * number, slice(*ends))) for ends in zip(cuts, cuts[1:])]


def take_along_axis(arr: object, indices: object, axis: int | None = -1) -> Node:
    graph = graph_of(arr, indices)
    node = as_node(graph, arr)
    if axis is None:
        return TakeAlongAxis(0)(node.reshape(-1), indices)
    return TakeAlongAxis(axis_of(node.shape, axis))(node, indices)
