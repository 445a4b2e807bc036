"""Functions that are written in Python, and take more than one input."""

import numpy as np
import pytest
from support import assert_close

import sequenceprocessing as sp


class Outer(sp.Function):
    def calculate(self, a, b):
        return np.outer(a, b)

    def gradient(self, a, b, backward):
        return backward @ b, a @ backward

    def output_shape(self, a, b):
        return (*a, *b)


class Pick(sp.Function):
    def calculate(self, x, indices):
        return x[indices]

    def gradient(self, x, indices, backward):
        return np.bincount(indices, backward, len(x)), None

    def output_shape(self, x, indices):
        return indices


class Total(sp.Function):
    def calculate(self, *terms):
        return sum(terms)

    def gradient(self, *arguments):
        return [arguments[-1]] * (len(arguments) - 1)


def test_shapes_and_gradients(rng):
    g = sp.Graph("float64")
    a = g.input("a", ("m",))
    b = g.input("b", ("n",))
    assert Outer()(a, b).shape == ("m", "n")
    inputs = {"a": rng.standard_normal(2), "b": rng.standard_normal(3)}
    ours = g.compile([Outer()(a, b), Outer()(a, a), Total()(b, b, b)], wrt=[a, b])
    built_in = g.compile([a[:, None] * b, a[:, None] * a, 3 * b], wrt=[a, b])
    assert_close(ours.value_and_grad(inputs), built_in.value_and_grad(inputs))


def test_integers_stay_integers():
    g = sp.Graph()
    x = g.parameter("x", [1, 2, 3])
    for indices in (g.input("i", (None,), dtype="int64"), [2, 2, 0]):
        found = g.compile(Pick()(x, indices)).value_and_grad({"i": [2, 2, 0]})
        assert_close(found, ([3, 3, 1], {"x": [1, 0, 2]}), 0)


def test_mistakes_are_named():
    class Forgetful(Outer):
        def gradient(self, a, b, backward):
            return backward @ b

    g = sp.Graph()
    x = g.parameter("x", [1, 2])
    with pytest.raises(TypeError, match="Outer: expected at least 2"):
        Outer()(x)
    with pytest.raises(TypeError, match="Pick: a Python function takes no booleans"):
        Pick()(x, x >= 0)
    with pytest.raises(ValueError, match=r"Forgetful\.gradient: expected a tuple of 2"):
        g.compile(Forgetful()(x, x)).value_and_grad()
