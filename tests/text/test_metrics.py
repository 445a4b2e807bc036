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
