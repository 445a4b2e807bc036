"""`unlabelled=`."""

import warnings

import numpy as np
import pytest
from support import assert_close

import sequenceprocessing as sp
from sequenceprocessing._models.teaching import neighbours, pool
from sequenceprocessing._models.teaching.names import learn_centres

X = ["good good room", "good room good", "we left oslo", "we left oslo zoe"]
Y = ["stay", "stay", "trip", "trip"]
MORE = ["good room", "room good good good", "left oslo", "oslo we left", "we left", "good"]


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def frozen(encoder):
    return sp.Classifier(pretrained=encoder, freeze=True, epochs=20)


@pytest.mark.parametrize("size", [1, 2, 7, 60])
def test_spreading_is_the_dense_formula(size):
    rng = np.random.default_rng(size)
    vectors, guesses = unit(rng.random((size, 6))), rng.dirichlet(np.ones(3), size)
    cosines = vectors @ vectors.T - 2 * np.eye(size)
    near = np.argsort(np.argsort(-cosines)) < min(neighbours.VOTERS, size - 1)
    graph = near * cosines.clip(0) ** 4 * np.where(near.T, 1, neighbours.ONE_WAY)
    graph /= graph.sum(1, keepdims=True).clip(1e-12)
    expected = guesses
    for _ in range(neighbours.ROUNDS):
        expected = neighbours.KEPT * guesses + (1 - neighbours.KEPT) * graph @ expected
        expected[:2] = guesses[:2]
    assert_close(neighbours.spread(vectors, guesses, 2), expected, 1e-5)


def test_a_text_is_not_its_own_neighbour_even_among_equals():
    places = neighbours.neighbours(unit(np.ones((9, 4))), 3).places
    assert places.shape == (9, 3) and (places != np.arange(9)[:, None]).all()


def test_names_move_to_their_clusters():
    rng = np.random.default_rng(0)
    centres = unit(rng.normal(size=(4, 32)))
    vectors = unit(centres.repeat(50, 0) + rng.normal(size=(200, 32)) / 8)
    names = unit(centres + rng.normal(size=(4, 32)) / 4)
    moved = learn_centres(sp.Classifier()._new_task(sp.Classifier()._settings), names, vectors)
    assert (names * centres).sum(1).max() < 0.8 < 0.97 < (moved * centres).sum(1).min()


def test_the_encoder_reads_each_text_once(encoder, monkeypatch):
    seen = []
    joined = pool.Unlabelled.joined

    def watched(self, data, vectors):
        seen.append((vectors, joined(self, data, vectors)))
        return seen[-1][1]

    monkeypatch.setattr(pool.Unlabelled, "joined", watched)
    model = frozen(encoder).fit(X, Y, unlabelled=iter([*MORE, *MORE, *X, "", " "]))
    ((vectors, data),) = seen
    assert data.items == X + MORE and data.gold[:4] == [[own] for own in Y]
    assert_close(vectors, sp.Embedder(encoder).encode(X + MORE, normalize=True), 1e-5)
    assert (data.weights[:4] == 1).all() and (data.weights[4:] < 0.5).all()
    gold = [own for (own,) in data.gold]
    same = frozen(encoder).fit(data.items, gold, sample_weight=data.weights)
    assert_close(model.predict_proba(MORE), same.predict_proba(MORE), 1e-5)
    assert model.predict(X, reject=0.01) == Y


def test_an_empty_pool_changes_nothing(encoder):
    expected = frozen(encoder).fit(X, Y).predict_proba(MORE)
    assert np.array_equal(frozen(encoder).fit(X, Y, unlabelled=[]).predict_proba(MORE), expected)


def test_labels_that_form_no_clusters_leave_the_pool_out(encoder):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = frozen(encoder).fit(X, list("abab")).predict_proba(MORE)
    with pytest.warns(UserWarning, match="unlabelled: they were left out"):
        model = frozen(encoder).fit(X, list("abab"), unlabelled=MORE)
    assert np.array_equal(model.predict_proba(MORE), expected)


def test_a_large_pool_is_sampled_from_all_of_it(encoder, monkeypatch):
    monkeypatch.setattr(pool, "MOST_TEXTS", 50)
    items = pool.read_pool(frozen(encoder).fit(X, Y)._task(), map(str, range(1000)))
    assert len(set(items)) == 50 and int(items[0]) < 200 and int(items[-1]) > 800


def test_names_with_a_pool_can_reject_and_be_saved(encoder, tmp_path):
    model = sp.Classifier.zero_shot(encoder, ["good room", "left oslo"], MORE + X)
    model.save(tmp_path / "model.safetensors")
    answers = model.predict(MORE + X, reject=0.9)
    assert None in answers
    assert (
        sp.Classifier.load(tmp_path / "model.safetensors").predict(MORE + X, reject=0.9) == answers
    )
    with pytest.warns(UserWarning, match="3 texts are too few for 2 labels"):
        assert not sp.Classifier.zero_shot(encoder, ["good", "left"], MORE[:3]).can_reject_


def test_what_is_refused(encoder):
    for model, y in ((sp.Classifier(), Y), (sp.Classifier(pretrained=encoder), Y)):
        with pytest.raises(ValueError, match="freeze=True"):
            model.fit(X, y, unlabelled=MORE)
    with pytest.raises(ValueError, match="unlabelled: only Classifier"):
        sp.Tagger(pretrained=encoder, freeze=True).fit([["a"]], [["O"]], unlabelled=MORE)
    with pytest.raises(ValueError, match="a text has several"):
        frozen(encoder).fit(X, [[own] for own in Y], unlabelled=MORE)
    with pytest.raises(TypeError, match=r"^unlabelled: expected a list of texts"):
        frozen(encoder).fit(X, Y, unlabelled="one text")
    with pytest.raises(TypeError, match="unlabelled: text 2"):
        frozen(encoder).fit(X, Y, unlabelled=["good", float("nan")])
    with pytest.raises(ValueError, match="no training text has the label 'trip'"):
        frozen(encoder).fit(X, Y).fit(X[:2], Y[:2], warm_start=True, unlabelled=MORE)
