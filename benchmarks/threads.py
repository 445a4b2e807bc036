"""Ourselves on several threads against ourselves on one, round the sizes where the pool starts."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator

import sequenceprocessing as sp

from . import taggers
from .kernels import normal
from .timing import Call, Result, compare


def against_one_thread(name: str, call: Call) -> Result:
    many = sp.get_num_threads()

    def on(threads: int) -> Call:
        return lambda: (sp.set_num_threads(threads), call())

    result = compare("threads", name, on(many), {"one thread": on(1)}, pause=0)
    sp.set_num_threads(many)
    return result


def busy(seconds: float) -> None:
    """Other work between calls, long enough for the pool to fall asleep."""
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def scaling(scale: int) -> Iterator[Result]:
    g = sp.Graph()
    x = g.input("x", (None, 128))
    matmul = g.compile(x @ g.parameter("w", normal(128, 512)))
    block = g.compile(sp.layers.TransformerEncoderLayer(g, "block", 128, 4, 256)(x))
    for rows in (8, 32, 128, 512, 2048):
        inputs, wide = {"x": normal(rows * scale, 128)}, normal(rows * scale, 1024)
        calls = {
            "AdditionByConstant": lambda f=sp.AdditionByConstant(1), wide=wide: f(wide),  # noqa: B008
            "Tanh": lambda f=sp.Tanh(), wide=wide: f(wide),  # noqa: B008
            "matmul": lambda inputs=inputs: matmul.run(inputs),
            "matmul after 0.5 ms of Python": lambda inputs=inputs: (busy(5e-4), matmul.run(inputs)),
            "encoder block, with gradients": lambda inputs=inputs: block.value_and_grad(inputs),
        }
        for name, call in calls.items():
            yield against_one_thread(f"{name}, {rows * scale} rows", call)
    for encoder in ("lstm", "transformer") if "SEQUENCEPROCESSING_CORPORA" in os.environ else ():
        tagger, test = taggers.ported(encoder)[0], [s.words for s in taggers.corpus("test")]
        yield against_one_thread(
            f"tag with the {encoder}, a sentence a call",
            lambda t=tagger, test=test: [t.predict([w]) for w in test],
        )
