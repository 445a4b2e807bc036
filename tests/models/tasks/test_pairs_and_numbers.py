"""Classifiers of pairs, and regressors."""

import itertools
import pickle

import numpy as np
import pytest
import tiny_checkpoints as tiny
from exported import session
from support import assert_close
from tiny_checkpoints import TEXTS, WORDS

import sequenceprocessing as sp
from sequenceprocessing._models import open_model

pytestmark = pytest.mark.filterwarnings("ignore:the model gives")

PAIRS = [sp.Pair(a, b) for a, b in itertools.product(WORDS[:5], repeat=2)]
SAME = [a == b for a, b in PAIRS]
MIXED = [("the room was good", "we left Oslo!"), ("bad", "so long " * 60), ("", "to zoe")]
REVIEWS = [f"the {thing} was {mood}" for thing in WORDS[5:] for mood in ("bad", "so so", "good")]
PRICES = np.array([1000, 1030, 1100.5] * 5)
SMALL = {"embedding_dim": 16, "hidden_size": 16, "dropout": 0}


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return tiny.write(tmp_path_factory.mktemp("bare"))


@pytest.fixture(scope="module")
def of_pairs():
    return sp.Classifier(**SMALL).fit(PAIRS * 8, SAME * 8)


@pytest.mark.filterwarnings("ignore::sequenceprocessing.TruncationWarning")
@pytest.mark.parametrize("family", [own for own in tiny.FAMILIES if tiny.has_head(own, TEXTS)])
def test_a_finished_classifier_reads_pairs_as_transformers_does(family, tmp_path):
    folder = tiny.write(tmp_path, family, TEXTS, labels="abc")
    model = sp.Classifier.from_pretrained(folder)
    found = model.predict_proba([*MIXED, "we left"])
    tiny.assert_same_logits(found[:-1], tiny.their_logits(folder, *zip(*MIXED)))
    tiny.assert_same_logits(found[-1:], tiny.their_logits(folder, ["we left"]))


def test_two_words_are_a_pair_only_if_something_says_so(tmp_path, of_pairs):
    model = sp.Classifier.from_pretrained(tiny.write(tmp_path, head=TEXTS, labels="abc"))
    words, text, pair = model.predict_proba([("we", "left"), "we left", sp.Pair("we", "left")])
    assert np.array_equal(words, text) and not np.array_equal(words, pair)
    assert of_pairs.predict([("the", "the"), ["the", "room"]]) == [True, False]


@pytest.mark.parametrize("settings", [{}, {"encoder": "bag"}, {"features": "word"}], ids=str)
def test_from_scratch_it_learns_to_compare(settings, tmp_path):
    model = sp.Classifier(**SMALL, **settings).fit(PAIRS * 8, SAME * 8, epochs=40, dev=0.1)
    assert model.predict(PAIRS) == SAME and model.reads_pairs_
    model.save(tmp_path / "model")
    expected = model.predict_proba(PAIRS)
    for copy in sp.Classifier.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.predict_proba(PAIRS), expected)
    np.testing.assert_array_equal(model.predict_proba(PAIRS[3:4]), expected[3:4])
    found = session(model, tmp_path)(model.onnx_inputs(PAIRS))
    assert_close(found["probabilities"], expected, 1e-5)
    assert (
        model.fit([*PAIRS, ("new", "new")], [*SAME, True], warm_start=True).score(PAIRS, SAME) == 1
    )


def test_a_tuned_classifier_of_pairs_goes_back_to_transformers(bare, tmp_path):
    firsts = [a in WORDS[:2] for a, _ in PAIRS]
    model = sp.Classifier(pretrained=bare, learning_rate=0.003).fit(PAIRS, firsts, epochs=150)
    assert model.predict(PAIRS) == firsts
    model.save_pretrained(tmp_path / "folder")
    logits = tiny.their_logits(tmp_path / "folder", *zip(*PAIRS))
    tiny.assert_same_logits(model.predict_proba(PAIRS), logits)
    assert_close(session(model, tmp_path)(model.onnx_inputs(PAIRS))["logits"], logits, 1e-4)
    model.save(tmp_path / "model")
    assert sp.Classifier.load(tmp_path / "model").predict(list(map(tuple, PAIRS))) == firsts


def test_tables_arrays_and_files_hold_pairs(of_pairs, tmp_path):
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame(PAIRS, columns=["premise", "hypothesis"])
    table.assign(label=SAME).to_csv(tmp_path / "pairs.csv", index=False)
    for data in table, table.to_numpy(), sp.read_corpus(tmp_path / "pairs.csv"):
        np.testing.assert_array_equal(of_pairs.predict_proba(data), of_pairs.predict_proba(PAIRS))
    again = sp.Classifier(**SMALL).fit(pandas.concat([table] * 8), SAME * 8)
    assert_close(again.state_dict(), of_pairs.state_dict(), 0)


def test_what_is_no_pair(of_pairs):
    with pytest.raises(ValueError, match="text 2: this classifier reads pairs of texts, got 'we'"):
        of_pairs.predict([PAIRS[0], "we"])
    with pytest.raises(TypeError, match="pair 2: expected a text as its second, got None"):
        sp.Classifier().fit([("a b", "c"), ("d", None)], [0, 1])
    with pytest.raises(TypeError, match="pair 1: expected a text as its first, got nan"):
        of_pairs.predict([(np.nan, "a")])
    of_texts = sp.Classifier("bag").fit(["a b", "c"], [0, 1])
    with pytest.raises(ValueError, match=r"text 1: .* but this classifier was trained on single"):
        of_texts.predict([("a b", "c")])
    with pytest.raises(ValueError, match="trained on single"):
        of_texts.fit(PAIRS, SAME, warm_start=True)


@pytest.mark.parametrize(
    "settings",
    [SMALL, {"encoder": "bag"}, {"learning_rate": 0.003}, {"freeze": True, "learning_rate": 0.1}],
    ids=str,
)
def test_a_regressor_learns_numbers_in_any_units(settings, bare, tmp_path):
    pretrained = None if settings.keys() & {"encoder", "dropout"} else bare
    model = sp.Regressor(pretrained=pretrained, **settings)
    model.fit(REVIEWS * 4, np.tile(PRICES, 4), epochs=1500 if model.freeze else 150)
    assert model.score(REVIEWS, PRICES) > 0.9
    model.save(tmp_path / "model")
    loaded = open_model(str(tmp_path / "model"))
    np.testing.assert_array_equal(loaded.predict(REVIEWS), model.predict(REVIEWS))
    (found,) = session(model, tmp_path)(model.onnx_inputs(REVIEWS)).values()
    assert_close(found[:, 0], model.predict(REVIEWS), 1e-5)
    if pretrained:
        model.save_pretrained(tmp_path / "folder")
        assert_close(open_model(str(tmp_path / "folder")).predict(REVIEWS), found[:, 0], 1e-5)


@pytest.mark.parametrize("family", ["bert", "modernbert", "qwen3"])
def test_a_tuned_regressor_goes_back_to_transformers(family, tmp_path):
    model = sp.Regressor(pretrained=tiny.write(tmp_path / "bare", family))
    model.fit(PAIRS, np.arange(25) + 50, epochs=2).save_pretrained(tmp_path / "tuned")
    expected = tiny.their_logits(tmp_path / "tuned", *zip(*PAIRS))[:, 0]
    assert_close(model.predict(PAIRS), expected, 1e-4)


def test_a_finished_regressor(tmp_path):
    folder = tiny.write(tmp_path / "one", head=TEXTS, labels=["score"])
    model = sp.Regressor.from_pretrained(folder)
    assert_close(model.predict(REVIEWS), tiny.their_logits(folder, REVIEWS)[:, 0], 1e-4)
    assert open_model(folder).kind == "reranker"
    assert open_model(folder, kinds=["regressor"]).kind == "regressor"
    several = tiny.write(tmp_path / "two", head=TEXTS, labels="ab", problem_type="regression")
    assert_close(open_model(several).predict(REVIEWS), tiny.their_logits(several, REVIEWS), 1e-4)
    with pytest.raises(ValueError, match="gives 2 numbers, so it only predicts"):
        open_model(several).score(REVIEWS, PRICES)
    with pytest.raises(ValueError, match="one of 2 classes, so Classifier loads it"):
        sp.Regressor.from_pretrained(tiny.write(tmp_path / "classes", head=TEXTS, labels="ab"))


def test_the_loss_is_the_weighted_share_of_variance_left(tmp_path):
    rates = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    model = sp.Regressor.from_pretrained(tiny.write(tmp_path, head=TEXTS, labels=["x"], **rates))
    numbers, weights = np.arange(15.0), np.arange(15) % 4 + 1
    expected = np.average((model.predict(REVIEWS) - numbers) ** 2, weights=weights) / numbers.var()
    model.fit(REVIEWS, numbers, sample_weight=weights, epochs=1, warm_start=True)
    assert model.history_[0].loss == pytest.approx(expected, rel=1e-5)


def test_a_regressor_in_scikit_learn():
    selection = pytest.importorskip("sklearn.model_selection")
    from sklearn.base import is_regressor
    from sklearn.metrics import r2_score

    model = sp.Regressor("bag")
    assert is_regressor(model)
    grid = selection.GridSearchCV(
        model, {"epochs": [1, 150]}, scoring="neg_mean_squared_error", cv=3
    )
    best = grid.fit(REVIEWS, PRICES).best_estimator_
    assert best.epochs == 150
    assert best.score(REVIEWS, PRICES) == pytest.approx(r2_score(PRICES, best.predict(REVIEWS)))


def test_dev_data_keeps_the_best_epoch():
    model = sp.Regressor("bag", patience=2).fit(REVIEWS, PRICES, dev=(REVIEWS, 2100 - PRICES))
    assert len(model.history_) < 10
    best = max(epoch.dev_score for epoch in model.history_)
    assert model.score(REVIEWS, 2100 - PRICES) == pytest.approx(best)


@pytest.mark.parametrize(
    ("numbers", "error", "message"),
    [
        ([1, np.nan], ValueError, "sentence 2: expected a finite number, got nan"),
        (["1.5", "good"], ValueError, "sentence 2: expected a finite number, got 'good'"),
        ([None, 1], ValueError, "sentence 1: expected a finite number, but it is missing"),
        (["900", "1,234"], ValueError, "comma of '1,234' parts thousands or decimals"),
        ([[1, 2], [3, 4]], TypeError, "sentence 1: expected a finite number"),
        ([3, 3.0], ValueError, "every number is 3"),
    ],
)
def test_bad_numbers(numbers, error, message):
    with pytest.raises(error, match=message):
        sp.Regressor().fit(["a", "b"], numbers)


def test_ratings_are_pointed_to_a_regressor():
    with pytest.warns(UserWarning, match="look like ratings.*Regressor"):
        sp.Classifier("bag").fit(["a", "b"], ["2.5", "3"])
    with pytest.raises(TypeError, match="Regressor"):
        sp.Classifier("bag").fit(["a", "b"], [2.5, 3.5])
    with pytest.raises(ValueError, match="class_weight: a regressor has no labels"):
        sp.Regressor(class_weight="balanced")
