"""Label schemes, against spans that are written out here, scheme by scheme."""

import itertools

import pytest

from sequenceprocessing._text.schemes import Scheme

NAMES = ["BIO", "IOB1", "IOE1", "IOE2", "IOBES", "BMES", "BILOU"]


def written(spans, length, name):
    labels = ["O"] * length
    for kind, start, end in spans:
        roles = ["M" if name == "BMES" else "I"] * (end - start)
        follows = any(other == kind and stop == start for other, _, stop in spans)
        precedes = any(other == kind and first == end for other, first, _ in spans)
        if not name.startswith("IOE") and (name != "IOB1" or follows):
            roles[0] = "B"
        if name == "IOE2" or (name == "IOE1" and precedes):
            roles[-1] = "E"
        if name in ("IOBES", "BMES", "BILOU"):
            roles[-1] = ("LU" if name == "BILOU" else "ES")[end - start == 1]
        labels[start:end] = [f"{role}-{kind}" for role in roles]
    return labels


def random_spans(rng):
    cuts = sorted({0, 12, *rng.integers(0, 12, 6).tolist()})
    return [
        (str(rng.choice(["a", "b"])), *cut) for cut in zip(cuts, cuts[1:]) if rng.random() < 0.6
    ]


@pytest.mark.parametrize("name", NAMES)
def test_each_scheme_is_recognised_despite_a_slip_and_read_back(name, rng):
    spans = [random_spans(rng) for _ in range(100)]
    gold = [written(own, 12, name) for own in spans]
    scheme = Scheme.of_sentences([*gold, ["S-a", "0", "I-b"]])
    assert scheme == (name, "O")
    assert [scheme.spans(labels) for labels in gold] == spans
    taught = "BIO" if name == "IOB1" else name
    assert list(map(scheme.teachable, gold)) == [written(own, 12, taught) for own in spans]


@pytest.mark.parametrize("name", ["BIO", "IOE2", "IOBES", "BMES", "BILOU"])
def test_what_is_allowed_is_what_is_well_formed(name):
    scheme = Scheme(name)
    classes = sorted({x for k in "ab" for x in written([(k, 0, 3), (k, 4, 5)], 5, name)})
    allowed = scheme.allowed(classes)
    for path in itertools.product(range(len(classes)), repeat=3):
        labels = [classes[i] for i in path]
        well_formed = written(scheme.spans(labels), 3, name) == labels
        assert allowed[[-1, *path], [*path, -1]].all() == well_formed
        assert scheme.teachable(labels) == written(scheme.spans(labels), 3, name)


@pytest.mark.parametrize(
    "classes", ["NOUN VERB B-x", "N O S L M V E U", "ORG O", "S_1 M_2", "O", "B C D E F G"]
)
def test_other_labels_mark_no_spans(classes):
    assert Scheme.of_classes(classes.split()) is None


def test_strays_are_found_and_a_lone_one_is_the_outside():
    gold = [["B-x", "O"], ["O", "0", "I-x", "0"]]
    assert Scheme.of_sentences(gold).first_strays(gold) == {"0": (1, 1)}
    assert Scheme.of_classes(["B-x", "I-x", "NONE"]) == ("BIO", "NONE")
    assert Scheme.of_classes([0, 1], outside=0).spans([0, 1, 1]) == [(1, 1, 3)]
