"""From raw text to entities."""

import pickle

import pytest
from support import ROOT

import sequenceprocessing as sp

QUICK = {"embedding_dim": 16, "hidden_size": 12, "epochs": 15, "batch_size": 8}
EXAMPLES = [
    ("We left Oslo .", "O O B-LOC O"),
    ("We do n't like New York , Oslo 's rival .", "O O O O B-LOC I-LOC O B-LOC O O O"),
    ("😀 Zoë left", "O B-PER O"),
]
WORDS, LABELS = ([text.split() for text in side] * 16 for side in zip(*EXAMPLES))


@pytest.fixture(scope="module")
def tagger():
    return sp.Tagger(**QUICK).fit(WORDS, LABELS)


def test_offsets_index_the_callers_string(tagger):
    text = "  We left Oslo.\r\n\r\nWe don’t like New\nYork, Oslo's rival."
    found = tagger.extract(text)
    assert [(e.label, e.text) for e in found] == [("LOC", t) for t in ("Oslo", "New\nYork", "Oslo")]
    assert all(text[e.start : e.end] == e.text and 0.5 < e.confidence <= 1 for e in found)
    assert tagger.extract("😀 Zoe\u0308 left")[0][:3] == ("PER", 2, 6)


def test_several_documents_and_empty_ones(tagger):
    found = tagger.extract(iter(["", "We left Oslo.", " \n", "We left Oslo. " * 3000]))
    assert list(map(len, found)) == [0, 1, 0, 3000]
    assert [e.start for e in found[3]] == list(range(8, 42000, 14))
    assert tagger.extract([]) == tagger.extract("") == []


def test_the_splitting_is_saved(tagger, tmp_path):
    tagger.save(tmp_path / "model")
    text = "We don't like New York, Oslo's rival."
    for copy in (sp.Tagger.load(tmp_path / "model"), pickle.loads(pickle.dumps(tagger))):
        assert copy.extract(text) == tagger.extract(text)


def test_without_spans_each_word_is_an_entity():
    tagger = sp.Tagger(**QUICK).fit([["dogs", "bark", "!"]] * 16, [["NOUN", "VERB", "PUNCT"]] * 16)
    found = [entity[:4] for entity in tagger.extract("Dogs bark!")]
    assert found == [("NOUN", 0, 4, "Dogs"), ("VERB", 5, 9, "bark"), ("PUNCT", 9, 10, "!")]


def test_a_version_1_model_extracts():
    tagger = sp.Tagger.load(ROOT / "tests" / "fixtures" / "version1" / "tagger-lstm.safetensors")
    (spans,) = tagger.predict_spans([["list", "trains", "to", "oslo", "."]])
    found = tagger.extract("list trains to oslo.")
    assert [e.label for e in found] == [span.label for span in spans] and found[0].text == "oslo"


def test_mistakes(tagger):
    with pytest.raises(TypeError, match="text 1: expected a str, got list"):
        tagger.extract([["We", "left"]])
    with pytest.raises(TypeError, match="extract"):
        tagger.predict(["We left Oslo."])


def test_a_classifier_reads_a_file_as_it_read_its_training_data(tmp_path):
    (tmp_path / "texts").write_text("good, clean\n")
    corpus = sp.read_corpus(tmp_path / "texts", "text")
    for X, alike in (
        (["good, clean", "bad"], "good, clean"),
        ([["good", ",", "clean"], ["bad"]], ["good,", "clean"]),
    ):
        sp.Classifier(**QUICK).fit(X, [1, 0]).save(tmp_path / "model")
        model = sp.Classifier.load(tmp_path / "model")
        assert (model.predict_proba(corpus) == model.predict_proba([alike])).all()
        assert (model.predict_proba(["good, clean"]) == model.predict_proba(X[:1])).all()
