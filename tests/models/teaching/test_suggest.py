"""`suggest` and `errors`."""

import numpy as np
import pytest

import sequenceprocessing as sp
from sequenceprocessing._models.teaching.choosing import doubtful_sentences, typical

X = ["good room", "nice room", "we left oslo", "we left paris"] * 10
Y = ["stay", "stay", "trip", "trip"] * 10
TEXTS = ["good room", "good room", "", "we left", " ", "bad", "the room", "oslo", "zoe", "so long"]
WORDS, TAGS = [["to", "oslo"], ["from", "paris"], ["we", "left"]], [["O", "B-L"]] * 2 + [["O"] * 2]


@pytest.fixture(scope="module")
def models(encoder):
    return {
        "embedder": sp.Embedder(encoder),
        "frozen": sp.Classifier(pretrained=encoder, freeze=True, epochs=5).fit(X, Y),
        "names": sp.Classifier.zero_shot(encoder, ["good", "bad"]),
        "scratch": sp.Classifier("bag").fit(X, Y),
        "several": sp.Classifier("bag").fit(X, [[own] for own in Y]),
        "tagger": sp.Tagger().fit(WORDS * 30, TAGS * 30),
    }


@pytest.mark.parametrize("kind", ["embedder", "frozen", "names", "scratch", "several", "tagger"])
def test_it_gives_new_texts_once_each(models, kind):
    model = models[kind]
    assert sorted(sp.suggest(model, TEXTS, 50)) == [0, 3, 5, 6, 7, 8, 9]
    assert sorted(sp.suggest(model, np.array(TEXTS), 50, {np.int64(1), 9})) == [3, 5, 6, 7, 8]
    chosen = sp.suggest(model, TEXTS, 3)
    assert len(set(chosen)) == 3 and {type(own) for own in chosen} == {int}
    assert sp.suggest(model, [own.split() for own in TEXTS], 3) == chosen
    assert sp.suggest(model, TEXTS, 0) == sp.suggest(model, [], 5) == []
    assert sp.suggest(model, TEXTS, 5, range(len(TEXTS))) == []


@pytest.mark.parametrize("seed", range(5))
def test_typical_texts_cover_every_cluster_that_has_no_label(seed):
    rng = np.random.default_rng(seed)
    owners = rng.permutation(np.arange(8).repeat(rng.integers(10, 30, 8)))
    vectors = np.eye(16, dtype="f")[owners] + rng.normal(size=(len(owners), 16)).astype("f") / 20
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert sorted(owners[typical(vectors, 8, vectors[:0])]) == list(range(8))
    assert sorted(owners[typical(vectors, 5, np.eye(3, 16, dtype="f"))]) == list(range(3, 8))


def test_a_model_asks_about_what_it_doubts(models):
    sure = [f"{own} {'!' * count}" for own in X[:4] for count in range(5)]
    assert sp.suggest(models["scratch"], [*sure, "left room"], 1) == [20]
    assert sp.suggest(models["tagger"], [*WORDS, ["qq", "xx", "zz"]], 1) == [3]


def test_a_doubted_word_is_asked_about_once():
    assert doubtful_sentences([{"a": 0.9}, {"a": 0.8, "c": 0.05}, {"b": 0.5}], 2) == [0, 2]


@pytest.mark.parametrize(
    ("count", "labelled", "error", "cause"),
    [
        (-1, (), ValueError, "count"),
        (0.5, (), TypeError, "count"),
        (1, [10], ValueError, "labelled"),
        (1, [-1], ValueError, "labelled"),
        (1, ["good room"], TypeError, "expected indices"),
        (1, np.ones(10, bool), TypeError, "expected indices"),
        (1, 3, TypeError, "expected indices"),
    ],
)
def test_bad_arguments(models, count, labelled, error, cause):
    with pytest.raises(error, match=cause):
        sp.suggest(models["scratch"], TEXTS, count, labelled)


def test_bad_models_and_texts(models):
    with pytest.raises(TypeError, match="expected an Embedder, a Classifier or a Tagger, got str"):
        sp.suggest("a name", TEXTS, 1)
    with pytest.raises(ValueError, match="not trained yet"):
        sp.suggest(sp.Classifier(), TEXTS, 1)
    for kind in ("embedder", "scratch", "tagger"):
        for texts in ("one text", ["good", None]):
            with pytest.raises(TypeError, match="expected"):
                sp.suggest(models[kind], texts, 1)


def test_a_classifiers_errors(models):
    model = models["scratch"]
    texts, gold = (
        ["room, left", "good room", "We left Oslo", "nice"],
        ["new", "trip", "trip", "stay"],
    )
    best = model.predict_proba(texts).max(1).tolist()
    assert model.errors(iter(texts), gold) == [
        (1, "good room", "trip", "stay", best[1], None),
        (0, "room, left", "new", model.predict(texts)[0], best[0], None),
    ]
    assert model.errors(X, Y) == []
    (found,) = models["several"].errors(X[:2], [["stay"], ["stay", "trip"]])
    assert found[:4] == (1, X[1], ["stay", "trip"], ["stay"])
    assert found.confidence == pytest.approx(1 - models["several"].predict_proba(X)[1, 1])


def test_a_taggers_errors(models):
    model = models["tagger"]
    (found,) = model.errors(WORDS, [["O", "B-L"], [-100, "O"], ["O", "O"]])
    confidence = model.predict_with_confidence(WORDS)[1][1][1]
    assert found == (1, "paris", "O", "B-L", confidence, 1)
