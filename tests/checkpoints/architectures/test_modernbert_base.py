"""ModernBERT-base, on its real weights."""

import numpy as np
import pytest
import tiny_checkpoints as tiny
from support import checkpoint

import sequenceprocessing as sp

pytestmark = [pytest.mark.heavy, pytest.mark.modernbert]
NAME = "answerdotai/ModernBERT-base"


def test_vectors_of_short_texts_and_of_one_past_the_window():
    folder = checkpoint(NAME)
    long = " ".join(f"On day {day} we left Oslo, and the room was good." for day in range(50))
    embedder = sp.Embedder(folder)
    for texts in (tiny.SENTENCES, [long]):
        expected = tiny.their_vectors(folder, texts)
        tolerance = 1e-4 * np.abs(expected).max()
        np.testing.assert_allclose(embedder.encode(texts), expected, rtol=0, atol=tolerance)


def test_a_tagger_starts_from_the_pretrained_head_and_is_exported(tmp_path):
    folder = checkpoint(NAME)
    words = [["We", "left", "Oslo", "."], ["Zoë's", "room"]]
    tags = [["O", "O", "B-LOC", "O"], ["B-PER", "O"]]
    tagger = sp.Tagger(pretrained=folder, epochs=2).fit(words, tags)
    tagger.save_pretrained(tmp_path)
    for ours, theirs in zip(tagger.predict_proba(words), tiny.their_word_logits(tmp_path, words)):
        tiny.assert_same_logits(ours, theirs)
    before = tiny.their_model(folder, "ForMaskedLM").head.dense.weight.detach().numpy()
    np.testing.assert_allclose(tagger.state_dict()["head.dense.weight"], before, rtol=0, atol=1e-3)
