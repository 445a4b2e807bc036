"""Layers against PyTorch, against the simple functions, and over packed batches."""

import numpy as np
import pytest
from support import assert_close

import sequenceprocessing as sp

LENGTHS, MEMORY_LENGTHS = [3, 1, 5], [2, 4, 1]


def match(torch, module, layer, theirs, ours, arrays, lengths=None):
    """Ports the weights, and compares outputs and every gradient."""
    g, rng = layer.graph, np.random.default_rng(1)
    with torch.no_grad():
        for weight in module.double().parameters():
            weight.copy_(torch.tensor(rng.standard_normal(weight.shape) / 2))
    layer.load_state_dict({name: value.numpy() for name, value in module.state_dict().items()})
    tensors = [torch.tensor(x, requires_grad=True) for x in arrays]
    expected = theirs(*tensors)
    backward = [rng.standard_normal(y.shape) for y in expected]
    torch.autograd.backward(expected, [torch.tensor(b) for b in backward])
    grads = {f"layer.{name}": weight.grad.numpy() for name, weight in module.named_parameters()}
    grads.update({str(i): x.grad.numpy() for i, x in enumerate(tensors)})

    nodes = [g.input(str(i), x.shape) for i, x in enumerate(arrays)]
    outputs = ours(*nodes)
    for optimize in (False, True):
        program = g.compile(outputs, optimize, wrt=[*nodes, *g.parameters.values()], poison=True)
        found = program.value_and_grad({str(i): x for i, x in enumerate(arrays)}, backward)
        assert_close(found, ([y.detach().numpy() for y in expected], grads), 1e-10)


def pair(torch, name, *arguments, **options):
    return getattr(torch.nn, name)(*arguments, **options), getattr(sp.layers, name)(
        sp.Graph("float64"), "layer", *arguments, **options
    )


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Linear", (6, 4)),
        ("Linear", (6, 4, False)),
        ("LayerNorm", (6,)),
        ("LayerNorm", ([6], 0.1, True, False)),
        ("RMSNorm", (6,)),
    ],
)
def test_simple_layers(name, arguments, torch, rng):
    module, layer = pair(torch, name, *arguments)
    match(
        torch,
        module,
        layer,
        lambda x: [module(x)],
        lambda x: [layer(x)],
        [rng.standard_normal((5, 6))],
    )


def test_embedding(torch):
    module, layer = pair(torch, "Embedding", 5, 3)
    match(
        torch,
        module,
        layer,
        lambda: [module(torch.tensor([4, 0, 4]))],
        lambda: [layer(layer.graph.constant([4, 0, 4]))],
        [],
    )


@pytest.mark.parametrize("with_state", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"num_layers": 2, "bidirectional": True}, {"num_layers": 3, "bias": False}]
)
@pytest.mark.parametrize(
    ("name", "own"), [("RNN", {}), ("RNN", {"nonlinearity": "relu"}), ("GRU", {}), ("LSTM", {})]
)
def test_recurrent(name, own, options, with_state, torch, rng):
    module, layer = pair(torch, name, 4, 5, **own, **options)
    rnn, lstm = torch.nn.utils.rnn, name == "LSTM"
    states = [
        rng.standard_normal((module.num_layers * (1 + module.bidirectional), 3, 5))
        for _ in range(with_state * (1 + lstm))
    ]

    def run(call, x, state):
        y, last = call(x, (state if lstm else state[0]) if state else None)
        return [y, *last] if lstm else [y, last]

    def packed(x, state):
        y, last = module(rnn.pack_sequence(x.split(LENGTHS), enforce_sorted=False), state)
        return torch.cat(rnn.unpack_sequence(y)), last

    def ours(x, state):
        return layer(x, layer.graph.constant(LENGTHS), state, return_state=True)

    match(
        torch,
        module,
        layer,
        lambda x, *s: run(packed, x, s),
        lambda x, *s: run(ours, x, s),
        [rng.standard_normal((9, 4)), *states],
    )


@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
@pytest.mark.parametrize("alike", [0, 3])
@pytest.mark.parametrize("distinct", [1, 7, 200])
def test_recurrent_over_repeated_rows(name, alike, distinct, torch, rng):
    """Equal rows share a projection. Those that only start alike must not."""
    module, layer = pair(torch, name, 4, 5, bidirectional=True)
    words = rng.standard_normal((distinct, 4))
    words[:, :alike] = 0.5
    text = words[rng.integers(distinct, size=60)]
    match(torch, module, layer, lambda x: [module(x)[0]], lambda x: [layer(x)], [text])


def each_sequence(torch, call, *packed):
    parts = [x.split(LENGTHS if i == 0 else MEMORY_LENGTHS) for i, x in enumerate(packed)]
    return [torch.cat([call(*part) for part in zip(*parts)])]


def future(torch, x):
    return torch.ones(len(x), len(x), dtype=torch.bool).triu(1)


@pytest.mark.parametrize("causal", [False, True])
def test_self_attention(causal, torch, rng):
    module, layer = pair(torch, "MultiheadAttention", 6, 3)
    match(
        torch,
        module,
        layer,
        lambda x: each_sequence(
            torch, lambda x: module(x, x, x, attn_mask=future(torch, x) if causal else None)[0], x
        ),
        lambda x: [layer(x, lengths=layer.graph.constant(LENGTHS), is_causal=causal)],
        [rng.standard_normal((9, 6))],
    )


@pytest.mark.parametrize("options", [{}, {"kdim": 3, "vdim": 5, "bias": False}])
@pytest.mark.parametrize("boolean", [False, True])
def test_cross_attention_with_a_mask(options, boolean, torch, rng):
    module, layer = pair(torch, "MultiheadAttention", 6, 2, **options)
    mask = np.eye(4, 7, dtype=bool) if boolean else rng.standard_normal((4, 7))
    arrays = [rng.standard_normal(shape) for shape in ((4, 6), (7, module.kdim), (7, module.vdim))]
    match(
        torch,
        module,
        layer,
        lambda *x: [module(*x, attn_mask=torch.tensor(mask))[0]],
        lambda *x: [layer(*x, attn_mask=mask)],
        arrays,
    )


@pytest.mark.parametrize("options", [{}, {"norm_first": True, "activation": "gelu", "bias": False}])
def test_transformer_blocks(options, torch, rng):
    arrays = [rng.standard_normal((9, 6)), rng.standard_normal((7, 6))]
    module, layer = pair(torch, "TransformerEncoderLayer", 6, 2, 10, 0.0, **options)
    match(
        torch,
        module,
        layer,
        lambda x: each_sequence(torch, module, x),
        lambda x: [layer(x, layer.graph.constant(LENGTHS))],
        arrays[:1],
    )
    module, layer = pair(torch, "TransformerDecoderLayer", 6, 2, 10, 0.0, **options)
    lengths = [layer.graph.constant(own) for own in (LENGTHS, MEMORY_LENGTHS)]
    match(
        torch,
        module,
        layer,
        lambda *x: each_sequence(torch, lambda x, memory: module(x, memory, future(torch, x)), *x),
        lambda *x: [layer(*x, *lengths, tgt_is_causal=True)],
        arrays,
    )


@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
def test_a_recurrent_layer_is_its_cell_unrolled(name, rng):
    g, sigmoid, tanh = sp.Graph("float64"), sp.Sigmoid(), sp.Tanh()
    layer, x = (
        getattr(sp.layers, name)(g, "layer", 3, 4),
        g.parameter("x", rng.standard_normal((6, 3))),
    )
    w_ih, w_hh, b_ih, b_hh = layer.parameters.values()
    h = c = g.constant(np.zeros((1, 4)))
    steps = []
    for t in range(6):
        a, b = x[t : t + 1] @ w_ih.T + b_ih, h @ w_hh.T + b_hh
        if name == "LSTM":
            i, f, fresh, o = sp.Split([4] * 4)(a + b)
            c = sigmoid(f) * c + sigmoid(i) * tanh(fresh)
            h = sigmoid(o) * tanh(c)
        elif name == "GRU":
            r, z = sp.Split([4, 4])(sigmoid((a + b)[:, :8]))
            h = (1 - z) * tanh(a[:, 8:] + r * b[:, 8:]) + z * h
        else:
            h = tanh(a + b)
        steps.append(h)
    whole, backward = g.compile(layer(x)), rng.standard_normal((6, 4))
    assert whole.operations == ["Recurrent"]
    assert_close(
        whole.value_and_grad(backward=backward),
        g.compile(g.concat_edges(steps, 0)).value_and_grad(backward=backward),
    )


def test_streaming_and_empty_sequences(rng):
    g = sp.Graph("float64")
    states = [g.input(name, (2, "batch", 4)) for name in "hc"]
    y, last = sp.layers.LSTM(g, "lstm", 3, 4, 2)(
        g.input("x", (None, 3)), g.input("n", ("batch",), dtype="int64"), states, return_state=True
    )
    program, x, (h, c) = (
        g.compile([y, *last]),
        rng.standard_normal((5, 3)),
        rng.standard_normal((2, 2, 3, 4)),
    )
    whole = program.run({"x": x, "n": [4, 0, 1], "h": h, "c": c})
    assert_close([whole[1][:, 1], whole[2][:, 1]], [h[:, 1], c[:, 1]], 0)
    front, h, c = program.run({"x": x[[0, 1, 4]], "n": [2, 0, 1], "h": h, "c": c})
    back, h, c = program.run({"x": x[2:4], "n": [2, 0, 0], "h": h, "c": c})
    assert_close([np.concatenate([front[:2], back, front[2:]]), h, c], whole)
    assert program.run({"x": x[:0], "n": [], "h": h[:, :0], "c": c[:, :0]})[0].shape == (0, 4)


@pytest.mark.parametrize(
    "build",
    [
        lambda g: sp.layers.GRU(g, "layer", 4, 3, 2, bidirectional=True),
        lambda g: sp.layers.TransformerEncoderLayer(g, "layer", 4, 2, 8, rotary=True),
        lambda g: sp.layers.SinusoidalPositions(g, "layer", 4),
        lambda g: sp.layers.RotaryPositions(g, "layer", 2),
    ],
)
def test_a_sequence_does_not_depend_on_its_neighbours(build, rng):
    g, x = sp.Graph(), rng.standard_normal((9, 4))
    program = g.compile(build(g)(g.input("x", (None, 4)), g.input("n", (None,), dtype="int64")))
    assert_close(
        program.run({"x": x, "n": [7, 0, 2]})[7:], program.run({"x": x[7:], "n": [2]}), 1e-6
    )


def test_attention_dropout_has_a_true_gradient(rng):
    g, x, step = (
        sp.Graph("float64"),
        rng.standard_normal((90, 4)),
        1e-6 * rng.standard_normal((90, 4)),
    )
    node = g.input("x", x.shape)
    program = g.compile(
        sp.Attention(2, dropout=0.4)(node, node, node).sum(), training=True, wrt=[node]
    )

    def run(x):
        g.dropout_state = (0, 0)
        return program.value_and_grad({"x": x})

    assert run(x)[0] != program.run({"x": x})
    assert (run(x + step)[0] - run(x - step)[0]) / 2 == pytest.approx(
        (run(x)[1]["x"] * step).sum(), rel=1e-6
    )


@pytest.mark.parametrize(("stride", "padding"), [(1, 0), (2, 1), ((1, 3), (4, 0))])
def test_convolution_and_subsampling(stride, padding, torch, rng):
    functional, g = torch.nn.functional, sp.Graph("float64")

    def theirs(x, w):
        y = functional.conv2d(x, w, None, stride, padding)
        return [functional.max_pool2d(y.relu(), 2), functional.avg_pool2d(y, (3, 2))]

    def ours(x, w):
        y = sp.Conv2D(stride, padding)(x, w)
        return [sp.Subsampling2D(2)(sp.ReLU()(y)), sp.Subsampling2D((3, 2), "average")(y)]

    match(
        torch,
        torch.nn.Identity(),
        sp.layers.Layer(g, "layer"),
        theirs,
        ours,
        [rng.standard_normal((9, 7, 41, 37)), rng.standard_normal((5, 7, 3, 3))],
    )


def test_a_window_narrows_the_self_attention_alone(rng):
    def decoded(mask, **options):
        g = sp.Graph(seed=1)
        layer = sp.layers.TransformerDecoderLayer(g, "layer", 8, 2, 12, **options)
        x = g.input("x", (9, 8))
        return g.compile(layer(x, x[::-1], tgt_mask=mask)).run(inputs)

    inputs = {"x": rng.normal(size=(9, 8))}
    distant = abs(np.arange(9) - np.arange(9)[:, None]) > 2
    assert_close(decoded(None, window=2), decoded(distant), 1e-5)


def test_a_cache_refuses_a_window():
    g = sp.Graph()
    layer = sp.layers.TransformerEncoderLayer(g, "layer", 8, 2, 12, window=4)
    with pytest.raises(ValueError, match="takes no window"):
        layer(g.input("x", (None, 8)), is_causal=True, cache=True)
