"""Activations and Dropout."""

from __future__ import annotations

from ..._bridge import Handle
from ..._bridge.arguments import as_choice, as_real
from ..base import Plain, Unary


class Negation(Plain):
    """-x"""

    _constructor = "negation"
    _pointwise = True


class Sigmoid(Plain):
    """1/(1 + exp(-x))"""

    _constructor = "sigmoid"
    _pointwise = True


class Tanh(Plain):
    """tanh(x)"""

    _constructor = "tanh"
    _pointwise = True


class ReLU(Plain):
    """max(x, 0)"""

    _constructor = "relu"
    _pointwise = True


class Logarithm(Plain):
    """The natural logarithm."""

    _constructor = "logarithm"
    _pointwise = True


class Softplus(Plain):
    """log(1 + exp(x))"""

    _constructor = "softplus"
    _pointwise = True


class ELU(Unary):
    """x above 0, and otherwise a·(exp(x) - 1)."""

    _constructor = "elu"
    _pointwise = True
    a: float

    def __init__(self, a: float = 1.0) -> None:
        super().__init__(a=as_real(a, "a"))


class DELU(Unary):
    """x above xc, and otherwise (exp(a·x) - 1)/b."""

    _constructor = "delu"
    _pointwise = True
    a: float
    b: float
    xc: float

    def __init__(self, a: float = 1.0, b: float = 2.0, xc: float = 1.25643) -> None:
        super().__init__(a=as_real(a, "a"), b=as_real(b, "b"), xc=as_real(xc, "xc"))


class Power(Unary):
    """x to the power n."""

    _constructor = "power"
    _pointwise = True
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

    _constructor = "silu"
    _pointwise = True
    _has_derivative = False


class Mish(Plain):
    """x·tanh(softplus(x))"""

    _constructor = "mish"
    _pointwise = True
    _has_derivative = False


class TanhShrink(Plain):
    """x - tanh(x)"""

    _constructor = "tanh_shrink"
    _pointwise = True
    _has_derivative = False


class Dropout(Unary):
    """Zeroes each cell with probability p and scales the rest, in training programs only."""

    _constructor = "dropout"
    _stateful = True
    _has_derivative = False
    p: float

    def __init__(self, p: float = 0.5) -> None:
        super().__init__(p=as_real(p, "p", 0, 1))
