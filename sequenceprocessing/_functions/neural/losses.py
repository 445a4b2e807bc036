"""Losses, on nodes or arrays. By default each is a 0-d mean."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._bridge import Handle, constant
from ..._bridge.arguments import as_choice, as_flag, as_integer, as_real
from ..._bridge.arrays import as_numbers
from ..._ir.node import Node
from ..base import INTEGER, REAL, Nary
from ..elementwise.arithmetic import Add, Multiply, Subtract
from ..structure.join import Reduce, ReduceJoin

REDUCTIONS = ("mean", "sum", "none")


def _reduction_code(reduction: str) -> int:
    return constant(f"SP_REDUCTION_{reduction.upper()}")


def _axes(x: Any, name: str) -> list[str]:
    rank = x.ndim if isinstance(x, Node) else np.ndim(as_numbers(x, name))
    return [f"axis{axis}" for axis in range(rank)]


class CrossEntropy(Nary):
    """Of logits (..., classes), integer labels (...) and perhaps weights: see `cross_entropy`."""

    _quiet_settings = (("label_smoothing", 0.0), ("reduction", "mean"))
    ignore_index: int
    label_smoothing: float
    reduction: str

    def __init__(
        self, ignore_index: int = -100, *, label_smoothing: float = 0.0, reduction: str = "mean"
    ) -> None:
        super().__init__(
            ignore_index=as_integer(ignore_index, "ignore_index"),
            label_smoothing=as_real(label_smoothing, "label_smoothing", 0, 1),
            reduction=as_choice(reduction, "reduction", REDUCTIONS),
        )

    def _create(self) -> Handle:
        code = _reduction_code(self.reduction)
        return Handle("cross_entropy", self.ignore_index, self.label_smoothing, code)

    def _accepts(self, position: int) -> str:
        return INTEGER if position == 1 else REAL


def cross_entropy(
    logits: Any,
    labels: Any,
    ignore_index: int = -100,
    *,
    weight: Any = None,
    label_smoothing: float = 0.0,
    reduction: str = "mean",
) -> Any:
    """The mean of -log softmax(logits) at each row's label; 0 if every label is ignored.

    As in PyTorch, `weight` has a number for each class, and the mean divides by those of the
    labels. `reduction` is "mean", "sum" or "none".
    """
    function = CrossEntropy(ignore_index, label_smoothing=label_smoothing, reduction=reduction)
    return function(logits, labels) if weight is None else function(logits, labels, weight)


class BinaryCrossEntropy(Nary):
    """Of logits and targets of one shape, cell by cell."""

    _constructor = "binary_cross_entropy"


def binary_cross_entropy_with_logits(
    logits: Any,
    targets: Any,
    *,
    weight: Any = None,
    pos_weight: Any = None,
    reduction: str = "mean",
) -> Any:
    """The mean of -t·log sigmoid(x) - (1 - t)·log sigmoid(-x), which no logit overflows.

    `targets` has the logits' shape, and holds booleans, integers or probabilities. `weight` scales
    each cell and `pos_weight` its first term; both broadcast.
    """
    reduction = as_choice(reduction, "reduction", REDUCTIONS)
    if isinstance(targets, Node):
        targets = targets.astype(targets.graph.dtype)
    loss = BinaryCrossEntropy()
    losses = loss(logits, targets)
    if pos_weight is not None:
        hits = loss(logits, Add()(Multiply()(targets, 0), 1))
        losses = Add()(losses, Multiply()(Multiply()(hits, targets), Subtract()(pos_weight, 1)))
    if weight is not None:
        losses = Multiply()(losses, weight)
    if reduction == "none":
        return losses
    pattern = " ".join([*_axes(losses, "logits"), "->"])
    return Reduce(pattern, "avg" if reduction == "mean" else "sum")(losses)


class CtcLoss(Nary):
    """Of log-probabilities, targets, and the lengths of each: see `ctc_loss`."""

    blank: int
    reduction: str
    zero_infinity: bool

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__(
            blank=as_integer(blank, "blank", 0),
            reduction=as_choice(reduction, "reduction", REDUCTIONS),
            zero_infinity=as_flag(zero_infinity, "zero_infinity"),
        )

    def _create(self) -> Handle:
        return Handle("ctc_loss", self.blank, _reduction_code(self.reduction), self.zero_infinity)

    def _accepts(self, position: int) -> str:
        return INTEGER if position else REAL


def ctc_loss(
    log_probs: Any,
    targets: Any,
    lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Any:
    """Connectionist temporal classification, of packed (frames, classes) and packed targets.

    As in PyTorch, the mean is over sequences, each divided by the length of its target. A target
    that cannot fit in its frames gives inf, or 0 with `zero_infinity`, and no gradient.
    """
    return CtcLoss(blank, reduction, zero_infinity)(log_probs, targets, lengths, target_lengths)


def mse_loss(a: Any, b: Any) -> Any:
    """The mean of (a - b)², for two values of one shape."""
    axes = _axes(a, "a")
    others = _axes(b, "b")
    if axes != others:
        raise ValueError(f"mse_loss: expected equal shapes, got {len(axes)} and {len(others)} axes")
    side = " ".join(axes)
    return ReduceJoin(f"{side}, {side} ->", "squared_difference", "avg")(a, b)
