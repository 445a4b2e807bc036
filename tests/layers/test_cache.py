"""Grouped heads, both rotary layouts, and attention that runs piece by piece."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import TOLERANCE, assert_close, check_gradient

import sequenceprocessing as sp
from sequenceprocessing._functions.sequence.cached import CachedAttention


def rotated(x, layout, base):
    """Of (..., heads, tokens, width), with each pair as a complex number."""
    tokens, width = x.shape[-2:]
    a, b = np.s_[: width // 2, width // 2 :] if layout == "half" else np.s_[::2, 1::2]
    angles = np.outer(np.arange(tokens), base ** (-np.arange(0, width, 2) / width))
    turned = (x[..., a] + 1j * x[..., b]) * np.exp(1j * angles)
    result = np.empty_like(x)
    result[..., a] = turned.real
    result[..., b] = turned.imag
    return result


def reference(layer, x, layout=None, base=None, causal=True):
    own = {name: array.astype(float) for name, array in layer.state_dict().items()}
    joint = own.get("in_proj_weight")
    if joint is None:
        joint = np.concatenate([own[f"{part}_proj_weight"] for part in "qkv"])
    width = layer.embed_dim // layer.num_heads
    heads = (x @ joint.T + own["in_proj_bias"]).reshape(*x.shape[:-1], -1, width).swapaxes(-2, -3)
    q, k, v = np.split(heads, [layer.num_heads, layer.num_heads + layer.num_kv_heads], -3)
    if layout:
        q = rotated(q, layout, base)
        k = rotated(k, layout, base)
    group = layer.num_heads // layer.num_kv_heads
    weights = np.exp(q @ k.repeat(group, -3).swapaxes(-1, -2) / np.sqrt(width))
    weights = np.tril(weights) if causal else weights
    y = weights / weights.sum(-1, keepdims=True) @ v.repeat(group, -3)
    return y.swapaxes(-2, -3).reshape(x.shape) @ own["out_proj.weight"].T + own["out_proj.bias"]


def attention(rng, width=8, heads=4, dtype="float64", leading=(), **options):
    g = sp.Graph(dtype)
    layer = sp.layers.MultiheadAttention(g, "a", width, heads, **options)
    bias = rng.standard_normal(layer.parameters["in_proj_bias"].shape)
    layer.load_state_dict({"in_proj_bias": bias}, strict=False)
    return layer, g.input("x", (*leading, "tokens", width))


def cached(layer, x, **options):
    return layer.graph.compile(layer(x, is_causal=True, cache=True), **options)


def in_pieces(program, x, cuts, state=None):
    state = state or program.new_state()
    pieces = np.split(x, cuts, axis=-2)
    return np.concatenate([program.run({"x": piece}, state=state) for piece in pieces], -2)


@pytest.mark.parametrize(
    ("head_dim", "heads", "kv_heads", "layout"),
    [
        (1, 1, 1, None),
        (6, 4, 2, "interleaved"),
        (10, 7, 1, "half"),
        (16, 2, 2, "half"),
        (64, 3, 1, "half"),
        (83, 2, 1, None),
    ],
)
def test_pieces_give_the_rows_of_the_whole(head_dim, heads, kv_heads, layout, dtype, rng):
    options = {"num_kv_heads": kv_heads, "rotary": layout, "rotary_base": 500}
    layer, node = attention(rng, head_dim * heads, heads, dtype, **options)
    x = rng.standard_normal((270, head_dim * heads)).astype(dtype)
    expected = reference(layer, x, layout, 500)
    whole = layer.graph.compile(layer(node, is_causal=True))
    assert_close(whole.run({"x": x}), expected, TOLERANCE[dtype])
    program = cached(layer, node, poison=True)
    for cuts in ([], [3, 4], [0, 63, 64, 64, 65, 128], np.sort(rng.integers(270, size=40))):
        assert_close(in_pieces(program, x, cuts), expected, TOLERANCE[dtype])


def test_a_batch_of_equal_lengths(rng):
    layer, node = attention(rng, leading=["batch"], num_kv_heads=2)
    program = cached(layer, node)
    state = program.new_state()
    x = rng.standard_normal((3, 70, 8))
    assert_close(in_pieces(program, x, [1, 66], state), reference(layer, x))
    with pytest.raises(ValueError, match="another batch size"):
        program.run({"x": x[:2]}, state=state)
    state.reset()
    assert_close(in_pieces(program, x[:2], [5], state), reference(layer, x[:2]))


def test_without_causality_a_piece_sees_all_of_itself(rng):
    layer, node = attention(rng)
    x = rng.standard_normal((70, 8))
    expected = [reference(layer, x[:5], causal=False), reference(layer, x, causal=False)[5:]]
    program = layer.graph.compile(layer(node, cache=True))
    assert_close(in_pieces(program, x, [5]), np.concatenate(expected))


def test_a_later_or_forgotten_nan_leaves_no_trace(rng):
    layer, node = attention(rng, num_kv_heads=2)
    program = cached(layer, node)
    state = program.new_state()
    x = rng.standard_normal((20, 8))
    expected = reference(layer, x[:10])
    x[10] = np.nan
    y = in_pieces(program, x, [], state)
    assert_close(y[:10], expected)
    assert np.isnan(y[10:]).all()
    state.reset()
    assert_close(in_pieces(program, x[:10], [4], state), expected)


@pytest.mark.parametrize("layout", ["interleaved", "half"])
def test_grouped_heads_differentiate_without_a_cache(layout, rng):
    layer, node = attention(rng, 16, num_kv_heads=2, rotary=layout)
    g = layer.graph
    y = layer(node, lengths=g.constant([3, 0, 4]), is_causal=True)
    program = g.compile(y, wrt=[node, *g.parameters.values()])

    def value(x, *weights):
        g.load_state_dict(dict(zip(g.parameters, weights)))
        return program.run({"x": x})

    x, backward = rng.standard_normal((2, 7, 16))
    gradients = program.value_and_grad({"x": x}, backward)[1]
    check_gradient(value, [x, *g.state_dict().values()], [backward], gradients.values(), rng)


def test_a_stack_of_decoder_layers_with_sinusoidal_positions(rng):
    g = sp.Graph("float64")
    place = sp.layers.SinusoidalPositions(g, "place", 8)
    blocks = [sp.layers.TransformerDecoderLayer(g, name, 8, 4, 16, num_kv_heads=2) for name in "ab"]
    memory = g.constant(rng.standard_normal((5, 8)))
    node = g.input("x", ("tokens", 8))

    def compiled(cache):
        y = place(node, cache=cache)
        for block in [*blocks, blocks[0]]:  # each call of a shared layer has a cache of its own
            y = block(y, memory, tgt_is_causal=True, cache=cache)
        return g.compile(y)

    x = rng.standard_normal((9, 8))
    assert_close(in_pieces(compiled(True), x, [4, 5]), compiled(False).run({"x": x}))


def test_copies_go_their_own_ways(rng):
    layer, node = attention(rng, rotary="half")
    program = cached(layer, node)
    state = program.new_state()
    prompt = rng.standard_normal((66, 8))
    program.run({"x": prompt}, state=state)
    beams = [state.copy(), copy.copy(state), copy.deepcopy(state), state]
    endings = rng.standard_normal((4, 3, 8))
    steps = [
        [program.run({"x": ending[[t]]}, state=beam) for beam, ending in zip(beams, endings)]
        for t in range(3)
    ]
    for rows, ending in zip(zip(*steps), endings):
        expected = reference(layer, np.concatenate([prompt, ending]), "half", 10000)
        assert_close(np.concatenate(rows), expected[66:])
    assert [beam.length for beam in beams] == [69] * 4
    assert repr(state) == "<State of 69 tokens>"


def test_a_failed_run_leaves_the_state_as_it_was(rng):
    layer, node = attention(rng)
    g = layer.graph
    rows = g.input("rows", (None,), dtype="int64")
    program = g.compile(sp.take(layer(node, is_causal=True, cache=True), rows))
    state = program.new_state()
    x = rng.standard_normal((4, 8))
    program.run({"x": x[:3], "rows": [0]}, state=state)
    with pytest.raises(ValueError, match="out of range"):
        program.run({"x": x, "rows": [9]}, state=state)
    assert state.length == 3
    assert_close(program.run({"x": x[3:], "rows": [0]}, state=state), reference(layer, x)[3:])


def test_threads_share_a_program_and_change_no_bit(rng):
    layer, node = attention(rng, 128, 4, "float32", num_kv_heads=2)
    program = cached(layer, node)
    xs = rng.standard_normal((4, 200, 128))
    sp.set_num_threads(1)
    expected = [in_pieces(program, x, [150, 151]) for x in xs]
    sp.set_num_threads(3)
    with ThreadPoolExecutor(2) as pool:
        assert_close(list(pool.map(lambda x: in_pieces(program, x, [150, 151]), xs)), expected, 0)


def test_a_state_in_use_is_refused_to_other_threads(rng):
    class Meddle(sp.Function):
        def calculate(self, x):
            with ThreadPoolExecutor(1) as pool:
                for act in (state.reset, state.copy, lambda: program.run({"x": x}, state=state)):
                    errors.append(str(pool.submit(act).exception()))
            return x

    errors = []
    layer, node = attention(rng)
    program = cached(layer, Meddle()(node))
    state = program.new_state()
    program.run({"x": np.ones((2, 8))}, state=state)
    assert ["a run is using it" in error for error in errors] == [True] * 3
    assert state.length == 2


def test_pickling_and_reports(rng):
    layer, node = attention(rng, rotary="half", num_kv_heads=1)
    program = cached(layer, node)
    x = rng.standard_normal((5, 8))
    assert_close(in_pieces(pickle.loads(pickle.dumps(program)), x, [2]), in_pieces(program, x, [2]))
    assert "CachedAttention" in str(program.profile({"x": x}))
    assert "CachedAttention" in program.explain()
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(program.new_state())


def test_misuse_is_named(rng):
    layer, node = attention(rng)
    g = layer.graph
    program = cached(layer, node)
    inputs = {"x": np.ones((2, 8))}
    for act, complaint in [
        (lambda: program.run(inputs), "new_state"),
        (lambda: program.run(inputs, state={}), "got dict"),
        (lambda: program.run(inputs, state=cached(layer, node).new_state()), "another program"),
        (lambda: program.value_and_grad(inputs), "no gradients"),
        (lambda: sp.SGD(g).step(program, inputs), "no gradients"),
        (lambda: g.compile(layer(node)).new_state(), "cache=True"),
        (lambda: layer(node, lengths=g.constant([2]), cache=True), "no lengths"),
        (lambda: layer(node, g.input("memory", ("other", 8)), cache=True), "a key for each query"),
        (lambda: attention(rng, num_kv_heads=3), "num_kv_heads"),
        (lambda: attention(rng, rotary="halves"), "rotary: expected one of"),
    ]:
        with pytest.raises((ValueError, TypeError), match=complaint):
            act()


def test_the_cuts_change_no_bit(dtype, rng):
    g = sp.Graph(dtype)
    parts = sp.Split([120, 40, 18])(g.input("x", ("tokens", 178)))
    program = g.compile(CachedAttention(6, 2, True)(*parts))
    x = rng.standard_normal((150, 178))
    assert_close(in_pieces(program, x, range(150)), in_pieces(program, x, []), 0)


def test_a_wrong_width_names_the_layer_and_its_input():
    g = sp.Graph()
    x = g.input("x", ("tokens", 6))
    for layer in (
        sp.layers.MultiheadAttention(g, "mine", 8, 2),
        sp.layers.TransformerEncoderLayer(g, "mine too", 8, 2, 4),
        sp.layers.SinusoidalPositions(g, "also mine", 8),
    ):
        with pytest.raises(ValueError, match=rf"'{layer.name}'.* of 8.*input 'x'.*'tokens', 6"):
            layer(x)
