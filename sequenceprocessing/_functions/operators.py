"""NumPy's operators and methods, as edges."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from .._bridge.arguments import as_flag, as_integer
from .._bridge.arrays import INT64, LARGEST
from .._ir.node import Node, Topology, new_constant
from .elementwise.activations import Negation, Power
from .elementwise.arithmetic import Add, Divide, Greater, Multiply, Subtract
from .neural.matmul import Matmul
from .starlang import Transpose
from .structure.along import Argmax
from .structure.join import Reduce
from .structure.rearrange import Permute, Reshape, Slice, copied

_ARITHMETIC = {"+": Add(), "-": Subtract(), "*": Multiply(), "/": Divide(), ">": Greater()}
_MATMUL = Matmul()


def _axis(node: Node, axis: object) -> int:
    return as_integer(axis, f"an axis of shape {node.shape}", -node.ndim, node.ndim - 1) % node.ndim


def _keep(node: Node, axes: Sequence[int | None]) -> Node:
    """A view with these of the node's axes; None adds one of size 1, and the rest must have it."""
    if list(axes) == list(range(node.ndim)):
        return node
    return Reshape([1 if axis is None else copied(axis) for axis in axes])(node)


def _matmul(a: Node, b: Node) -> Node:
    """A vector on the left is a row, and on the right a column, for the length of the product."""
    product = _MATMUL(
        _keep(a, [None, 0]) if a.ndim == 1 else a, _keep(b, [0, None]) if b.ndim == 1 else b
    )
    *batch, rows, columns = range(product.ndim)
    return _keep(product, batch + [rows] * (a.ndim > 1) + [columns] * (b.ndim > 1))


def _transpose(node: Node, axes: Sequence[Any]) -> Node:
    natural = list(range(node.ndim))
    order = [_axis(node, axis) for axis in axes] or natural[::-1]
    if order == natural:
        return node
    swaps_last = order == natural[:-2] + natural[:-3:-1] and node.dtype != INT64
    return (Transpose() if swaps_last else Permute(order))(node)


def _reshape(node: Node, shape: Sequence[Any]) -> Node:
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


def _index(node: Node, key: Any) -> Node:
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
    return _keep(node if whole else Slice(ranges)(node), axes)


class _BadIndexError(IndexError, ValueError):
    pass


def _reduce(node: Node, aggregator: str, axis: Any, keepdims: bool) -> Node:
    given = (
        range(node.ndim) if axis is None else axis if isinstance(axis, (tuple, list)) else [axis]
    )
    reduced = {_axis(node, axis) for axis in given}
    if len(reduced) < len(given):
        raise ValueError(f"axis: {axis} repeats an axis")
    kept = [axis for axis in range(node.ndim) if axis not in reduced]
    pattern = " -> ".join(
        " ".join(f"axis{axis}" for axis in side) for side in (range(node.ndim), kept)
    )
    result = Reduce(pattern, aggregator)(node)
    if not as_flag(keepdims, "keepdims"):
        return result
    return _keep(result, [kept.index(axis) if axis in kept else None for axis in range(node.ndim)])


def _argmax(node: Node, axis: Any, keepdims: bool) -> Node:
    number = 0 if axis is None else _axis(node, axis)
    found = Argmax(number)(node.reshape(-1) if axis is None else node)
    kept = (
        [None] * node.ndim if axis is None else [*range(number), None, *range(number, found.ndim)]
    )
    return _keep(found, kept) if as_flag(keepdims, "keepdims") else found


_METHODS: dict[str, Any] = {
    "negate": Negation(),
    "power": lambda node, exponent: Power(exponent)(node),
    "index": _index,
    "transpose": _transpose,
    "reshape": _reshape,
    "reduce": _reduce,
    "argmax": _argmax,
}


class Builder(Topology):
    """A topology whose nodes have their operators."""

    def _binary(self, symbol: str, a: object, b: object) -> Node:
        if symbol != "@":
            result: Node = _ARITHMETIC[symbol](a, b)
            return result
        left, right = (
            x if isinstance(x, Node) else new_constant(self, x, "@", self.dtype) for x in (a, b)
        )
        return _matmul(left, right)

    def _method(self, name: str, node: Node, *arguments: Any) -> Node:
        result: Node = _METHODS[name](node, *arguments)
        return result
