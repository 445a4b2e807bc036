"""DeBERTa's attention, against its formula and against transformers."""

import numpy as np
import pytest
from catalogue import disentangled_attention, pieces
from support import assert_close

import sequenceprocessing as sp
from sequenceprocessing._functions.neural.attention import DisentangledAttention


@pytest.mark.parametrize("seed", range(12))
def test_any_buckets_and_lengths(seed, dtype):
    rng = np.random.default_rng(seed)
    queries, keys = rng.choice([0, 1, 2, 15, 16, 17, 47, 48, 49, 64, 65, 130], (2, 4))
    depth, rows, reach = rng.choice([1, 8, 19]), rng.choice([1, 9, 200]), rng.choice([0, 5, 150])
    buckets = rng.integers(rows, size=2 * reach + 1)
    if seed % 2:
        buckets.sort()
    q, k, v, *tables = (
        rng.normal(size=(count, 2 * depth)).astype(dtype)
        for count in (sum(queries), sum(keys), sum(keys), rows, rows)
    )
    f = DisentangledAttention(2)
    y = f(q, k, v, *tables, buckets, queries, keys)
    for own, *part in zip(pieces(y, queries), pieces(q, queries), pieces(k, keys), pieces(v, keys)):
        wide = (x.astype(float) for x in (*part, *tables))
        expected = disentangled_attention(*wide, buckets)
        assert_close(own, expected, 2e-5 if dtype == "float32" else 1e-12)
        np.testing.assert_array_equal(own, f(*part, *tables, buckets))


@pytest.mark.parametrize("rows", [7, 9, 17, 101])
def test_rows_of_64_cells_side_by_side(rows, dtype, rng):
    """They have a tile of their own, which takes eight at a time."""
    arrays = [rng.normal(size=(count, 64)).astype(dtype) for count in (49, 65, 65, rows, rows)]
    expected = disentangled_attention(*(x.astype(float) for x in arrays), np.arange(rows), heads=1)
    found = DisentangledAttention(1)(*arrays, np.arange(rows))
    assert_close(found, expected, 2e-5 if dtype == "float32" else 1e-12)


@pytest.mark.parametrize("terms", [["p2c", "c2p"], ["p2c"], ["c2p"]])
def test_values_and_gradients_are_those_of_transformers(terms, torch, rng):
    deberta = pytest.importorskip("transformers.models.deberta_v2.modeling_deberta_v2")
    span, reach, lengths = 16, 40, [100, 1, 17]
    config = deberta.DebertaV2Config(
        hidden_size=24,
        num_attention_heads=2,
        relative_attention=True,
        position_buckets=span,
        max_relative_positions=reach,
        pos_att_type=terms,
    )
    torch.manual_seed(0)
    module = deberta.DisentangledSelfAttention(config).eval()
    arrays = {"x": rng.normal(size=(sum(lengths), 24)), "table": rng.normal(size=(2 * span, 24))}
    x, table = (torch.tensor(a, dtype=torch.float32, requires_grad=True) for a in arrays.values())
    expected = torch.cat(
        [
            module(own[None], torch.ones(len(own), len(own)), rel_embeddings=table)[0][0]
            for own in x.split(lengths)
        ]
    )
    backward = rng.standard_normal(expected.shape, "float32")
    expected.backward(torch.tensor(backward))
    leaves = {"x": x, "table": table, **dict(module.named_parameters())}

    g = sp.Graph()
    nodes = {name: g.parameter(name, leaf.detach().numpy()) for name, leaf in leaves.items()}

    def project(name, source):
        return nodes[source] @ nodes[f"{name}_proj.weight"].T + nodes[f"{name}_proj.bias"]

    distances = torch.arange(-2 * reach, 2 * reach + 1)
    buckets = deberta.make_log_bucket_position(distances, span, reach).long() + span
    f = DisentangledAttention(2, position_queries="p2c" in terms, position_keys="c2p" in terms)
    y = f(
        *(project(name, "x") for name in ("query", "key", "value")),
        *(project({"p2c": "pos_query", "c2p": "pos_key"}[term], "table") for term in terms),
        buckets.clamp(0, 2 * span - 1).numpy(),
        lengths,
        lengths,
    )
    gradients = {name: leaf.grad.numpy() for name, leaf in leaves.items()}
    found = g.compile(y).value_and_grad(backward=backward)
    assert_close(found, (expected.detach().numpy(), gradients), 2e-5)


def test_with_tables_of_zeros_it_is_plain_attention_dropout_and_all(rng):
    arrays = dict(zip("qkv", rng.normal(size=(3, 70, 4))))

    def results(kind, count):
        g = sp.Graph("float64", seed=3)
        nodes = [g.parameter(name, cells) for name, cells in arrays.items()]
        others = [*(g.constant(np.zeros((1, 4))) for _ in "qk"), g.constant(np.array([0]))]
        y = kind(2, scale=0.3, dropout=0.5)(*nodes, *others[:count])
        return g.compile((y * y).sum(), training=True).value_and_grad({})

    assert_close(results(DisentangledAttention, 3), results(sp.Attention, 0))


def test_rows_of_distances_that_do_not_occur_are_never_read(rng):
    q, k, v = rng.normal(size=(3, 5, 4))
    tables = rng.normal(size=(2, 41, 4))
    f = DisentangledAttention(2)

    def results():
        inputs = (q, k, v, *tables, np.arange(41))
        return [f(*inputs), *f.gradient(*inputs, q)[:5]]

    expected = results()
    tables[:, abs(np.arange(41) - 20) > 4] = np.nan
    assert_close(results(), expected, 0)


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ([np.ones((3, 4)), np.ones((3, 4)), [0, 1, 3]], "bucket 3 is not among the tables' 3 rows"),
        ([np.ones((3, 4)), np.ones((3, 4)), [-1]], "bucket -1 is not among"),
        ([np.ones((3, 4)), np.ones((3, 4)), [0, 1]], "odd count of buckets"),
        ([np.ones((3, 4)), np.ones((3, 4)), [[0]]], r"the buckets must have shape \(1,?\)"),
        ([np.ones((3, 4)), np.ones((2, 4)), [0]], r"positions must have shape \(3, 4\)"),
        ([np.ones((3, 2)), np.ones((3, 2)), [0]], r"positions must have shape \(3, 4\)"),
        ([np.ones((3, 4)), [0]], "a table for each term, buckets"),
    ],
)
def test_refusals(others, message):
    with pytest.raises(ValueError, match=message):
        DisentangledAttention(2)(*np.ones((3, 2, 4)), *others)
