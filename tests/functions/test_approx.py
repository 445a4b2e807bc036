import math
import pickle

import numpy as np
import pytest
from support import assert_close, cases

import sequenceprocessing as sp

SAMPLED = {"sigmoid": sp.Sigmoid(), "tanh": math.tanh, "exp": np.exp}


@pytest.mark.parametrize(
    "case", cases("marian_approx"), ids=lambda c: f"{c['function']}-{c['pieces']}"
)
def test_marian(case):
    f = sp.Approx(SAMPLED[case["function"]], case["radius"], case["offset"], case["pieces"])
    x, step = np.array(case["x"], "float32"), 2 * case["radius"] / case["pieces"]
    assert_close(f.calculate(x), np.array(case["value"]), 2e-6)
    # A slope is a difference of two float32 samples over the step, and inherits their rounding.
    slopes, allowed = (
        np.array(case["grad"]),
        2e-6 * np.maximum(1, np.abs(case["value"])) * math.exp(step) / step,
    )
    right = np.abs(f.grad(x) - slopes) <= allowed
    for i in case["inexact_knots"]:
        right[i] = (
            np.abs(f.grad(x[i] + np.array([-step, step]) / 2) - slopes[i]) <= allowed[i]
        ).any()
    assert right.all()


@pytest.mark.parametrize(("offset", "x", "value", "slope"), [(-2, 4.5, 9, 0), (2, 5.5, 30.5, 11)])
def test_an_offset_moves_the_range(offset, x, value, slope, dtype):
    f = sp.Approx(np.square, 5, offset, 10)
    assert (f(np.array(x, dtype)), f.grad(np.array(x, dtype))) == (value, slope)


def test_ends_knots_and_their_neighbours(dtype):
    f = sp.Approx(np.square)
    knots = np.arange(-5, 6, dtype=dtype)
    inner = 2 * knots[:-1] + 1
    assert_close(f.grad(knots), np.array([0, *inner[1:], 0]), 0)
    assert_close(f.grad(np.nextafter(knots, -np.inf, dtype=dtype)), np.array([0, *inner]), 0)
    assert_close(f.grad(np.nextafter(knots, np.inf, dtype=dtype)), np.array([*inner, 0]), 0)
    special = np.array([np.inf, -np.inf, np.nan], dtype)
    assert_close(
        [f(special), f.grad(special)], [np.array([25, 25, np.nan]), np.array([0, 0, np.nan])], 0
    )


def test_random_tables_agree_with_interp(rng):
    for _ in range(30):
        radius, offset, pieces = rng.uniform(0.1, 9), rng.uniform(-9, 9), int(rng.integers(1, 300))
        knots, x = (
            np.linspace(offset - radius, offset + radius, pieces + 1),
            rng.uniform(-20, 20, 99),
        )
        assert_close(
            sp.Approx(math.sin, radius, offset, pieces)(x), np.interp(x, knots, np.sin(knots))
        )


@pytest.mark.parametrize("tolerance", [0.1, 1e-3, 1e-6])
def test_a_tolerance_is_met_without_waste(tolerance):
    f, x = sp.Approx(np.tanh, 4, tolerance=tolerance), np.linspace(-4, 4, 1_000_001)
    error = np.abs(f(x) - np.tanh(x)).max()
    assert tolerance / 2 < error <= tolerance
    assert f.max_error == pytest.approx(error, rel=1e-3)


def test_pickles_without_its_callable():
    f = sp.Approx(lambda x: x if x > 0 else 0.0, pieces=4)
    copy = pickle.loads(pickle.dumps(f))
    assert (copy(1.25), copy.max_error) == (1.25, f.max_error)


def test_different_tables_are_not_merged():
    g = sp.Graph("float64")
    x = g.input("x", ())
    assert_close(g.compile([sp.Approx(f)(x) for f in (np.abs, np.square)]).run({"x": 2}), [2, 4])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"radius": 0}, "radius"),
        ({"radius": -1}, "radius"),
        ({"radius": np.nan}, "radius"),
        ({"pieces": 0}, "pieces"),
        ({"offset": np.inf}, "offset"),
        ({"function": math.log}, "not finite at the knot -5"),
        ({"function": sp.Inverse()}, "not finite at the knot 0"),
        ({"tolerance": 0}, "tolerance"),
        ({"tolerance": 1, "pieces": 3}, "not both"),
    ],
)
def test_refusals(arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        sp.Approx(**{"function": np.sin, **arguments})
