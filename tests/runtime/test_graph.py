"""Building, compiling and running graphs."""

import copy
import gc
import pickle
import shutil
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_close, check_gradient

import sequenceprocessing as sp

EXPRESSIONS = """
    x + 1 | 2 - x | x - x[0] | 3 / (x * x + 1) | x / 3 | -x | x ** 3
    np.arange(4) * x | (x > 0.1) * x | (x < x[0] + 0.1) * x | x * np.float64(2)
    x.T | x.transpose(0, 2, 1) | x.transpose((1, -1, 0)) | x[0].T | x[0, 0].T
    x.reshape(-1, 2) | x.reshape(x.shape[0], 2, -1) | x.reshape((-1,)) | x[0, 0, :1].reshape(())
    x[1] | x[-1, 1:] | x[..., ::-2] | x[::-1, None, -9:2, 1] | x[:, 2:1]
    x[...] | x[:, -1:-9:-1] | x[1, 2, 3]
    x.sum() | x.sum(1) | x.mean((0, -1)) | x.mean(-1, keepdims=True)
    x.sum(None, keepdims=True) | x.sum(())
    x @ x[0].T | x @ x[0, 0] | x[0, :, 0] @ x | x[0, 0] @ x[1, 1]
    np.ones((5, 3)) @ x | x[:, None] @ x.transpose(0, 2, 1)
"""


@pytest.mark.parametrize(
    "text", [text.strip() for line in EXPRESSIONS.strip().splitlines() for text in line.split("|")]
)
@pytest.mark.parametrize("shape", [(2, 3, 4), ("n", None, 4)])
def test_operators_have_numpys_meaning(text, shape, rng):
    def value(x):
        return np.asarray(eval(text, {"x": x, "np": np}))

    x, g = rng.standard_normal((2, 3, 4)), sp.Graph("float64")
    leaf = g.input("x", shape)
    node, backward = (
        eval(text, {"x": leaf, "np": np}),
        np.asarray(rng.standard_normal(value(x).shape)),
    )
    assert all(
        size == real for size, real in zip(node.shape, backward.shape) if isinstance(size, int)
    )
    for optimize in (False, True):
        y, grads = g.compile(node, optimize, wrt=[leaf], poison=True).value_and_grad(
            {"x": x}, backward
        )
        assert_close(y, value(x))
        check_gradient(value, [x], [backward], [grads["x"]], rng)


def test_where_take_and_mse(rng):
    g, table = sp.Graph("float64"), rng.standard_normal((4, 2))
    ids, w = g.input("ids", (None, None), dtype="int64"), g.parameter("w", table)
    outputs = [
        sp.take(w, ids.T),
        sp.where(ids[0].reshape(-1, 1), w[:2], 7),
        sp.mse_loss(w, np.ones((4, 2))),
    ]
    given = np.array([[0, 3], [3, 3], [1, 0]])
    values, grads = g.compile(outputs).value_and_grad({"ids": given})
    assert_close(values, [table[given.T], np.array([[7, 7], table[1]]), ((table - 1) ** 2).mean()])
    assert_close(grads["w"], np.array([[2], [2], [0], [3]]) + (table - 1) / 4)


def test_sizes_are_symbols():
    g = sp.Graph()
    a, b, c = (
        g.input("a", ("n", 3)),
        g.input("b", (None, 3)),
        g.input("c", ("n", None), is_biased=True),
    )
    assert ((a + b).shape, b.shape, c.shape) == (("n", 3), ("n", 3), ("n", None))
    program = g.compile(a + b)
    for rows in (4, 1, 0, 9):
        assert program.run({"a": np.ones((rows, 3)), "b": np.ones((rows, 3))}).shape == (rows, 3)
    with pytest.raises(
        ValueError,
        match=r"input 'b': expected shape \('n', 3\), got \(1, 3\), but 'n' is 2 in input 'a'",
    ):
        program.run({"a": np.ones((2, 3)), "b": np.ones((1, 3))})


@pytest.mark.parametrize("optimize", [False, True])
def test_a_derived_size_of_one_does_not_broadcast(optimize):
    g = sp.Graph()
    program = g.compile(g.input("a", (None,))[1:] + g.input("b", (None,)), optimize)
    assert_close(program.run({"a": [1, 2, 3], "b": [1, 1]}), np.array([3, 4]))
    with pytest.raises(ValueError, match="expected shape"):
        program.run({"a": [1, 2], "b": [1, 1]})


@pytest.mark.parametrize(
    ("mistake", "error", "complaint"),
    [
        (lambda g, x: x @ x, ValueError, r"Matmul: the columns .* got \(2, 3\), \(2, 3\)"),
        (lambda g, x: x + x.T, ValueError, "do not broadcast"),
        (lambda g, x: g.concat_edges([x, x.T], 0), ValueError, "may differ only in axis 0"),
        (lambda g, x: g.concat_edges([], 0), ValueError, "at least one"),
        (lambda g, x: x.reshape(4, -1), ValueError, "do not fill"),
        (lambda g, x: x[2], IndexError, "out of range"),
        (lambda g, x: x[[0]], TypeError, "use take"),
        (lambda g, x: x.sum(2), ValueError, "axis"),
        (lambda g, x: sp.RemoveBias()(x) @ np.ones((2, 2)), ValueError, "per_row=True"),
        (lambda g, x: sp.take(x, x), TypeError, "must be int64"),
        (lambda g, x: sp.Tanh()(g.input("i", (1,), dtype="int64")), TypeError, "must be float"),
        (lambda g, x: sp.Tanh()(x, x), TypeError, "at most 1"),
        (lambda g, x: sp.mse_loss(x, x[:1]), ValueError, "unequal"),
        (lambda g, x: g.parameter("x", [1]), ValueError, "'x' is taken"),
        (lambda g, x: x + sp.Graph().input("y", (2, 3)), ValueError, "another graph"),
        (lambda g, x: sp.Graph().compile(x), ValueError, "another graph"),
        (lambda g, x: g.add_edge(x, np.tanh), TypeError, "expected a Function"),
        (lambda g, x: g.compile(x, derivatives="Java"), ValueError, "'exact', 'java'"),
        (lambda g, x: g.compile(x).run({}), ValueError, "'x' is missing"),
        (lambda g, x: g.compile(x).run({"y": 1}), ValueError, "no input named 'y'"),
        (
            lambda g, x: g.compile(x).run({"x": [1]}),
            ValueError,
            r"expected shape \(2, 3\), got \(1,\)",
        ),
        (
            lambda g, x: g.compile(x, wrt=[x]).value_and_grad({"x": np.ones((2, 3))}, [1]),
            ValueError,
            "backward",
        ),
        (lambda g, x: x == 0, TypeError, "same node"),
        (lambda g, x: 0 < x < 2, TypeError, "no truth value"),
        (lambda g, x: sp.where(x == x.T, x, 0), TypeError, "got a bool"),
        (lambda g, x: sp.Tanh(x), TypeError, r"Tanh\(\)\(x\)"),
        (lambda g, x: sp.SGD(g).step(g.compile(x, wrt=[x])), ValueError, "no parameter"),
        (lambda g, x: setattr(sp.SGD(g), "learning_rate", 1), AttributeError, "settings lr"),
        (lambda g, x: sp.Graph("int64"), ValueError, "dtype"),
    ],
)
def test_mistakes(mistake, error, complaint):
    g = sp.Graph()
    x = g.input("x", (2, 3))
    with pytest.raises(error, match=complaint):
        mistake(g, x)
    assert g.compile(x.sum()).run({"x": np.ones((2, 3))}) == 6


def test_remove_bias_hints_when_a_run_shows_the_batch():
    g = sp.Graph()
    program = g.compile(sp.RemoveBias()(g.input("x", (None, 3))) @ np.ones((2, 1)))
    assert program.run({"x": [[1, 2, 9]]}) == 3
    with pytest.raises(ValueError, match="per_row=True"):
        program.run({"x": np.ones((2, 3))})


@pytest.mark.parametrize(
    ("inputs", "complaint"),
    [
        ({"ids": [0, 3]}, "index 3 is out of range"),
        ({"ids": [-1, 0]}, "index -1"),
        ({"labels": [2]}, "label 2 is out of range"),
        ({"lengths": [3]}, "add up to 2"),
        ({"lengths": [-1]}, "negative"),
        ({"ids": [0.5, 1]}, "expected integers"),
        ({"lengths": [2**63 - 1, 2**63 - 1, 4], "labels": [0, 0, 0]}, "add up to 2"),
    ],
)
def test_bad_integers_change_nothing(inputs, complaint):
    g = sp.Graph()
    ids, lengths, labels = (
        g.input(name, (None,), dtype="int64") for name in ("ids", "lengths", "labels")
    )
    loss = sp.cross_entropy(
        sp.Pooling()(sp.take(g.parameter("w", np.eye(3, 2)), ids), lengths), labels
    )
    with pytest.raises((ValueError, TypeError), match=complaint):
        sp.SGD(g, lr=1).step(
            g.compile(loss), {"ids": [0, 1], "lengths": [2], "labels": [0], **inputs}
        )
    assert_close(g.state_dict()["w"], np.eye(3, 2), 0)


def test_outputs_aux_and_wrt():
    g = sp.Graph("float64")
    x, w = g.input("x", (1,), is_biased=True), g.parameter("w", [2, 3])
    g.parameter("unused", [1]), g.input("unreached", (1,))
    inner = x * w
    loss = (inner * inner).sum()
    found = g.compile(loss, aux=[inner, w]).value_and_grad({"x": [5]}, 2)
    assert_close(
        found,
        (
            [109, np.array([10, 3]), np.array([2, 3])],
            {"w": np.array([200, 12]), "unused": np.zeros(1)},
        ),
    )
    grads = g.compile([loss, loss], wrt=[x, inner]).value_and_grad(
        {"x": [5], "unreached": [0]}, [1, 2]
    )[1]
    assert_close(grads, {"x": np.array([120]), inner: np.array([60, 18])})


def test_results_belong_to_the_caller():
    g = sp.Graph()
    x, w = g.input("x", (1,)), g.parameter("w", [2])
    program, given = g.compile([x, w, x * w]), np.ones(1, "float32")
    first = program.run({"x": given})
    assert not np.shares_memory(first[0], given)
    first[1][:] = g.state_dict()["w"][:] = 9
    assert_close([program.run({"x": [4]}), first], [[[4], [2], [8]], [[1], [9], [2]]])


def test_every_program_sees_a_load_and_none_a_failed_one():
    g = sp.Graph()
    y = g.input("x", (1, 2)) @ g.parameter("w", np.ones((2, 1))) + g.parameter("b", [0])
    programs, inputs = [g.compile(y), g.compile(y, False)], {"x": [[1, 1]]}
    assert [p.run(inputs) for p in programs] == [2, 2]
    g.parameter("later", np.ones(100_000))  # moves the block
    g.load_state_dict({"w": [[2], [3]], "other": 1}, strict=False)
    for bad in ({"w": np.zeros((2, 1))}, {**g.state_dict(), "w": np.zeros((2, 1)), "b": [1, 2]}):
        with pytest.raises(ValueError, match="state"):
            g.load_state_dict(bad)
    assert [p.run(inputs) for p in programs] == [5, 5]


class Square(sp.Function):
    def calculate(self, x):
        return x * x

    def gradient(self, x, backward):
        return 2 * x * backward


class Twice(Square):
    def calculate(self, x):
        return np.concatenate([x, x])

    def gradient(self, x, backward):
        return backward[: len(x)] + backward[len(x) :]

    def derivative(self, value, backward):
        return value[: len(value) // 2]

    def output_shape(self, shape):
        return (2 * shape[0], *shape[1:])


def test_functions_written_in_python():
    g = sp.Graph("float64")
    x, square = g.input("x", ("n", "m")), Square()
    y = Twice()(square(x) + square(x))
    assert y.shape == (None, "m") and square([3], out=np.zeros(1)) == 9
    program = pickle.loads(pickle.dumps(g.compile(y, wrt=[x])))
    assert program.operations.count("Square") == 2
    assert_close(program.value_and_grad({"x": [[3]]}), (np.full((2, 1), 18), {"x": [[24]]}))
    assert g.compile(y, derivatives="java", wrt=[x]).value_and_grad({"x": [[3]]})[1]["x"] == 18 * 12


def test_a_subclass_may_override_a_built_in():
    class Shifted(sp.Tanh):
        def calculate(self, x):
            return super().calculate(x) + 1

    g = sp.Graph()
    assert_close(
        g.compile(Shifted()(g.parameter("x", [0]) * 2)).value_and_grad(), ([1], {"x": [2]})
    )


@pytest.mark.parametrize("method", ["calculate", "gradient", "output_shape"])
@pytest.mark.parametrize(
    "error", [ZeroDivisionError("mine"), KeyboardInterrupt(), ValueError("mine")]
)
def test_an_exception_reaches_the_caller(method, error):
    class Faulty(Square):
        def __getattribute__(self, name):
            def fail(*arguments):
                if armed:
                    raise error
                return getattr(Square, name)(self, *arguments)

            return fail if name == method else super().__getattribute__(name)

    armed, g = False, sp.Graph()
    program = g.compile(Faulty()(g.parameter("w", [3]) * g.input("x", (None,))))
    armed = True
    with pytest.raises(type(error)) as caught:
        sp.SGD(g).step(program, {"x": [1]})
    assert caught.value is error
    armed = False
    assert program.run({"x": [1]}) == 9


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (lambda g, x: x[:1], "expected shape"),
        (lambda g, x: None, "expected an array"),
        (lambda g, x: g.load_state_dict({}), "inside a run"),
    ],
)
def test_a_python_function_cannot_break_the_run(body, complaint):
    class Rogue(sp.Function):
        def calculate(self, x):
            return body(g, x)

    g = sp.Graph()
    with pytest.raises((ValueError, TypeError), match=complaint):
        g.compile(Rogue()(g.constant([1.0, 2.0]))).run()


def test_a_switch_is_read_once_a_run():
    class Flip(Square):
        def calculate(self, x):
            switch.turn = not switch.turn
            return x * x

    g, switch = sp.Graph(), sp.Switch()
    program = g.compile(switch(Flip()(switch(g.parameter("w", [3])))))
    assert_close(
        [program.value_and_grad() for _ in range(2)], [([9], {"w": [6]}), ([0], {"w": [0]})]
    )


def test_a_chain_of_100000_nodes():
    g, step = sp.Graph("float64"), sp.AdditionByConstant(1)
    node = g.parameter("w", [0])
    for _ in range(100_000):
        node = step(node)
    for optimize in (False, True):
        program = g.compile(node, optimize)
        assert_close(program.value_and_grad(), ([100_000], {"w": [1]}))
    assert pickle.loads(pickle.dumps(program)).run() == 100_000


def test_a_deep_copy_has_its_own_parameters():
    g = sp.Graph()
    twin, node = copy.deepcopy((g, g.parameter("w", [1]) * 2))
    twin.load_state_dict({"w": [5]})
    assert (twin.compile(node + 1).run(), g.state_dict()["w"]) == (11, 1)


def test_explain_profile_and_dot():
    g = sp.Graph()
    x = g.input('x" ]; \\N\n<&>', ("tokens", 4))
    program = g.compile(
        sp.ReLU()(x @ g.parameter("w", np.ones((4, 2))) + g.parameter("b", np.ones(2)))
    )
    text = program.explain()
    for part in (
        "Before rewriting: 3",
        "After rewriting: 1",
        "1 × bias into matmul",
        "('tokens', 2)",
        "with reuse",
    ):
        assert part in text
    profile = program.profile({x.name: np.ones((3, 4))}, gradient=True, repeat=2)
    assert [row.operation for row in profile] == ["Matmul(bias=True, activation=ReLU())"]
    assert "100.0%" in str(profile)
    for dot, edges in ((g.to_dot(), 5), (program.to_dot(), 3)):
        assert dot.count("->") == edges
        assert 'x\\" ]; \\\\\\\\N' in dot
        if shutil.which("dot"):
            drawn = subprocess.run(
                ["dot", "-Tplain"], input=dot, text=True, capture_output=True, check=True
            )
            assert drawn.stdout.count("\nedge") == edges


def test_a_boolean_mask_hides_or_is_refused():
    inputs = {"v": [[0], [1]], "mask": [[False, True], [False, False]]}

    def attend(dtype, rearrange):
        g, zeros = sp.Graph(), np.zeros((2, 1))
        mask = rearrange(g.input("mask", (2, 2), dtype=dtype))
        return g.compile(sp.Attention(masked=True)(zeros, zeros, g.input("v", (2, 1)), mask))

    for rearrange in (lambda mask: mask, lambda mask: mask.T.reshape(2, 2).T[:2]):
        assert attend("bool", rearrange).run(inputs).tolist() == [[0], [0.5]]
        with pytest.raises(TypeError, match=r"input 'mask': .*dtype=\"bool\""):
            attend(None, rearrange).run(inputs)
    with pytest.raises(TypeError, match="input 'mask': expected booleans, got float64"):
        attend("bool", lambda mask: mask).run({**inputs, "mask": np.full((2, 2), -np.inf)})


def test_a_later_run_checks_as_much_as_the_first():
    g = sp.Graph()
    g.input("spare", (1,))
    program = g.compile(sp.take(g.input("x", ("n", 2)), g.input("ids", (1,), dtype="int64")))
    x, ids = np.arange(6, dtype="float32").reshape(3, 2), np.array([2])
    forms = [x, x, np.asfortranarray(x), x.astype(">f4"), x.astype(float), np.ma.array(x)]
    for form in forms:
        assert program.run({"x": form, "ids": ids, "spare": None}).tolist() == [[4, 5]]
    for inputs, complaint in [
        ({"x": x, "idz": ids}, "'ids' is missing"),
        ({"x": x, "ids": ids, "z": x}, "no input named 'z'"),
        ({"x": x[:, :1].copy(), "ids": ids}, r"expected shape \('n', 2\)"),
        ({"x": x, "ids": ids + 1}, "index 3 is out of range"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            program.run(inputs)
    count = sys.getrefcount(x)
    program.run({"x": x, "ids": ids})
    assert sys.getrefcount(x) == count


def test_threads_that_race_to_a_first_run_share_one_native_program(monkeypatch):
    from sequenceprocessing._runtime import program as module

    g = sp.Graph()
    program = g.compile(g.input("x", (None,)) * 2)
    both, lower = threading.Barrier(2, timeout=60), module.lower

    def lower_together(*arguments, **options):
        both.wait()
        return lower(*arguments, **options)

    monkeypatch.setattr(module, "lower", lower_together)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(program._lower, [False, False])
    assert first is second


def test_the_short_way_into_c_holds_what_it_calls():
    g = sp.Graph()
    executable = g.compile(g.input("x", (None,)) * 2)._lower(False).executable
    handle = sp.MultiplyByConstant(3)._handle
    run, calculate = executable.shortcut(["x"], []), handle.calculate_clean
    owners = [weakref.ref(executable), weakref.ref(handle.pointer)]
    del g, executable, handle
    gc.collect()
    assert all(owner() is not None for owner in owners)
    x = np.ones(2, np.float32)
    assert run({"x": x})[0].tolist() == [2, 2]
    assert calculate(x).tolist() == [3, 3]
