"""Seeded random graphs give one answer, however they are compiled."""

from types import SimpleNamespace

import numpy as np
import pytest
from support import assert_close, check_gradient
from test_rewrite import FIRING, NEAR_MISSES

import sequenceprocessing as sp

MOTIFS = [case[1] for case in FIRING + NEAR_MISSES if case[0] != "divide one"]
UNARY = [
    sp.Tanh(),
    sp.Sigmoid(),
    sp.GELU(),
    sp.Mean(),
    sp.Variance(),
    sp.Softmax(),
    sp.Transpose(),
    sp.Negation(),
    sp.Switch(),
    sp.Switch(False),
    sp.Dropout(0.3),
    sp.AppendBias(),
    sp.RemoveBias(),
    sp.RemoveBias(True),
    sp.LayerNorm(0.1),
    lambda x: x.sum(0),
    lambda x: x.mean(-1, keepdims=True),
    lambda x: x[::-1],
    lambda x: x[None],
    lambda x: x.reshape(-1, 2),
    lambda x: x[..., :1],
]
BINARY = [
    sp.Add(),
    sp.Subtract(),
    sp.Multiply(),
    lambda a, b: a @ b,
    lambda a, b: a / (b * b + 1),
    sp.Concat(0),
    sp.Concat(-1),
]


def grow(rng, rows):
    """Tries edges at random. Many have wrong shapes, and must be refused without harm."""
    g = sp.Graph("float64")
    nodes = [g.input("x", (rows, 4)), g.input("y", (4, 4))]

    def new(*shape):
        return g.parameter(f"w{len(g.parameters)}", rng.standard_normal(shape))

    def pick():
        return (
            nodes[-1 - min(rng.geometric(0.3), len(nodes)) + 1]
            if rng.random() < 0.85
            else new(*rng.choice([1, 4], rng.integers(3)))
        )

    for _ in range(25):
        kind = rng.random()
        try:
            if kind < 0.4:
                made = MOTIFS[rng.integers(len(MOTIFS))](
                    SimpleNamespace(g=g, new=new, x=pick(), y=pick())
                )
            elif kind < 0.7:
                made = UNARY[rng.integers(len(UNARY))](pick())
            else:
                made = BINARY[rng.integers(len(BINARY))](pick(), pick())
        except ValueError:
            continue
        nodes += [
            sp.Tanh()(n) if rng.random() < 0.3 else n
            for n in (made if isinstance(made, list) else [made])
        ]
    every = [node for node in g._nodes if node.dtype.kind == "f" and node._kind != "bundle"]
    return g, nodes[:2], nodes[-3:] + [every[i] for i in rng.integers(len(every), size=2)]


@pytest.mark.parametrize("seed", range(300))
def test_one_answer(seed):
    rng = np.random.default_rng(seed)
    g, leaves, outputs = grow(rng, [4, "n"][seed % 2])
    mode, wrt = ["exact", "exact", "java"][seed % 3], [*leaves, *g.parameters.values()]
    data = {"x": rng.standard_normal((4, 4)), "y": rng.standard_normal((4, 4))}

    def run(threads, backward=None, **options):
        sp.set_num_threads(threads)
        g.dropout_state = (0, 0)
        return g.compile(
            outputs, derivatives=mode, training=seed % 5 > 0, wrt=wrt, **options
        ).value_and_grad(data, backward)

    try:
        backward = [np.asarray(rng.standard_normal(y.shape)) for y in run(1, optimize=False)[0]]
    except ValueError:  # a mistake that only real sizes show
        with pytest.raises(ValueError):
            run(1)
        return
    plain = run(1, backward, optimize=False, reuse=False)
    assert_close(run(2, backward, optimize=False, poison=True), plain, 0)
    fused = run(1, backward, reuse=False)
    assert_close(run(2, backward, poison=True), fused, 0)
    if all(np.isfinite(array).all() for array in [*plain[0], *plain[1].values()]):
        assert_close(fused, plain, 1e-9)
        if mode == "exact":

            def value(x, y):
                data.update(x=x, y=y)
                return run(1)[0]

            check_gradient(
                value, list(data.values()), backward, [fused[1]["x"], fused[1]["y"]], rng
            )


@pytest.mark.parametrize("seed", range(5))
def test_large_enough_for_the_pool(seed):
    rng = np.random.default_rng(seed)
    g = sp.Graph(seed=seed)
    x = g.input("x", (None, 64))
    y = sp.layers.TransformerEncoderLayer(g, "block", 64, 4, 96, activation="gelu", rotary=True)(x)
    y = sp.layers.GRU(g, "gru", 64, 48, bidirectional=True)(sp.Tanh()(y) * x)
    inputs, results = {"x": rng.standard_normal((rng.integers(200, 500), 64))}, []
    for threads in (1, 2, 3):
        sp.set_num_threads(threads)
        g.dropout_state = (seed, 0)
        results.append(g.compile(y.mean(0), training=True, poison=True).value_and_grad(inputs))
    assert_close(results[1:], results[:1] * 2, 0)
