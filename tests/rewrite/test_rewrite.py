"""Each rule fires, keeps values and gradients, and leaves near misses alone."""

from types import SimpleNamespace

import numpy as np
import pytest
from support import assert_close

import sequenceprocessing as sp
from sequenceprocessing.rewrite import Either, Group, Op, Rule, Wild, _rules

softmax, mask, mean, variance, inverse = (
    sp.Softmax(),
    sp.Mask(),
    sp.Mean(),
    sp.Variance(),
    sp.Inverse(),
)
root, tanh, biased = sp.SquareRoot(0.1), sp.Tanh(), sp.AppendBias()


def normal(x):
    centred = x + sp.Negation()(mean(x))
    return centred * inverse(root(variance(centred)))


def numpy_normal(x, axis=-1):
    centred = x - x.mean(axis, keepdims=True)
    return centred / sp.SquareRoot(0)((centred**2).mean(axis, keepdims=True) + 0.1)


def head(t, causal=True):
    q, k, v = (t.x @ t.new(4, 2) for _ in range(3))
    scores = q @ k.T / 3
    return softmax(mask(scores) if causal else scores) @ v


def prepare(build, rng):
    """A graph with two square inputs, x and y, and parameters on demand."""
    g, data = sp.Graph("float64"), {name: rng.standard_normal((4, 4)) for name in "xy"}

    def new(*shape):
        return g.parameter(f"w{len(g.parameters)}", rng.standard_normal(shape))

    t = SimpleNamespace(g=g, new=new, **{name: g.input(name, (4, 4)) for name in data})
    outputs = build(t)
    return (
        g,
        outputs if isinstance(outputs, list) else [outputs],
        data,
        [t.x, t.y, *g.parameters.values()],
    )


def compare(build, rng, **options):
    g, outputs, data, wrt = prepare(build, rng)
    backward = [rng.standard_normal(node.shape) for node in outputs]
    for mode in ("java", "exact"):
        program = g.compile(outputs, derivatives=mode, wrt=wrt, poison=True, **options)
        plain = g.compile(outputs, False, mode, wrt=wrt)
        assert_close(
            program.value_and_grad(data, backward), plain.value_and_grad(data, backward), 1e-10
        )
    return program


# A rule, a graph in which it fires, and the operations that remain.
FIRING = [
    ("merge equal nodes", lambda t: [tanh(t.x), sp.Tanh()(t.x)], "Tanh"),
    ("fold constants", lambda t: t.x + tanh(t.g.constant(np.eye(4)) * 2).T, "Add"),
    ("add a scalar", lambda t: 2 + t.x, "AdditionByConstant"),
    ("subtract a scalar", lambda t: t.x - 2, "AdditionByConstant"),
    ("subtract from a scalar", lambda t: 2 - t.x, "Chain"),
    ("multiply by a scalar", lambda t: t.x * 2, "MultiplyByConstant"),
    ("divide by a scalar", lambda t: t.x / 3, "MultiplyByConstant"),
    ("divide one", lambda t: 1 / t.x, "Inverse"),
    ("add zero", lambda t: t.x + 0, ""),
    ("multiply by one", lambda t: t.x * 1, ""),
    ("negate twice", lambda t: -sp.Negation()(t.x), ""),
    ("add a negation", lambda t: -t.y + t.x, "Subtract"),
    ("transpose twice", lambda t: t.x.T.T, ""),
    ("reshape to the same", lambda t: t.x.reshape(4, -1), ""),
    ("remove an appended bias", lambda t: sp.RemoveBias(True)(biased(t.x)), ""),
    ("dropout outside training", lambda t: sp.Dropout(0.5)(t.x), ""),
    ("transpose into matmul", lambda t: t.x.T @ t.new(3, 4).T, "Matmul"),
    ("bias column into matmul", lambda t: biased(t.x) @ t.new(5, 3), "Matmul"),
    ("RemoveBias into matmul", lambda t: sp.RemoveBias(True)(t.x) @ t.new(3, 2), "Matmul"),
    ("RemoveBias into matmul", lambda t: sp.RemoveBias()(t.new(1, 5)) @ t.x, "Matmul"),
    ("bias into matmul", lambda t: t.new(3) + t.x @ t.new(4, 3), "Matmul"),
    ("activation into matmul", lambda t: sp.GELU()(t.x @ t.new(4, 3) + t.new(1, 3)), "Matmul"),
    (
        "matmuls that share an input",
        lambda t: [t.x @ t.new(4, n) for n in (2, 3)],
        "Concat Matmul Split",
    ),
    (
        "matmuls that share an input",
        lambda t: [t.x @ t.new(n, 4).T + t.new(n) for n in (2, 3)],
        "Concat Concat Matmul Split",
    ),
    (
        "matmuls that share a weight",
        lambda t: [t.x @ (w := t.new(4, 3)), t.y @ w],
        "Concat Matmul Split",
    ),
    ("elementwise chain", lambda t: (s := tanh(t.x)) * s + sp.ELU()(t.y) / (s + 2), "Chain"),
    ("RMS norm", lambda t: t.new(4) * t.x * inverse(root(variance(t.x))), "RMSNorm"),
    ("RMS norm", lambda t: t.x / root((t.x * t.x).mean(1, keepdims=True)), "RMSNorm"),
    ("layer norm", lambda t: normal(t.x), "LayerNorm"),
    ("layer norm", lambda t: numpy_normal(t.x), "LayerNorm"),
    ("gain into norm", lambda t: t.new(1, 4) * normal(t.x), "LayerNorm"),
    ("shift into norm", lambda t: normal(t.x) * t.new(4) + t.new(1, 4), "LayerNorm"),
    ("mask into softmax", lambda t: softmax(mask(t.x) * 2), "MaskedSoftmax"),
    ("scale into softmax", lambda t: softmax(mask(t.x * -2)), "MaskedSoftmax"),
    ("attention", lambda t: softmax(mask(t.x @ t.x.T / 2)) @ t.x, "Attention"),
    ("attention with a mask", lambda t: softmax(t.x @ t.y.T / 2 + t.new(4, 4)) @ t.y, "Attention"),
    (
        "join heads",
        lambda t: t.g.concat_edges([head(t), head(t)], 1),
        "Concat Matmul Split Attention",
    ),
    (
        "join matmuls",
        lambda t: t.g.concat_edges([t.x @ t.new(4, 2), t.x @ t.new(4, 3)], 1),
        "Concat Matmul",
    ),
    ("log softmax", lambda t: sp.Logarithm()(softmax(t.x)), "LogSoftmax"),
    (
        "softmax into cross-entropy",
        lambda t: sp.cross_entropy(sp.Logarithm()(softmax(t.x)), [0, 3, -100, 1]),
        "CrossEntropy",
    ),
    (
        "reduce a join",
        lambda t: sp.Reduce("a b c -> c a", "max")(sp.Join("i k, j k -> j k i", "add")(t.x, t.y)),
        "ReduceJoin",
    ),
    ("reduce a join", lambda t: (t.x[:, None, :] + t.y).max(2), "Reshape Reshape ReduceJoin"),
]

# A rule, and a graph in which it must not fire.
NEAR_MISSES = [
    ("reduce a join", lambda t: (t.x[:, None, :] + t.y).max(1)),
    ("layer norm", lambda t: numpy_normal(t.x, axis=0)),
    ("layer norm", lambda t: (c := t.x - mean(t.y)) * inverse(root(variance(c)))),
    ("layer norm", lambda t: [c := t.x - mean(t.x), c * inverse(root(variance(c)))]),
    ("RMS norm", lambda t: t.y * inverse(root(variance(t.x)))),
    ("RMS norm", lambda t: t.x / root((t.x * t.x).mean(1))),
    ("RMS norm", lambda t: t.x / root((t.x * t.x).sum(1, keepdims=True))),
    ("RMS norm", lambda t: [scale := inverse(root(variance(t.x))), t.x * scale]),
    ("gain into norm", lambda t: normal(t.x) * t.new(4, 1)),
    ("gain into norm", lambda t: normal(t.x) * t.new(1)),
    ("gain into norm", lambda t: normal(t.x) * t.new(1, 1, 4)),
    ("gain into norm", lambda t: sp.LayerNorm()(t.new(4, 1)) * t.new(4)),
    ("bias into matmul", lambda t: t.x @ t.y + t.new(4, 1)),
    ("bias into matmul", lambda t: t.x @ t.new(4, 1) + t.new(4)),
    ("bias column into matmul", lambda t: biased(t.x).T @ t.y),
    ("RemoveBias into matmul", lambda t: sp.RemoveBias()(t.x) @ t.new(15, 2)),
    ("remove an appended bias", lambda t: sp.RemoveBias()(biased(t.x))),
    ("activation into matmul", lambda t: [p := t.x @ t.y, tanh(p)]),
    ("mask into softmax", lambda t: softmax(mask(t.x).T)),
    ("attention", lambda t: [p := softmax(t.x @ t.y.T), p @ t.y]),
    ("attention", lambda t: softmax(t.x @ t.y.T).T @ t.y),
    ("attention", lambda t: softmax(t.new(2, 4, 4) @ t.y.T) @ t.y),
    ("attention with a mask", lambda t: softmax(t.x @ t.y.T + t.new(4, 1)) @ t.y),
    ("join heads", lambda t: t.g.concat_edges([head(t), head(t)], 0)),
    ("join heads", lambda t: t.g.concat_edges([head(t), head(t, causal=False)], 1)),
    ("add a scalar", lambda t: t.x + np.ones((1, 1, 1))),
    ("merge equal nodes", lambda t: [sp.Switch()(t.x), sp.Switch()(t.x)]),
    ("fold constants", lambda t: t.x + sp.Switch()(t.g.constant(np.eye(4)))),
]


@pytest.mark.parametrize(("name", "build", "operations"), FIRING, ids=[case[0] for case in FIRING])
def test_fires(name, build, operations, rng):
    program = compare(build, rng)
    assert name in program.rules_fired
    assert program.operations == operations.split()


def test_every_rule_has_a_case():
    names = {
        rule.name for rules in vars(_rules).values() if isinstance(rules, list) for rule in rules
    }
    assert names <= {case[0] for case in FIRING}


@pytest.mark.parametrize(("name", "build"), NEAR_MISSES, ids=[case[0] for case in NEAR_MISSES])
def test_near_miss(name, build, rng):
    assert name not in compare(build, rng).rules_fired


def test_unsafe_identities_stay():
    g = sp.Graph()
    x = g.input("x", (None,))
    outputs = [
        sp.SquareRoot(0)(x**2),
        x / x,
        x * 0,
        sp.DELU(1, 1, 99)(sp.Logarithm()(x)) + 1,
        x - x,
        x / 1e-40,
    ]
    inputs = {"x": [-2, 0, np.inf, np.nan]}
    assert_close(g.compile(outputs).run(inputs), g.compile(outputs, False).run(inputs), 0)


def test_a_rule_needs_proof_of_sizes():
    g = sp.Graph()
    x = g.input("x", (None, 3))
    assert "RemoveBias" in g.compile(sp.RemoveBias()(biased(x))).operations
    program = g.compile(
        x[:1].reshape(-1, 3)[::-1],
        rules=[Rule("unproven", Op(sp.Tanh, Wild("x")), lambda x: x[:1])],
    )
    assert "unproven" not in program.rules_fired
    assert g.compile(
        tanh(x), rules=[Rule("unproven", Op(sp.Tanh, Wild("x")), lambda x: x + np.ones((5, 3)))]
    ).operations == ["Tanh"]


def test_two_dropouts_stay_two():
    g, dropout = sp.Graph(), sp.Dropout(0.5)
    x = g.constant(np.ones(200))
    first, second = g.compile([dropout(x), dropout(x)], training=True).run()
    assert (first != second).any()


def test_an_inner_gradient_survives_fusion(rng):
    g = sp.Graph("float64")
    inner = g.parameter("a", rng.standard_normal((2, 3))) @ np.ones((3, 2))
    twin = g.parameters["a"] @ np.ones((3, 2))
    found = [
        g.compile(tanh(inner) + twin, optimize, wrt=[inner]).value_and_grad()
        for optimize in (False, True)
    ]
    assert_close(*found)


x, y = Wild("x"), Wild("y")
SILU = Rule("mine", x * Op(sp.Sigmoid, x), lambda x: sp.SiLU()(x))
DOUBLE = Rule("mine", Group(sp.Add, x, x, rest="rest"), lambda x, rest: sum(rest, x * 2))
NARROW = Rule(
    "mine", Op(sp.Softmax, Wild("x", where=lambda node: node.shape[-1] == 1)), lambda x: x * 0 + 1
)
SQUARE = Rule(
    "mine", Either(Op(sp.Power, x, n=2), Op(sp.Power(4), Op(sp.SquareRoot(0), x))), lambda x: x * x
)
HALF = Rule("mine", (x - y) / 2, lambda x, y: x * 0.5 - y * 0.5)


@pytest.mark.parametrize(
    ("rule", "build", "fires"),
    [
        (SILU, lambda t: sp.Sigmoid()(t.x) * t.x, True),
        (SILU, lambda t: t.y * sp.Sigmoid()(t.x), False),
        (DOUBLE, lambda t: (t.y + t.x) + (tanh(t.y) + t.x), True),
        (DOUBLE, lambda t: t.y + t.x + tanh(t.y), False),
        (NARROW, lambda t: softmax(t.new(3, 1)), True),
        (NARROW, lambda t: softmax(t.x), False),
        (SQUARE, lambda t: t.x**2, True),
        (SQUARE, lambda t: t.x**3, False),
        (HALF, lambda t: (t.x - t.y) / 2, True),
        (HALF, lambda t: 2 / (t.x - t.y), False),
        (HALF, lambda t: (t.x - t.y) / 3, False),
    ],
)
def test_a_users_rule(rule, build, fires, rng):
    assert ("mine" in compare(build, rng, rules=[rule]).rules_fired) == fires


@pytest.mark.parametrize("replace", [lambda x, y: y * x, lambda x, y: tanh(x) * y])
def test_rules_that_never_end_are_named(replace):
    g = sp.Graph()
    with pytest.raises(ValueError, match=r"does not end.*'restless'"):
        g.compile(g.input("a", (2,)) * g.input("b", (2,)), rules=[Rule("restless", x * y, replace)])


def test_work_is_linear_in_the_graph():
    def attempts(layers):
        g, tried = sp.Graph(), []
        node = g.input("x", (None, 4))
        for i in range(layers):
            node = normal(node + tanh(node @ g.parameter(f"w{i}", np.eye(4))))
        g.compile(
            node,
            rules=[Rule("count", Op((sp.Add, sp.Matmul), ..., where=tried.append), lambda: None)],
        )
        return len(tried)

    assert attempts(200) == 10 * attempts(20)


@pytest.mark.parametrize("shared", [True, False])
def test_heads_are_not_joined_by_copying_their_keys(shared):
    g = sp.Graph()
    x = g.input("x", (1, 8))
    memories = [g.input(f"memory{i}", ("n", 8)) for i in range(1 if shared else 4)] * 4
    heads = [
        sp.Attention()(x @ g.parameter(f"q{i}", np.eye(8)), memories[i], memories[i])
        for i in range(4)
    ]
    program = g.compile(g.concat_edges(heads, 1))
    assert "join heads" not in program.rules_fired
    assert program.memory(size=100_000).arena < 10_000
