"""Real checkpoints, by name, against transformers and sentence-transformers."""

import doctest
import importlib
import os
import re
import shutil

import numpy as np
import pytest
import tiny_checkpoints as tiny
from support import ROOT, checkpoint

import sequenceprocessing as sp

pytestmark = pytest.mark.heavy
TEXTS = [
    "The room was quiet, and the staff were lovely.",
    "It's a dirty, awful hotel!!",
    "",
    "😀 Zoe\u0308 left İzmir for 東京\x10…",
    "It rained all week, so we read. " * 80,
]


@pytest.fixture(autouse=True)
def _peers():
    required = os.environ.get("SEQUENCEPROCESSING_REQUIRE_CHECKPOINTS") == "1"
    (importlib.import_module if required else tiny.peer)("sentence_transformers")


def test_embedder():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    expected = tiny.their_vectors(checkpoint(name), TEXTS)
    embedder = sp.Embedder(name)
    assert (embedder.width, embedder.max_length) == (384, 256)
    np.testing.assert_allclose(embedder.encode(TEXTS), expected, rtol=0, atol=2e-4)


def test_reranker():
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    query = "what is the capital of Norway?"
    passages = [*TEXTS[:2], "Oslo is Norway's capital.", *TEXTS[3:]]
    expected = tiny.their_logits(checkpoint(name), [query] * len(passages), passages)[:, 0]
    reranker = sp.Reranker(name)
    scores = reranker.predict([(query, passage) for passage in passages])
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-3)
    assert reranker.rank(query, passages, top_k=1) == [(2, scores[2])]


def test_classifier():
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    expected = tiny.their_logits(checkpoint(name), TEXTS)
    classifier = sp.Classifier.from_pretrained(name)
    tiny.assert_same_logits(classifier.predict_proba(TEXTS), expected)
    assert classifier.predict(TEXTS[:2]) == ["POSITIVE", "NEGATIVE"]


NER = "dslim/bert-base-NER"


@pytest.fixture(scope="module")
def tagger():
    checkpoint(NER)
    return sp.Tagger.from_pretrained(NER)


def test_tagger(tagger):
    sentences = [["Ada", "flew", "from", "Reykjavík", "to", "New", "York", "."], ["Hi"]]
    expected = tiny.their_word_logits(checkpoint(NER), sentences)
    for ours, theirs in zip(tagger.predict_proba(sentences), expected):
        tiny.assert_same_logits(ours, theirs)
    assert tagger.predict(sentences)[0] == ["B-PER", "O", "O", "B-LOC", "O", "B-LOC", "I-LOC", "O"]


def test_entities_across_the_limit_and_at_the_end(tagger):
    words = ["It", "rained", "all", "day", "and", "we", "left", "early", "again", "."] * 70
    # Some words have two pieces, so the entities stand on both sides of every border.
    places = [*range(7, 690, 30), 697]
    for place in places:
        words[place : place + 2] = ["New", "York"]
    found = tagger.predict_spans([words])[0]
    assert found == [("LOC", place, place + 2) for place in places]


def test_entities_of_a_raw_text(tagger):
    text = "😀\x10 We met Ada O'Brien… She is from New York."
    found = [(entity.label, text[entity.start : entity.end]) for entity in tagger.extract(text)]
    assert found == [("PER", "Ada O'Brien"), ("LOC", "New York")]


def test_entities_of_a_long_document(tagger):
    """Read in full windows, it loses names late in each."""
    people, places = ["Anna Berg", "John Smith", "Ada Lovelace"], ["New York", "San Francisco"]
    trips = [(people[i % 3], places[i % 2]) for i in range(42)]
    text = " ".join(f"{a} flew to {b} and stayed there for a rather long while." for a, b in trips)
    assert [entity.text for entity in tagger.extract(text)] == [own for x in trips for own in x]


def test_raw_text_gives_the_entities_of_the_pipeline(tagger):
    texts = [
        "I love #London and #Berlin.",
        "Ask @Google or @BarackObama",
        "see https://en.wikipedia.org/wiki/Angela_Merkel now",
        "😀 Zoë left",
        "Anna ❤️ Bob 🇫🇷 France",
        "Ada O'Brien",
        "U.S.-China talks at AT&T",
        "I saw 東京 with Kim 민수",
    ]
    pipeline = tiny.peer().pipeline(
        "ner", checkpoint(NER), aggregation_strategy="first", device="cpu"
    )
    expected = [[(e["entity_group"], e["start"], e["end"]) for e in own] for own in pipeline(texts)]
    assert all(expected)
    assert [[entity[:3] for entity in own] for own in tagger.extract(texts)] == expected


@pytest.mark.parametrize(
    "path", ["README.md", "docs/pretrained.md", "docs/search.md", "docs/distilling.md"]
)
def test_the_examples_in_the_docs(path, tmp_path, monkeypatch):
    """Their fence is `pycon hub`, since the other pages' examples run with no network."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    page = (ROOT / path).read_text("utf-8")
    source = "\n".join(re.findall(r"^```pycon hub\n(.*?)^```$", page, re.DOTALL | re.MULTILINE))
    for name in set(re.findall(r'"(?!examples/)([\w-]+/[\w.-]+)"', source)):
        checkpoint(name)
    test = doctest.DocTestParser().get_doctest(source, {}, path, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert attempted and not failed
