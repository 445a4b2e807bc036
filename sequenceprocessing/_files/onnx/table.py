"""The translator of each kind of function.

A translator takes the function and a Value for each of its inputs, and gives a Value, or a list of
them for several outputs. As in C, a boolean is an int64 1 or 0.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Callable, NoReturn, TypeVar

from ..._bridge import PythonHandle
from ..._functions.base import Function, handle_of
from ..._ir.node import CONSTANT, PORT, Node, dims_of, kind_of, number_of
from .writer import Value, Writer

Translator = Callable[..., Any]
Same = TypeVar("Same", bound=Translator)

TRANSLATORS: dict[type, Translator] = {}


def translates(*kinds: type) -> Callable[[Same], Same]:
    def enter(translator: Same) -> Same:
        TRANSLATORS.update(dict.fromkeys(kinds, translator))
        return translator

    return enter


def of_rows(translator: Translator) -> Translator:
    """For a function that keeps the shape, and to which a scalar is a row of one cell."""

    def translate(function: Function, x: Value, *others: Value) -> Any:
        if x.rank:
            return translator(function, x, *others)
        return translator(function, x.unsqueeze(0), *others).reshape()

    return translate


def refuse(function: Function, reason: str) -> NoReturn:
    raise ValueError(f"{type(function).__name__} cannot be exported to ONNX: {reason}")


def call(function: Function, *inputs: Value) -> Any:
    if isinstance(handle_of(function), PythonHandle):
        refuse(function, "it is written in Python")
    for kind in type(function).__mro__:
        if kind in TRANSLATORS:
            return TRANSLATORS[kind](function, *inputs)
    refuse(function, "it has no translation")


def fill(writer: Writer, values: dict[Node, Any], order: Iterable[Node]) -> None:
    """Adds each of some nodes to `values`, which starts with their inputs and parameters."""
    for node in order:
        if node in values:
            found = values[node]
        elif kind_of(node) == CONSTANT:
            assert node.value is not None
            found = writer.value(node.value, node.value.dtype)
        elif kind_of(node) == PORT:
            found = values[node.inputs[0]][number_of(node)]
        else:
            found = call(node.function, *(values[operand] for operand in node.inputs))
        if isinstance(found, Value):
            found.dims = dims_of(node)
        values[node] = found
