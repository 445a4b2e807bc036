"""The labels that users give, and what comes back."""

import pickle
import unicodedata

import numpy as np
import pytest

import sequenceprocessing as sp
from sequenceprocessing._models.data.labels import taught
from sequenceprocessing._text.schemes import Scheme

QUICK = {"embedding_dim": 16, "hidden_size": 12, "epochs": 12, "batch_size": 8}
TEXTS = ["great stay", "dirty room"] * 16
WORDS = [["to", "new", "york"]] * 32


def reloaded(model, tmp_path):
    model.save(tmp_path / "model")
    return pickle.loads(pickle.dumps(type(model).load(tmp_path / "model")))


@pytest.mark.parametrize("pair", [(10, 2), (True, False), ("1", "0"), (-100, 0)])
@pytest.mark.parametrize("container", [list, np.array])
def test_labels_come_back_as_they_were_given(pair, container, tmp_path):
    classifier = sp.Classifier(**QUICK).fit(TEXTS, container(pair * 16))
    tagger = sp.Tagger(**QUICK).fit([["a", "b"]] * 32, container([pair] * 32))
    for found in (
        reloaded(classifier, tmp_path).predict(["A great stay!", "dirty room"]),
        reloaded(tagger, tmp_path).predict([["a", "b"]])[0],
    ):
        assert repr(found) == repr(list(pair))
    assert classifier.classes_ == sorted(pair)
    assert classifier.score(TEXTS[:2], list(map(str, pair))) == 1


def test_several_labels_for_a_text(tmp_path):
    texts = ["red box", "big box", "big red box", "a box"]
    labels = [["red"], {"big"}, ("big", "red"), []]
    model = reloaded(sp.Classifier(**QUICK).fit(texts * 16, labels * 16), tmp_path)
    assert model.multi_label_
    assert model.predict(texts) == [["red"], ["big"], ["big", "red"], []]
    assert model.predict_proba(texts).sum(1).round().tolist() == [1, 1, 2, 0]
    assert [label for label, _ in model.predict_with_confidence(texts)[2]] == ["big", "red"]
    assert model.evaluate(texts, [["red"], ["big"], ["big"], []]).accuracy == 0.75
    with pytest.raises(ValueError, match="are for a list of labels"):
        model.fit(texts[:2], ["red", "big"], warm_start=True)


@pytest.mark.parametrize(
    ("labels", "complaint"),
    [
        ([1, "a"], "of one type, got 1 and 'a'"),
        ([1, True], "of one type"),
        ([0.5, 1.5], "sentence 1: .*got 0.5"),
        (["a", float("nan")], "sentence 2: .*got nan"),
        (["a", None], "sentence 2: a classifier needs a label"),
        (["a", ["b"]], "sentence 2: expected one label"),
        ([["a"], "b"], "sentence 2: expected a list of labels"),
        ([[0, 1, 0], [1, 0, 0]], "row of indicators"),
        (np.eye(2, dtype=int), "row of indicators"),
        ([[], []], "no sentence has a label"),
    ],
)
def test_labels_that_would_be_misread(labels, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        sp.Classifier().fit(TEXTS[:2], labels)


def test_an_accent_may_be_composed_or_not():
    composed, apart = (
        [unicodedata.normalize(form, label) for label in ("O", "B-cité", "I-cité")]
        for form in ("NFC", "NFD")
    )
    tagger = sp.Tagger(**QUICK).fit(WORDS, [apart] * 32)
    assert tagger.predict(WORDS[:1]) == [apart]
    assert tagger.evaluate(WORDS[:1], [composed]).span_f1 == 1
    assert len(sp.Tagger(**QUICK).fit(WORDS, [apart, composed] * 16).classes_) == 3


@pytest.mark.parametrize("stray", ["0", "o", "-", "LOC"])
def test_a_stray_label_is_reported_and_spans_still_work(stray, tmp_path):
    labels = [["O", "B-LOC", "I-LOC"]] * 31 + [[stray, "B-LOC", "I-LOC"]]
    with pytest.warns(UserWarning, match=f"sentence 32, word 1: the label '{stray}'"):
        tagger = sp.Tagger(**QUICK).fit(WORDS, labels)
    assert reloaded(tagger, tmp_path).predict_spans(WORDS[:1]) == [[("LOC", 1, 3)]]


@pytest.mark.parametrize(
    ("labels", "outside", "kind"),
    [
        (["O", "B_LOC", "I_LOC"], None, "LOC"),
        (["O", "B-LOC", "L-LOC"], None, "LOC"),
        (["NONE", "LOC", "LOC"], "NONE", "LOC"),
        ([0, 7, 7], 0, 7),
    ],
)
def test_other_schemes(labels, outside, kind, tmp_path):
    tagger = reloaded(sp.Tagger(outside=outside, **QUICK).fit(WORDS, [labels] * 32), tmp_path)
    assert tagger.predict(WORDS[:1]) == [labels]
    assert tagger.predict_spans(WORDS[:1]) == [[(kind, 1, 3)]]
    assert tagger.evaluate(WORDS[:1], [labels]).span_f1 == 1


@pytest.mark.parametrize("name", ["BIO", "IOB1", "IOE2", "IOBES"])
def test_the_short_cut_in_teaching_changes_nothing(name, rng):
    tags = ["O", "0", "B-a", "I-a", "E-a", "S-a", "B-b", "I-b"]
    gold = [rng.choice(tags, rng.integers(5)).tolist() for _ in range(2000)]
    assert taught(gold, Scheme(name)) == list(map(Scheme(name).teachable, gold))


def test_one_class_is_reported():
    with pytest.warns(UserWarning, match="every label is 'yes'"):
        sp.Classifier(**QUICK).fit(TEXTS, ["yes"] * 32, epochs=1)


@pytest.mark.parametrize("features", ["characters", "all"])
def test_turkish_capitals_are_known_and_english_ones_too(features, tmp_path):
    words = ["izmir", "ışık", "it", "sınır", "sinir"]
    tagger = sp.Tagger(features=features, **QUICK).fit([words], [list("abcde")], epochs=1)
    featurizer = reloaded(tagger, tmp_path)._fitted().featurizer
    lower = featurizer.inputs_of(words)["rows"]
    capital = featurizer.inputs_of(["İzmir", "IŞIK", "IT", "Sınır", "SİNİR"])["rows"]
    assert len(set(lower[:, 0].tolist()) - {0}) == 5
    assert (lower[:, :8] == capital[:, :8]).all()  # all but the shape


def test_outside_is_matched_by_its_text_and_its_absence_is_noticed():
    words = [["to", "old", "oslo"]] * 4
    assert sp.Tagger(outside="0", **QUICK).fit(words, [[0, 0, 3]] * 4).scheme_ == ("plain", 0)
    with pytest.warns(UserWarning, match="for spans, give outside='O'"):
        sp.Tagger(**QUICK).fit(words, [["O", "O", "LOC"]] * 4)
