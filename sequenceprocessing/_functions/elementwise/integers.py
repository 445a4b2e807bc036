"""Functions that take or give integers and booleans. In C, a boolean is an int64 1 or 0."""

from __future__ import annotations

from collections.abc import Sequence

from ..._bridge import Handle, constant
from ..._bridge.arrays import BOOL
from ..._ir.node import Node
from ..base import ANY, INTEGER, Nary


class Integral(Nary):
    def _accepts(self, position: int) -> str:
        return INTEGER


class IntegerArithmetic(Integral):
    """add, subtract, multiply, floor_divide, remainder, max, min, and, or or xor, broadcasting."""

    operator: str

    def __init__(self, operator: str) -> None:
        super().__init__(operator=operator)

    def _create(self) -> Handle:
        return Handle("integer_arithmetic", constant(f"SP_INTEGER_{self.operator.upper()}"))

    def _gives_truths(self, inputs: Sequence[Node]) -> bool:
        closed = self.operator in ("and", "or", "xor", "max", "min")
        return closed and all(node.dtype == BOOL for node in inputs)


class IntegerReduce(Integral):
    """Folds an axis away with add, max or min."""

    axis: int
    operator: str

    def __init__(self, axis: int, operator: str) -> None:
        super().__init__(axis=axis, operator=operator)

    def _create(self) -> Handle:
        return Handle("integer_reduce", self.axis, constant(f"SP_INTEGER_{self.operator.upper()}"))

    def _gives_truths(self, inputs: Sequence[Node]) -> bool:
        return self.operator != "add" and inputs[0].dtype == BOOL


class IntegerWhere(Integral):
    _constructor = "integer_where"

    def _gives_truths(self, inputs: Sequence[Node]) -> bool:
        return all(node.dtype == BOOL for node in inputs[1:])


class Compare(Nary):
    """equal, not_equal, greater or greater_equal, of two inputs of one dtype, broadcasting."""

    comparison: str

    def __init__(self, comparison: str) -> None:
        super().__init__(comparison=comparison)

    def _create(self) -> Handle:
        return Handle("compare", constant(f"SP_COMPARE_{self.comparison.upper()}"))

    def _accepts(self, position: int) -> str:
        return ANY

    def _gives_truths(self, inputs: Sequence[Node]) -> bool:
        return True


class Cast(Nary):
    """From int64 to "float32" or "float64", or from those to "int64"."""

    dtype: str

    def __init__(self, dtype: str) -> None:
        super().__init__(dtype=dtype)

    def _create(self) -> Handle:
        return Handle("cast", constant(f"DTYPE_{self.dtype.upper()}"))

    def _accepts(self, position: int) -> str:
        return ANY
