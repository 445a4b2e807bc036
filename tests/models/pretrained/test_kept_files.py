"""Files with a pretrained encoder, and all of version 3, keep their answers in later releases."""

import json

import numpy as np
import pytest
from safetensors import safe_open
from support import ROOT, assert_close

import sequenceprocessing as sp

KEPT = ROOT / "tests" / "fixtures" / "version2" / "pretrained"
THIRD = ROOT / "tests" / "fixtures" / "version3"
TEXTS = ["We left Oslo, to Zoë's!", "the room was good " * 9]


def load(path):
    return getattr(sp, path.stem.split("-")[0].title()).load(path)


def answers(path):
    model = load(path)
    if model.kind == "embedder":
        return model.encode(TEXTS)
    if model.kind in ("reranker", "regressor"):
        return model.predict([TEXTS, TEXTS[::-1]])
    if model.kind == "tagger":
        return np.concatenate(model.predict_proba([text.split() for text in TEXTS]))
    return model.predict_proba([TEXTS, TEXTS[::-1]] if "pairs" in path.stem else TEXTS)


@pytest.mark.parametrize(
    "name", ["embedder-mpnet", "reranker-bert", "tagger-roberta", "classifier-distilbert-int8"]
)
def test_answers_are_as_recorded(name):
    pytest.importorskip("tokenizers")
    recorded = json.loads((KEPT / "answers.json").read_text("utf-8"))
    assert_close(answers(KEPT / f"{name}.safetensors"), np.array(recorded[name]), 2e-5)


@pytest.mark.parametrize("path", sorted(THIRD.glob("*.safetensors")), ids=lambda path: path.stem)
def test_version_3(path):
    pytest.importorskip("tokenizers")
    recorded = json.loads((THIRD / "answers.json").read_text("utf-8"))[path.stem]
    with safe_open(path, "numpy") as file:
        assert file.metadata()["format_version"] == "3"
    assert_close(answers(path), np.array(recorded["numbers"]), 2e-5)
    if "entities" in recorded:
        found = load(path).extract("We left 北京, to Oslo. Take 75mg of it.")
        assert [list(entity[:3]) for entity in found] == recorded["entities"]
    if kept := recorded.get("kept"):
        found = load(path).predict(list(kept), reject=0.5)
        assert [own is not None for own in found] == list(kept.values())
