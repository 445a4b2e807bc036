"""NumPy's functions of one cell."""

from __future__ import annotations

import math

from ..._bridge import Handle
from ..base import Plain, Unary


class Exp(Plain):
    _constructor = "exp"
    _pointwise = True


class Log1p(Plain):
    _constructor = "log1p"
    _pointwise = True
    _has_derivative = False


class Abs(Plain):
    _constructor = "abs"
    _pointwise = True
    _has_derivative = False


class Sin(Plain):
    _constructor = "sin"
    _pointwise = True
    _has_derivative = False


class Cos(Plain):
    _constructor = "cos"
    _pointwise = True
    _has_derivative = False


class Clip(Unary):
    """min(max(x, low), high), where None is no bound. `tie` is the slope at a bound."""

    _pointwise = True
    _has_derivative = False
    _quiet_settings = (("low", None), ("high", None), ("tie", 1.0))
    low: float | None
    high: float | None
    tie: float

    def __init__(
        self, low: float | None = None, high: float | None = None, tie: float = 1.0
    ) -> None:
        super().__init__(low=low, high=high, tie=tie)

    def _create(self) -> Handle:
        bounds = [math.nan if bound is None else bound for bound in (self.low, self.high)]
        return Handle("clip", *bounds, self.tie)
