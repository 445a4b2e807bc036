"""Reduced weights, against NumPy. The suite runs again on each instruction set."""

import pickle

import numpy as np
import pytest
from catalogue import attention
from support import assert_close

import sequenceprocessing as sp
from sequenceprocessing._bridge import precision_kernel
from sequenceprocessing._bridge.program import multiplies_bfloat16
from sequenceprocessing._runtime.program import serve

each_precision = pytest.mark.parametrize("precision", ["int8", "bfloat16", "float16"])


def linear(weight, bias, precision):
    g = sp.Graph()
    y = g.input("x", (None, weight.shape[1])) @ g.parameter("w", weight).T
    program = g.compile(y if bias is None else y + g.parameter("b", bias), precision=precision)
    return lambda x: program.run({"x": x})


@each_precision
@pytest.mark.parametrize("depth", [2, 15, 16, 17, 63, 64, 65, 129, 384])
@pytest.mark.parametrize("extreme", [False, True])
def test_integer_sums_are_exact(precision, depth, extreme, rng):
    """Each row spans 255 and each column's largest weight is the format's, so the scales are 1."""
    paired = precision == "int8" and "maddubs" in precision_kernel("int8")
    largest = 64 if paired and extreme else 127
    for columns in (1, 7, 8, 9, 15, 16, 17, 63, 64, 65, 130):
        w = (
            rng.integers(-1, 2, (columns, depth))
            if paired
            else rng.integers(-127, 128, (columns, depth))
        )
        w[:, 0] = 127
        if extreme:
            if paired and depth <= 16:
                pytest.skip("too shallow to hold a pair")
            w[:] = largest * rng.choice([-1, 1], (columns, 1))
        run = linear(w, np.arange(columns), precision)
        for rows in (1, 2, 3, 4, 5, 6, 7, 13):
            x = np.full((rows, depth), 255) if extreme else rng.integers(0, 256, (rows, depth))
            x[:, :2] = 0, 255
            x -= rng.choice([0, 255] if extreme else 256, (rows, 1))
            np.testing.assert_array_equal(run(x), x @ w.T + np.arange(columns))


@pytest.mark.parametrize(
    ("precision", "error"), [("int8", 0.015), ("bfloat16", 0.003), ("float16", 0.0004)]
)
def test_the_error_is_that_of_rounding(precision, error, rng):
    w, x = rng.normal(size=(100, 300)), rng.normal(size=(50, 300))
    found = np.linalg.norm(linear(w, None, precision)(x) - x @ w.T) / np.linalg.norm(x @ w.T)
    assert error / 10 < found < error


@each_precision
def test_a_row_does_not_depend_on_its_neighbours(precision, rng):
    w, bias = rng.normal(size=(70, 40)), rng.normal(size=70).astype("float32")
    x = rng.normal(size=(9, 40))
    x[1], x[2], x[3, 5], x[4, 6], x[5], x[6] = 1e30 * x[1], 0, np.nan, np.inf, 1e-44, 3e38
    run = linear(w, bias, precision)
    y = run(x)
    for i in range(len(x)):
        np.testing.assert_array_equal(y[i], run(x[i : i + 1])[0])
    np.testing.assert_array_equal(y[[2, 5]], [bias, bias])
    assert np.isnan(y[3]).all() and not np.isfinite(y[4]).any() and np.isfinite(y[[0, 1, 7]]).all()


@each_precision
def test_a_weight_that_is_not_finite_spoils_its_column_alone(precision):
    w = np.ones((4, 9))
    w[1, 3], w[2, 8], w[3] = np.nan, np.inf, 0
    y = linear(w, None, precision)(np.ones((1, 9)))[0]
    assert y[0] == pytest.approx(9) and not np.isfinite(y[1:3]).any() and y[3] == 0


@each_precision
def test_any_thread_count_gives_the_same_bits(precision, rng):
    run = linear(rng.normal(size=(500, 200)), rng.normal(size=500), precision)
    for x in (rng.normal(size=(14, 200)), rng.normal(size=(450, 200))):
        found = []
        for threads in (1, 2, 5):
            sp.set_num_threads(threads)
            found.append(run(x).tobytes())
        assert len(set(found)) == 1


FORMS = {
    "plain": lambda g, x, w: x @ w,
    "activated": lambda g, x, w: sp.GELU()(x @ w + g.parameter("b", np.ones(64))),
    "transposed": lambda g, x, w: x.T @ w,
    "biased": lambda g, x, w: sp.AppendBias()(x[:, 1:]) @ w,
    "unbiased": lambda g, x, w: sp.RemoveBias(per_row=True)(g.concat_edges([x, x[:, :1]], 1)) @ w,
    "batched": lambda g, x, w: x.reshape(4, 5, 20) @ w,
    "twice transposed": lambda g, x, w: (x @ w) @ w.T,
    "side by side": lambda g, x, w: (x @ w) * (x @ g.parameter("v", g.rng.normal(size=(20, 64)))),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("optimize", [False, True])
def test_every_form_of_matmul_by_a_parameter_is_reduced(form, optimize, rng):
    g = sp.Graph()
    y = FORMS[form](g, g.input("x", (20, 20)), g.parameter("w", rng.normal(size=(20, 64))))
    inputs = {"x": rng.normal(size=(20, 20))}
    exact = g.compile(y, optimize=False).value_and_grad(inputs)[0]
    assert_close(g.compile(y, optimize).run(inputs), exact, 1e-5)
    rounded = g.compile(y, optimize, precision="int8").run(inputs)
    assert 1e-4 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.03


@each_precision
def test_it_follows_the_parameters_and_pickles(precision):
    g = sp.Graph()
    program = g.compile(g.input("x", (1, 2)) @ g.parameter("w", np.eye(2)), precision=precision)
    inputs = {"x": [[0, 255]]}
    assert_close(program.run(inputs), np.array([[0, 255]]), 1e-6)
    g.load_state_dict({"w": 2 * np.eye(2)})
    assert_close(pickle.loads(pickle.dumps(program)).run(inputs), np.array([[0, 510]]), 1e-6)
    np.testing.assert_array_equal(g.state_dict()["w"], 2 * np.eye(2))


def test_refusals():
    g = sp.Graph()
    y = g.input("x", (1, 2)) @ g.parameter("w", np.eye(2))
    program = g.compile(y, precision="int8")
    for ask in (program.value_and_grad, lambda inputs: sp.SGD(g).step(program, inputs)):
        with pytest.raises(ValueError, match="int8 has no gradients"):
            ask({"x": [[1, 2]]})
    with pytest.raises(ValueError, match="precision: expected one of"):
        g.compile(y, precision="int4")
    double = sp.Graph("float64")
    with pytest.raises(ValueError, match="needs a float32 graph"):
        double.compile(double.input("x", (1,)), precision="bfloat16")
    with pytest.raises(ValueError, match="at most 65536 products"):
        linear(np.ones((1, 70_000)), None, "int8")(np.ones((1, 70_000)))


def test_gelu_after_rounded_weights_is_within_1e_4():
    g = sp.Graph()
    biases = np.float32([*np.linspace(-9, 9, 20_001), -np.inf, np.inf, np.nan])
    linear = g.input("x", (1, 1)) @ g.parameter("w", np.zeros((1, len(biases))))
    program = g.compile(sp.GELU()(linear + g.parameter("b", biases)), precision="int8")
    expected = sp.GELU()(biases.astype(float))
    np.testing.assert_allclose(program.run({"x": [[0]]})[0], expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("width", [1, 7, 32, 67, 130])
def test_attention_after_rounded_weights_errs_no_more_than_bfloat16(width, rng):
    g = sp.Graph()
    x = g.input("x", ("tokens", 8))
    lengths = g.input("lengths", (None,), dtype="int64")
    qkv = [sp.layers.Linear(g, name, 8, 2 * width)(x) for name in "qkv"]
    program = g.compile([sp.Attention(2)(*qkv, lengths, lengths), *qkv], precision="bfloat16")
    inputs = {"x": rng.normal(size=(200, 8)), "lengths": [1, 0, 17, 133, 49]}
    inputs["x"][0] = np.nan
    y, *projected = program.run(inputs)
    parts = zip(*(np.split(own.astype(float), [1, 18, 151]) for own in projected))
    expected = np.concatenate([attention(*part) for part in parts])
    np.testing.assert_allclose(y, expected, rtol=0, atol=2**-7)
    is_rounded = np.nanmax(np.abs(y - expected)) > 1e-5
    assert is_rounded == multiplies_bfloat16()
    alone = program.run({"x": inputs["x"][18:151], "lengths": [133]})[0]
    np.testing.assert_array_equal(alone, y[18:151])


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "int8"])
def test_a_convolution_is_served_like_the_matmul_that_it_is(precision, rng):
    g = sp.Graph()
    layer = sp.layers.Conv1d(g, "c", 5, 70, 3, padding="causal")
    program = g.compile(layer(g.input("x", (None, 5))), precision=precision)
    weight, bias = layer.state_dict().values()
    x = rng.normal(size=(3, 5))
    serve(program)
    expected = linear(weight.reshape(70, 15), bias, precision)(x.T.reshape(1, 15))
    assert_close(program.run({"x": x})[-1:], expected)
    kept = layer.state_dict()["weight"]
    assert np.abs(kept - weight).max() < 0.01
    assert np.array_equal(kept, weight) == (precision == "float32")


def with_outliers(rng, rows, depth):
    x = rng.normal(size=(rows, depth))
    for row in x:
        row[rng.choice(depth, rng.integers(1, 9))] *= 300
    return x


@pytest.mark.parametrize("depth", [512, 577])
def test_outliers_leave_the_rest_of_their_row_its_levels(depth, rng):
    """Each column picks one cell, so the results are the cells as int8 saw them."""
    x = with_outliers(rng, 40, depth)
    errors = np.abs(linear(np.eye(depth), None, "int8")(x) - x).max(axis=1)
    assert (errors < np.abs(x).mean(axis=1) / 30).all()  # a level is 8 means in 204, at most


def test_a_row_with_outliers_depends_on_neither_neighbours_nor_threads(rng):
    w, x = rng.normal(size=(530, 520)), with_outliers(rng, 200, 520)
    x[1], x[2], x[3, 5], x[4, 6], x[5], x[6, 1:] = 1e30 * x[1], 0, np.nan, np.inf, 1e-44, 0
    run = linear(w, None, "int8")
    alone = np.concatenate([run(row[None]) for row in x])
    for threads in (1, 3):
        sp.set_num_threads(threads)
        np.testing.assert_array_equal(run(x), alone)
    assert np.isnan(alone[3:5]).all() and not alone[[2, 5]].any()
    rows = [0, 1, *range(7, 200)]
    errors = np.linalg.norm(alone[rows] - x[rows] @ w.T, axis=1)
    assert (errors < 0.015 * np.linalg.norm(x[rows] @ w.T, axis=1)).all()


def test_float16_rounds_as_numpy_does(rng):
    halves = np.arange(0x7BFF, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves[:-1] + halves[1:]) / 2
    w = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9), [65519]])
    w = np.float32(w * rng.choice([-1, 1], len(w)))
    np.testing.assert_array_equal(linear(w[:, None], None, "float16")([[1]])[0], np.float16(w))


def test_float16_holds_weights_past_its_range():
    w = np.array([[65520, 1], [-1e9, 1e3], [np.finfo("float32").max, 1e33], [1, 1e-4]])
    np.testing.assert_allclose(linear(w, None, "float16")(np.eye(2)), w.T, rtol=2**-11)


@each_precision
@pytest.mark.parametrize("form", FORMS)
def test_a_served_program_pickles_to_the_same_bits(precision, form, rng):
    g = sp.Graph()
    y = FORMS[form](g, g.input("x", (20, 20)), g.parameter("w", rng.normal(size=(20, 64))))
    program, inputs = g.compile(y, precision=precision), {"x": rng.normal(size=(20, 20))}
    expected = program.run(inputs)
    serve(program)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(program)).run(inputs), expected)
