"""Translators of the building blocks of networks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._bridge.arrays import BOOL, FLOAT32
from ..._functions.neural.attention import Attention
from ..._functions.neural.convolution import Conv2D, Subsampling2D
from ..._functions.neural.matmul import Matmul
from ..._functions.neural.normalisation import LayerNorm, Normalisation, Normalize
from ..._functions.neural.softmax import LogSoftmax, MaskedSoftmax, Softmax
from .packing import Packing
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


def _padded_mask(mask: Value, queries: Packing, keys: Packing) -> Value:
    """(sequences, 1, queries, keys), from a mask over all tokens. It may have one row for all."""
    rows = queries.rows.op("Min", mask.size(0) - 1).unsqueeze(1, 3)
    columns = keys.rows.op("Min", mask.size(1) - 1).unsqueeze(1, 2)
    return keys.take(mask.reshape(-1), rows * mask.size(1) + columns)


def _distances(scores: Value) -> Value:
    """(queries, keys): the key's position less the query's."""
    arange = scores.writer.arange
    return arange(scores.size(-1)) - arange(scores.size(-2)).unsqueeze(1)


def _by_distance(table: Value, scores: Value) -> Value:
    reach = table.size(1) // 2
    return table.take((_distances(scores) + reach).op("Max", 0).op("Min", 2 * reach), axis=1)


def _attend(
    f: Attention,
    inputs: Sequence[Value],
    widths: Sequence[Any],
    rank: int,
    mask: Value | None,
    table: Value | None,
    padding: Value | None = None,
) -> Value:
    """Of q, k and v as (..., tokens, width), with the width of a head of k and of v."""
    batch = range(rank - 2)
    tokens, heads, cells = range(rank - 2, rank + 1)
    shared = f.kv_heads or f.heads

    def reshaped(x: Value, *last: Any) -> Value:
        return x.op("Reshape", x.writer.vector([0] * (rank - 1) + list(last)))  # 0 keeps a size

    q = reshaped(inputs[0], f.heads, widths[0]).transpose(*batch, heads, tokens, cells)
    k = reshaped(inputs[1], shared, widths[0]).transpose(*batch, heads, cells, tokens)
    v = reshaped(inputs[2], shared, widths[1]).transpose(*batch, heads, tokens, cells)
    if shared != f.heads:
        serving = np.arange(f.heads) // (f.heads // shared)
        k = k.take(serving, axis=-3)
        v = v.take(serving, axis=-3)

    if f.scale is not None:
        scores = q @ k * f.scale
    elif isinstance(widths[0], int):
        scores = q @ k * (1 / math.sqrt(widths[0]))
    else:
        scores = q @ k / widths[0].astype(q.dtype).op("Sqrt")
    if table:
        scores = scores + _by_distance(table, scores)
    if mask and mask.dtype == q.dtype:
        scores = where(mask.equals(-math.inf), mask, scores + mask)
    elif mask:
        scores = where(mask.astype(BOOL), -math.inf, scores)
    # Otherwise only a sequence of no keys hides them all, and its values are zeros.
    may_hide_all = mask or f.window is not None
    hidden = -math.inf if may_hide_all else np.finfo(q.dtype).min
    if f.window is not None:
        scores = where(_distances(scores).op("Abs") > f.window, hidden, scores)
    if f.causal:
        scores = where(past_the_diagonal(scores), hidden, scores)
    if padding:
        scores = where(padding, hidden, scores)
    weights = softmax_or_zeros(scores) if may_hide_all else scores.op("Softmax", axis=-1)
    return reshaped((weights @ v).transpose(*batch, heads, tokens, cells), f.heads * widths[1])


@translates(Attention)
def attention(f: Attention, q: Value, k: Value, v: Value, *others: Value) -> Value:
    rest = list(others)
    mask = rest.pop(0) if f.masked else None
    table = rest.pop(0) if f.relative else None
    widths = [x.size(-1) // (f.kv_heads or f.heads) for x in (k, v)]
    if not rest:
        return _attend(f, [q, k, v], widths, q.rank, mask, table)
    queries = Packing(q, rest[0])
    keys = Packing(k, rest[-1])
    padded = [queries.pad(q), keys.pad(k), keys.pad(v)]
    mask = mask and _padded_mask(mask, queries, keys)
    padding = (~keys.present).unsqueeze(1, 2)
    return queries.pack(_attend(f, padded, widths, 3, mask, table, padding))
