"""Attention against PyTorch at the edges of its blocks, and what a hidden position may not do."""

import numpy as np
import pytest
from catalogue import attention
from support import assert_close

import sequenceprocessing as sp
from sequenceprocessing._bridge.program import multiplies_bfloat16


def reference(torch, q, k, v, table, heads, kv_heads, causal):
    q = q.unflatten(1, (heads, -1)).transpose(0, 1)
    k, v = (x.unflatten(1, (kv_heads, -1)).transpose(0, 1) for x in (k, v))
    k, v = (x.repeat_interleave(heads // kv_heads, 0) for x in (k, v))
    reach = table.shape[1] // 2
    distances = torch.arange(k.shape[1]) - torch.arange(q.shape[1])[:, None]
    scores = q @ k.mT / q.shape[2] ** 0.5 + table[:, distances.clamp(-reach, reach) + reach]
    if causal:
        scores = scores.masked_fill(distances > 0, -torch.inf)
    return (scores.softmax(-1) @ v).transpose(0, 1).flatten(1)


@pytest.mark.parametrize("kv_heads", [1, 2, 4])
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("depth", "breadth"), [(1, 3), (9, 8), (32, 17)])
def test_grouped_heads_and_a_relative_table(kv_heads, causal, depth, breadth, dtype, torch, rng):
    queries, keys = [1, 16, 17, 47, 49, 100, 5], [70, 16, 1, 64, 65, 130, 9]
    shapes = [
        (sum(queries), 4 * depth),
        (sum(keys), kv_heads * depth),
        (sum(keys), kv_heads * breadth),
        (4, 41),
    ]
    inputs = [rng.normal(size=shape).astype(dtype) for shape in shapes]
    backward = rng.normal(size=(sum(queries), 4 * breadth)).astype(dtype)
    q, k, v, table = leaves = [torch.tensor(x.astype(float), requires_grad=True) for x in inputs]
    parts = zip(q.split(queries), k.split(keys), v.split(keys))
    y = torch.cat([reference(torch, *part, table, 4, kv_heads, causal) for part in parts])
    y.backward(torch.tensor(backward.astype(float)))
    f = sp.Attention(4, causal=causal, kv_heads=kv_heads, relative=True)
    tolerance = 2e-5 if dtype == "float32" else 1e-12
    assert_close(f(*inputs, queries, keys), y.detach().numpy(), tolerance)
    gradients = f.gradient(*inputs, queries, keys, backward)[:4]
    assert_close(gradients, [leaf.grad.numpy() for leaf in leaves], tolerance)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("spoiled", ["k", "v", "qkv"])
@pytest.mark.parametrize("hiding", ["causal", "boolean", "real"])
@pytest.mark.parametrize("tokens", [3, 70])
def test_a_hidden_position_leaves_no_trace(bad, spoiled, hiding, tokens, dtype, rng):
    clean = dict(zip("qkvg", rng.normal(size=(4, tokens, 6)).astype(dtype)))
    clean["g"][-1] = 0
    hidden = np.arange(tokens)[None] == tokens - 1
    mask = {"causal": [], "boolean": [hidden], "real": [np.where(hidden, -np.inf, 0).astype(dtype)]}
    f = sp.Attention(2, causal=hiding == "causal", masked=hiding != "causal")

    def results(q, k, v, g):
        return [f(q, k, v, *mask[hiding])[:-1], *f.gradient(q, k, v, *mask[hiding], g)[:3]]

    dirty = {name: x.copy() for name, x in clean.items()}
    for name in spoiled:
        dirty[name][-1] = bad
    assert_close(results(**dirty), results(**clean), 1e-5)


def outside(window, queries, keys):
    """The mask over all packed tokens that hides what a window does."""
    rows, columns = (np.concatenate([np.arange(n) for n in own]) for own in (queries, keys))
    return abs(rows[:, None] - columns) > window


@pytest.mark.parametrize("window", [0, 1, 7, 16, 47, 64, 100, 2**63 - 1])
@pytest.mark.parametrize("causal", [False, True])
def test_a_window_is_a_mask_of_distances(window, causal, dtype, rng):
    queries, keys = [1, 1, 17, 49, 200, 150, 0, 3], [130, 1, 17, 65, 200, 20, 4, 0]
    shapes = [(sum(queries), 4 * 5), (sum(keys), 2 * 5), (sum(keys), 2 * 3), (sum(queries), 4 * 3)]
    q, k, v, backward = (rng.normal(size=shape).astype(dtype) for shape in shapes)
    mask = rng.normal(size=(sum(queries), sum(keys))).astype(dtype)
    mask[mask < -1] = -np.inf
    table = rng.normal(size=(4, 9)).astype(dtype)
    settings = {"causal": causal, "kv_heads": 2, "masked": True, "relative": True}

    def results(f, mask):
        inputs = (q, k, v, mask, table, queries, keys)
        return [f(*inputs), *f.gradient(*inputs, backward)[:5]]

    narrowed = np.where(outside(window, queries, keys), -np.inf, mask)
    assert_close(
        results(sp.Attention(4, window=window, **settings), mask),
        results(sp.Attention(4, **settings), narrowed),
        2e-5 if dtype == "float32" else 1e-12,
    )


def test_a_window_drops_the_weights_that_a_mask_would(rng):
    arrays = dict(zip("qkv", rng.normal(size=(3, 150, 4))))

    def results(mask, **settings):
        g = sp.Graph("float64", seed=3)
        nodes = [g.parameter(name, cells) for name, cells in arrays.items()]
        y = sp.Attention(2, masked=True, **settings)(*nodes, mask)
        value, gradients = g.compile((y * y).sum(), training=True).value_and_grad({})
        return [value, *gradients.values()]

    mask = outside(9, [150], [150])
    dropped = results(np.zeros_like(mask), window=9, dropout=0.5)
    assert_close(dropped, results(mask, dropout=0.5), 1e-12)
    assert dropped[0] != results(mask)[0]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("place", [0, 50, 139])
def test_what_lies_outside_a_window_leaves_no_trace(bad, place, dtype, rng):
    q, k, v, backward = clean = rng.normal(size=(4, 140, 6)).astype(dtype)
    far = abs(np.arange(140) - place) > 5
    backward[~far] = 0
    f = sp.Attention(2, window=5)
    expected = [f(q, k, v)[far], *f.gradient(*clean)]
    clean[:3, place] = bad
    assert_close([f(q, k, v)[far], *f.gradient(*clean)], expected, 1e-5)
    assert np.isinf(bad) or np.isnan(f(q, k, v)[~far]).all()


def test_a_window_after_rounded_weights_errs_no_more_than_bfloat16(rng):
    g = sp.Graph()
    x = g.input("x", ("tokens", 8))
    qkv = [sp.layers.Linear(g, name, 8, 66)(x) for name in "qkv"]
    program = g.compile([sp.Attention(2, window=20)(*qkv), *qkv], precision="bfloat16")
    y, *projected = program.run({"x": rng.normal(size=(200, 8))})
    expected = attention(*(own.astype(float) for own in projected), outside(20, [200], [200]))
    error = np.abs(y - expected).max()
    assert error < 2**-7
    assert (error > 1e-5) == multiplies_bfloat16()


@pytest.mark.parametrize("windows", [(2, 2), (2, 3), (2, None)])
def test_heads_are_joined_only_with_one_window(windows, rng):
    g = sp.Graph()
    x = g.input("x", ("tokens", 4))
    heads = [
        sp.Attention(window=window)(
            *(x @ g.parameter(f"{name}{i}", rng.normal(size=(4, 3))) for name in "qkv")
        )
        for i, window in enumerate(windows)
    ]
    y = g.concat_edges(heads, 1)
    program, inputs = g.compile(y), {"x": rng.normal(size=(9, 4))}
    assert ("join heads" in program.rules_fired) == (windows[0] == windows[1])
    assert_close(program.run(inputs), g.compile(y, optimize=False).run(inputs), 1e-5)


def test_a_visible_nan_is_passed_on():
    q, k, v = np.ones((3, 3, 2))
    v[1, 0] = np.nan
    y = sp.Attention(causal=True)(q, k, v)
    assert np.isnan(y).tolist() == [[False, False], [True, False], [True, False]]


def test_refusals():
    with pytest.raises(ValueError, match="kv_heads to divide 4 heads, got 3"):
        sp.Attention(4, kv_heads=3)
    with pytest.raises(ValueError, match="window: expected at least 0, got -1"):
        sp.Attention(window=-1)
    x = np.ones((2, 4))
    with pytest.raises(ValueError, match=r"k must have shape \(2, 2\)"):
        sp.Attention(2, kv_heads=1)(x, x, x)
    with pytest.raises(ValueError, match="odd count"):
        sp.Attention(2, relative=True)(x, x, x, x)
