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
        return Handle("arithmetic", constant(f"COMBINE_{self._kind.upper()}"))


class Add(Arithmetic):
    """a + b, broadcasting."""

    _kind = "add"


class Subtract(Arithmetic):
    """a - b, broadcasting."""

    _kind = "subtract"


class Multiply(Arithmetic):
    """a·b, broadcasting."""

    _kind = "multiply"


class Divide(Arithmetic):
    """a/b, broadcasting."""

    _kind = "divide"


class Greater(Arithmetic):
    """1 where a > b and otherwise 0, broadcasting."""

    _kind = "greater"


class Where(Nary):
    _kind = "where"

    def _accepts(self, position: int) -> str:
        return REAL if position else ANY


def where(condition: Any, a: Any, b: Any) -> Any:
    """`a` where the condition is not zero and `b` elsewhere, broadcasting; on nodes or arrays."""
    if type(condition) is bool and (isinstance(a, Node) or isinstance(b, Node)):
        raise TypeError("condition: expected a node or an array, got a bool; nodes have no ==")
    return Where()(condition, a, b)
