"""Activations and Dropout."""

from __future__ import annotations

from ..._bridge import Handle
from ..._bridge.arguments import as_choice, as_real
from ..base import Plain, Unary


class Negation(Plain):
    """-x"""

    _kind, _pointwise = "negation", True


class Sigmoid(Plain):
    """1/(1 + exp(-x))"""

    _kind, _pointwise = "sigmoid", True


class Tanh(Plain):
    """tanh(x)"""

    _kind, _pointwise = "tanh", True


class ReLU(Plain):
    """max(x, 0)"""

    _kind, _pointwise = "relu", True


class Logarithm(Plain):
    """The natural logarithm."""

    _kind, _pointwise = "logarithm", True


class Softplus(Plain):
    """log(1 + exp(x))"""

    _kind, _pointwise = "softplus", True


class ELU(Unary):
    """x above 0, and otherwise a·(exp(x) - 1)."""

    _kind, _pointwise = "elu", True
    a: float

    def __init__(self, a: float = 1.0) -> None:
        super().__init__(a=as_real(a, "a"))


class DELU(Unary):
    """x above xc, and otherwise (exp(a·x) - 1)/b."""

    _kind, _pointwise = "delu", True
    a: float
    b: float
    xc: float

    def __init__(self, a: float = 1.0, b: float = 2.0, xc: float = 1.25643) -> None:
        super().__init__(a=as_real(a, "a"), b=as_real(b, "b"), xc=as_real(xc, "xc"))


class Power(Unary):
    """x to the power n."""

    _kind, _pointwise = "power", True
    _has_derivative = False
    n: float

    def __init__(self, n: float) -> None:
        super().__init__(n=as_real(n, "n"))


class GELU(Unary):
    """x·Φ(x), or with approximate="tanh" its tanh form."""

    _pointwise = True
    _has_derivative = False
    approximate: str

    def __init__(self, approximate: str = "none") -> None:
        super().__init__(approximate=as_choice(approximate, "approximate", ("none", "tanh")))

    def _create(self) -> Handle:
        return Handle("gelu", self.approximate == "tanh")


class SiLU(Plain):
    """x·sigmoid(x)"""

    _kind, _pointwise = "silu", True
    _has_derivative = False


class Mish(Plain):
    """x·tanh(softplus(x))"""

    _kind, _pointwise = "mish", True
    _has_derivative = False


class TanhShrink(Plain):
    """x - tanh(x)"""

    _kind, _pointwise = "tanh_shrink", True
    _has_derivative = False


class Dropout(Unary):
    """Zeroes each cell with probability p and scales the rest, in training programs only."""

    _kind, _stateful = "dropout", True
    _has_derivative = False
    p: float

    def __init__(self, p: float = 0.5) -> None:
        super().__init__(p=as_real(p, "p", 0, 1))
