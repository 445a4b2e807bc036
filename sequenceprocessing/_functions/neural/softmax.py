"""Softmax, and what fuses with it."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

from ..._bridge import Handle
from ..._bridge.arguments import as_flag, as_integer, as_real
from ..._ir.node import Node
from ..base import MAX_RANK, Unary, with_settings


class AlongAxis(Unary):
    _quiet_settings = (("axis", -1),)
    axis: int

    def __init__(self, axis: int = -1) -> None:
        if not isinstance(axis, numbers.Integral):
            name = type(self).__name__
            raise TypeError(f"axis: expected an integer, got {axis!r}; apply it as {name}()(x)")
        super().__init__(axis=as_integer(axis, "axis", -MAX_RANK, MAX_RANK))

    def _create(self) -> Handle:
        if self.axis == -1:
            return Handle(self._constructor)
        return Handle("softmax_along", self.axis, self._constructor == "log_softmax")

    def _connect(self, operands: Sequence[Any]) -> list[Node]:
        """The last axis has one name, which is the one that the rewrite rules know."""
        if self.axis == -1:
            return super()._connect(operands)
        last = [x.ndim - 1 for x in operands if isinstance(x, Node) and x.ndim]
        function = with_settings(self, axis=-1) if last == [self.axis] else self
        return Unary._connect(function, operands)


class Softmax(AlongAxis):
    """Along an axis, stably. A line of only -inf gives zeros."""

    _constructor = "softmax"


class MaskedSoftmax(Unary):
    """Softmax(Mask(scale·x)). Without `causal` there is no Mask."""

    _constructor = "masked_softmax"
    scale: float
    causal: bool

    def __init__(self, scale: float = 1.0, causal: bool = True) -> None:
        super().__init__(scale=as_real(scale, "scale"), causal=as_flag(causal, "causal"))


class LogSoftmax(AlongAxis):
    """Logarithm(Softmax(x)), finite even where the softmax underflows."""

    _constructor = "log_softmax"
