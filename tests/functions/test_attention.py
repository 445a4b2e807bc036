"""Attention against PyTorch at the edges of its blocks, and what a hidden position may not do."""

import numpy as np
import pytest
from support import assert_close

import sequenceprocessing as sp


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


def test_a_visible_nan_is_passed_on():
    q, k, v = np.ones((3, 3, 2))
    v[1, 0] = np.nan
    y = sp.Attention(causal=True)(q, k, v)
    assert np.isnan(y).tolist() == [[False, False], [True, False], [True, False]]


def test_refusals():
    with pytest.raises(ValueError, match="kv_heads to divide 4 heads, got 3"):
        sp.Attention(4, kv_heads=3)
    x = np.ones((2, 4))
    with pytest.raises(ValueError, match=r"k must have shape \(2, 2\)"):
        sp.Attention(2, kv_heads=1)(x, x, x)
    with pytest.raises(ValueError, match="odd count"):
        sp.Attention(2, relative=True)(x, x, x, x)
