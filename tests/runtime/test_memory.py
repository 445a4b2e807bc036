"""What the planner promises."""

import numpy as np
import pytest
from support import assert_close

import sequenceprocessing as sp


def dense(g, name, x):
    hidden = sp.ReLU()(sp.layers.Linear(g, f"{name}.up", 32, 48)(x))
    return sp.layers.LayerNorm(g, f"{name}.norm", 32)(
        x + sp.layers.Linear(g, f"{name}.down", 48, 32)(hidden)
    )


def transformer(g, name, x):
    return sp.layers.TransformerEncoderLayer(g, name, 32, 4, 80)(x)


def recurrent(g, name, x):
    return sp.layers.LSTM(g, name, 32, 32)(x)


@pytest.mark.parametrize("layer", [dense, transformer, recurrent])
@pytest.mark.parametrize("rows", [50, None])
@pytest.mark.parametrize("optimize", [False, True])
def test_a_hundred_layers_need_the_arena_of_three(layer, rows, optimize):
    def memory(count):
        g = sp.Graph()
        x = g.input("x", (rows, 32))
        for i in range(count):
            x = layer(g, str(i), x)
        return g.compile(x, optimize).memory()

    assert memory(100).arena <= memory(3).arena < memory(100).arena_without_reuse / 20


def test_long_attention_holds_no_scores(rng):
    g, tokens = sp.Graph(), 4096
    nodes = q, k, v = [g.input(name, (None, 16)) for name in "qkv"]
    program = g.compile(sp.Softmax()(sp.Mask()(q @ k.T * 0.25)) @ v, wrt=nodes)
    inputs = dict(zip("qkv", rng.standard_normal((3, tokens, 16))))
    assert program.memory(inputs, gradient=True).arena < 16 * tokens
    y, grads = program.value_and_grad(inputs)
    assert_close(y[-1], sp.Softmax()(inputs["k"] @ inputs["q"][-1] / 4) @ inputs["v"], 1e-5)
    assert_close(grads["v"].sum(0), np.full(16, tokens), 1e-5)


def test_flattening_is_a_view_and_activations_work_in_place():
    g = sp.Graph()
    images = sp.Conv2D()(
        g.input("images", ("n", 1, 8, 5)), g.parameter("kernels", np.ones((4, 1, 3, 3)))
    )
    assert images.shape == ("n", 4, 6, 3)
    assert sp.Subsampling2D(2)(images).shape == ("n", 4, 3, 1)
    flat = sp.ReLU()(images).reshape(-1, 72)
    assert flat.shape == ("n", 72)
    dense = g.compile(flat @ g.parameter("w", np.ones((72, 2)))).memory(size=100)
    assert dense.arena - g.compile(images).memory(size=100).arena == 100 * 72 * 4
