"""Translators of the functions that work cell by cell."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np

from ..._bridge.arrays import BOOL, INT64
from ..._functions import starlang
from ..._functions.elementwise import activations, arithmetic, elementary, integers
from ..._functions.elementwise.approx import Approx
from ..._functions.elementwise.chain import Chain
from .table import TRANSLATORS, call, translates
from .writer import Value, where


def log1p(x: Value) -> Value:
    """Near 0, it puts back what rounding took from 1 + x."""
    u = 1 + x
    return u.op("Log") - where(x.op("Abs") < 0.5, (u - 1 - x) / u, 0)


def softplus(x: Value) -> Value:
    return x.op("Relu") + log1p((-x.op("Abs")).op("Exp"))


def _same_as(kind: str) -> Callable[..., Value]:
    return lambda f, x, *others: x.op(kind, *others)


TRANSLATORS.update(
    {
        starlang.AdditionByConstant: lambda f, x: x + f.constant,
        starlang.MultiplyByConstant: lambda f, x: x * f.constant,
        starlang.Inverse: _same_as("Reciprocal"),
        starlang.SquareRoot: lambda f, x: (x + f.epsilon).op("Sqrt"),
        starlang.Switch: lambda f, x: x if f.turn else x.like(0).op("Expand", x.op("Shape")),
        activations.Negation: _same_as("Neg"),
        activations.Sigmoid: _same_as("Sigmoid"),
        activations.Tanh: _same_as("Tanh"),
        activations.ReLU: _same_as("Relu"),
        activations.Logarithm: _same_as("Log"),
        activations.Softplus: lambda f, x: softplus(x),
        activations.ELU: lambda f, x: where(x > 0, x, f.a * (x.op("Exp") - 1)),
        activations.DELU: lambda f, x: where(x > f.xc, x, ((f.a * x).op("Exp") - 1) / f.b),
        activations.Power: lambda f, x: x.op("Pow", f.n),
        activations.SiLU: lambda f, x: x * x.op("Sigmoid"),
        activations.Mish: lambda f, x: x * softplus(x).op("Tanh"),
        activations.TanhShrink: lambda f, x: x - x.op("Tanh"),
        activations.Dropout: lambda f, x: x,
        elementary.Exp: _same_as("Exp"),
        elementary.Log1p: lambda f, x: log1p(x),
        elementary.Abs: _same_as("Abs"),
        elementary.Sin: _same_as("Sin"),
        elementary.Cos: _same_as("Cos"),
        arithmetic.Add: _same_as("Add"),
        arithmetic.Subtract: _same_as("Sub"),
        arithmetic.Multiply: _same_as("Mul"),
        arithmetic.Divide: _same_as("Div"),
        arithmetic.Maximum: _same_as("Max"),
        arithmetic.Minimum: _same_as("Min"),
        arithmetic.Pow: _same_as("Pow"),
        arithmetic.Greater: lambda f, a, b: (a > b).astype(a.dtype),
        integers.Cast: lambda f, x: x.astype(np.dtype(f.dtype)),
    }
)


@translates(activations.GELU)
def gelu(f: activations.GELU, x: Value) -> Value:
    if f.approximate == "tanh":
        return x * ((math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)).op("Tanh") + 1) * 0.5
    return x * ((x / math.sqrt(2)).op("Erf") + 1) * 0.5


@translates(elementary.Clip)
def clip(f: elementary.Clip, x: Value) -> Value:
    above = x if f.low is None else x.op("Max", f.low)
    return above if f.high is None else above.op("Min", f.high)


@translates(Approx)
def approx(f: Approx, x: Value) -> Value:
    low = f.offset - f.radius
    values = f(np.linspace(low, f.offset + f.radius, f.pieces + 1))
    place = ((x - low) * (f.pieces / (2 * f.radius))).op("Max", 0).op("Min", f.pieces)
    piece = place.astype(INT64).op("Max", 0).op("Min", f.pieces - 1)
    rise = x.like(np.diff(values)).take(piece)
    return x.like(values).take(piece) + rise * (place - piece.astype(x.dtype))


@translates(Chain)
def chain(f: Chain, *inputs: Value) -> Value:
    values = list(inputs)
    for function, *operands in f.links:
        values.append(call(function, *(values[number] for number in operands)))
    return values[-1]


@translates(arithmetic.Where, integers.IntegerWhere)
def choose(f: Any, condition: Value, a: Value, b: Value) -> Value:
    return where(condition.astype(BOOL), a, b)


@translates(integers.Compare)
def compare(f: integers.Compare, a: Value, b: Value) -> Value:
    kind = {"greater": "Greater", "greater_equal": "GreaterOrEqual"}.get(f.comparison, "Equal")
    truths = a.op(kind, b)
    return (~truths if f.comparison == "not_equal" else truths).astype(INT64)


_OF_INTEGERS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "max": "Max",
    "min": "Min",
    "and": "BitwiseAnd",
    "or": "BitwiseOr",
    "xor": "BitwiseXor",
}


@translates(integers.IntegerArithmetic)
def integer_arithmetic(f: integers.IntegerArithmetic, a: Value, b: Value) -> Value:
    if f.operator in _OF_INTEGERS:
        return a.op(_OF_INTEGERS[f.operator], b)
    divisor = where(b.equals(0), 1, b)
    remainder = a.op("Mod", divisor)
    if f.operator == "remainder":
        return remainder
    return where(b.equals(0), 0, (a - remainder) / divisor)
