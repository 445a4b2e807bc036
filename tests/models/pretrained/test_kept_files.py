"""Files of format version 2 with a pretrained encoder keep their answers in every later release."""

import json

import numpy as np
import pytest
from support import ROOT, assert_close

import sequenceprocessing as sp

KEPT = ROOT / "tests" / "fixtures" / "version2" / "pretrained"
TEXTS = ["We left Oslo, to Zoë's!", "the room was good " * 9]


def answers(name):
    model = getattr(sp, name.split("-")[0].title()).load(KEPT / f"{name}.safetensors")
    if model.kind == "embedder":
        return model.encode(TEXTS)
    if model.kind == "reranker":
        return model.predict([TEXTS, TEXTS[::-1]])
    if model.kind == "tagger":
        return np.concatenate(model.predict_proba([text.split() for text in TEXTS]))
    return model.predict_proba(TEXTS)


@pytest.mark.parametrize(
    "name", ["embedder-mpnet", "reranker-bert", "tagger-roberta", "classifier-distilbert-int8"]
)
def test_answers_are_as_recorded(name):
    pytest.importorskip("tokenizers")
    recorded = json.loads((KEPT / "answers.json").read_text("utf-8"))
    assert_close(answers(name), np.array(recorded[name]), 2e-5)
