"""Saves the sample programs that are missing here, each with its inputs and outputs.

A sample that exists is never made again: every later release must load it as it is. The C tests
also fuzz the loader from these files. Run this as `PYTHONPATH=tests python THIS_FILE`.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
from catalogue import CATALOGUE, UNEXPORTED
from safetensors.numpy import save_file
from support import as_list

import sequenceprocessing as sp


def tagger(rng):
    g = sp.Graph()
    ids = g.input("ids", ("tokens",), dtype="int64")
    lengths = g.input("lengths", ("sequences",), dtype="int64")
    x = sp.layers.Embedding(g, "embedding", 9, 4)(ids)
    x = sp.layers.LSTM(g, "lstm", 4, 3, bidirectional=True)(x, lengths=lengths)
    scores = sp.layers.Linear(g, "output", 6, 3)(x)
    allowed = np.array([[1, 1, 0], [1, 1, 1], [1, 1, 1]], bool)
    labels = sp.layers.CRF(g, "crf", 3).decode(scores, lengths, allowed)
    return g.compile([scores, labels]), {"ids": np.array([5, 6, 7]), "lengths": np.array([2, 1])}


def decoder(rng):
    g = sp.Graph()
    x = g.input("x", ("tokens", 8))
    attention = sp.layers.MultiheadAttention(g, "a", 8, 2, num_kv_heads=1, rotary="half")
    y = sp.layers.Linear(g, "up", 8, 5)(x + attention(x, is_causal=True, cache=True))
    return g.compile([sp.GELU()(y)]), {"x": rng.standard_normal((3, 8), "float32")}


def loops(rng):
    g = sp.Graph()
    x = g.input("x", ("tokens", 3))
    lengths = g.input("lengths", ("sequences",), dtype="int64")
    w = g.parameter("w", rng.standard_normal((3, 3)))
    u = g.parameter("u", rng.standard_normal((4, 3)))

    def step(h, row):
        h = np.tanh(h @ w + row)
        return h, h * h

    biased = sp.Sigmoid()(x, is_biased=True) @ u
    last, ys = sp.scan(step, np.zeros(3), biased, lengths, reverse=True)
    inputs = {"x": rng.standard_normal((3, 3), "float32"), "lengths": np.array([1, 0, 2])}
    return g.compile([last, ys, sp.stop_gradient(ys).reshape(-1, 1, 3).transpose(2, 0, 1)]), inputs


def functions(cases):
    """One program of many functions. Integers are constants, so that any inputs will run."""

    def build(rng):
        g = sp.Graph()
        inputs = {}
        outputs = []

        def node(array):
            if array.dtype.kind != "f":
                return g.constant(array)
            name = f"x{len(inputs)}"
            inputs[name] = array.astype("float32")
            return g.input(name, array.shape)

        for function, _, make in cases:
            arrays = make(lambda *shape: rng.standard_normal(shape), 2)
            outputs += as_list(function(*map(node, arrays)))
        return g.compile(outputs, optimize=False), inputs

    return build


def builders():
    families = defaultdict(dict)
    for case in CATALOGUE + UNEXPORTED:
        family = type(case[0]).__module__.split(".")[2].replace("base", "starlang")
        families[family].setdefault(repr(case[0]), case)
    found = {family: functions(cases.values()) for family, cases in families.items()}
    return {"tagger": tagger, "decoder": decoder, "loops": loops, **found}


def run(program, inputs):
    cached = any(name.startswith("Cached") for name in program.operations)
    return program.run(inputs, state=program.new_state() if cached else None)


if __name__ == "__main__":
    for name, build in builders().items():
        path = Path(__file__).with_name(f"{name}.safetensors")
        if not path.exists():
            program, inputs = build(np.random.default_rng(0))
            program.save(path)
            outputs = {f"output/{i}": y for i, y in enumerate(run(program, inputs))}
            arrays = {key: np.ascontiguousarray(a).reshape(a.shape) for key, a in inputs.items()}
            save_file({**arrays, **outputs}, path.with_suffix(".expected"))
