"""Translators of the functions that move, join and reduce cells."""

from __future__ import annotations

import itertools
import math
import string
from typing import Any, Callable

from ..._functions import starlang
from ..._functions.base import AppendBias
from ..._functions.elementwise.integers import IntegerReduce
from ..._functions.structure import along, rearrange
from ..._functions.structure.join import Joining, dimensions_of
from .table import TRANSLATORS, of_rows, refuse, translates
from .writer import Value, concat, ints, where


def transposed(x: Value) -> Value:
    return x.transpose(*range(x.rank - 2), x.rank - 1, x.rank - 2)


def _row_means(x: Value) -> Value:
    return x.reduce("Mean", -1, keep=True).op("Expand", x.op("Shape"))


def past_the_diagonal(x: Value) -> Value:
    """For the last two axes: whether the column is past the row."""
    arange = x.writer.arange
    return arange(x.size(-1)) > arange(x.size(-2)).unsqueeze(1)


def log_sum_exp(x: Value, *axes: int) -> Value:
    """Cells of only -inf give -inf."""
    top = x.reduce("Max", *axes, keep=True)
    shift = where(top.op("Abs") < math.inf, top, 0)
    total = (x - shift).op("Exp").reduce("Sum", *axes, keep=True)
    return (total.op("Log") + shift).op("Squeeze", ints(x, axes))


TRANSLATORS.update(
    {
        starlang.Transpose: lambda f, x: transposed(x),
        starlang.Mask: lambda f, x: where(past_the_diagonal(x), -math.inf, x),
        starlang.Mean: of_rows(lambda f, x: _row_means(x)),
        starlang.Variance: of_rows(lambda f, x: _row_means(x * x)),
        starlang.RemoveBias: lambda f, x: (x if f.per_row else x.reshape(1, -1)).cut(0, -1),
        AppendBias: lambda f, x: x.op("Pad", ints(x, [0] * (2 * x.rank - 1) + [1]), 1),
        rearrange.Take: lambda f, table, indices: table.take(indices),
        rearrange.Permute: lambda f, x: x.transpose(*f.order),
        rearrange.Concat: lambda f, *parts: concat(parts, f.axis),
        rearrange.StopGradient: lambda f, x: x,
        along.Argmax: lambda f, x: x.op(
            "ArgMin" if f.smallest else "ArgMax", axis=f.axis, keepdims=0
        ),
        along.Cumsum: lambda f, x: x.op("CumSum", ints(x, f.axis)),
    }
)


@translates(rearrange.Reshape)
def reshape(f: rearrange.Reshape, x: Value) -> Value:
    return x.reshape(*(size if size >= -1 else x.size(rearrange.copied(size)) for size in f.sizes))


@translates(rearrange.Slice)
def slice_(f: rearrange.Slice, x: Value) -> Value:
    if not f.ranges:
        return x
    starts, stops, steps = zip(*f.ranges)
    return x.op("Slice", *(ints(x, n) for n in (starts, stops, range(len(starts)), steps)))


@translates(rearrange.Split)
def split(f: rearrange.Split, x: Value) -> Any:
    parts = x.writer.node("Split", [x, ints(x, f.sizes)], [x.dtype] * len(f.sizes), axis=f.axis)
    return parts if len(parts) > 1 else parts[0]


@translates(along.TakeAlongAxis)
def take_along_axis(f: along.TakeAlongAxis, x: Value, indices: Value) -> Value:
    def widened(a: Value, b: Value) -> Value:
        return a.expand(*(1 if axis == f.axis % b.rank else b.size(axis) for axis in range(b.rank)))

    return widened(x, indices).op("GatherElements", widened(indices, x), axis=f.axis)


_REDUCTIONS = {
    "add": "Sum",
    "sum": "Sum",
    "avg": "Mean",
    "max": "Max",
    "min": "Min",
    "prod": "Prod",
}
_CONTRACTION = "multiply", "sum"
_COMBINATORS: dict[str, Callable[[Value, Value], Value]] = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "max": lambda a, b: a.op("Max", b),
    "min": lambda a, b: a.op("Min", b),
    "squared_difference": lambda a, b: (a - b) * (a - b),
    "absolute_difference": lambda a, b: (a - b).op("Abs"),
    "mean": lambda a, b: (a + b) / 2,
    "pow": lambda a, b: a.op("Pow", b),
    "equal": lambda a, b: a.equals(b).astype(a.dtype),
    "greater": lambda a, b: (a > b).astype(a.dtype),
    "less": lambda a, b: (a < b).astype(a.dtype),
}


@translates(IntegerReduce)
def integer_reduce(f: IntegerReduce, x: Value) -> Value:
    return x.reduce(_REDUCTIONS[f.operator], f.axis)


def _truncated(a: Value, b: Value, of_a: list[str], of_b: list[str]) -> tuple[Value, Value]:
    for name in sorted({*of_a} & {*of_b}):
        a = a.cut(0, b.size(of_b.index(name)), of_a.index(name))
        b = b.cut(0, a.size(of_a.index(name)), of_b.index(name))
    return a, b


def _aligned(x: Value, own: list[str], names: list[str]) -> Value:
    x = x.transpose(*(own.index(name) for name in names if name in own))
    return x.unsqueeze(*(axis for axis, name in enumerate(names) if name not in own))


@translates(Joining)
def reduce_join(f: Joining, *operands: Value) -> Value:
    """Only a sum of products is reduced without the joined tensor being held."""
    sides, result = dimensions_of(f)
    names = list(dict.fromkeys(itertools.chain(result, *sides)))
    axes = range(len(result), len(names))
    if f.truncate:
        operands = _truncated(operands[0], operands[1], *sides)
    if axes and len(sides) == 2 and all(sides) and (f.combinator, f.aggregator) == _CONTRACTION:
        letters = dict(zip(names, string.ascii_lowercase))
        a, b, y = ("".join(letters[name] for name in side) for side in (*sides, result))
        return operands[0].op("Einsum", operands[1], equation=f"{a},{b}->{y}")

    aligned = [_aligned(x, own, names) for x, own in zip(operands, sides)]
    joined = _COMBINATORS[f.combinator](*aligned) if len(aligned) == 2 else aligned[0]
    if f.aggregator == "count":
        joined = joined.like(1).op("Expand", joined.op("Shape"))
    if not axes:
        return joined
    if f.aggregator == "median":
        refuse(f, "ONNX has no median")
    if f.aggregator == "logsumexp":
        return log_sum_exp(joined, *axes)
    return joined.reduce(_REDUCTIONS.get(f.aggregator, "Sum"), *axes)
