"""Gradients through bfloat16 products, against NumPy and float32. Without the instruction, a
program must be that of float32."""

import numpy as np
import pytest
from support import assert_close

import sequenceprocessing as sp
from sequenceprocessing._bridge.program import multiplies_bfloat16


def as_multiplied(x):
    """What a product sees of x: its nearest bfloat16, with ties to even."""
    bits = np.float32(x).view(np.uint32)
    if multiplies_bfloat16():
        bits = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000
    return bits.view(np.float32).astype(float)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("rows", "depth", "columns"),
    [(2, 3, 2), (15, 31, 17), (32, 32, 32), (33, 65, 70), (130, 7, 64)],
)
def test_each_product_of_a_matmul_rounds_both_its_sides(rows, depth, columns, transposed, rng):
    x, w = rng.normal(size=(rows, depth)), rng.normal(size=(depth, columns))
    upstream = rng.normal(size=(rows, columns))
    g = sp.Graph()
    source, weight = g.input("x", x.shape), g.parameter("w", w.T if transposed else w)
    y = source @ (weight.T if transposed else weight)
    loss = (y * g.input("upstream", upstream.shape)).sum()
    program = g.compile(loss, wrt=[source, weight], aux=[y], precision="bfloat16")
    (_, found), gradients = program.value_and_grad({"x": x, "upstream": upstream})
    x, w, upstream = map(as_multiplied, (x, w, upstream))
    assert_close(found, x @ w, 1e-5)
    assert_close(gradients["x"], upstream @ w.T, 1e-5)
    assert_close(gradients["w"].T if transposed else gradients["w"], x.T @ upstream, 1e-5)


def recurrent_loss(kind):
    g = sp.Graph()
    layer = kind(g, "layer", 20, 35, bidirectional=True)
    y = layer(g.input("x", (None, 20)), g.input("lengths", (None,), dtype="int64"))
    return g, (y * y).sum()


@pytest.mark.parametrize("kind", [sp.layers.RNN, sp.layers.GRU, sp.layers.LSTM])
def test_a_recurrent_layers_gradients_err_by_rounding_alone(kind, rng):
    g, loss = recurrent_loss(kind)
    inputs = {"x": rng.normal(size=(200, 20)), "lengths": [9, 0, 1, *[5] * 38]}
    exact = g.compile(loss).value_and_grad(inputs)[1]
    rounded = g.compile(loss, precision="bfloat16").value_and_grad(inputs)[1]
    for name, expected in exact.items():
        error = np.linalg.norm(rounded[name] - expected) / np.linalg.norm(expected)
        assert 0 < error < 2**-7 if multiplies_bfloat16() else error == 0


def test_steps_keep_float32_weights_and_the_same_bits_on_any_threads(rng):
    inputs = {"x": rng.normal(size=(3000, 20)), "lengths": [30] * 100}
    found = []
    for threads in (1, 3):
        sp.set_num_threads(threads)
        g, loss = recurrent_loss(sp.layers.LSTM)
        first = g.state_dict()["layer.weight_hh_l0"].copy()
        program, optimizer = g.compile(loss, precision="bfloat16"), sp.Adam(g, lr=1e-6)
        for _ in range(2):
            optimizer.step(program, inputs)
        found.append(g.state_dict()["layer.weight_hh_l0"])
    np.testing.assert_array_equal(*found)
    assert np.median(np.abs(found[0] - first)) == pytest.approx(2e-6, rel=0.05)
