"""Translators of losses."""

from __future__ import annotations

from ..._functions.neural.losses import BinaryCrossEntropy, CrossEntropy
from .cells import softplus
from .table import translates
from .writer import Value, where


def mean_or_zero(total: Value, count: Value) -> Value:
    return where(count.equals(0), 0, total / count)


@translates(BinaryCrossEntropy)
def binary_cross_entropy(f: BinaryCrossEntropy, x: Value, targets: Value) -> Value:
    return softplus(x) - targets * x


@translates(CrossEntropy)
def cross_entropy(f: CrossEntropy, x: Value, labels: Value, weight: Value | None = None) -> Value:
    ignored = labels.equals(f.ignore_index)
    chosen = where(ignored, 0, labels)
    costs = -x.op("LogSoftmax", axis=-1)
    if weight:
        costs = costs * weight
    each = costs.op("GatherElements", chosen.unsqueeze(-1), axis=-1).take(0, axis=-1)
    if f.label_smoothing:
        each = (1 - f.label_smoothing) * each + f.label_smoothing * costs.reduce("Mean", -1)
    each = where(ignored, 0, each)
    if f.reduction != "mean":
        return each.reduce("Sum") if f.reduction == "sum" else each
    counts = where(ignored, 0, weight.take(chosen) if weight else x.like(1))
    return mean_or_zero(each.reduce("Sum"), counts.reduce("Sum"))
