"""`where` and its comparison, in chains."""

import numpy as np
import pytest
from support import TOLERANCE, assert_close

import sequenceprocessing as sp

FUSED = [
    lambda a, b: np.where(a > 0, a, 0.5 * a),
    lambda a, b: np.where(a >= b, np.tanh(a), -1.0),
    lambda a, b: np.where(np.equal(a, 1), 2.0, a * b) + b,
    lambda a, b: np.where(np.not_equal(a, b), a, np.where(a <= 0, b, 3.0)),
    lambda a, b: np.where(np.log(a) > 0, b, -b),
    lambda a, b: np.where(a, b, np.exp(b)),
    lambda a, b: (a < b) * np.sin(a),
]
APART = [
    lambda a, b: np.where((a > 0) & (b > 0), a, b) * a,
    lambda a, b: np.where(a[:, :1] >= 0, a, b) * a,
    lambda a, b: np.where(a.astype("int64") >= 1, a, b) * a,
    lambda a, b: np.where(a >= b, a, b) + (a >= b),
    lambda a, b: np.where(a >= b, a, 0.0) * np.where(a >= b, 2.0, b),
]


@pytest.mark.parametrize("formula", FUSED + APART)
def test_choices_keep_their_values_and_gradients(formula, dtype, rng):
    g = sp.Graph(dtype)
    nodes = [g.input(name, ("rows", 99)) for name in "ab"]
    inputs = {name: rng.integers(-3, 4, (7, 99)).astype(dtype) / 2 for name in "ab"}
    program = g.compile(formula(*nodes), wrt=nodes, poison=True)
    assert (program.operations == ["Chain"]) == (formula in FUSED)
    value, gradients = program.value_and_grad(inputs)
    with np.errstate(all="ignore"):
        assert_close(value, formula(**inputs), TOLERANCE[dtype])
    plain = g.compile(formula(*nodes), optimize=False, wrt=nodes)
    for name, expected in plain.value_and_grad(inputs)[1].items():
        assert np.isfinite(expected).all()
        assert_close(gradients[name], expected)


def test_a_long_run_of_choices_is_cut_into_chains(rng):
    def staircase(x):
        y = x
        for step in range(20):
            y = np.where(x >= step, y + 1, -y)
        return y

    g = sp.Graph("float64")
    program = g.compile(staircase(g.input("x", (None,))))
    x = rng.uniform(0, 20, 300)
    assert set(program.operations) == {"Chain"}
    assert_close(program.run({"x": x}), staircase(x))
