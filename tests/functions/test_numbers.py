"""Accuracy, saturation and values that are not finite."""

import numpy as np
import pytest
from support import assert_close

import sequenceprocessing as sp

INF, NAN = np.inf, np.nan


def f32(*rows):
    return np.array(rows, "float32")


def layer_norm(x):
    centred = x + sp.Negation()(sp.Mean()(x))
    return centred * sp.Inverse()(sp.SquareRoot(1e-5)(sp.Variance()(centred)))


@pytest.mark.parametrize(
    ("f", "reference", "draw", "ulps"),
    [
        (sp.Tanh(), np.tanh, lambda u: u * 10.0 ** (8 * np.abs(u) - 6.5), 4),
        (sp.Logarithm(), np.log, lambda u: np.exp(100 * u**5 - 12 * (u > 0.9) * u), 3),
        (sp.Sigmoid(), lambda x: 1 / (1 + np.exp(-x)), lambda u: 80 * u**3, 4),
        (sp.Softplus(), lambda x: np.logaddexp(0, x), lambda u: 80 * u**3, 4),
    ],
)
def test_stated_error(f, reference, draw, ulps, dtype, rng):
    if np.finfo(np.longdouble).eps >= np.finfo(dtype).eps:
        pytest.skip("needs a wider float for the reference")
    x = draw(rng.uniform(-1, 1, 200_000)).astype(dtype)
    exact = reference(x.astype(np.longdouble))
    assert np.max(np.abs(f(x) - exact) / np.spacing(np.abs(exact).astype(dtype))) < ulps


@pytest.mark.parametrize("width", [1, 7, 8, 19, 35])
@pytest.mark.parametrize("size", [60, 1000, INF])
def test_saturation_in_every_lane(size, width, dtype):
    for sign in (1, -1):
        x = np.full(width, sign * size, dtype)
        assert (sp.Tanh()(x) == sign).all()
        assert_close(sp.Sigmoid()(x), np.full(width, sign > 0), 1e-20)
        for f in (sp.Tanh(), sp.Sigmoid()):
            assert_close(f.gradient(x, np.ones(width)), np.zeros(width), 1e-20)
        for f in (sp.SiLU(), sp.GELU(), sp.GELU("tanh"), sp.Mish(), sp.Softplus(), sp.ReLU()):
            assert_close(f(x), np.maximum(x, 0), 1e-20)
            assert_close(f.gradient(x, np.ones(width)), x > 0, 1e-20)


def test_nan_passes_through(dtype):
    for name in [
        "Tanh",
        "Sigmoid",
        "ReLU",
        "ELU",
        "DELU",
        "Logarithm",
        "Softplus",
        "SiLU",
        "GELU",
        "Mish",
        "TanhShrink",
        "Softmax",
    ]:
        assert np.isnan(getattr(sp, name)()(np.full(9, NAN, dtype))).all(), name


def test_logarithm_at_its_edges(dtype):
    x = np.array(
        [0, -0.0, -1, INF, -INF, np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max, 1], dtype
    )
    with np.errstate(all="ignore"):
        assert_close(sp.Logarithm()(x), np.log(x), 1e-6)


@pytest.mark.parametrize("optimize", [False, True])
def test_layer_norm_centres_before_squaring(optimize):
    g = sp.Graph()
    program = g.compile(layer_norm(g.input("x", (1, 3))), optimize)
    assert_close(program.run({"x": [[30000, 30001, 30002]]}), f32([-1.2247, 0, 1.2247]), 1e-4)


def test_softmax():
    assert_close(
        sp.Softmax()(f32([900, 899], [-INF, -INF], [-INF, 0])),
        f32([0.7311, 0.2689], [0, 0], [0, 1]),
        1e-4,
    )
    assert_close(sp.MaskedSoftmax(0.3, causal=False)(f32([3e30, 1e30])), f32([1, 0]), 0)
    assert_close(sp.LogSoftmax()(f32([0, -500], [-INF, -INF])), f32([0, -500], [-INF, -INF]), 0)
    assert_close(sp.cross_entropy(f32([1000, 0]), [1]), 1000, 0)


@pytest.mark.parametrize("mask", [[[1, 1], [0, 1]], [[-INF, -INF], [0, -INF]]])
def test_a_query_with_every_key_hidden(mask, rng):
    q, k, v = rng.standard_normal((3, 2, 4))
    attention = sp.Attention(2, masked=True)
    assert_close(attention(q, k, v, mask), np.array([0 * v[0], v[0]]))
    assert all(np.isfinite(dx).all() for dx in attention.gradient(q, k, v, mask, np.ones((2, 4))))


@pytest.mark.parametrize("optimize", [False, True])
def test_a_hidden_nan_leaves_no_trace(optimize):
    g = sp.Graph()
    x = g.parameter("x", [[1, NAN], [0, 0]])
    outputs = [
        sp.Softmax()(sp.Mask()(x * 2)),
        sp.Switch(False)(x),
        sp.where([[1, 0], [1, 1]], x, 5),
    ]
    backward = [np.ones((2, 2)), np.full((2, 2), NAN), f32([0, NAN], [0, 0])]
    values, grads = g.compile(outputs, optimize).value_and_grad(backward=backward)
    assert_close(values, [f32([1, 0], [0.5, 0.5]), np.zeros((2, 2)), f32([1, 5], [0, 0])], 0)
    assert_close(grads["x"], np.zeros((2, 2)), 0)


def test_attention_selects_past_a_nan_key():
    q, k, v = np.ones((2, 1)), np.array([[1], [NAN]]), np.array([[3.0], [4.0]])
    assert sp.Attention(causal=True)(q, k, v)[0] == 3
    assert_close(sp.Attention(masked=True)(q, k, v, [[0, -INF]]), np.full((2, 1), 3), 0)


def test_long_sums():
    x = np.full(10**7, 0.1, "float32")
    means = [sp.Mean()(x)[0], sp.Reduce("i ->", "avg")(x), np.sqrt(sp.Variance()(x)[-1])]
    means += [
        sp.Reduce("i j -> j", "avg")(x.reshape(-1, 100))[7],
        sp.Pooling()(x.reshape(-1, 1), [10**7])[0, 0],
    ]
    assert np.abs(np.array(means) / 0.1 - 1).max() < 1e-6
    x[5] = INF
    assert sp.Mean()(x)[0] == INF


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("width", [1, 8, 37])
def test_max_pooling_gives_its_gradient_to_the_first_of_equals(dtype, width, rng):
    cells = rng.integers(3, size=(10, width)).astype(dtype)
    backward = rng.standard_normal((4, width)).astype(dtype)
    expected = np.zeros_like(cells)
    for sequence, start, end in [(0, 0, 6), (2, 6, 7), (3, 7, 10)]:
        expected[start + cells[start:end].argmax(0), np.arange(width)] = backward[sequence]
    g = sp.Graph(dtype)
    pooled = sp.Pooling("max")(g.parameter("x", cells), g.constant([6, 0, 1, 3]))
    _, grads = g.compile(pooled).value_and_grad({}, backward)
    assert np.array_equal(grads["x"], expected)
