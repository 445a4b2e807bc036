"""Which weights a program takes packed from the store, and which Matmuls need nothing else."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .._functions.neural.matmul import Matmul
from .._functions.neural.normalisation import RMSNorm
from .._functions.sequence.pooling import Pooling
from .._functions.sequence.positions import Rotary
from .._functions.starlang import Transpose
from .._functions.structure.rearrange import Concat, Reshape, Split, Take
from .._ir.node import PARAMETER, PORT, Node, dims_of, kind_of, number_of

PANEL_MULTIPLE = 64  # of columns: where a product's results may part
ON_THE_WAY = (Split, Reshape, Pooling, RMSNorm, Rotary)  # from a product to attention


class Stored(NamedTuple):
    """The store's key for a packed weight, but for its precision."""

    indices: tuple[int, ...]  # of parameters, side by side
    transpose: bool
    bias_row: bool


def _is_flattened(weight: Node) -> bool:
    """Whether it only runs the later axes of its input together, as the store does."""
    if type(weight.function) is not Reshape:
        return False
    return weight.inputs[0].ndim >= 2 and dims_of(weight.inputs[0])[:1] == dims_of(weight)[:1]


def stored(weight: Node, transpose: bool, bias_row: bool) -> Stored | None:
    """The key, if the weight is a parameter, or several that are joined along what is packed as
    its columns.
    """
    if type(weight.function) is Transpose and not bias_row:
        return stored(weight.inputs[0], not transpose, bias_row)
    joined = type(weight.function) is Concat and weight.function.axis % 2 != transpose
    parts = weight.inputs if joined or _is_flattened(weight) else [weight]
    if weight.ndim != 2 or any(kind_of(part) != PARAMETER for part in parts):
        return None
    return Stored(tuple(map(number_of, parts)), transpose, bias_row)


def projected(node: Node, reduced: bool) -> Stored | None:
    """The weight of a Matmul that can run as a Projection, which leaves the parameters unread.

    In full precision that is not worth a copy of the input or of the bias.
    """
    function = node.function
    if type(function) is not Matmul or len(node.inputs) != 2 + function.bias:
        return None
    if not reduced and (function.transpose_a or function.bias_row):
        return None
    if function.bias and min(dims_of(node.inputs[2]), default=0) < 0:
        return None
    return stored(node.inputs[1], function.transpose_b, function.bias_row)


def bagged(node: Node, reduced: bool) -> tuple[Node, Node, Node] | None:
    """If it is the mean of rows that are looked up: the table, the indices and the lengths.

    With `reduced`, a parameter keeps its Take, through which its table is rounded.
    """
    if type(node.function) is not Pooling or node.function.mode != "mean":
        return None
    rows, lengths = node.inputs
    if type(rows.function) is not Take:
        return None
    table, indices = rows.inputs
    is_rounded = reduced and kind_of(table) == PARAMETER
    return (table, indices, lengths) if indices.ndim == 1 and not is_rounded else None


def made_by(node: Node) -> Node:
    """The node that computes its cells, which may since have been split, scaled or turned."""
    while kind_of(node) == PORT or type(node.function) in ON_THE_WAY:
        node = node.inputs[0]
    return node


def absorbed_split(product: Node, users: Sequence[Node | None]) -> Node | None:
    """The Split of a product's columns, if that is its one use and it parts between panels."""
    split = users[0] if len(users) == 1 else None
    if split is None or type(split.function) is not Split:
        return None
    *sizes, _ = split.function.sizes
    by_columns = split.function.axis % product.ndim == product.ndim - 1
    return split if sizes and by_columns and not any(n % PANEL_MULTIPLE for n in sizes) else None
