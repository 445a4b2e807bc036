"""`reject=`, and the best few labels."""

import pickle

import numpy as np
import pytest
import tiny_checkpoints as tiny
from support import ROOT, assert_close

import sequenceprocessing as sp
from sequenceprocessing._models.pretrained.whitening import unwhitener

TOPICS = {"stay": "the room was good bad", "trip": "we left oslo to zoe"}
FOREIGN = ["1 2 3 4 5 6 7", "??? !!! ::: ,,,", "qqq xxx jjj kkk", "9.8 7.6 5.4"]


def corpus(count, seed):
    rng = np.random.default_rng(seed)
    labels = [list(TOPICS)[i % 2] for i in range(count)]
    return [
        " ".join(rng.choice(TOPICS[own].split(), rng.integers(5, 12))) for own in labels
    ], labels


@pytest.fixture(scope="module", params=["scratch", "frozen", "tuned", "tuned with dev", "several"])
def model(request):
    X, y = corpus(400, 0)
    if request.param in ("scratch", "several"):
        y = [[own] for own in y] if request.param == "several" else y
        return sp.Classifier("bag").fit(X, y, epochs=3)
    name = request.getfixturevalue("encoder")
    dev = corpus(400, 2) if request.param == "tuned with dev" else None
    return sp.Classifier(pretrained=name, freeze=request.param == "frozen").fit(
        X, y, dev=dev, epochs=8
    )


@pytest.mark.parametrize("share", [0.05, 0.3])
def test_it_rejects_that_share_of_new_texts_of_its_classes(model, share):
    X, _ = corpus(600, 1)
    answers = model.predict(X, reject=share)
    assert answers.count(None) / len(X) == pytest.approx(share, abs=0.03 + share / 6)
    assert all(own in (None, usual) for own, usual in zip(answers, model.predict(X)))


@pytest.mark.parametrize("encoder", ["bag", "gru"])
def test_it_rejects_what_is_spelled_otherwise(encoder):
    model = sp.Classifier(encoder).fit(*corpus(100, 0), epochs=2)
    assert model.predict(FOREIGN, reject=0.05) == [None] * len(FOREIGN)


def test_it_rejects_the_vectors_farthest_from_every_class(encoder):
    (X, y), (new, _) = corpus(100, 0), corpus(60, 1)
    known, vectors = (
        tiny.their_vectors(encoder, own, normalize_embeddings=True) for own in (X, new)
    )
    centres = np.stack([known[0::2].sum(0), known[1::2].sum(0)])
    cosines = (vectors @ centres.T / np.linalg.norm(centres, axis=1)).max(1)
    answers = sp.Classifier(pretrained=encoder, freeze=True).fit(X, y).predict(new, reject=0.3)
    rejected = np.array([own is None for own in answers])
    assert cosines[rejected].max() < cosines[~rejected].min() + 1e-3


def test_an_answer_depends_on_no_other_text_and_survives_saving(model, tmp_path):
    X = [*corpus(30, 1)[0], *FOREIGN, ""]
    answers = model.predict(X, reject=0.3)
    assert [model.predict([text], reject=0.3)[0] for text in X] == answers
    model.save(tmp_path / "model.safetensors")
    for again in (
        sp.Classifier.load(tmp_path / "model.safetensors"),
        pickle.loads(pickle.dumps(model)),
    ):
        assert again.predict(X, reject=0.3) == answers
    for method in (model.predict_top, model.predict_with_confidence):
        assert [own is None for own in method(X, reject=0.3)] == [own is None for own in answers]
    assert model.predict(X, reject=0) == model.predict(X)
    assert model.predict([], reject=0.3) == []


def test_top_labels_are_the_sorted_probabilities(model):
    X, _ = corpus(10, 1)
    for top, row in zip(model.predict_top(X, k=5), model.predict_proba(X).tolist()):
        assert top == sorted(zip(model.classes_, row), key=lambda pair: -pair[1])
    assert model.predict_top(X, 1) == [own[:1] for own in model.predict_top(X)]


def test_whitening_is_undone(encoder):
    X, y = corpus(12, 0)
    network = sp.Classifier(pretrained=encoder, freeze=True).fit(X, y, epochs=20)._fitted()
    expected = tiny.their_vectors(encoder, X + FOREIGN, normalize_embeddings=True)
    assert_close(unwhitener(network)(network.gather(X + FOREIGN, "pooled")), expected, 1e-4)


def test_a_warm_start_remembers_the_classes_that_it_does_not_meet():
    model = sp.Classifier("bag").fit(*corpus(100, 0), epochs=3)
    model.fit(FOREIGN * 5 + corpus(40, 3)[0][::2], ["odd"] * 20 + ["stay"] * 20, warm_start=True)
    assert model.predict(corpus(40, 1)[0][1::2], reject=0.05).count(None) < 5


def test_a_model_with_no_threshold_says_so():
    released = sp.Classifier.load(ROOT / "tests/fixtures/version2/classifier-ngrams.safetensors")
    for model in (released, sp.Classifier("bag").fit(*corpus(2, 0))):
        assert not model.can_reject_
        with pytest.raises(ValueError, match="no threshold"):
            model.predict(["a text"], reject=0.05)


@pytest.mark.parametrize(
    ("share", "error"),
    [
        (1, ValueError),
        (-0.1, ValueError),
        (np.nan, ValueError),
        (True, TypeError),
        ("5%", TypeError),
    ],
)
def test_bad_shares(share, error):
    with pytest.raises(error, match="reject: expected"):
        sp.Classifier("bag").fit(*corpus(8, 0)).predict(["a text"], reject=share)
