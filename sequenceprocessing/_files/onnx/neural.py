"""Translators of the building blocks of networks."""

from __future__ import annotations

import math
from typing import Any

from ..._bridge.arrays import FLOAT32
from ..._functions.neural.convolution import Conv2D, Subsampling2D
from ..._functions.neural.matmul import Matmul
from ..._functions.neural.normalisation import LayerNorm, Normalisation, Normalize
from ..._functions.neural.softmax import LogSoftmax, MaskedSoftmax, Softmax
from .structure import past_the_diagonal, transposed
from .table import call, of_rows, translates
from .writer import Value, where


@translates(Matmul)
def matmul(f: Matmul, a: Value, b: Value, bias: Value | None = None) -> Any:
    a = transposed(a) if f.transpose_a else a
    b = transposed(b) if f.transpose_b else b
    if f.drop_last:
        a = a.cut(0, -1)
    if f.bias_row:
        bias = b.take([-1], axis=-2)
        b = b.cut(0, -1, axis=-2)
    y = a @ b if bias is None else a @ b + bias
    return call(f.activation, y) if f.activation else y


@translates(Normalisation)
@of_rows
def norm(
    f: Normalisation, x: Value, gain: Value | None = None, shift: Value | None = None
) -> Value:
    rows = [row if row.rank == 1 else row.reshape(-1) for row in (gain, shift) if row]
    if isinstance(f, LayerNorm):
        if rows and x.dtype == FLOAT32:  # the operator's epsilon is a float32
            return x.op("LayerNormalization", *rows, epsilon=f.epsilon)
        x = x - x.reduce("Mean", -1, keep=True)
    y = x / ((x * x).reduce("Mean", -1, keep=True) + f.epsilon).op("Sqrt")
    for kind, row in zip(("Mul", "Add"), rows):
        y = y.op(kind, row)
    return y


@translates(Normalize)
@of_rows
def normalize(f: Normalize, x: Value) -> Value:
    return x / (x * x).reduce("Sum", -1, keep=True).op("Sqrt").op("Max", f.epsilon)


def softmax_or_zeros(x: Value, axis: int = -1) -> Value:
    """A line of only -inf gives zeros, where ONNX gives NaN."""
    seen = (~x.equals(-math.inf)).astype(x.dtype).reduce("Max", axis, keep=True)
    return where(seen > 0, x.op("Softmax", axis=axis), 0)


@translates(Softmax)
@of_rows
def softmax(f: Softmax, x: Value) -> Value:
    return softmax_or_zeros(x, f.axis)


@translates(LogSoftmax)
@of_rows
def log_softmax(f: LogSoftmax, x: Value) -> Value:
    return where(x.equals(-math.inf), x, x.op("LogSoftmax", axis=f.axis))


@translates(MaskedSoftmax)
def masked_softmax(f: MaskedSoftmax, x: Value) -> Value:
    scores = x * f.scale
    return softmax_or_zeros(where(past_the_diagonal(x), -math.inf, scores) if f.causal else scores)


@translates(Conv2D)
def convolution(f: Conv2D, images: Value, kernels: Value) -> Value:
    return images.op("Conv", kernels, strides=f.stride, pads=f.padding * 2)


@translates(Subsampling2D)
def subsampling(f: Subsampling2D, x: Value) -> Value:
    kind = "MaxPool" if f.mode == "max" else "AveragePool"
    return x.op(kind, kernel_shape=f.region, strides=f.region)
