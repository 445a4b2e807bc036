"""Translators of conditional random fields. Sums over paths are in float64, for long sequences."""

from __future__ import annotations

import math

import numpy as np

from ..._bridge.arrays import FLOAT64
from ..._functions.sequence.crf import CrfDecode, CrfLoss, CrfMarginals
from .losses import mean_or_zero
from .neural import softmax_or_zeros
from .packing import Packing
from .structure import log_sum_exp
from .table import translates
from .writer import Value, where


def _zeros(packing: Packing, scores: Value) -> Value:
    return scores.like(0).expand(packing.sequences, scores.size(1))


def _forward(
    packing: Packing, scores: Value, transitions: Value, start: Value, reverse: bool = False
) -> tuple[Value, Value]:
    """The log total of the paths to each label: with each last token, and before each token."""
    positions = packing.reversed(packing.positions) if reverse else packing.positions

    def step(carries: list[Value], xs: list[Value]) -> list[Value]:
        onward = log_sum_exp(carries[0].unsqueeze(2) + transitions, 1)
        arriving = where(xs[1].unsqueeze(1) > 0, onward, start)
        return [arriving + xs[0], arriving]

    lasts, ys = packing.sweep(step, [_zeros(packing, scores)], [2], [scores, positions], reverse)
    return lasts[0], ys[0]


@translates(CrfMarginals)
def marginals(f: CrfMarginals, x: Value, lengths: Value, *tables: Value) -> Value:
    packing = Packing(x, lengths)
    scores, transitions, start, end = (own.astype(FLOAT64) for own in (x, *tables))
    before = _forward(packing, scores, transitions, start)[1]
    after = _forward(packing, scores, transitions.transpose(1, 0), end, reverse=True)[1]
    return softmax_or_zeros(before + scores + after).astype(x.dtype)


@translates(CrfLoss)
def loss(f: CrfLoss, x: Value, lengths: Value, *others: Value) -> Value:
    packing = Packing(x, lengths)
    scores, transitions, start, end = (own.astype(FLOAT64) for own in (x, *others[:3]))
    labels = others[3].unsqueeze(1)
    agreeing = labels.equals(x.writer.arange(x.size(1))) | labels.equals(f.ignore_index)

    def log_total(cells: Value) -> Value:
        return log_sum_exp(_forward(packing, cells, transitions, start)[0] + end, 1)

    each = log_total(scores) - log_total(where(agreeing, scores, -math.inf))
    total = where(lengths > 0, each, 0).reduce("Sum")
    return mean_or_zero(total, packing.tokens.astype(FLOAT64)).astype(x.dtype)


def _best(x: Value) -> Value:
    return x.op("ArgMax", axis=1, keepdims=0)


@translates(CrfDecode)
def decode(f: CrfDecode, x: Value, lengths: Value, *tables: Value) -> Value:
    """Viterbi's algorithm."""
    if f.allowed is None and not tables:
        return _best(x)
    packing = Packing(x, lengths)
    scores = x.astype(FLOAT64)
    parts = [table.astype(FLOAT64) for table in tables]
    if f.allowed is not None:
        costs = np.where(f.allowed, 0, -math.inf)
        limits = [scores.like(own) for own in (costs[:-1, :-1], costs[-1, :-1], costs[:-1, -1])]
        parts = [part + limit for part, limit in zip(parts, limits)] or limits
    transitions, start, end = parts

    def advance(carries: list[Value], xs: list[Value]) -> list[Value]:
        paths = carries[0].unsqueeze(2) + transitions
        return [where(xs[1].unsqueeze(1) > 0, paths.reduce("Max", 1), start) + xs[0], _best(paths)]

    def retrace(labels: list[Value], sources: list[Value]) -> list[Value]:
        earlier = sources[0].op("GatherElements", labels[0].unsqueeze(1), axis=1)
        return [earlier.take(0, axis=1), labels[0]]

    first = _zeros(packing, scores)
    (last,), sources = packing.sweep(advance, [first], [2], [scores, packing.positions])
    _, (labels,) = packing.sweep(retrace, [_best(last + end)], [1], sources, reverse=True)
    has_path = (last + end).reduce("Max", 1).take(packing.owners) > -math.inf
    return where(has_path, labels, _best(x))
