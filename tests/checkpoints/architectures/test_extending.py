"""The architecture that the docs add in one file works as transformers' does."""

import re

import numpy as np
import tiny_checkpoints as tiny
from support import ROOT
from tiny_checkpoints import SENTENCES, TEXTS

import sequenceprocessing as sp
from sequenceprocessing._checkpoints.architectures import BY_MODEL_TYPE


def test_every_architecture_is_tested():
    assert BY_MODEL_TYPE.keys() == {*tiny.FAMILIES, "static"}  # that one has tests of its own


def test_the_example(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "extending.md").read_text("utf-8")
    monkeypatch.setitem(BY_MODEL_TYPE, "albert", None)  # so that it is taken out again
    exec(re.search(r"```python albert.py\n(.*?)```", page, re.DOTALL)[1], {})

    tiny.write(tmp_path, "bert")  # for its tokenizer
    tiny.write_model(tmp_path, "Albert", TEXTS, vocab_size=200, embedding_size=8)
    classifier = sp.Classifier.from_pretrained(tmp_path)
    before = classifier.predict_proba(SENTENCES)
    tiny.assert_same_logits(before, tiny.their_logits(tmp_path, SENTENCES), 1e-4)

    classifier.fit(SENTENCES, classifier.classes_ * 3, epochs=2, warm_start=True)
    classifier.save_pretrained(tmp_path / "tuned")
    after = classifier.predict_proba(SENTENCES)
    tiny.assert_same_logits(after, tiny.their_logits(tmp_path / "tuned", SENTENCES), 1e-4)
    assert not np.allclose(after, before)
