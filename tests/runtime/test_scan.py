"""`scan`, against a loop in NumPy, finite differences and the built-in LSTM."""

import pickle

import numpy as np
import pytest
from support import TOLERANCE, assert_close, check_gradient

import sequenceprocessing as sp

LENGTHS = [3, 0, 5, 1, 5, 2]
TOKENS = sum(LENGTHS)


def looped(step, init, xs, lengths, reverse=False):
    """One sequence and one token at a time. Carries, xs and ys are tuples."""
    lasts = []
    ys = [None] * len(xs[0])
    for sequence, end in enumerate(np.cumsum(lengths)):
        carry = tuple(own[[sequence]] if own.ndim > 1 else own[None] for own in init)
        tokens = range(end - lengths[sequence], end)
        for token in reversed(tokens) if reverse else tokens:
            carry, ys[token] = step(carry, tuple(x[[token]] for x in xs))
        lasts.append(carry)
    return [np.concatenate(parts) for rows in (lasts, ys) for parts in zip(*rows)]


def packed(width=3, dtype="float64"):
    g = sp.Graph(dtype)
    return g, g.input("x", ("tokens", width)), g.input("lengths", ("batch",), dtype="int64")


def tanh(x):
    return sp.Tanh()(x)


# Each takes (h, c), (x, z) and two weights, and is written alike for nodes and for arrays.
STEPS = {
    "rnn": lambda h, c, x, z, w, u: ((tanh(x @ w + h @ u.T), c * z), (h, c)),
    "swap": lambda h, c, x, z, w, u: ((c, h), (h, h, x)),
    "repeats": lambda h, c, x, z, w, u: ((tanh(h * h + x * x), tanh(h @ u) @ u), (c + c,)),
    "shared input": lambda h, c, x, z, w, u: ((tanh(h @ w) * tanh(h @ u), c + h @ w), (x @ w,)),
    "forgets": lambda h, c, x, z, w, u: ((x, tanh(2 * x @ (w * u))), (z,)),
    "three axes": lambda h, c, x, z, w, u: (
        (tanh((h[:, :, None] + w + x[:, None, :]).mean(1)), c[:, ::-1]),
        (h[:, :, None] * c[:, None, :], h.sum(1)),
    ),
    "ignores x": lambda h, c, x, z, w, u: ((tanh(h @ w), c), (h.reshape(-1, 3, 1),)),
}


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("name", STEPS)
def test_values_and_gradients(name, reverse, optimize, rng):
    g, x, lengths = packed()
    z = g.input("z", ("tokens", 1))
    h = g.input("h", ("batch", 3))
    shapes = {"x": (TOKENS, 3), "z": (TOKENS, 1), "h": (6, 3), "c": 3, "w": (3, 3), "u": (3, 3)}
    arrays = {key: rng.standard_normal(shape) for key, shape in shapes.items()}
    c, w, u = (g.parameter(key, arrays[key]) for key in "cwu")
    last, ys = sp.scan(lambda a, b: STEPS[name](*a, *b, w, u), (h, c), (x, z), lengths, reverse)
    # The inputs serve outside the loop too, so that its gradients are added and not written.
    outputs = [*last, *ys, x * z, h * c, w * u]
    program = g.compile(outputs, optimize, wrt=[x, z, h, c, w, u], poison=True)

    def expected(x, z, h, c, w, u):
        step = lambda a, b: STEPS[name](*a, *b, w, u)  # noqa: E731
        return [*looped(step, (h, c), (x, z), LENGTHS, reverse), x * z, h * c, w * u]

    values = expected(*arrays.values())
    inputs = {"lengths": LENGTHS, **{key: arrays[key] for key in "xzh"}}
    backward = [rng.standard_normal(value.shape) for value in values]
    assert_close(program.run(inputs), values)
    found, gradients = program.value_and_grad(inputs, backward)
    assert_close(found, values)
    check_gradient(expected, list(arrays.values()), backward, gradients.values(), rng)


def lstm_by_scan(layer, x, lengths):
    own = layer.parameters

    def step(carry, x):
        h, c = carry
        gates = x @ own["weight_ih_l0"].T + own["bias_ih_l0"]
        gates += h @ own["weight_hh_l0"].T + own["bias_hh_l0"]
        i, f, new, o = sp.Split([20] * 4)(gates)
        c = sp.Sigmoid()(f) * c + sp.Sigmoid()(i) * tanh(new)
        h = sp.Sigmoid()(o) * tanh(c)
        return (h, c), h

    (h, c), y = sp.scan(step, (np.zeros(20), np.zeros(20)), x, lengths)
    return [y, h, c]


def test_an_lstm_equals_the_layer(dtype, rng):
    g, x, lengths = packed(7, dtype)
    layer = sp.layers.LSTM(g, "lstm", 7, 20)
    y, (h, c) = layer(x, lengths, return_state=True)
    wrt = [x, *g.parameters.values()]
    theirs = g.compile([y, h[0], c[0]], wrt=wrt)
    ours = g.compile(lstm_by_scan(layer, x, lengths), wrt=wrt)
    for counts in (LENGTHS, [], [0, 0], [200], rng.integers(12, size=30), [1]):
        inputs = {"x": rng.standard_normal((sum(counts), 7)), "lengths": counts}
        backward = [rng.standard_normal(value.shape) for value in theirs.run(inputs)]
        found = ours.value_and_grad(inputs, backward)
        assert_close(found, theirs.value_and_grad(inputs, backward), TOLERANCE[dtype])


def test_the_step_is_hoisted_from_and_rewritten():
    g, x, lengths = packed(7)
    program = g.compile(lstm_by_scan(sp.layers.LSTM(g, "lstm", 7, 20), x, lengths))
    assert program.operations == ["Matmul", "Scan"]
    assert program.rules_fired["bias into matmul"] == 2
    loop = program.explain().split("After rewriting")[1].split("Scan(")[1]
    assert loop.count("Matmul") == 1 and "Chain" in loop and "Transpose" not in loop


def test_what_mixes_rows_is_not_hoisted():
    g, x, lengths = packed(1)
    _, ys = sp.scan(lambda h, x: (h, x - x.mean(0)), [0.0], x, lengths)
    found = g.compile(ys).run({"x": [[1], [10], [3], [30]], "lengths": [2, 2]})
    assert found.ravel().tolist() == [-1, -10, 1, 10]


def test_one_sequence_integers_and_no_y():
    g = sp.Graph()
    ids = g.input("ids", ("tokens",), dtype="int64")
    table = g.parameter("table", [[1.0], [10.0], [100.0]])
    (total, previous), none = sp.scan(
        lambda carry, i: ((2 * carry[0] + sp.take(table, carry[1]), i), None), ([0.0], 2), ids
    )
    assert none is None and total.shape == (1, 1) and previous.dtype == "int64"
    program = g.compile(total, aux=[previous])
    (total, previous), gradients = program.value_and_grad({"ids": [0, 1, 1]})
    assert (total.item(), previous.item()) == (412, 1)
    assert gradients["table"].ravel().tolist() == [2, 1, 4]


def test_a_scan_inside_a_step(rng):
    g, x, lengths = packed()
    w = g.parameter("w", rng.standard_normal((4, 3)))

    def step(h, x):
        _, sums = sp.scan(
            lambda total, row: (2 * total + row, total + row), np.zeros(3), w * h.sum(0)
        )
        return tanh(h + x + sums.mean(0)), h

    def plain(h, x):
        rows = g.state_dict()["w"] * h[0].sum(0)
        sums = looped(
            lambda t, row: ((2 * t[0] + row[0],), (t[0] + row[0],)), [np.zeros(3)], [rows], [4]
        )
        return (np.tanh(h[0] + x[0] + sums[1].mean(0)),), h

    inputs = {"x": rng.standard_normal((5, 3)), "lengths": [5]}
    found = g.compile(sp.scan(step, np.ones(3), x, lengths)).run(inputs)
    assert_close(found, looped(plain, [np.ones(3)], [inputs["x"]], [5]))


def test_dropout_differs_by_step_and_the_gradient_sees_the_same_masks():
    g, x, lengths = packed(64)
    _, ys = sp.scan(lambda h, x: (h, sp.Dropout(0.5)(h * x)), np.ones(64), x, lengths)
    inputs = {"x": np.ones((TOKENS, 64)), "lengths": LENGTHS}
    assert (g.compile(ys).run(inputs) == 1).all()
    assert (g.compile(ys, optimize=False).run(inputs) == 1).all()
    y, gradients = g.compile(ys, training=True, wrt=[x]).value_and_grad(inputs)
    assert_close(gradients["x"], y)
    assert set(y.ravel()) == {0, 2} and len(np.unique(y, axis=0)) == TOKENS
    g.dropout_state = 0, 0
    assert_close(g.compile(ys, optimize=False, training=True).run(inputs), y)


class Cube(sp.Function):
    def calculate(self, x):
        return x**3

    def gradient(self, x, backward):
        return 3 * x**2 * backward


def test_python_functions_switches_and_pickles():
    g = sp.Graph("float64")
    x = g.input("x", ("tokens", 1))
    switch = sp.Switch()
    last, _ = sp.scan(lambda h, x: (Cube()(h) + switch(h * x), h), [1.0], x)
    program = g.compile(last, wrt=[x])
    inputs = {"x": [[1], [3]]}
    for own in (program, pickle.loads(pickle.dumps(program))):
        assert_close(own.value_and_grad(inputs), ([[14]], {"x": np.array([[15], [2]])}))
    switch.turn = False
    assert program.run(inputs).item() == 1


def test_it_trains_beside_frozen_weights(rng):
    g, x, lengths = packed(1)
    decay, gain = (g.parameter(name, [1.0]) for name in ("decay", "gain"))
    g.freeze(gain)
    _, ys = sp.scan(lambda h, x: (decay * h + x, gain * h), [0.0], x, lengths)
    values = rng.standard_normal((TOKENS, 1))
    target = looped(lambda h, x: ((0.3 * h[0] + x[0],), h), [np.zeros(1)], [values], LENGTHS)[1]
    program = g.compile(sp.mse_loss(ys, target))
    optimizer = sp.SGD(g, lr=0.1)
    for _ in range(300):
        optimizer.step(program, {"x": values, "lengths": LENGTHS})
    assert_close(g.state_dict(), {"decay": np.array([0.3]), "gain": np.ones(1)}, 1e-4)


def test_threads_change_no_bit(rng):
    g, x, lengths = packed(7, "float32")
    program = g.compile(lstm_by_scan(sp.layers.LSTM(g, "lstm", 7, 20), x, lengths))
    inputs = {"x": rng.standard_normal((6000, 7)), "lengths": [3] * 2000}
    sp.set_num_threads(1)
    expected = program.value_and_grad(inputs)
    sp.set_num_threads(3)
    assert_close(program.value_and_grad(inputs), expected, 0)


def test_misuse_is_named():
    g, x, lengths = packed()
    each = g.input("each", ("batch", 3))
    attention = sp.layers.MultiheadAttention(g, "a", 3, 1)
    for step, complaint in [
        (lambda h, x: h, r"return \(carry, y\)"),
        (lambda h, x: ((h, h), h), "expected 1 carries"),
        (lambda h, x: (h[:, :2], h), "keep its shape"),
        (lambda h, x: (h.sum(1), h), "keep its shape"),
        (lambda h, x: (h, h.sum()), "got a scalar"),
        (lambda h, x: (h, 1.0), "the step's y: expected a Node"),
        (lambda h, x: (h + each, h), "any number of rows"),
        (lambda h, x: (attention(h, cache=True), h), "cannot use a cache"),
    ]:
        with pytest.raises((ValueError, TypeError), match=complaint):
            sp.scan(step, np.zeros(3), x, lengths)
    with pytest.raises(TypeError, match="xs: expected a node"):
        sp.scan(lambda h, x: (h, x), np.zeros(3), np.zeros((2, 3)))

    leaked = []
    last, _ = sp.scan(lambda h, x: (leaked.append(h) or h + x, None), each, x, lengths)
    inputs = {"x": np.zeros((3, 3)), "each": np.zeros((2, 3))}
    for output, counts, complaint in [
        (last, [1, 1], "add up"),
        (last, [4, -1], "length"),
        (last, [3], "'batch'"),
        (leaked[0], [2, 1], "only inside the step"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            g.compile(output).run({**inputs, "lengths": counts})


LOG_PRODUCTS = {
    "join": lambda a, t: sp.reduce_join(a, t, "b i, i j -> b j", "add", "logsumexp"),
    "transposed": lambda a, t: sp.reduce_join(t.T, a, "j i, b i -> b j", "add", "logsumexp"),
    "broadcast": lambda a, t: sp.Reduce("b i j -> b j", "logsumexp")(a[:, :, None] + t),
    "last axis": lambda a, t: sp.Reduce("b j i -> b j", "logsumexp")(a[:, None, :] + t.T),
}


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("labels", [2, 19])
@pytest.mark.parametrize("form", LOG_PRODUCTS)
def test_the_forward_algorithm_has_the_marginals_of_the_crf_layer(
    form, labels, optimize, dtype, rng
):
    g, scores, lengths = packed(labels, dtype)
    crf = sp.layers.CRF(g, "crf", labels)
    transitions = rng.standard_normal((labels, labels))
    transitions[:, 0] = -np.inf  # only a first token can have label 0
    crf.load_state_dict({"transitions": transitions}, strict=False)

    def step(carry, x):
        arriving, _ = carry
        return (LOG_PRODUCTS[form](arriving + x, crf.transitions), arriving + x), None

    (_, alpha), _ = sp.scan(step, (crf.start, crf.start), scores, lengths)
    total = sp.Reduce("b j -> b", "logsumexp")(alpha).sum()
    inputs = {"x": rng.standard_normal((TOKENS, labels)), "lengths": LENGTHS}
    gradients = g.compile(total, optimize, wrt=[scores, crf.transitions]).value_and_grad(inputs)[1]
    assert_close(
        gradients["x"], g.compile(crf.marginals(scores, lengths)).run(inputs), TOLERANCE[dtype]
    )
    steps = TOKENS - np.count_nonzero(LENGTHS)
    assert_close(gradients["crf.transitions"].sum(), steps, TOLERANCE[dtype])
    assert not gradients["crf.transitions"][:, 0].any()


def test_viterbi_with_integers_and_booleans_finds_the_crf_layer_s_path(rng):
    g, scores, lengths = packed(5)
    crf = sp.layers.CRF(g, "crf", 5)
    crf.load_state_dict({"transitions": rng.standard_normal((5, 5))}, strict=False)

    def forward(arriving, x):
        best = arriving + x
        return (best[:, :, None] + crf.transitions).max(1), best

    def back(carry, best):
        following, is_last = carry
        leaving = np.where(is_last[:, None], 0.0, sp.take(crf.transitions.T, following))
        label = (best + leaving).argmax(1)
        return (label, is_last & ~is_last), label

    _, best = sp.scan(forward, crf.start, scores, lengths)
    (_, empty), path = sp.scan(back, (0, True), best, lengths, reverse=True)
    program = g.compile([path, empty, crf.decode(scores, lengths)])
    path, empty, expected = program.run({"x": rng.standard_normal((TOKENS, 5)), "lengths": LENGTHS})
    assert path.tolist() == expected.tolist()
    assert empty.tolist() == [length == 0 for length in LENGTHS]
    assert program.rules_fired["reduce a join"] == 1


def test_what_numpy_does_across_rows_is_not_hoisted():
    g, x, lengths = packed(1)
    inputs = {"x": [[1.0], [10.0], [3.0], [30.0]], "lengths": [2, 2]}
    for mix, expected in [
        (lambda x: np.cumsum(x, axis=0), [1, 10, 4, 40]),
        (lambda x: sp.Softmax(axis=-2)(0 * x), [0.5] * 4),
    ]:
        _, ys = sp.scan(lambda h, x, mix=mix: (h, mix(x)), [0.0], x, lengths)
        assert g.compile(ys).run(inputs).ravel().tolist() == expected


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_a_reduced_precision_runs(precision, rng):
    g, x, lengths = packed(7, "float32")
    outputs = lstm_by_scan(sp.layers.LSTM(g, "lstm", 7, 20), x, lengths)
    inputs = {"x": rng.standard_normal((TOKENS, 7)), "lengths": LENGTHS}
    found = g.compile(outputs, precision=precision).run(inputs)
    assert_close(found, g.compile(outputs).run(inputs), 0.02)
