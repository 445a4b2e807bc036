"""NumPy's operators, methods and functions, as edges."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

from ..._ir.node import Node, Topology
from . import promotion, protocols, reductions, shapes

_OPERATORS: dict[str, Callable[[Any, Any], Node]] = {
    **{symbol: partial(promotion.arithmetic, symbol) for symbol in ("+", "-", "*", "//", "%")},
    **{symbol: partial(promotion.logic, symbol) for symbol in "&|^"},
    "/": promotion.divide,
    "**": promotion.power,
    "@": shapes.matmul,
    ">": promotion.exceeds,
    ">=": partial(promotion.compare, ">="),
}

_METHODS: dict[str, Callable[..., Any]] = {
    "negate": promotion.negate,
    "invert": promotion.invert,
    "absolute": promotion.absolute,
    "astype": promotion.astype,
    "index": shapes.index,
    "transpose": shapes.transpose,
    "reshape": shapes.reshape,
    "reduce": reductions.reduce,
    "locate": reductions.locate,
    "numpy": protocols.apply,
}


class Builder(Topology):
    """A topology whose nodes have their operators."""

    def _binary(self, symbol: str, a: object, b: object) -> Node:
        return _OPERATORS[symbol](a, b)

    def _method(self, name: str, *arguments: Any, **options: Any) -> Node:
        result: Node = _METHODS[name](*arguments, **options)
        return result
