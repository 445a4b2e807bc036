"""Softmax, and what fuses with it."""

from __future__ import annotations

from ..._bridge.arguments import as_flag, as_real
from ..base import Plain, Unary


class Softmax(Plain):
    """Over each row, stably. A row of only -inf gives zeros."""

    _constructor = "softmax"


class MaskedSoftmax(Unary):
    """Softmax(Mask(scale·x)). Without `causal` there is no Mask."""

    _constructor = "masked_softmax"
    scale: float
    causal: bool

    def __init__(self, scale: float = 1.0, causal: bool = True) -> None:
        super().__init__(scale=as_real(scale, "scale"), causal=as_flag(causal, "causal"))


class LogSoftmax(Plain):
    """Logarithm(Softmax(x)), finite even where the softmax underflows."""

    _constructor = "log_softmax"
