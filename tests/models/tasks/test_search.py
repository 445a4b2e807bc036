"""Exact search, the score of a whole one, and an embedder in scikit-learn."""

import sys

import numpy as np
import pytest
import tiny_checkpoints as tiny
from support import assert_close, python
from tiny_checkpoints import WORDS

import sequenceprocessing as sp
from sequenceprocessing._models.tasks import nearest

DOCUMENTS = [f"{a} {b}" for a in WORDS for b in WORDS[:4]]
RELEVANT = [[4 * i + 1, 4 * i + 2, 39 - i] for i in range(10)]


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return tiny.write(tmp_path_factory.mktemp("bare"))


@pytest.fixture(scope="module")
def embedder(bare):
    return sp.Embedder(bare)


@pytest.mark.parametrize("count", [0, 1, 6, 7, 8, 100])
@pytest.mark.parametrize("top_k", [0, 1, 10, 200])
def test_it_is_a_stable_sort_of_the_cosines(embedder, count, top_k, rng, monkeypatch):
    monkeypatch.setattr(nearest, "MOST_ROWS", 7)
    monkeypatch.setattr(nearest, "MOST_QUERIES", 4)
    queries, distinct = rng.normal(size=(9, 16)), rng.normal(size=(30, 16))
    distinct[0] = 0
    chosen = rng.integers(30, size=count)
    lengths = np.outer(*(np.linalg.norm(own, axis=1).clip(1e-9) for own in (queries, distinct)))
    cosines = (queries @ distinct.T / lengths)[:, chosen]
    for found, row in zip(embedder.search(queries, distinct[chosen], top_k), cosines):
        expected = np.argsort(-row, kind="stable")[:top_k]
        assert [index for index, _ in found] == expected.tolist()
        np.testing.assert_allclose([score for _, score in found], row[expected], atol=1e-6)


def test_queries_are_texts_or_vectors(embedder):
    vectors = embedder.encode_document(DOCUMENTS)
    found = embedder.search(DOCUMENTS[3:5], vectors, 3)
    assert [own[0] for own in found] == [(3, pytest.approx(1)), (4, pytest.approx(1))]
    assert embedder.search(DOCUMENTS[3], vectors.tolist(), 3) == found[0]
    assert embedder.search(vectors[3, :5], vectors[:, :5].astype("float16"), 1)[0][0] == 3
    assert embedder.search([], vectors) == [] and embedder.search(["we"], []) == [[]]


def test_what_search_refuses(embedder):
    vectors = np.ones((9000, 16))
    with pytest.raises(ValueError, match=r"vectors: expected the width of .*16, got 5"):
        embedder.search("we", vectors[:, :5])
    with pytest.raises(ValueError, match=r"queries: expected vectors of width 16, got \(2, 5\)"):
        embedder.search(vectors[:2, :5], vectors)
    with pytest.raises(ValueError, match=r"vectors\[1\]: expected the shape of the first"):
        embedder.search("we", [[1] * 16, [1] * 15])
    with pytest.raises(TypeError, match="vectors: expected numbers"):
        embedder.search("we", DOCUMENTS)
    vectors[8500, 3] = np.nan
    with pytest.raises(ValueError, match=r"vectors\[8500\]: expected a vector of finite length"):
        embedder.search("we", vectors)


@pytest.mark.parametrize("mode", ["r+", "c"])
def test_a_mapped_file_keeps_its_changes(embedder, mode, tmp_path):
    np.save(tmp_path / "vectors.npy", np.zeros((20_000, 16), "float32"))
    vectors = np.load(tmp_path / "vectors.npy", mmap_mode=mode)
    vectors[19_000] = embedder.encode("we")
    assert embedder.search("we", vectors[10:], 1)[0][0] == 18_990 and vectors[19_000].any()


@pytest.mark.heavy
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_mapped_file_does_not_stay_in_memory(bare, tmp_path):
    np.lib.format.open_memmap(tmp_path / "v.npy", "w+", "float32", (300_000, 384))[:] = 1
    script = f"""
import numpy as np, sequenceprocessing as sp
def peak(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024
embedder, before = sp.Embedder({bare!r}), peak()
embedder.search(np.ones((600, 384)), np.load({str(tmp_path / "v.npy")!r}, mmap_mode="r"))
print(peak() - before)
"""
    assert float(python("-c", script).stdout) < 220  # the file is 440 MiB


def trec_eval(relevant, rankings):
    evaluator = pytest.importorskip("pytrec_eval").RelevanceEvaluator
    grades = {str(i): {str(k): v for k, v in own.items()} for i, own in enumerate(relevant)}
    run = {str(i): {str(k): -r for r, k in enumerate(own[:10])} for i, own in enumerate(rankings)}
    each = evaluator(grades, {"ndcg_cut.10", "recall.10", "recip_rank"}).evaluate(run).values()
    return [np.mean([own[k] for own in each]) for k in ("ndcg_cut_10", "recall_10", "recip_rank")]


def test_scores_are_those_of_trec_eval(rng):
    relevant = [
        {0: 1, **{int(k): int(rng.integers(4)) for k in 1 + rng.choice(40, rng.integers(25))}}
        for _ in range(50)
    ]
    rankings = [rng.permutation(41)[: rng.integers(1, 30)].tolist() for _ in relevant]
    found = sp.metrics.score_search(relevant, rankings)
    assert found[:3] == pytest.approx(trec_eval(relevant, rankings), abs=1e-12)


def test_a_whole_search(embedder, tmp_path):
    grades = [dict.fromkeys(own, 1) for own in RELEVANT]
    rankings = np.argsort(-embedder.similarity(WORDS, DOCUMENTS), kind="stable").tolist()
    found = embedder.evaluate_search(WORDS, DOCUMENTS, RELEVANT)
    assert found[:3] == pytest.approx(trec_eval(grades, rankings))
    by_id = {f"q{i}": [f"d{own}" for own in RELEVANT[i]] for i in reversed(range(10))}
    queries, documents = (
        {f"{letter}{i}": text for i, text in enumerate(texts)}
        for letter, texts in [("q", [*WORDS, "unjudged"]), ("d", DOCUMENTS)]
    )
    assert embedder.evaluate_search(queries, documents, by_id) == found

    reranker = sp.Reranker(tiny.write(tmp_path, head=tiny.TEXTS, labels=["x"]))
    reranked = [
        [own[i] for i, _ in reranker.rank(query, [DOCUMENTS[j] for j in own[:15]])]
        for query, own in zip(WORDS, rankings)
    ]
    found = embedder.evaluate_search(WORDS, DOCUMENTS, RELEVANT, reranker, candidates=15)
    assert found[:3] == pytest.approx(trec_eval(grades, reranked))


@pytest.mark.parametrize(
    ("relevant", "error", "message"),
    [
        ([[0], [40]], ValueError, r"relevant\[1\]: there is no document 40"),
        ([[0], ["1"]], ValueError, "there is no document '1'"),
        ([[0]], ValueError, "expected 2, one a query, got 1"),
        ([0, 1], TypeError, r"relevant\[0\]: expected a list of ids"),
        ([[], []], ValueError, "no query has a relevant document"),
    ],
)
def test_bad_judgements(embedder, relevant, error, message):
    with pytest.raises(error, match=message):
        embedder.evaluate_search(WORDS[:2], DOCUMENTS, relevant)


def test_an_embedder_in_a_pipeline(embedder):
    pipeline = pytest.importorskip("sklearn.pipeline")
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import GridSearchCV

    y = np.arange(40.0)
    vectors = embedder.encode(DOCUMENTS)
    steps = pipeline.make_pipeline(embedder, Ridge())
    assert_close(
        steps.fit(DOCUMENTS, y).predict(DOCUMENTS), Ridge().fit(vectors, y).predict(vectors)
    )
    assert_close(pipeline.make_pipeline(embedder).fit(DOCUMENTS).transform(DOCUMENTS), vectors, 0)
    grid = GridSearchCV(steps, {"embedder__precision": ["int8"]}, cv=2).fit(DOCUMENTS, y)
    assert grid.best_estimator_[0].get_params()["precision"] == "int8"
    np.testing.assert_array_equal(embedder.encode(DOCUMENTS), vectors)
