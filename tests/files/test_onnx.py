"""Exported programs give our own results in ONNX Runtime."""

import sys

import numpy as np
import pytest
from catalogue import CATALOGUE, UNEXPORTED
from exported import session
from support import TOLERANCE, as_list, assert_close

import sequenceprocessing as sp
from sequenceprocessing._functions.structure.join import AGGREGATORS, COMBINATORS

pytest.importorskip("onnx")

REFUSED = {"CtcLoss"}
# What ONNX Runtime has only in float32.
SINGLE = (sp.GELU, sp.Recurrent, sp.Conv2D, sp.Subsampling2D)
# One token, many, a packed batch with empty sequences, and no token at all.
BATCHES = [[1], [40], [3, 0, 7, 1, 0], [0]]


def compare(program, folder, *feeds, tolerance=TOLERANCE["float32"]):
    run = session(program, folder)
    for inputs in feeds:
        found = list(run(inputs).values())
        expected = as_list(program.run(inputs))
        assert [y.dtype for y in found] == [y.dtype for y in expected]
        assert_close(found, expected, tolerance)


def normal(rng, dtype="float32"):
    return lambda *shape: rng.standard_normal(shape).astype(dtype)


def compare_on(f, feeds, folder, dtype="float32"):
    """A size that differs between the feeds is left open."""
    g = sp.Graph(dtype)
    nodes = []
    for i, arrays in enumerate(zip(*feeds)):
        shape = [a if a == b else None for a, b in zip(arrays[0].shape, arrays[-1].shape)]
        nodes.append(
            g.input(f"x{i}", shape, dtype=None if arrays[0].dtype.kind == "f" else "int64")
        )
    named = [{n.name: x.astype(n.dtype) for n, x in zip(nodes, arrays)} for arrays in feeds]
    tolerance = TOLERANCE["float32" if isinstance(f, SINGLE) else dtype]
    compare(g.compile(as_list(f(*nodes))), folder, *named, tolerance=tolerance)


@pytest.mark.parametrize("case", CATALOGUE + UNEXPORTED, ids=lambda case: repr(case[0])[:50])
def test_every_function(case, rng, dtype, tmp_path):
    f, _, inputs = case
    widths = [5] if isinstance(f, sp.Recurrent) else [5, 9]
    feeds = [inputs(normal(rng, dtype), width) for width in widths]
    if type(f).__name__ in REFUSED:
        with pytest.raises(ValueError, match=f"^{type(f).__name__} cannot be exported"):
            compare_on(f, feeds, tmp_path, dtype)
    else:
        compare_on(f, feeds, tmp_path, dtype)


@pytest.mark.parametrize(
    ("combinator", "aggregator"),
    [(name, "sum") for name in COMBINATORS] + [("add", n) for n in AGGREGATORS if n != "median"],
)
def test_joins(combinator, aggregator, rng, tmp_path):
    f = sp.ReduceJoin("k i, j k -> j i", combinator, aggregator, truncate=True)
    feeds = [[rng.integers(1, 4, s) / 2 for s in [(n, 3), (2, 9 - n)]] for n in (3, 5)]
    compare_on(f, feeds, tmp_path)


def crf(g, x, lengths):
    layer = sp.layers.CRF(g, "crf", 8)
    allowed = np.arange(8) < 6, np.tri(8, k=2, dtype=bool), np.arange(8) > 0
    nothing = np.zeros(8, bool), *allowed[1:]
    return [
        layer.loss(x, x.argmax(1), lengths),
        *(layer.marginals(x, lengths, own) for own in (None, allowed, nothing)),
        *(layer.decode(x, lengths, own) for own in (None, allowed, nothing)),
    ]


def scans(g, x, lengths):
    w = g.parameter("w", np.zeros((8, 8)))

    def step(carry, row):
        h = sp.Tanh()(carry[0] @ w + row)
        return (h, carry[1] + row.argmax(1)), (h[:, :, None] * row[:, None], h > 0)

    first = np.ones(8), np.array(0)
    return [
        node
        for options in ({}, {"lengths": lengths}, {"lengths": lengths, "reverse": True})
        for nodes in sp.scan(step, first, x, **options)
        for node in nodes
    ]


def recurrent(kind, **options):
    def build(g, x, lengths):
        layer = kind(g, "layer", 8, 5, 2, **options)
        y, state = layer(x, lengths, return_state=True)
        return [y, *as_list(state), layer(x)]

    return build


def attention(**options):
    def build(g, x, lengths):
        layer = sp.layers.MultiheadAttention(g, "layer", 8, 4, **options)
        places = sp.Positions()(x)
        masks = [np.equal(places[:, None], places), np.minimum(x[:, 0], 0)[None]]
        return [
            layer(x, lengths=lengths, is_causal=True),
            *(layer(x, lengths=lengths, attn_mask=mask) for mask in masks),
        ]

    return build


LAYERS = {
    "linear": lambda g, x, lengths: sp.layers.LayerNorm(g, "norm", 3)(
        sp.layers.Linear(g, "linear", 8, 3)(x) + sp.layers.Embedding(g, "table", 8, 3)(x.argmax(1))
    ),
    "rnn": recurrent(sp.layers.RNN, nonlinearity="relu", bidirectional=True),
    "gru": recurrent(sp.layers.GRU, bias=False),
    "lstm": recurrent(sp.layers.LSTM, bidirectional=True),
    "attention": attention(),
    "grouped attention": attention(num_kv_heads=2, rotary="half"),
    "windowed attention": attention(window=2),
    "encoder": lambda g, x, lengths: sp.layers.TransformerEncoderLayer(
        g, "layer", 8, 2, 12, activation="gelu", rotary=True
    )(sp.layers.SinusoidalPositions(g, "positions", 8)(x, lengths), lengths),
    "decoder": lambda g, x, lengths: sp.layers.TransformerDecoderLayer(
        g, "layer", 8, 2, 12, norm_first=True
    )(x, x[::-1], lengths, lengths[::-1], tgt_is_causal=True),
    "convolution": lambda g, x, lengths: [
        sp.layers.Conv1d(g, "same", 8, 4, 4, dilation=2)(x, lengths),
        sp.layers.Conv1d(g, "causal", 8, 4, 3, padding="causal", groups=2)(x),
    ],
    "pooling": lambda g, x, lengths: [
        sp.Pooling(mode)(x, lengths) for mode in ("mean", "sum", "max", "first", "last")
    ],
    "crf": crf,
    "scan": scans,
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers_at_any_length(name, rng, tmp_path):
    g = sp.Graph()
    x = g.input("x", ("tokens", 8))
    lengths = g.input("lengths", ("batch",), dtype="int64")
    program = g.compile([*as_list(LAYERS[name](g, x, lengths)), lengths])
    g.load_state_dict({key: normal(rng)(*w.shape) / 8**0.5 for key, w in g.parameters.items()})
    feeds = [{"x": normal(rng)(sum(own), 8), "lengths": np.array(own)} for own in BATCHES]
    compare(program, tmp_path, *feeds)


@pytest.mark.parametrize("optimize", [False, True])
def test_the_ten_functions_together(optimize, rng, dtype, tmp_path):
    g = sp.Graph(dtype)
    x = g.input("x", ("tokens", 8), is_biased=True)
    x = x @ g.parameter("w", normal(rng)(9, 8))
    centred = sp.Switch()(x - sp.Mean()(x))
    x = sp.AdditionByConstant(1)(centred * sp.Inverse()(sp.SquareRoot(0.1)(sp.Variance()(centred))))
    weights = sp.Softmax()(sp.Mask()(sp.MultiplyByConstant(0.3)(x @ sp.Transpose()(x))))
    feeds = [{"x": normal(rng, dtype)(tokens, 8)} for tokens in (1, 40)]
    program = g.compile(sp.RemoveBias()(weights @ x), optimize)
    compare(program, tmp_path, *feeds, tolerance=TOLERANCE[dtype])


def test_names_and_booleans(tmp_path):
    g = sp.Graph()
    x = g.input("output", (None, 2))
    keep = g.input("keep", (None, 2), dtype="bool")
    inputs = {"output": np.ones((1, 2), "float32"), "keep": np.array([[True, False]])}
    assert list(session(g.compile(sp.where(keep, x, 0)), tmp_path)(inputs)) == ["output_"]
    program = g.compile([x, ~keep], aux=[g.constant([1.0])])
    assert list(session(program, tmp_path)(inputs)) == ["output_0", "output_1", "output_2"]
    compare(program, tmp_path, inputs)


def test_a_scalar_is_a_row(tmp_path):
    g = sp.Graph()
    x = g.input("x", ())
    of_rows = [
        sp.Mean(),
        sp.Variance(),
        sp.Softmax(),
        sp.LogSoftmax(),
        sp.LayerNorm(),
        sp.RMSNorm(),
    ]
    compare(g.compile([f(x) for f in of_rows]), tmp_path, {"x": np.array(-3, "float32")})


def test_lines_of_only_minus_infinity(tmp_path):
    x = np.array([[-np.inf, -np.inf], [0, -np.inf]])
    for f in (sp.Softmax(), sp.LogSoftmax(), sp.Reduce("i j -> i", "logsumexp")):
        compare_on(f, [[x]], tmp_path)


class Cube(sp.Function):
    def calculate(self, x):
        return x**3


class Doubled(sp.Tanh):
    def calculate(self, x):
        return 2 * np.tanh(x)


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("Cube", lambda g, x: Cube()(x)),
        ("Doubled", lambda g, x: Doubled()(x)),
        ("Cube", lambda g, x: sp.scan(lambda h, row: (Cube()(h + row), h), np.ones(4), x)[1]),
        ("Dropout", lambda g, x: sp.Dropout()(x)),
        ("Attention", lambda g, x: sp.Attention(dropout=0.1)(x, x, x)),
        ("Reduce", lambda g, x: sp.Reduce("i j -> i", "median")(x)),
        ("CachedAttention", lambda g, x: sp.layers.MultiheadAttention(g, "a", 4, 2)(x, cache=True)),
    ],
)
def test_the_rest_is_refused_by_name(name, build, tmp_path):
    g = sp.Graph()
    program = g.compile(build(g, g.input("x", (None, 4))), training=name in "Dropout Attention")
    path = tmp_path / "earlier.onnx"
    path.write_text("kept")
    with pytest.raises(ValueError, match=f"^{name} cannot be exported to ONNX: "):
        program.to_onnx(path)
    assert path.read_text() == "kept"


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnx", None)
    g = sp.Graph()
    with pytest.raises(ImportError, match=r"pip install 'sequenceprocessing\[onnx\]'"):
        g.compile(-g.input("x", (2,))).to_onnx(tmp_path / "model.onnx")
