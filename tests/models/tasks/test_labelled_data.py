"""Labels as users have them: spans of characters, words left out, and what is no label at all."""

import warnings

import numpy as np
import pytest
import tiny_checkpoints as tiny

import sequenceprocessing as sp

QUICK = {"embedding_dim": 16, "hidden_size": 12, "epochs": 12, "batch_size": 8}


def doses(numbers):
    texts = [f"Take {number}mg of it. Then rest." for number in numbers]
    ends = [text.index("mg") for text in texts]
    return texts, [[(5, end, "DOSE"), (end, end + 2, "UNIT")] for end in ends]


def test_texts_and_spans():
    data = ["We left Oslo.", "Lima is far"] * 16, [[(8, 12, "LOC")], [(0, 4, "LOC")]] * 16
    tagger = sp.Tagger(**QUICK).fit(*data, dev=data)
    assert [entity[:4] for entity in tagger.extract("We left Oslo.")] == [("LOC", 8, 12, "Oslo")]
    assert tagger.evaluate(*data).span_f1 == 1 == max(own.dev_score for own in tagger.history_)
    with pytest.raises(ValueError, match="corpus: text 2: the span 9 to 14"):
        tagger.fit(["a", "b"], [[], [(9, 14, "LOC")]])


def test_spans_inside_words(tmp_path):
    sp.Tagger().fit(*doses(range(10, 900, 11))).save(tmp_path / "file")
    found = sp.Tagger.load(tmp_path / "file").extract("Take 75mg of it.")
    assert [(entity.label, entity.text) for entity in found] == [("DOSE", "75"), ("UNIT", "mg")]


def test_the_score_of_spans_is_that_of_extract():
    """It never saw a span inside a word, so it cannot give these, however well it labels."""
    texts, inner = doses(range(10, 50))
    whole = [[(5, own[1][1], "DOSE")] for own in inner]
    mixed = texts, inner[:10] + whole[10:]
    tagger = sp.Tagger(**QUICK).fit(texts, whole, dev=mixed)
    assert tagger.score(texts, whole) == 1 and tagger.score(texts, inner) == 0
    best = max(own.dev_score for own in tagger.history_)
    assert tagger.score(*mixed) == best == pytest.approx(2 * 30 / (40 + 50))


def test_a_line_end_may_end_a_sentence():
    tagger = sp.Tagger(**QUICK).fit([["new", "york"], ["new"]] * 16, [["B-x", "I-x"], ["O"]] * 16)
    assert [entity.text for entity in tagger.extract("new\nyork")] == ["new\nyork"]
    assert all("\n" not in entity.text for entity in tagger.extract("new\nyork", lines=True))


@pytest.mark.parametrize("settings", [{}, {"crf": False}, {"class_weight": "balanced"}])
def test_minus_100_is_not_trained_on(settings):
    words = [["to", "new", "york"]] * 24 + [["to"]]
    labels = [["O", "B-x", -100]] * 20 + [["O", "B-x", "I-x"]] * 4 + [[-100]]
    tagger = sp.Tagger(**{**QUICK, "epochs": 30}, **settings).fit(
        words, labels, dev=(words, labels)
    )
    assert tagger.classes_ == ["B-x", "I-x", "O"]
    assert tagger.predict(words[:1]) == [["O", "B-x", "I-x"]]
    assert tagger.evaluate(words, labels).total == 52


def test_labels_that_are_seldom_meant_so():
    with pytest.warns(UserWarning, match="label_names") as caught:
        sp.Tagger(**QUICK).fit([["a", "b", "c"]] * 32, [[1, 2, 0]] * 32)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="-1 is taken as a class"):
        sp.Classifier("bag").fit(["a", "b", "c"], [0, 1, -1])


def test_pairs_are_refused_and_not_joined():
    classifier = sp.Classifier("bag").fit(["a b", "c d"], [0, 1])
    pair = ("a man eats", "someone eats")
    for rows in ([pair], ["a", pair], [list(pair)], np.array([pair])):
        with pytest.raises(ValueError, match="is a pair of texts"):
            classifier.predict_proba(rows)
    assert classifier.predict([("a", "b"), ["c", "d"], ["a b", "a", "b"]]) == [0, 1, 0]


def test_a_collapse_names_the_learning_rate():
    texts = [f"same {number}" for number in range(40)]
    with pytest.warns(UserWarning, match="gives 0 for all .* learning_rate from 0.01"):
        sp.Classifier("bag", epochs=3).fit(["same"] * 40, [0] * 36 + [1] * 4)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        sp.Classifier("bag").fit(texts, [0, 1] * 20)


def test_corrected_dev_labels_are_other_data(tmp_path):
    def fit(dev_labels):
        dev = ["a", "b"], dev_labels
        sp.Classifier("bag", epochs=2).fit(["a", "b"], [0, 1], dev=dev, checkpoint=tmp_path / "run")

    fit([1, 0])
    with pytest.raises(ValueError, match="other data"):
        fit([0, 1])


def test_pairs_that_share_a_text_are_not_each_others_negatives(tmp_path):
    tiny.write(tmp_path, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
    pairs = [("we", "room"), ("left", "room"), ("we", "good"), ("bad", "oslo")]
    anchors, positives = zip(*pairs)
    scores = 20 * sp.Embedder(tmp_path).similarity(anchors, positives)
    scores[[0, 0, 1, 2, 2], [1, 2, 0, 0, 1]] = -np.inf
    expected = (np.log(np.exp(scores).sum(1)) - scores.diagonal()).mean()
    assert sp.Embedder(tmp_path).fit(pairs).history_[0].loss == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("labels", [[0, 1, -100], [[0], [1, -100], [-100]]])
def test_a_text_with_minus_100_is_left_out(labels):
    classifier = sp.Classifier("bag").fit(["a", "b", "c"] * 8, labels * 8)
    assert classifier.classes_ == [0, 1]
    assert np.ravel(classifier.predict(["a", "b"])).tolist() == [0, 1]


def test_texts_with_no_span_teach_no_entity():
    with pytest.warns(UserWarning, match="every label is 'O'"):
        tagger = sp.Tagger(**QUICK).fit(["a b", "c"], [[], []])
    assert tagger.extract("a b") == []


def test_dev_texts_that_are_all_empty():
    texts, spans = ["to Oslo"] + [""] * 9, [[(3, 7, "LOC")]] + [[]] * 9
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the model gives")
        tagger = sp.Tagger(**QUICK).fit(texts, spans, dev=0.1)
    assert tagger.classes_ == ["B-LOC", "O"]


def test_spans_that_do_not_suit():
    with pytest.raises(ValueError, match="corpus: expected spans for each of 2 texts, got 1"):
        sp.Tagger().fit(["a", "b"], [[]])
    with pytest.raises(ValueError, match="outside: no word has the label 'NONE'"):
        sp.Tagger(outside="NONE").fit(["a b"], [[(0, 1, "X")]])
