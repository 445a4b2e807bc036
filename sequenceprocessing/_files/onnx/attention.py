"""Translators of attention. ONNX computes every score of a padded batch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._bridge.arrays import BOOL
from ..._functions.neural.attention import Attention, DisentangledAttention
from .neural import softmax_or_zeros
from .packing import Packing
from .structure import past_the_diagonal
from .table import translates
from .writer import Value, where


class _Positions(NamedTuple):
    """The inputs that DisentangledAttention adds."""

    queries: Value | None
    keys: Value | None
    buckets: Value


def _padded_mask(mask: Value, queries: Packing, keys: Packing) -> Value:
    """(sequences, 1, queries, keys), from a mask over all tokens. It may have one row for all."""
    rows = queries.rows.op("Min", mask.size(0) - 1).unsqueeze(1, 3)
    columns = keys.rows.op("Min", mask.size(1) - 1).unsqueeze(1, 2)
    return keys.take(mask.reshape(-1), rows * mask.size(1) + columns)


def _distances(scores: Value) -> Value:
    """(queries, keys): the key's position less the query's."""
    arange = scores.writer.arange
    return arange(scores.size(-1)) - arange(scores.size(-2)).unsqueeze(1)


def _by_distance(table: Value, distances: Value) -> Value:
    """Cells of the last axis, whose middle one is for a distance of 0."""
    reach = table.size(-1) // 2
    return table.take((distances + reach).op("Max", 0).op("Min", 2 * reach), axis=-1)


def _with_positions(
    scores: Value, q: Value, k: Value, positions: _Positions, heads: int, depth: Any
) -> Value:
    """Of q as (..., heads, queries, depth) and k as (..., heads, depth, keys)."""
    rows = _by_distance(positions.buckets, -_distances(scores)).op("Expand", scores.op("Shape"))

    def by_head(table: Value) -> Value:
        return table.reshape(table.size(0), heads, depth)

    if positions.keys:
        products = q @ by_head(positions.keys).transpose(1, 2, 0)
        scores = scores + products.op("GatherElements", rows, axis=-1)
    if positions.queries:
        products = by_head(positions.queries).transpose(1, 0, 2) @ k
        scores = scores + products.op("GatherElements", rows, axis=-2)
    return scores


def _attend(
    f: Attention,
    inputs: Sequence[Value],
    widths: Sequence[Any],
    rank: int,
    mask: Value | None,
    table: Value | None,
    positions: _Positions | None,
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

    scores = q @ k
    products = widths[0]  # in each score
    if positions:
        scores = _with_positions(scores, q, k, positions, f.heads, widths[0])
        products = products * (1 + bool(positions.queries) + bool(positions.keys))
    if f.scale is not None:
        scores = scores * f.scale
    elif isinstance(products, int):
        scores = scores * (1 / math.sqrt(products))
    else:
        scores = scores / products.astype(q.dtype).op("Sqrt")
    if table:
        scores = scores + _by_distance(table, _distances(scores))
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


def _attend_to_batch(
    f: Attention,
    inputs: Sequence[Value],
    lengths: Sequence[Value],
    mask: Value | None = None,
    table: Value | None = None,
    positions: _Positions | None = None,
) -> Value:
    q, k, v = inputs
    widths = [x.size(-1) // (f.kv_heads or f.heads) for x in (k, v)]
    if not lengths:
        return _attend(f, inputs, widths, q.rank, mask, table, positions)
    queries = Packing(q, lengths[0])
    keys = Packing(k, lengths[-1])
    padded = [queries.pad(q), keys.pad(k), keys.pad(v)]
    mask = mask and _padded_mask(mask, queries, keys)
    padding = (~keys.present).unsqueeze(1, 2)
    return queries.pack(_attend(f, padded, widths, 3, mask, table, positions, padding))


@translates(Attention)
def attention(f: Attention, q: Value, k: Value, v: Value, *others: Value) -> Value:
    rest = list(others)
    mask = rest.pop(0) if f.masked else None
    table = rest.pop(0) if f.relative else None
    return _attend_to_batch(f, [q, k, v], rest, mask, table)


@translates(DisentangledAttention)
def disentangled(f: DisentangledAttention, q: Value, k: Value, v: Value, *others: Value) -> Value:
    rest = list(others)
    queries = rest.pop(0) if f.position_queries else None
    keys = rest.pop(0) if f.position_keys else None
    return _attend_to_batch(f, [q, k, v], rest[1:], positions=_Positions(queries, keys, rest[0]))
