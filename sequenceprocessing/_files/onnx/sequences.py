"""Translators of the functions of packed batches."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..._bridge.arrays import FLOAT64
from ..._functions.operators import Builder
from ..._functions.sequence.cached import Cached
from ..._functions.sequence.pooling import Pooling
from ..._functions.sequence.positions import Angles, Positions, Rotary, Sinusoidal
from ..._functions.sequence.recurrent import Recurrent
from ..._functions.sequence.scan import Scan
from ..._functions.sequence.windows import Windows
from ..._ir.sizes import Sizes
from .packing import Packing
from .table import fill, refuse, translates
from .writer import Value, concat, where


@translates(Cached)
def cached(f: Cached, *inputs: Value) -> Value:
    refuse(f, "it keeps a state between runs; export the program without cache=True")


@translates(Positions)
def positions(f: Positions, x: Value, lengths: Value | None = None) -> Value:
    return Packing(x, lengths).positions if lengths else x.writer.arange(x.size(0))


def _sines_and_cosines(f: Angles, x: Value, positions: Value, pairs: Any) -> list[Value]:
    """For each token and each of `pairs`. Far positions need their angles in float64."""
    angles = positions.astype(FLOAT64).unsqueeze(1) * f.base ** (-2 * pairs / f.width)
    angles = angles.op("Mod", 2 * math.pi, fmod=1).astype(x.dtype)
    return [angles.op("Sin"), angles.op("Cos")]


@translates(Sinusoidal)
def sinusoidal(f: Sinusoidal, x: Value, positions: Value) -> Value:
    columns = np.arange(f.width)
    sines, cosines = _sines_and_cosines(f, x, positions, columns // 2)
    return x + sines * (1 - columns % 2) + cosines * (columns % 2)


@translates(Rotary)
def rotary(f: Rotary, x: Value, positions: Value) -> Value:
    columns = np.arange(f.width)
    half = f.width // 2
    pairs = columns % half if f.layout == "half" else columns // 2
    partners = (columns + half) % f.width if f.layout == "half" else columns ^ 1
    sines, cosines = (y.unsqueeze(1) for y in _sines_and_cosines(f, x, positions, pairs))
    heads = x.reshape(x.size(0), x.size(1) // f.width, f.width)
    turned = heads * cosines + heads.take(partners, axis=2) * (sines * np.sign(columns - partners))
    return turned.reshape(x.size(0), x.size(1))


@translates(Pooling)
def pooling(f: Pooling, x: Value, lengths: Value) -> Value:
    packing = Packing(x, lengths)
    if f.mode in ("first", "last"):
        rows = packing.starts if f.mode == "first" else packing.starts + lengths - 1
        return packing.take(x, where(lengths > 0, rows, packing.tokens))
    counts = lengths.unsqueeze(1)
    if f.mode == "max":
        largest = where(packing.present.unsqueeze(2), packing.pad(x), -math.inf).reduce("Max", 1)
        return where(counts > 0, largest, 0)
    total = packing.pad(x).reduce("Sum", 1)
    return total if f.mode == "sum" else total / counts.op("Max", 1).astype(x.dtype)


@translates(Windows)
def windows(f: Windows, x: Value, lengths: Value | None = None) -> Value:
    packing = Packing(x, lengths)
    places = packing.positions.unsqueeze(1) + (np.arange(f.size) * f.dilation - f.before)
    owners = packing.owners.unsqueeze(1)
    inside = (places >= 0) & (places < packing.lengths.take(owners))
    rows = where(inside, packing.starts.take(owners) + places, packing.tokens)
    return packing.take(x, rows).transpose(0, 2, 1).reshape(x.size(0), x.size(1) * f.size)


# ONNX's operator, and the place of each of its gates in our order.
_CELLS: dict[str, tuple[str, list[int]]] = {
    "tanh": ("RNN", [0]),
    "relu": ("RNN", [0]),
    "gru": ("GRU", [1, 0, 2]),
    "lstm": ("LSTM", [0, 3, 1, 2]),
}


@translates(Recurrent)
def recurrent(f: Recurrent, x: Value, *others: Value) -> list[Value]:
    directions = 1 + f.bidirectional
    weights = others[: 4 * directions]
    rest = list(others[4 * directions :])
    packing = Packing(x, rest.pop(0) if f.has_lengths else None)
    units = weights[1].size(1)
    if not isinstance(units, int):
        refuse(f, "its number of units is left open")
    kind, gates = _CELLS[f.cell]
    order = np.add.outer(np.multiply(gates, units), np.arange(units)).ravel()
    w_ih, w_hh, b_ih, b_hh = (
        concat([own.take(order).unsqueeze(0) for own in weights[i::4]], 0) for i in range(4)
    )
    zeros = x.like(0).expand(directions, packing.sequences, units)
    firsts = rest or [zeros] * (1 + (kind == "LSTM"))

    attributes: dict[str, Any] = {"hidden_size": units}
    attributes["direction"] = "bidirectional" if f.bidirectional else "forward"
    if kind == "GRU":
        attributes["linear_before_reset"] = 1
    if f.cell == "relu":
        attributes["activations"] = ["Relu"] * directions
    steps = packing.take(x, packing.rows.transpose(1, 0))
    lengths = packing.lengths.op("Max", 1).astype(np.dtype("int32"))
    inputs = [steps, w_ih, w_hh, concat([b_ih, b_hh], 1), lengths, *firsts]
    y, *lasts = x.writer.node(kind, inputs, [x.dtype] * (1 + len(firsts)), **attributes)

    y = packing.pack_steps(y.transpose(0, 2, 1, 3)).reshape(x.size(0), directions * units)
    moved = (packing.lengths > 0).unsqueeze(1)
    return [y, *(where(moved, last, first) for last, first in zip(lasts, firsts))]


@translates(Scan)
def scan(f: Scan, *inputs: Value) -> Any:
    step = f.step
    nodes = step.replay(Builder(FLOAT64, Sizes()))
    moving = step.carries + step.xs
    xs = inputs[step.carries : moving]
    captured = inputs[moving : moving + step.captured]
    packing = Packing(xs[0], inputs[-1] if f.has_lengths else None)
    ranks = [node.ndim for node in nodes[: step.carries]]
    firsts = [x.expand(packing.sequences, *[1] * (rank - 1)) for x, rank in zip(inputs, ranks)]

    def advance(carries: list[Value], tokens: list[Value]) -> list[Value]:
        values = dict(zip(nodes, [*carries, *tokens, *captured]))
        fill(packing.writer, values, nodes)
        return [values[nodes[place]] for place in step.results]

    lasts, ys = packing.sweep(advance, firsts, ranks, xs, f.reverse)
    return lasts + ys if len(step.results) > 1 else lasts[0]
