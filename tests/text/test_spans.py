"""Spans of characters: checking them, and learning where they cut words."""

import json
import tracemalloc

import numpy as np
import pytest

import sequenceprocessing as sp
from sequenceprocessing._text import splitting
from sequenceprocessing._text.labels import IGNORED
from sequenceprocessing._text.schemes import Scheme, Span
from sequenceprocessing._text.spans import annotated
from sequenceprocessing._text.splitting import LONGEST_WORD, Splitter
from sequenceprocessing._text.suspicions import suspicious_labels


def marked(*texts):
    """Sentences from texts with their spans in brackets."""
    sentences = []
    for text in texts:
        plain, spans = "", []
        for number, piece in enumerate(text.replace("]", "[").split("[")):
            spans += [(len(plain), len(plain + piece), "X")] * (number % 2)
            plain += piece
        sentences.append(annotated(plain, spans))
    return sentences


def learnt(*texts):
    sentences = marked(*texts)
    return Splitter.learn((word for own in sentences for word in own.words), sentences)


@pytest.mark.parametrize(
    "span",
    [
        (8, 12, "LOC"),
        [np.int64(7), 12, " LOC"],
        {"start": 8, "end": 12, "label": "LOC"},
        Span("LOC", 8, 12),
        sp.Entity("LOC", 8, 12, "Oslo", 0.5),
    ],
)
def test_a_text_and_its_spans(span):
    found = annotated("We left Oslo.", [span, span])
    assert found == sp.Sentence(["We", "left", "Oslo", "."], ["O", "O", "B-LOC", "O"])
    assert (found.text, found.spans) == ("We left Oslo.", [Span("LOC", 8, 12)])
    assert sp.Sentence(["a"]).spans is None


@pytest.mark.parametrize(
    ("text", "spans", "error", "complaint"),
    [
        ("ab", [(0, 3, "X")], ValueError, "0 to 3 holds no word of the 2"),
        ("ab", [(-1, 2, "X")], ValueError, "holds no word"),
        ("a b", [(1, 2, "X")], ValueError, "holds no word"),
        ("ab", [(0, 2, "X"), (1, 2, "Y")], ValueError, "overlap"),
        ("🎉🎉🎉 in Rio we met", [(10, 13, "X")], ValueError, "' we', but 'Rio' in UTF-16"),
        ("🎉 in Rio", [(6, 9, "X")], ValueError, "'Rio' in UTF-16"),
        ("ab", [(0.0, 2, "X")], TypeError, "start, end and label"),
        ("ab", [("X", 0, 2)], TypeError, "start, end and label"),
        ("ab", (0, 2, "X"), TypeError, "start, end and label"),
        ("ab", None, TypeError, "a list of"),
        (["ab"], [], TypeError, "text"),
    ],
)
def test_bad_spans_are_refused(text, spans, error, complaint):
    with pytest.raises(error, match=complaint):
        annotated(text, spans)


def test_a_span_inside_a_word_is_no_sign_of_utf16():
    assert marked("🎉🎉🎉 철수 [민수]가")[0].words[-2:] == ["민수", "가"]


@pytest.mark.parametrize(
    ("seen", "text", "words"),
    [
        (["take [20][mg] now"], "take 350mg or 2.5ml", "take 350 mg or 2.5 ml"),
        (["[민수]가 [서울]에서 왔다"], "지영가 부산에서 간다 가", "지영 가 부산 에서 간다 가"),
        (["[20][mg]을"], "5kg을", "5 kg 을"),
        (["I love #[London]"], "#Berlin @bo", "# Berlin @bo"),
        (["גר ב[חיפה]"], "בלונדון", "ב לונדון"),
        (["[Pari]s", "[Paris] [Athens] [Naples]"], "Paris cats", "Paris cats"),
        (["[Pari]s" + " cats" * 60], "Paris cats", "Paris cats"),
    ],
)
def test_words_are_cut_as_spans_cut_them(seen, text, words):
    splitter = learnt(*seen)
    for own in (splitter, Splitter.from_dict(json.loads(json.dumps(splitter.to_dict())))):
        assert own.words(text) == words.split()
        assert all(text[start:end] == word for word, start, end in own.places(text))


def test_a_sentence_is_cut_anew_by_a_learnt_splitter():
    (sentence,) = marked("[민수]가 학교가")
    again = annotated(sentence.text, sentence.spans, learnt("[민수]가"))
    assert again == sp.Sentence(["민수", "가", "학교", "가"], ["B-X", "O", "O", "O"])


def test_only_the_rules_in_use_are_saved():
    released = "joins clitics elisions fused known runs initials addresses mentions attached"
    assert list(learnt("to [Oslo]").to_dict()) == [*released.split(), "straighten"]
    assert learnt("[20]mg").to_dict().keys() - Splitter().to_dict().keys() == {"borders"}


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", " \u2028"])
def test_a_line_end_may_end_a_sentence(end):
    text = f"Mira Holt{end}Oslo"
    assert [own.words for own in Splitter().sentences(text)] == [["Mira", "Holt", "Oslo"]]
    found = Splitter().sentences(text, lines=True)
    assert [own.words for own in found] == [["Mira", "Holt"], ["Oslo"]]


@pytest.mark.parametrize("unit", ["a", "字", ".", "(", "a'", "\u0301", "’"])
def test_a_run_with_no_space_is_never_copied_whole(unit):
    text = unit * 20_000_000
    tracemalloc.start()
    places = Splitter().places(text)
    first = [next(places) for _ in range(5)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4_000_000 and all(0 < len(word) <= LONGEST_WORD for word, _, _ in first)
    assert text.startswith("".join(word for word, _, _ in first))


def test_windows_do_not_show_in_the_words(rng, monkeypatch):
    pieces = [*"a1.,'-@#(字字。😀’", "isn't", "e-mail", "20mg"]
    texts = ["".join(rng.choice(pieces, 400)) for _ in range(20)]
    splitters = [Splitter(), learnt("[20]mg e-mail"), Splitter.learn(["字字", "'", "e-mail"])]
    whole = [list(own.places(text)) for own in splitters for text in texts]
    monkeypatch.setattr(splitting, "LONGEST_WORD", 100)
    assert [list(own.places(text)) for own in splitters for text in texts] == whole


def test_an_ignored_word_is_no_class_and_is_not_scored():
    gold = [IGNORED, "B-X", IGNORED, "I-X", IGNORED, "O"]
    scores = sp.metrics.score([gold], [["B-Y", "B-X", "O", "I-X", "I-X", "O"]])
    assert (scores.accuracy, scores.total, scores.span_f1) == (1, 3, 1)
    assert Scheme.of_sentences([gold]) == Scheme.of_classes(gold) == Scheme("BIO")
    assert Scheme().teachable(gold) == gold and not Scheme().first_strays([gold])
    assert sp.metrics.spans(gold) == [Span("X", 1, 4)]


@pytest.mark.parametrize(
    ("labels", "of_words", "warning"),
    [
        ([IGNORED, 1, 2, 0, 5], True, "label_names="),
        (["0", "1"], True, "label_names="),
        ([0, 1, -1], False, "-1 is taken as a class"),
        (["4", "2.5"], False, None),
        (["1", "0", "1.0"], False, "'1.0' is kept apart from '1'"),
        (["bill", "bill#ship"], False, "label_separator= (--label-separator) '#'"),
        (["O", "B-X", IGNORED], True, None),
        ([True, False], True, None),
        ([-1, 1], False, None),
        ([-2, -1, 0, 1, 2], False, None),
        (["C", "C#", "FOOD#PRICE"], False, None),
    ],
)
def test_suspicious_labels(labels, of_words, warning):
    found = [message for _, message in suspicious_labels(labels, of_words=of_words)]
    assert [warning in message for message in found] == [True] * bool(warning)
