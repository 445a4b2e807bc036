"""Only the end of a long text that counts is tokenized, and that changes no token."""

import itertools
import sys

import numpy as np
import pytest
import tiny_checkpoints as tiny
from raw_texts import raw_texts
from support import python

import sequenceprocessing as sp


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
def test_long_texts_have_the_tokens_that_transformers_gives(tmp_path, rng, family, side):
    tiny.write(tmp_path, family, tiny.TEXTS, ["score"])
    tiny.edit(
        tmp_path / "tokenizer_config.json", truncation_side=side, model_max_length=100 + len(side)
    )
    texts = ["".join(raw_texts(rng, count)) for count in (1, 90, 130, 160)]
    texts += [f"we {filler * 5000} left {'to ' * 30}{filler * 5000} oslo" for filler in " a😀"]
    theirs = tiny.peer().AutoTokenizer.from_pretrained(tmp_path)
    # Not every pair, since transformers takes the product of their lengths in memory.
    pairs = [*itertools.product(texts[1:4], repeat=2), *((texts[0], own) for own in texts)]
    for model, items in ((sp.Embedder(tmp_path), texts), (sp.Reranker(tmp_path), pairs)):
        found = [example.ids for example in model._fitted().featurize(items)]
        assert found == [theirs([own], truncation=True)["input_ids"][0] for own in items]


UNDER_A_CAP = """
import resource, sys, sequenceprocessing as sp
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
embedder, reranker = sp.Embedder(sys.argv[1]), sp.Reranker(sys.argv[1])
tagger = sp.Tagger.from_pretrained(sys.argv[2])
bag = sp.Classifier("bag", epochs=9).fit(["we", "left"], [0, 1])
def outcome(call):
    try:
        return call()
    except ValueError as error:
        return "limit" in str(error)
prose, run = "the room was good " * 5_600_000, "a" * 100_000_000
assert (embedder.encode(prose) == embedder.encode(prose[:999])).all()
assert reranker.rank(prose, [prose]) == reranker.rank(prose[:999], [prose[:999]])
calls = [embedder.encode, tagger.extract, lambda text: tagger.predict([[text]])]
print([outcome(lambda: call(run)) for call in calls], outcome(lambda: bag.predict([prose])))
"""


@pytest.mark.heavy
@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_a_hundred_megabytes_under_a_cap(tmp_path):
    texts = tiny.write(tmp_path / "texts", head=tiny.TEXTS, labels=["score"])
    words = tiny.write(tmp_path / "words", head=tiny.TOKENS, labels=["O", "B-x"])
    assert python("-c", UNDER_A_CAP, texts, words).stdout == "[True, True, True] True\n"


def test_a_document_of_many_blocks_keeps_its_offsets(tmp_path, rng):
    tagger = sp.Tagger.from_pretrained(tiny.write(tmp_path, head=tiny.TOKENS, labels=["X", "Y"]))
    words = rng.choice([*tiny.WORDS, "."], 6000).tolist()
    assert [entity.text for entity in tagger.extract(" ".join(words))] == words
    assert np.all([len(entity.text) == 1 for entity in tagger.extract("北京" * 5000)])
