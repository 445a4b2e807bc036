"""Classifiers from the names of their labels, against transformers and sentence-transformers."""

import pickle

import numpy as np
import pytest
import tiny_checkpoints as tiny
from support import assert_close

import sequenceprocessing as sp

LABELS = ["good room", "bad", "oslo"]
TEXTS = ["the room was good", "We left Oslo, to Zoë's!", "bad", "so long " * 5]
VERDICTS = ["contradiction", "neutral", "ENTAILMENT"]


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    return tiny.write(tmp_path_factory.mktemp("judge"), head=tiny.TEXTS, labels=VERDICTS)


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize(
    ("family", "verdicts", "template"),
    [
        ("bert", VERDICTS, None),
        ("roberta", VERDICTS[::-1], "we left {}"),
        ("deberta-v2", ["entailment", "not_entailment"], None),
    ],
)
def test_entailment_is_that_of_transformers(tmp_path, family, verdicts, template, multi_label):
    folder = tiny.write(tmp_path, family, tiny.TEXTS, verdicts)
    tiny.edit(tmp_path / "config.json", label2id={own: i for i, own in enumerate(verdicts)})
    theirs = tiny.peer().pipeline("zero-shot-classification", folder, device="cpu")
    options = {"hypothesis_template": template} if template else {}
    expected = theirs(TEXTS, LABELS, multi_label=multi_label, **options)
    model = sp.Classifier.zero_shot(folder, LABELS, template=template, multi_label=multi_label)
    for top, own in zip(model.predict_top(TEXTS), expected):
        assert_close(dict(top), dict(zip(own["labels"], own["scores"])), 1e-4)


def test_vectors_rank_labels_by_cosine(encoder):
    unit = {"normalize_embeddings": True}
    names = tiny.their_vectors(encoder, ["to good room", "to bad Room", "to we left"], **unit)
    cosines = tiny.their_vectors(encoder, TEXTS, **unit) @ names.T
    labels = {"good_room": "good_room", "badRoom": "badRoom", "gone": "we left"}
    model = sp.Classifier.zero_shot(encoder, labels, template="to {}")
    assert model.classes_ == list(labels)
    scores = np.log(model.predict_proba(TEXTS))
    scores, cosines = (own - own.mean(1, keepdims=True) for own in (scores, cosines))
    assert_close(scores / np.abs(scores).max(), cosines / np.abs(cosines).max(), 1e-3)


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("kind", ["encoder", "judge"])
def test_it_is_a_classifier_like_any_other(request, tmp_path, kind, multi_label):
    model = sp.Classifier.zero_shot(request.getfixturevalue(kind), LABELS, multi_label=multi_label)
    expected = model.predict_proba(TEXTS)
    model.save(tmp_path / "model.safetensors")
    loaded = sp.Classifier.load(tmp_path / "model.safetensors")
    for again in (loaded, pickle.loads(pickle.dumps(model))):
        assert (again.classes_, again.multi_label_) == (LABELS, multi_label)
        assert_close(again.predict_proba(TEXTS), expected, 1e-3)
    assert np.array_equal(np.concatenate([model.predict_proba([t]) for t in TEXTS]), expected)
    assert model.score(TEXTS, model.predict(TEXTS)) == 1
    assert model.predict([]) == []
    with pytest.warns(sp.TruncationWarning):
        model.predict(["so long " * 90])
    assert model.predict_proba(["so long " * 90], long="windows").shape == (1, 3)
    with pytest.raises(ValueError, match="no threshold"):
        model.predict(TEXTS, reject=0.05)


def test_one_by_vectors_exports_and_trains_on(encoder, tmp_path):
    model = sp.Classifier.zero_shot(encoder, LABELS)
    expected = model.predict_proba(TEXTS)
    model.save_pretrained(tmp_path / "out")
    assert_close(
        sp.Classifier.from_pretrained(tmp_path / "out").predict_proba(TEXTS), expected, 1e-3
    )
    runtime = pytest.importorskip("onnxruntime")
    model.to_onnx(tmp_path / "model.onnx")
    (logits,) = runtime.InferenceSession(tmp_path / "model.onnx").run(
        None, model.onnx_inputs(TEXTS)
    )
    tiny.assert_same_logits(expected, logits, 1e-2)
    gold = ["oslo", "bad", "new", "new"]
    assert model.fit(TEXTS, gold, warm_start=True).classes_ == [*LABELS, "new"]


def test_one_by_entailment_says_what_it_cannot_do(judge, tmp_path):
    model = sp.Classifier.zero_shot(judge, LABELS)
    for attempt in (
        lambda: model.to_onnx(tmp_path / "model.onnx"),
        lambda: model.save_pretrained(tmp_path),
        lambda: model.fit(TEXTS[:3], LABELS, warm_start=True),
    ):
        with pytest.raises(ValueError, match="no head for its labels"):
            attempt()
    with pytest.raises(ValueError, match="unlabelled: entailment"):
        sp.Classifier.zero_shot(judge, LABELS, TEXTS)
    with pytest.raises(ValueError, match="fills all 128 tokens"):
        sp.Classifier.zero_shot(judge, ["bad", "the room " * 90])


def test_a_loaded_model_lends_its_weights(encoder, judge, monkeypatch):
    for name, lender in (
        (encoder, sp.Embedder(encoder)),
        (judge, sp.Classifier.from_pretrained(judge)),
    ):
        expected = sp.Classifier.zero_shot(name, LABELS).predict_proba(TEXTS)
        with monkeypatch.context() as patch:
            patch.delattr(sp.Graph, "parameter")
            found = sp.Classifier.zero_shot(lender, LABELS).predict_proba(TEXTS)
        assert np.array_equal(found, expected)


def test_entailment_is_never_guessed(tmp_path):
    folder = tiny.write(tmp_path, head=tiny.TEXTS, labels=["LABEL_0", "LABEL_1", "LABEL_2"])
    with pytest.raises(ValueError, match=r"named for entailment, got \['LABEL_0'"):
        sp.Classifier.zero_shot(folder, LABELS)


@pytest.mark.parametrize(
    ("labels", "template", "error", "cause"),
    [
        ("good", None, TypeError, "a list of names"),
        (["good"], None, ValueError, "at least two"),
        (["good", "good"], None, ValueError, "given twice"),
        (["good", " "], None, ValueError, "a name or a description"),
        ([0, 1], None, TypeError, "a description of 0"),
        ({0: "bad", "a": "good"}, None, TypeError, "of one type"),
        (LABELS, "no place", ValueError, "where the label goes"),
    ],
)
def test_bad_labels(encoder, labels, template, error, cause):
    with pytest.raises(error, match=cause):
        sp.Classifier.zero_shot(encoder, labels, template=template)
