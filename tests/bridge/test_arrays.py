"""Any array that NumPy can hold, in any argument."""

import gc
import pickle
import tracemalloc

import numpy as np
import pytest
from support import assert_close

import sequenceprocessing as sp


def misaligned(a):
    copy = np.frombuffer(bytearray(a.nbytes + 1), a.dtype, offset=1).reshape(a.shape)
    copy[...] = a
    return copy


def read_only(a):
    return np.frombuffer(a.tobytes(), a.dtype).reshape(a.shape)


LAYOUTS = [
    np.asfortranarray,
    lambda a: a[:, ::-1].copy()[:, ::-1],
    lambda a: a.repeat(2, 0)[::2],
    lambda a: a.astype(a.dtype.newbyteorder(">")),
    misaligned,
]
READABLE = [*LAYOUTS, read_only, lambda a: np.broadcast_to(a[0], a.shape)]
BAD = [
    None,
    "12",
    ["a"],
    [[1, 2], [3]],
    np.ones(2, complex),
    np.array([1, None]),
    {"a": 1},
    np.zeros(2, "M8[s]"),
]


@pytest.mark.parametrize("layout", READABLE)
def test_every_argument_in_every_layout(layout, dtype, rng):
    def results(x, backward):
        f, g = sp.Softmax(), sp.Graph(dtype)
        program = g.compile(f(g.input("x", x.shape) * g.parameter("w", x) + g.constant(x)))
        g.load_state_dict({"w": backward})
        eager = [
            f(x),
            f.gradient(x, backward),
            f.gradient(x, backward, x),
            f.derivative(x, backward),
            sp.Add()(x, x),
        ]
        assert {array.dtype for array in eager} == {np.dtype(dtype)}
        return [*eager, program.value_and_grad({"x": x}, backward)]

    arrays = [layout(a) for a in rng.standard_normal((2, 3, 9)).astype(dtype)]
    assert_close(results(*arrays), results(*(np.array(a, dtype, order="C") for a in arrays)), 0)


@pytest.mark.parametrize("layout", [np.copy, *LAYOUTS])
def test_out_in_every_layout(layout, rng):
    x = rng.standard_normal((4, 4))
    out = layout(np.zeros((4, 4)))
    assert sp.Tanh().calculate(x, out) is out
    assert_close(out, np.tanh(x))
    assert_close(sp.Transpose()(out, out=out), np.tanh(x).T)


@pytest.mark.parametrize(
    "out",
    [
        np.zeros((3, 2)),
        np.zeros((2, 3), "float32"),
        read_only(np.zeros((2, 3))),
        [[0] * 3] * 2,
        np.lib.stride_tricks.as_strided(np.zeros(3), (2, 3), (0, 8)),
    ],
)
def test_a_bad_out_is_refused_before_any_write(out):
    with pytest.raises((TypeError, ValueError), match="out: expected"):
        sp.Sigmoid()(np.ones((2, 3)), out=out)
    assert not np.any(out)


@pytest.mark.parametrize("bad", BAD, ids=str)
def test_bad_arrays_are_named(bad):
    f, g = sp.Tanh(), sp.Graph()
    x = g.input("data", (2,))
    calls = {
        "x": lambda: f(bad),
        "backward": lambda: f.gradient([1, 2], bad),
        "value": lambda: f.derivative(bad, [1, 2]),
        "input 'data'": lambda: g.compile(x).run({"data": bad}),
        "parameter 'w'": lambda: g.parameter("w", bad),
        "Add's input 1": lambda: x + bad,
        "ReduceJoin's input 0": lambda: sp.reduce_join(bad, [1], "i, j ->"),
    }
    for name, call in calls.items():
        with pytest.raises((TypeError, ValueError), match=f"{name}: expected an array"):
            call()


@pytest.mark.parametrize(
    "x", [[1, 2], np.array([1, 2], "uint8"), np.array([1, 2], "float16"), 3, [True]]
)
def test_other_numbers_become_float64(x):
    y = sp.Inverse()(x)
    assert y.dtype == "float64"
    assert_close(y, 1 / np.asarray(x, float))


def test_a_clean_input_is_not_copied():
    x, out = np.ones((2, 1000, 1000))
    g = sp.Graph("float64")
    program = g.compile(g.input("x", x.shape).sum())
    tracemalloc.start()
    sp.Tanh()(x, out=out), program.run({"x": x})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_more_axes_than_a_tensor_has(rng):
    x = rng.standard_normal((2, 1, 1, 2, 1, 1, 1, 2, 3, 4))
    turned = x.swapaxes(-1, -2)
    f = sp.Transpose()
    assert_close([f(x), f.gradient(x, turned), f.derivative(turned, turned)], [turned, x, x], 0)
    with pytest.raises(ValueError, match="at most 8 axes"):
        sp.Graph().input("x", x.shape)


def test_zero_rows():
    for f in (sp.Mean(), sp.Softmax(), sp.Mask(), sp.RemoveBias(per_row=True), sp.Transpose()):
        assert f(np.ones((0, 3))).size == 0
    g = sp.Graph()
    logits = g.input("x", (None, 3)) @ g.parameter("w", np.ones((3, 2)))
    program = g.compile(sp.cross_entropy(logits, g.input("y", (None,), dtype="int64")))
    assert_close(
        program.value_and_grad({"x": np.ones((0, 3)), "y": []}), (0, {"w": np.zeros((3, 2))}), 0
    )


def test_huge_shapes_do_not_wrap_round():
    g = sp.Graph()
    with pytest.raises(ValueError, match="too many cells"):
        g.input("x", (2**32, 2**32))
    a, b = g.input("a", (None, 1)), g.input("b", (1, None))
    program = g.compile(sp.Softmax()(a * b).sum())
    assert program.memory(size=2**17).arena >= 2**36
    with pytest.raises(ValueError, match="too many cells"):
        program.memory(size=2**32)
    with pytest.raises(MemoryError, match="cannot allocate"):
        program.run({"a": np.zeros((2**23, 1), "float32"), "b": np.zeros((1, 2**23), "float32")})
    assert program.run({"a": [[1]], "b": [[1]]}) == 1
    assert sp.reduce_join(np.ones(2**17), np.ones(2**17), "i, j ->", aggregator="count") == 2**34


def test_temporaries_outlive_collection():
    class Double(sp.Function):
        def calculate(self, x):
            return 2 * x

        def gradient(self, x, backward):
            return 2 * backward

    def build():
        g, constant = sp.Graph("float64"), np.full(500, 3.0)
        program = g.compile(
            Double()(
                sp.Tanh()(sp.MultiplyByConstant(0.5)(g.parameter("w", np.zeros(500)) * constant))
            )
        )
        constant[:] = 0
        return program

    program = build()
    for _ in range(2):
        gc.collect()
        litter = [(sp.MultiplyByConstant(7), np.full(500, np.nan)) for _ in range(100)]
        assert_close(program.value_and_grad()[1]["w"], np.full(500, 3))
        del litter


def test_settings_are_fixed_but_a_turn_is_not():
    f, switch = sp.SquareRoot(1), sp.Switch()
    with pytest.raises(AttributeError, match="fixed"):
        f.epsilon = 2
    switch.turn = False
    assert pickle.loads(pickle.dumps(switch))([5]) == [0]
    assert repr(f) == "SquareRoot(epsilon=1.0)"


@pytest.mark.parametrize(
    "f", [sp.Power(2), sp.SiLU(), sp.GELU(), sp.Mish(), sp.TanhShrink(), sp.Dropout(0.1)]
)
def test_some_outputs_do_not_determine_the_slope(f):
    with pytest.raises(ValueError, match="use gradient"):
        f.derivative([1], [1])
    g = sp.Graph("float64")
    program = g.compile(f(g.parameter("x", [-0.5])), derivatives="java")
    assert_close(program.value_and_grad()[1]["x"], f.gradient([-0.5], [1]))
