"""Past a few hundred queries, each head works on copies of its keys, values and tables."""

import numpy as np
import pytest
from support import assert_close

import sequenceprocessing as sp
from sequenceprocessing._functions.neural.attention import DisentangledAttention

LENGTHS = np.array([3, 330, 401])
KINDS = {
    "plain": (sp.Attention, "qkv", {}),
    "causal window": (sp.Attention, "qkv", {"window": 70, "causal": True}),
    "both terms": (DisentangledAttention, "qkvQK", {}),
    "one term": (DisentangledAttention, "qkvK", {"position_queries": False}),
}


def results(function, arrays, backward):
    g = sp.Graph(backward.dtype)
    nodes = [g.parameter(name, cells) for name, cells in arrays.items()]
    buckets = [g.constant(np.arange(41))] if len(nodes) > 3 else []
    y = function(*nodes, *buckets, LENGTHS, LENGTHS)
    return g.compile(y).value_and_grad(backward=backward)


@pytest.mark.parametrize("name", KINDS)
def test_heads_together_give_what_each_gives_alone(name, dtype, rng):
    """One head's rows are already side by side, so it makes no copy."""
    kind, inputs, options = KINDS[name]
    rows = {own: 41 if own.isupper() else sum(LENGTHS) for own in inputs}
    arrays = {own: rng.normal(size=(rows[own], 3, 5 if own == "v" else 9)) for own in inputs}
    backward = rng.normal(size=(sum(LENGTHS), 3, 5)).astype(dtype)
    joined = {own: cells.reshape(len(cells), -1) for own, cells in arrays.items()}
    y, gradients = results(kind(3, **options), joined, backward.reshape(-1, 15))
    for head in range(3):
        alone = {own: cells[:, head] for own, cells in arrays.items()}
        found = {own: np.split(cells, 3, 1)[head] for own, cells in gradients.items()}
        expected = results(kind(1, **options), alone, backward[:, head])
        assert_close((np.split(y, 3, 1)[head], found), expected, 1e-6)


def test_a_group_of_heads_shares_its_copies(rng):
    q, k, v = (rng.normal(size=(350, heads, 8)) for heads in (6, 2, 2))
    shared = sp.Attention(6, kv_heads=2)(*(x.reshape(350, -1) for x in (q, k, v)))
    alone = [sp.Attention()(q[:, head], k[:, head // 3], v[:, head // 3]) for head in range(6)]
    np.testing.assert_array_equal(shared, np.hstack(alone))
