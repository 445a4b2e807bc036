"""Cell-by-cell functions of several inputs, which broadcast."""

from __future__ import annotations

from ..._bridge import Handle, constant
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


class Maximum(Arithmetic):
    """The larger, broadcasting. NaN wins, and a tie shares the gradient."""

    _constructor = "max"


class Minimum(Arithmetic):
    """The smaller, likewise."""

    _constructor = "min"


class Pow(Arithmetic):
    """a to the power b, broadcasting."""

    _constructor = "pow"


class Greater(Arithmetic):
    """1 where a > b and otherwise 0, broadcasting."""

    _constructor = "greater"


class Where(Nary):
    _constructor = "where"

    def _accepts(self, position: int) -> str:
        return REAL if position else ANY
