"""Cell-by-cell functions of several inputs, which broadcast."""

from __future__ import annotations

from typing import Any

from ..._bridge import Handle, constant
from ..._ir.node import Node
from ..base import ANY, REAL, Nary


class Arithmetic(Nary):
    def __init__(self) -> None:
        super().__init__()

    def _create(self) -> Handle:
        return Handle("arithmetic", constant(f"COMBINE_{self._constructor.upper()}"))


class Add(Arithmetic):
    """a + b, broadcasting."""

    _constructor = "add"


class Subtract(Arithmetic):
    """a - b, broadcasting."""

    _constructor = "subtract"


class Multiply(Arithmetic):
    """a·b, broadcasting."""

    _constructor = "multiply"


class Divide(Arithmetic):
    """a/b, broadcasting."""

    _constructor = "divide"


class Greater(Arithmetic):
    """1 where a > b and otherwise 0, broadcasting."""

    _constructor = "greater"


class Where(Nary):
    _constructor = "where"

    def _accepts(self, position: int) -> str:
        return REAL if position else ANY


def where(condition: Any, a: Any, b: Any) -> Any:
    """`a` where the condition is not zero and `b` elsewhere, broadcasting; on nodes or arrays."""
    if type(condition) is bool and (isinstance(a, Node) or isinstance(b, Node)):
        raise TypeError("condition: expected a node or an array, got a bool; nodes have no ==")
    return Where()(condition, a, b)
