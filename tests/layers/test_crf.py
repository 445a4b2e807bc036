"""The CRF layer, against brute force and against the plain recursions."""

import numpy as np
import pytest
from catalogue import crf_decode, crf_loss, crf_marginals, every_path, pieces
from support import assert_close, check_gradient

import sequenceprocessing as sp
from sequenceprocessing._functions.sequence.crf import CrfDecode, CrfLoss, CrfMarginals

NAMES = ("transitions", "start", "end")


def scheme(roles, kinds):
    """The allowed (start, transitions, end) of O and each role of each kind."""
    role = np.array(["O", *roles * kinds])
    kind = np.array([-1, *np.repeat(range(kinds), len(roles))])
    continues = np.isin(role, ["I", "E"])
    inside = np.isin(role, ["B", "I"])
    closed = ~inside if "E" in roles else np.ones(len(role), bool)
    same = inside[:, None] & (kind[:, None] == kind)
    return ~continues, np.where(continues, same, closed[:, None]), closed


def forbidding(tables, allowed):
    start, transitions, end = allowed
    return [np.where(a, own, -np.inf) for own, a in zip(tables, (transitions, start, end))]


def random_tables(rng, labels, scale=1):
    return [scale * rng.standard_normal(shape) for shape in [(labels, labels), labels, labels]]


def viterbi(scores, transitions, start, end):
    totals = [start + scores[0]]
    for row in scores[1:]:
        totals.append((totals[-1][:, None] + transitions).max(0) + row)
    path = [(totals[-1] + end).argmax()]
    for before in totals[-2::-1]:
        path.append((before + transitions[:, path[-1]]).argmax())
    return path[::-1]


@pytest.mark.parametrize("labels", [[-100, 1, -100, 2, 4], [0, 1, 2, 3, 4], [-100] * 5])
def test_the_layer_equals_brute_force(labels, rng, dtype):
    allowed = scheme("BIES", 1)
    tables = random_tables(rng, 5)
    g = sp.Graph(dtype)
    crf = sp.layers.CRF(g, "crf", 5)
    crf.load_state_dict(dict(zip(NAMES, tables)))
    x = g.input("x", ("tokens", 5))
    lengths = g.input("lengths", (None,), dtype="int64")
    aux = [crf.marginals(x, lengths, allowed), crf.decode(x, lengths, allowed)]
    loss = crf.loss(x, g.input("labels", ("tokens",), dtype="int64"), lengths, allowed)
    inputs = {"x": rng.standard_normal((5, 5)), "lengths": [0, 4, 1], "labels": labels}
    given = [inputs["x"], inputs["lengths"], *forbidding(tables, allowed)]
    expected = [crf_loss(*given, np.array(labels)), crf_marginals(*given), crf_decode(*given)]
    assert_close(g.compile([loss, *aux]).run(inputs), expected, 1e-5)
    gradients = g.compile(loss).value_and_grad(inputs)[1]
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())
    assert not gradients["crf.transitions"][~allowed[1]].any()


@pytest.mark.parametrize("scale", [1, 40, 1000])
def test_scores_that_underflow(scale, rng):
    """A path that falls far behind may be the only one that is allowed to finish."""
    for _ in range(20):
        tables = forbidding(random_tables(rng, 5, scale), scheme("BIES", 1))
        inputs = [scale * rng.standard_normal((9, 5)), np.array([5, 4]), *tables]
        inputs = [x.astype("float32").astype(x.dtype) for x in inputs]
        single = [x.astype("float32") if x.dtype.kind == "f" else x for x in inputs]
        labels = np.array([1, 2, -100, 2, 3, -100, -100, 0, 4])
        for f, reference, rest in [
            (CrfLoss(), crf_loss, [labels]),
            (CrfMarginals(), crf_marginals, []),
        ]:
            expected = reference(*inputs, *rest)
            assert_close(f(*inputs, *rest), expected, 1e-12 * scale)
            assert_close(f(*single, *rest), expected, 5e-6 * scale)
            backward = rng.standard_normal(expected.shape)
            exact = f.gradient(*inputs, *rest, backward)
            check_gradient(f, inputs + rest, [backward], exact, rng)
            assert_close(f.gradient(*single, *rest, backward), exact, 5e-6 * scale)


def test_length_costs_no_precision(rng):
    inputs = [5 * rng.standard_normal((5000, 7)), np.array([5000]), *random_tables(rng, 7)]
    single = [x.astype("float32") if x.dtype.kind == "f" else x for x in inputs]
    assert_close(CrfMarginals()(*single), CrfMarginals()(*inputs), 2e-5)


def test_impossible_sequences():
    tables = forbidding([np.zeros((3, 3)), np.zeros(3), np.zeros(3)], scheme("BI", 1))
    scores = np.array([[0.0, 1, 2], [2, 1, 0]])
    assert CrfLoss()(scores, [2], *tables, [0, 2]) == np.inf
    assert all(np.isfinite(dx).all() for dx in CrfLoss().gradient(scores, [2], *tables, [0, 2], 1))
    tables[2][:] = -np.inf
    assert not CrfMarginals()(scores, [2], *tables).any()
    assert CrfDecode()(scores, [2], *tables).tolist() == [2, 0]
    assert CrfDecode(scheme("BI", 1))(scores * np.nan, [2]).tolist() == [0, 0]


@pytest.mark.parametrize("learned", [False, True])
@pytest.mark.parametrize("kind", ["BI", "BIES", "random"])
def test_constrained_decoding(kind, learned, rng, dtype):
    """Whole numbers make many ties, and exact sums."""
    for kinds in (1, 2, 9, 40):
        allowed = scheme("BI" if kind == "random" else kind, kinds)
        n = len(allowed[0])
        if kind == "random":
            follows = (rng.random((n, n)) < rng.random(n)) | np.eye(n, dtype=bool)
            allowed = (np.arange(n) % 3 < 2, follows, np.arange(n) % 2 == 0)
        tables = [np.round(t).astype(dtype) for t in random_tables(rng, n, 2 * learned)]
        lengths = rng.integers(0, 12, 20)
        scores = np.round(3 * rng.standard_normal((lengths.sum(), n))).astype(dtype)
        found = CrfDecode(allowed)(scores, lengths, *(tables if learned else []))
        tables = forbidding(tables, allowed)
        expected = [viterbi(part, *tables) for part in pieces(scores, lengths) if len(part)]
        assert found.tolist() == np.concatenate(expected).tolist()


def test_every_path_has_an_axis_a_token(rng):
    """The reference itself, by hand."""
    transitions, start, end = random_tables(rng, 3)
    scores = rng.standard_normal((2, 3))
    by_hand = start[2] + scores[0, 2] + transitions[2, 1] + scores[1, 1] + end[1]
    assert_close(every_path(scores, transitions, start, end)[2, 1], by_hand)


@pytest.mark.parametrize(
    ("allowed", "complaint"),
    [
        (np.ones((4, 4), bool), r"expected shape \(3, 3\), got \(4, 4\)"),
        (np.where(np.eye(3), 0, -np.inf), "expected booleans, got -inf"),
        (scheme("BI", 2), "expected 3 labels, got 5"),
        (scheme("BI", 1)[::-1][:2], r"expected \(start, transitions, end\)"),
    ],
)
def test_a_bad_table_is_refused(allowed, complaint):
    g = sp.Graph()
    crf = sp.layers.CRF(g, "crf", 3)
    with pytest.raises(ValueError, match=complaint):
        crf.decode(g.input("x", (None, 3)), g.input("n", (None,), dtype="int64"), allowed)


def test_bad_labels_and_lengths_are_refused():
    tables = [np.zeros((3, 3)), np.zeros(3), np.zeros(3)]
    with pytest.raises(ValueError, match="label 3 is out of range for 3 labels"):
        CrfLoss()(np.zeros((2, 3)), [2], *tables, [0, 3])
    with pytest.raises(ValueError, match="add up to 2 tokens, got 3"):
        CrfDecode()(np.zeros((2, 3)), [3])
