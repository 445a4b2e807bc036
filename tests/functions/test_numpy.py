"""One expression, given arrays and given nodes, must give the same cells and dtype."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from support import assert_close, check_gradient

import sequenceprocessing as sp

ROW = np.array([0.5, -1, 2, 0.25])

EXPRESSIONS = """
    np.exp(x); np.log(p); np.log1p(p); np.sqrt(p); np.abs(x); abs(x); np.sin(x); np.cos(x)
    np.tanh(x); np.square(x); np.negative(x); p ** y; 2 ** x; np.power(p, ROW)
    np.exp(i); np.sqrt(m)
    np.maximum(x, y); np.maximum(0, x); np.minimum(x, 0.3); np.minimum(ROW, x); np.maximum(x, i)
    np.clip(x, -0.5, 0.5); np.clip(x, None, 0); np.clip(x, y, 1); np.clip(i, 0, 2)
    np.clip(i, 0.5, 2); np.maximum(x, np.nan); np.clip(x, ROW * np.nan, 1); np.clip(x, 1, -1)
    ROW + x; ROW - x; ROW * x; ROW / p; np.ones((2, 3)) @ x; np.float32(2) * x; np.ones((2, 3)) @ i
    i + 1; 1 - i; i * j; i // j; i % j; -7 // j; -i; abs(i); i ** 3; i ** 0; i / 2; i * 0.5; i + x
    np.arange(4) + i; np.maximum(i, j); np.minimum(i, 1); m + i; m * x; m + m; m * m; m * 3; 1 - m
    np.equal(i, 0); np.not_equal(i, j); np.equal(x, x); np.equal(m, 1); np.equal(i, 1.0)
    i > j; i < 1; i >= 0; i <= j; x >= y; x <= 0; ROW >= x; np.arange(4) < i; i >= 0.5
    np.equal(big + 1, big); big + 1; big.max(); big * big; big.sum(0); np.where(m, big, 1)
    ~m; ~i; m & (i > 0); m | (x >= 0); m ^ True; i & 3; i | j; (x > 0) & (x < 1); ~(x > 0); True & m
    np.logical_and(i, x); np.logical_or(m, i); np.logical_xor(i, j); np.logical_not(i)
    np.where(m, x, y); np.where(x > 0, x, 0); np.where(m, i, -100); np.where(i, 1, 0)
    np.where(m, x, i); np.where(x >= 0, m, False); np.where(ROW > 0, x, -1.5); sp.where(m, x, 0)
    x.astype(int); x.astype(bool); i.astype(float); i.astype(bool)
    m.astype("int64"); m.astype(float)
    x.max(); x.max(0); x.min(-1, keepdims=True); np.max(x, axis=(0, 1)); np.min(i, 0); np.sum(x, 1)
    i.sum(); i.sum(1, keepdims=True); i.mean(0); m.sum(); m.max(1); np.mean(m); m[0, 0].sum()
    np.any(m, 1); np.all(i, axis=0, keepdims=True); np.any(x); np.all(m)
    x.argmax(); x.argmax(0); x.argmin(-1); np.argmax(i, 1, keepdims=True); x.argmax(keepdims=True)
    np.cumsum(x); np.cumsum(x, 0); np.cumsum(i, axis=1); np.cumsum(m, -1)
    np.concatenate([x, y]); np.concatenate((x, i), axis=-1); np.concatenate([m, m], None)
    np.concatenate([i, m]); np.concatenate([x, ROW[None]]); np.stack([x, y]); np.stack([i, j], -1)
    np.take_along_axis(x, x.argmax(1)[:, None], 1); np.take_along_axis(m, i % 3, axis=0)
    np.take_along_axis(ROW[None], j % 4, 1); np.take_along_axis(x, np.array([-1, 0]), None)
    np.split(x, 2, axis=1)[1]; np.split(x, [1, 2])[2]; np.expand_dims(m, (0, -1)); m.T; m[1:, ::2]
    np.squeeze(x[None]); np.swapaxes(x, 0, -1); np.transpose(i); np.reshape(m, (-1, 2))
"""
CASES = [text.strip() for line in EXPRESSIONS.strip().splitlines() for text in line.split(";")]


@pytest.fixture
def arrays(rng):
    return {
        "x": rng.standard_normal((3, 4)),
        "y": rng.standard_normal((3, 4)),
        "p": rng.uniform(0.5, 2, (3, 4)),
        "i": np.arange(12).reshape(3, 4) * 5 % 7 - 3,
        "j": np.array([[2, -3, 1, -1]] * 3),
        "big": 2**60 + np.arange(12).reshape(3, 4),
        "m": np.arange(12).reshape(3, 4) % 3 == 0,
    }


def inputs_like(g, arrays):
    return {name: g.input(name, ("t", 4), dtype=array.dtype) for name, array in arrays.items()}


def evaluate(text, names):
    return eval(text, {"np": np, "sp": sp, "ROW": ROW}, names)


@pytest.mark.parametrize("text", CASES)
def test_nodes_follow_numpy(text, arrays, rng):
    expected = np.asarray(evaluate(text, arrays))
    g = sp.Graph("float64")
    nodes = inputs_like(g, arrays)
    node = evaluate(text, nodes)
    assert node.dtype == (float if expected.dtype.kind == "f" else expected.dtype)
    for optimize in (False, True):
        found = g.compile(node, optimize).run(arrays)
        assert found.dtype == node.dtype
        if found.dtype.kind != "f":
            np.testing.assert_array_equal(found, expected)
        assert_close(found, expected, 1e-3 if expected.dtype == np.float16 else 1e-12)
    if node.dtype.kind == "f" and np.isfinite(expected).all():
        program = g.compile(node, wrt=[nodes[name] for name in "xyp"])
        backward = rng.standard_normal(expected.shape)
        gradients = program.value_and_grad(arrays, backward)[1].values()
        check_gradient(
            lambda *reals: program.run({**arrays, **dict(zip("xyp", reals))}),
            [arrays[name] for name in "xyp"],
            [backward],
            gradients,
            rng,
        )


@pytest.mark.parametrize("text", CASES)
def test_float32_graphs_stay_float32(text, arrays):
    arrays = {name: x.astype("float32") if x.dtype.kind == "f" else x for name, x in arrays.items()}
    g = sp.Graph()
    program = pickle.loads(pickle.dumps(g.compile(evaluate(text, inputs_like(g, arrays)))))
    found = program.run(arrays)
    assert found.dtype.name in ("float32", "int64", "bool")
    assert_close(found, evaluate(text, arrays), 1e-5)


@pytest.mark.parametrize(
    ("text", "kind", "complaint"),
    [
        ("np.arctan(x)", TypeError, "numpy.arctan does not work on nodes"),
        ("np.linalg.inv(x)", TypeError, "numpy.linalg.inv does not work on nodes"),
        ("np.add.reduce(x)", TypeError, "numpy.add.reduce does not"),
        ("np.exp(x, out=np.empty((3, 4)))", TypeError, "numpy.exp: a node cannot be written"),
        ("np.sum(x, dtype=int)", TypeError, "numpy.sum, on nodes: .*dtype"),
        ("np.where(m)", TypeError, "numpy.where, on nodes"),
        ("i == 0", TypeError, "use np.equal"),
        ("np.where(i == j, x, y)", TypeError, "use np.equal"),
        ("x // 2", TypeError, "expected integers"),
        ("m - m", TypeError, "booleans cannot be subtracted"),
        ("-m", TypeError, "use ~"),
        ("i ** -1", ValueError, "the exponent of integers"),
        ("x.astype('int8')", ValueError, "expected float64, int64 or bool, got int8"),
        ("x.argmax(2)", ValueError, r"an axis of shape \('t', 4\)"),
        ("x[:, :0].argmax(1)", ValueError, "axis 1 is empty"),
        ("np.split(x, 2)", ValueError, "no 2 equal parts"),
        ("np.take_along_axis(x, y, 1)", TypeError, "indices must be int64"),
    ],
)
def test_what_nodes_cannot_do_is_named(text, kind, complaint, arrays):
    with pytest.raises(kind, match=complaint):
        evaluate(text, inputs_like(sp.Graph("float64"), arrays))


def on_nodes(function, *arrays):
    g = sp.Graph(next((x.dtype for x in arrays if x.dtype.kind == "f"), "float32"))
    nodes = [g.input(str(i), x.shape, dtype=x.dtype) for i, x in enumerate(arrays)]
    return g.compile(function(*nodes)).run({str(i): x for i, x in enumerate(arrays)})


@pytest.mark.parametrize("function", [np.exp, np.log1p, np.sqrt, np.abs, np.sin, np.cos])
def test_every_magnitude_is_right_to_a_few_places(function, dtype, rng):
    info = np.finfo(dtype)
    sizes = np.exp(rng.uniform(np.log(info.smallest_subnormal), np.log(info.max), 3000))
    turns = np.pi / 2 * rng.integers(0, 5000, 1000)
    spread = [sizes, turns, rng.uniform(0, 750, 3000), rng.random(1000), [0, 1, np.inf, np.nan]]
    x = np.concatenate(spread).astype(dtype)
    x = np.concatenate([x, -x])
    with np.errstate(all="ignore"):
        expected = function(x.astype(np.longdouble)).astype(dtype)
    found = on_nodes(function, x)
    np.testing.assert_allclose(found, expected, rtol=4 * info.eps, atol=info.smallest_subnormal)
    assert (np.signbit(found) == np.signbit(expected))[x == 0].all()


def test_the_ends_of_the_integers():
    ends = np.array([-(2**63), -(2**63) + 1, -1, 0, 1, 2**63 - 1])
    for function in (np.add, np.multiply, np.floor_divide, np.remainder, np.greater_equal):
        with np.errstate(all="ignore"):
            expected = function(ends[:, None], ends)
        np.testing.assert_array_equal(on_nodes(function, ends[:, None], ends), expected)
    reals = np.array([np.nan, np.inf, -1e30, -2.7])
    assert on_nodes(lambda x: x.astype(int), reals).tolist() == [-(2**63)] * 3 + [-2]


def test_argmax_takes_the_first_nan_or_tie(rng, dtype):
    x = rng.integers(0, 300, (40, 700)).astype(dtype)
    x[rng.random(x.shape) < 0.001] = np.nan
    x[0] = -np.inf
    for axis in (0, 1):
        for function in (np.argmax, np.argmin):
            assert (on_nodes(lambda x: function(x, axis), x) == function(x, axis)).all()  # noqa: B023


def test_an_index_out_of_range_is_refused():
    with pytest.raises(ValueError, match="index -5 is out of range for an axis of 4"):
        on_nodes(lambda x, i: np.take_along_axis(x, i, 0), ROW, np.array([-5]))


def test_elementwise_functions_fuse(arrays):
    g = sp.Graph("float64")
    n = SimpleNamespace(**inputs_like(g, arrays))
    inner = np.maximum(np.sin(n.x), np.cos(n.y)) * np.sqrt(np.abs(n.x))
    outer = np.log1p(np.exp(np.minimum(np.clip(inner, -1, 1), 0.5)))
    assert g.compile(outer).operations == ["Chain"]


def test_a_tie_has_one_slope_with_a_number_or_an_array():
    g = sp.Graph()
    x = g.parameter("x", [0, 1, -1])
    for zero in (0, np.zeros(3)):
        slopes = g.compile(np.maximum(x, zero)).value_and_grad()[1]["x"]
        assert slopes.tolist() == [0.5, 1, 0]


def test_constants_alone_serve_as_reals_and_booleans_stay_booleans():
    g = sp.Graph()
    assert (g.constant([1, 2]) * 2).dtype == np.float32
    assert g.compile(~g.constant([True, False])).run().tolist() == [False, True]
    assert sp.where(g.input("i", (2,), dtype="int64"), 1, 0).dtype == np.float32


def test_stop_gradient():
    g = sp.Graph("float64")
    x = g.parameter("x", ROW)
    for optimize in (False, True):
        program = g.compile(x * sp.stop_gradient(np.tanh(x)) + sp.stop_gradient(x), optimize)
        assert_close(program.value_and_grad(), (ROW * np.tanh(ROW) + ROW, {"x": np.tanh(ROW)}))
    assert not g.compile(sp.stop_gradient(x)).value_and_grad()[1]["x"].any()
    assert_close(sp.stop_gradient(ROW), ROW, 0)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_normalize(axis, rng):
    x = rng.standard_normal((2, 3, 4))
    expected = x / np.linalg.norm(x, axis=axis, keepdims=True)
    assert_close(sp.normalize(x, axis), expected)
    assert_close(on_nodes(lambda x: sp.normalize(x, axis), x), expected)
    assert not sp.normalize(0 * x, axis).any()


@pytest.mark.parametrize(
    "build",
    [
        lambda softmax, x: softmax(x * 0.5),
        lambda softmax, x: softmax(sp.Mask()(x)),
        lambda softmax, x: softmax(x @ x.T) @ x,
        lambda softmax, x: softmax(x @ x.T + x) @ x,
        lambda softmax, x: sp.cross_entropy(np.log(softmax(x)), np.arange(4), weight=ROW**2),
    ],
)
@pytest.mark.parametrize("axis", [0, 1])
def test_rules_for_rows_leave_other_axes_alone(build, axis, rng):
    g = sp.Graph("float64")
    y = build(sp.Softmax(axis), g.parameter("x", rng.standard_normal((4, 4))))
    assert_close(g.compile(y).value_and_grad(), g.compile(y, False).value_and_grad())
    assert ("Softmax" in g.compile(y).operations) <= (axis == 0)
