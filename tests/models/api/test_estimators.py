"""scikit-learn's conventions, and data from NumPy and pandas."""

import numpy as np
import pytest

import sequenceprocessing as sp
from sequenceprocessing._cli.demo import generate

QUICK = {"embedding_dim": 16, "hidden_size": 12, "epochs": 12, "batch_size": 4}
SENTENCES = generate(120)
WORDS = [sentence.words for sentence in SENTENCES]
TAGS = [sentence.labels for sentence in SENTENCES]
TEXTS = [" ".join(words) + "." for words in WORDS]
STOPS = [int("via" in words) for words in WORDS]


@pytest.fixture
def selection():
    return pytest.importorskip("sklearn.model_selection")


def test_defaults_follow_the_encoder_and_a_bad_change_is_no_change():
    tagger = sp.Tagger(dropout=0.1).set_params(encoder="transformer")
    assert (tagger.num_layers, tagger.learning_rate, tagger.dropout) == (2, 0.003, 0.1)
    for change, complaint in (({"depth": 3}, "no setting 'depth'"), ({"num_heads": 3}, "heads")):
        with pytest.raises(ValueError, match=complaint):
            tagger.set_params(seed=5, **change)
    assert repr(tagger) == "Tagger(encoder='transformer', dropout=0.1)"
    assert not hasattr(tagger, "classes_")


@pytest.mark.parametrize(
    "settings",
    [
        {"freeze": True},
        {"pretrained": "name", "hidden_size": 3},
        {"precision": "int4"},
        {"class_weight": "equal"},
        {"class_weight": {"a": -1}},
        {"patience": 0},
    ],
)
def test_settings_that_make_no_sense(settings):
    with pytest.raises(ValueError, match=list(settings)[-1]):
        sp.Classifier(**settings)


def test_new_settings_leave_a_trained_model_whole(tmp_path):
    model = sp.Classifier(**QUICK).fit(TEXTS, STOPS, epochs=1)
    before = model.predict_proba(TEXTS)
    model.set_params(hidden_size=5).save(tmp_path / "model")
    assert (sp.Classifier.load(tmp_path / "model").predict_proba(TEXTS) == before).all()
    with pytest.raises(ValueError, match="present weights are for hidden_size=12"):
        model.fit(TEXTS, STOPS, warm_start=True)
    assert model.fit(TEXTS, STOPS, epochs=1).state_dict()["output.weight"].shape == (2, 10)


def test_a_clone_has_the_settings_and_nothing_learnt():
    base = pytest.importorskip("sklearn.base")
    model = sp.Classifier(class_weight={1: 2}, **QUICK).fit(TEXTS, STOPS, epochs=1)
    clone = base.clone(model)
    assert clone.get_params() == model.get_params()
    assert not hasattr(clone, "classes_") and clone.history_ == []
    assert clone.set_params(encoder="rnn").learning_rate == 0.003
    assert base.is_classifier(clone) and not base.is_classifier(sp.Tagger())


@pytest.mark.parametrize("scoring", [None, "f1_macro", "roc_auc", "neg_log_loss"])
@pytest.mark.parametrize("names", [(0, 1), ("direct", "stop")])
def test_cross_validation(scoring, names, selection):
    y = np.array(names)[STOPS]
    options = {"cv": 2, "scoring": scoring, "error_score": "raise"}
    scores = selection.cross_val_score(sp.Classifier(**QUICK), np.array(TEXTS), y, **options)
    assert scores.min() > (-0.3 if scoring == "neg_log_loss" else 0.9)


def test_a_grid_search_over_a_pipeline(selection):
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import FunctionTransformer

    lower = FunctionTransformer(lambda texts: [text.lower() for text in texts])
    pipeline = Pipeline([("lower", lower), ("model", sp.Classifier(**QUICK))])
    search = selection.GridSearchCV(pipeline, {"model__learning_rate": [0, 0.02]}, cv=2)
    search.fit(TEXTS, STOPS, model__dev=0.1)
    assert search.best_params_ == {"model__learning_rate": 0.02}
    assert search.score(TEXTS, STOPS) > 0.95 and search.predict_proba(TEXTS).shape == (120, 2)
    assert "Classifier" in pipeline._repr_html_()
    probabilities = selection.cross_val_predict(
        pipeline, TEXTS, STOPS, cv=2, method="predict_proba"
    )
    labels = selection.cross_val_predict(pipeline, TEXTS, STOPS, cv=2)
    assert (search.classes_[probabilities.argmax(1)] == labels).all()
    assert (labels == STOPS).mean() > 0.9


def test_a_tagger_in_a_search(selection):
    search = selection.GridSearchCV(sp.Tagger(**QUICK), {"epochs": [1, 12]}, cv=2)
    assert search.fit(WORDS, TAGS).best_params_ == {"epochs": 12}
    assert search.score(WORDS, TAGS) == search.best_estimator_.evaluate(SENTENCES).span_f1
    assert selection.cross_val_score(sp.Tagger(**QUICK), sp.Corpus(SENTENCES), cv=2).min() > 0.1


def test_pandas_and_numpy_give_what_lists_give():
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame({"text": TEXTS, "stop": STOPS, "words": WORDS, "tags": TAGS})
    table.index = table.index[::-1]

    def trained(kind, X, y):
        return kind(**QUICK).fit(X, y, epochs=1).predict_with_confidence(X)

    expected = trained(sp.Classifier, TEXTS, STOPS)
    for X, y in (
        (table.text, table.stop),
        (table.text.astype("string"), table.stop.astype("category")),
        (table[["text"]], table[["stop"]]),
        (np.array(TEXTS)[:, None], np.array(STOPS)[:, None]),
    ):
        assert trained(sp.Classifier, X, y) == expected
    assert trained(sp.Tagger, table.words, table.tags) == trained(sp.Tagger, WORDS, TAGS)
    with pytest.raises(TypeError, match=r"choose a column of .'text', 'stop'"):
        sp.Classifier().fit(table, STOPS)
    for missing in (None, np.nan, pandas.NA):
        with pytest.raises(TypeError, match="text 2: expected a string"):
            sp.Classifier().fit(pandas.Series(["a", missing], dtype=object), [0, 1])


def test_what_users_pass_by_habit():
    X = ["good stay", "bad stay"]
    model = sp.Classifier("bag").fit(X * 4, ["a", "b"] * 4, dev=[X, ["a", "b"]])
    assert model.history_[-1].dev_score == 1
    assert model.score(X, ["a", "a"], sample_weight=[3, 1]) == 0.75
    with pytest.raises(TypeError, match="got set"):
        model.fit(set(X), ["a", "b"])
    with pytest.raises(TypeError, match="wrap a text in a list"):
        model.predict("good stay")
    corpus = [sp.Sentence(["to", "oslo"], ["O", "B-to"], text="to oslo")] * 8
    tagger = sp.Tagger(hidden_size=8, epochs=20).fit(corpus)
    assert [entity.text for entity in tagger.extract(corpus)[0]] == ["oslo"]


@pytest.mark.parametrize("labels", [["b", "a"], ["c", "a", "b"]])
def test_scorers_are_right_about_classes_that_are_not_sorted(labels):
    metrics = pytest.importorskip("sklearn.metrics")
    X, y = [f"word{label}" for label in labels] * 20, labels * 20
    with pytest.warns(UserWarning, match="every label"):
        classifier = sp.Classifier("bag").fit(X[:1], y[:1])
    classifier.fit(X, y, warm_start=True)
    assert classifier.classes_ == labels
    probabilities = classifier.predict_proba(X)
    assert probabilities.argmax(1).tolist() == list(range(len(labels))) * 20
    assert (
        metrics.get_scorer("roc_auc" if len(labels) == 2 else "roc_auc_ovr")(classifier, X, y) == 1
    )
    loss = metrics.get_scorer("neg_log_loss")(classifier, X, y)
    assert loss == pytest.approx(np.log(probabilities.max(1)).mean(), abs=1e-5)


def test_metadata_routing():
    sklearn = pytest.importorskip("sklearn")
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline

    X, y = ["up", "down"] * 8, [0, 1] * 8
    with sklearn.config_context(enable_metadata_routing=True):
        assert make_pipeline(sp.Classifier("bag")).fit(X, y).score(X, y) == 1
        weighted = sp.Classifier("bag").set_fit_request(sample_weight=True)
        weighted.set_score_request(sample_weight=False)
        with pytest.warns(UserWarning, match="every label is 0"):
            scores = cross_val_score(weighted, X, y, cv=2, params={"sample_weight": [1, 0] * 8})
    assert scores.tolist() == [0.5, 0.5]


def test_scikit_learns_error_is_caught():
    with pytest.raises(pytest.importorskip("sklearn.exceptions").NotFittedError):
        sp.Tagger().predict([["a"]])


@pytest.mark.parametrize("kind", [sp.Tagger, sp.Classifier, sp.Embedder, sp.Reranker])
def test_errors_name_the_public_class(kind, tmp_path):
    with pytest.raises(TypeError, match=rf"^({kind.__name__}|__init__).*'colour'"):
        kind(colour="red")
    sp.Classifier("bag").fit(["a", "b"], [0, 1]).save(tmp_path / "file")
    with pytest.raises(ValueError, match="expected an embedder, got a classifier"):
        sp.Embedder.load(tmp_path / "file")
