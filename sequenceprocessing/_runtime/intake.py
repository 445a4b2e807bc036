"""From a caller's dict to the arrays of a run, and what to say when they do not fit."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .._bridge.arrays import BOOL, INT64, Array, as_array, as_numbers
from .._functions.base import PER_ROW_HINT, is_flattened
from .._functions.neural.attention import Attention
from .._functions.starlang import Transpose
from .._functions.structure.rearrange import Rearranging
from .._ir.node import INPUT, PORT, Node, dims_of, in_order, kind_of
from .lowering import Lowered


def real_masks(outputs: Sequence[Node]) -> set[str | None]:
    """The real inputs whose cells become a mask of Attention, where true would count as +1."""
    masks: set[Node] = set()
    for node in reversed(in_order(outputs)):
        if isinstance(node.function, Attention) and node.function.masked:
            masks.add(node.inputs[3])
        moves = kind_of(node) == PORT or isinstance(node.function, (Rearranging, Transpose))
        if moves and node in masks:
            masks.update(node.inputs)
    return {node.name for node in masks if kind_of(node) == INPUT and node.dtype.kind == "f"}


def take_in(
    wanted: Sequence[Node], given: Any, known: Collection[str], masks: Collection[str | None]
) -> list[Array]:
    """A clean array for each input node. `known` has the names of all the graph's inputs."""
    if given is None:
        given = {}
    elif type(given) is not dict and not isinstance(given, Mapping):
        raise TypeError(f"inputs: expected a dict of arrays by name, got {type(given).__name__}")
    complaints = [f"input {node.name!r} is missing" for node in wanted if node.name not in given]
    complaints += [f"the graph has no input named {name!r}" for name in given if name not in known]
    if complaints:
        raise ValueError("; ".join(complaints))
    return [_array(node, given[node.name], node.name in masks) for node in wanted]


def _array(node: Node, value: object, is_mask: bool) -> Array:
    label = f"input {node.name!r}"
    if node.dtype == BOOL:
        truths = as_numbers(value, label)
        if truths.dtype.kind == "f" and truths.size:
            raise TypeError(f"{label}: expected booleans, got {truths.dtype}")
        return as_array(truths != 0, label, INT64)
    if is_mask and as_numbers(value, label).dtype == BOOL:
        raise TypeError(
            f"{label}: a mask of reals is added to the scores, and these are booleans; "
            'to hide the true ones, declare the input with dtype="bool"'
        )
    return as_array(value, label, node.dtype)


def explain_failure(error: ValueError, lowered: Lowered, arrays: Sequence[Array]) -> None:
    """Raises a better error where there is one: C knows neither the names of sizes nor hints."""
    seen: dict[int, tuple[int, str | None]] = {}
    for node, array in zip(lowered.inputs, arrays):
        dims = dims_of(node)
        complaint = f"input {node.name!r}: expected shape {node.shape}, got {array.shape}"
        if len(dims) != array.ndim or any(
            0 <= size != found for size, found in zip(dims, array.shape)
        ):
            raise ValueError(complaint) from None
        for size, name, found in zip(dims, node.shape, array.shape):
            first, source = seen.setdefault(size, (found, node.name))
            if first != found:
                what = "that size" if name is None else repr(name)
                raise ValueError(
                    f"{complaint}, but {what} is {first} in input {source!r}"
                ) from None
    after = (
        edge for edge in lowered.edges if edge is not None and any(map(is_flattened, edge.inputs))
    )
    if str(error).startswith(
        ("result of RemoveBias", *(f"{type(n.function).__name__}:" for n in after))
    ):
        raise ValueError(f"{error}. {PER_ROW_HINT}") from None
