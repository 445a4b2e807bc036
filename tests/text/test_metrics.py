import json
import pickle
import random

import pytest

from sequenceprocessing import metrics


def test_whole_labels_have_no_span_score():
    scores = metrics.score([["NOUN", "VERB", "INTJ"]], [["NOUN", "NOUN", "INTJ"]])
    assert (scores.accuracy, scores.span_f1) == (2 / 3, None)
    assert scores.by_label["NOUN"] == (0.5, 1, 2 / 3, 1)


@pytest.mark.parametrize(("strict", "f1", "rules"), [(False, 1, "conlleval"), (True, 0, "strict")])
def test_the_report_names_its_rules(strict, f1, rules):
    scores = metrics.score([["O", "B-LOC", "I-LOC"]], [["O", "I-LOC", "I-LOC"]], strict=strict)
    assert scores.span_f1 == f1
    assert f"by {rules} rules" in str(scores)


@pytest.mark.parametrize(("roles", "strict"), [("BI", False), ("BIES", False), ("BI", True)])
def test_agrees_with_seqeval(roles, strict, rng):
    seqeval, scheme = pytest.importorskip("seqeval.metrics"), pytest.importorskip("seqeval.scheme")
    tags = ["O", *(f"{role}-{kind}" for role in roles for kind in ("a", "b.c-d"))]
    gold = [rng.choice(tags, rng.integers(1, 9)).tolist() for _ in range(300)]
    predicted = [
        [label if rng.random() < 0.7 else str(rng.choice(tags)) for label in labels]
        for labels in gold
    ]
    theirs = seqeval.classification_report(
        gold,
        predicted,
        output_dict=True,
        **({"mode": "strict", "scheme": scheme.IOB2} if strict else {}),
    )
    ours = metrics.score(gold, predicted, strict=strict)
    assert ours.span_f1 == pytest.approx(theirs["micro avg"]["f1-score"], abs=1e-12)
    for kind in ("a", "b.c-d"):
        assert ours.by_label[kind] == pytest.approx(tuple(theirs[kind].values()), abs=1e-12)


SEQEVAL = {
    "BIO": ("IOB2", "BI"),
    "IOB1": ("IOB1", "BI"),
    "IOE1": ("IOE1", "IE"),
    "IOE2": ("IOE2", "IE"),
    "IOBES": ("IOBES", "BIES"),
    "BMES": ("IOBES", "BMES"),
    "BILOU": ("BILOU", "BILU"),
}


def respelt(sentences, letters):
    return [[letters.get(label[0], label[0]) + label[1:] for label in own] for own in sentences]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("name", SEQEVAL)
def test_every_scheme_agrees_with_seqeval(name, strict, rng):
    seqeval = pytest.importorskip("seqeval.metrics")
    theirs, letters = SEQEVAL[name]
    tags = ["O", *(f"{letter}-{kind}" for letter in letters for kind in "ab")]
    gold = [rng.choice(tags, rng.integers(1, 9)).tolist() for _ in range(400)]
    predicted = [[a if rng.random() < 0.8 else str(rng.choice(tags)) for a in own] for own in gold]
    # seqeval has no M, and knows L and U only in its strict mode.
    known = {"M": "I"} if strict else {"M": "I", "L": "E", "U": "S"}
    scheme = getattr(pytest.importorskip("seqeval.scheme"), theirs)
    expected = seqeval.classification_report(
        respelt(gold, known),
        respelt(predicted, known),
        output_dict=True,
        **({"mode": "strict", "scheme": scheme} if strict else {}),
    )
    ours = metrics.score(gold, predicted, strict=strict, scheme=name)
    assert ours.span_f1 == pytest.approx(expected["micro avg"]["f1-score"], abs=1e-12)
    assert ours.macro_f1 == pytest.approx(expected["macro avg"]["f1-score"], abs=1e-12)
    for kind in "ab":
        assert ours.by_label[kind] == pytest.approx(tuple(expected[kind].values()), abs=1e-12)


@pytest.mark.parametrize(
    ("gold", "predicted", "f1"),
    [("B-X E-X O", "B-X I-X O", 0), ("I-X I-X B-X O I-Y", "I-X I-X B-X O I-Y", 1)],
)
def test_strict_rules_are_those_of_the_gold_scheme(gold, predicted, f1):
    assert metrics.score([gold.split()], [predicted.split()], strict=True).span_f1 == f1


@pytest.mark.parametrize(
    ("labels", "outside"),
    [
        ("B-ORG M-ORG E-ORG O", None),
        ("B_ORG I_ORG I_ORG O", None),
        ("B-ORG I-ORG I-ORG 0", None),
        ("B-ORG I-ORG I-ORG NONE", "NONE"),
        ("ORG ORG ORG NONE", "NONE"),
    ],
)
def test_other_spellings_have_spans(labels, outside):
    labels = labels.split()
    assert metrics.spans(labels, outside=outside) == [("ORG", 0, 3)]
    assert metrics.score([labels], [labels], outside=outside).by_label == {"ORG": (1, 1, 1, 1)}


@pytest.mark.parametrize("stray", ["0", "o", "-"])
def test_a_slip_for_o_leaves_spans_on(stray):
    assert metrics.score([["B-X", "O", stray]], [["B-X", "O", "O"]]).span_f1 == 1


def test_decomposed_labels_match():
    assert metrics.score([["B-e\u0301"]], [["B-\u00e9"]]).span_f1 == 1


def test_integer_labels_agree_with_scikit_learn(rng):
    peer = pytest.importorskip("sklearn.metrics")
    gold, predicted = rng.integers(0, 12, (2, 200, 1))
    scores = metrics.score(gold, predicted)
    assert scores.macro_f1 == pytest.approx(peer.f1_score(gold, predicted, average="macro"))
    table = [[scores.confusion[a][b] for b in scores.confusion] for a in scores.confusion]
    assert table == peer.confusion_matrix(gold, predicted).tolist()
    assert "macro F1" in str(scores) and json.dumps(scores.to_dict())


def test_sets_of_labels_agree_with_scikit_learn(rng):
    peer = pytest.importorskip("sklearn.metrics")
    gold, predicted = rng.random((2, 200, 3)) < 0.4
    sets = ([set(row.nonzero()[0]) for row in side] for side in (gold, predicted))
    scores = metrics.score(*sets, multilabel=True)
    assert scores.accuracy == pytest.approx(peer.accuracy_score(gold, predicted))
    assert scores.macro_f1 == pytest.approx(peer.f1_score(gold, predicted, average="macro"))
    assert scores.micro_f1 == pytest.approx(peer.f1_score(gold, predicted, average="micro"))


def test_scores_are_still_a_tuple_of_seven():
    scores = metrics.score([["a", "b"]], [["a", "a"]])
    assert len(scores) == 7 and metrics.Scores(*scores) == scores
    assert pickle.loads(pickle.dumps(scores)).confusion == {"a": {"a": 1}, "b": {"a": 1}}


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("labels", [["O", "B-X", "I-X", "B-Y"], ["a", "b", "c"]])
def test_a_weight_counts_as_copies(labels, multilabel):
    rng = random.Random(0)
    gold = [rng.choices(labels, k=length % 5) for length in range(30)]
    predicted = [rng.choices(labels, k=len(own)) for own in gold]
    weights = rng.choices(range(4), k=30)
    copies = [
        [own for own, weight in zip(side, weights) for _ in range(weight)]
        for side in (gold, predicted)
    ]
    expected = metrics.score(*copies, multilabel=multilabel)
    found = metrics.score(gold, predicted, multilabel=multilabel, sample_weight=weights)
    assert found._replace(total=0) == expected._replace(total=0)
    with pytest.raises(ValueError, match="expected 30 weights, got 1"):
        metrics.score(gold, predicted, sample_weight=[1])


def test_labels_in_another_form_are_pointed_out():
    with pytest.warns(UserWarning, match="'1' does not match the predicted 1"):
        metrics.score([["1"]], [[1]])
    with pytest.raises(TypeError, match="a list for each sentence"):
        metrics.score([1, 0], [1, 0])
