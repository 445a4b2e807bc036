"""Exported models answer in ONNX Runtime as they do here, and as transformers does."""

import json

import numpy as np
import pytest
import tiny_checkpoints as tiny
from exported import session
from support import assert_close

import sequenceprocessing as sp
from sequenceprocessing._models.settings import ENCODERS

WORDS = [["to", "oslo"], ["from", "new", "york", "to", "lima"], ["hello"]]
TAGS = [["O", "B-to"], ["O", "B-from", "I-from", "O", "B-to"], ["O"]]
BATCHES = [[["oslo"]], [["to", "new", "york", "Unseen"] * 10], [*WORDS, [], ["york", "new"]]]
QUICK = {"embedding_dim": 16, "hidden_size": 8, "dim_feedforward": 8, "epochs": 2}


def tokenized(folder, *texts, **options):
    tokenizer = tiny.peer().AutoTokenizer.from_pretrained(folder, **options)
    return dict(tokenizer(*texts, padding=True, truncation=True, return_tensors="np"))


def without_types(inputs):
    return {name: inputs[name] for name in ("input_ids", "attention_mask")}


@pytest.mark.parametrize("encoder", [name for name in ENCODERS if name != "bag"])
def test_a_tagger_from_scratch(encoder, tmp_path):
    tagger = sp.Tagger(encoder, **QUICK).fit(WORDS * 20, TAGS * 20)
    run = session(tagger, tmp_path)
    (entry,) = pytest.importorskip("onnx").load(tmp_path / "model.onnx").metadata_props
    assert entry.key == "classes"
    classes = np.array(json.loads(entry.value))
    for batch in BATCHES:
        found = run(tagger.onnx_inputs(batch))
        assert classes[found["labels"]].tolist() == np.concatenate(tagger.predict(batch)).tolist()
        assert_close(found["probabilities"], np.concatenate(tagger.predict_proba(batch)), 1e-5)


@pytest.mark.parametrize("labels", [[0, 1, 2], [["a"], ["a", "b"], []]])
def test_a_classifier_from_scratch(labels, tmp_path):
    classifier = sp.Classifier(**QUICK).fit(WORDS * 20, labels * 20)
    run = session(classifier, tmp_path)
    for batch in [*BATCHES, ["Raw text, to Oslo!"]]:
        found = run(classifier.onnx_inputs(batch))["probabilities"]
        assert_close(found, classifier.predict_proba(batch), 1e-5)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_an_embedder(family, tmp_path):
    folder = tiny.write(tmp_path / "checkpoint", family)
    pooling = "cls_token" if family in ("bert", "mpnet") else "mean_tokens"
    tiny.add_modules(tmp_path / "checkpoint", "Normalize", **{f"pooling_mode_{pooling}": True})
    embedder = sp.Embedder(folder)
    run = session(embedder, tmp_path)
    for texts, side in [(["bad"], "right"), (tiny.SENTENCES, "right"), (tiny.SENTENCES, "left")]:
        inputs = tokenized(folder, texts, padding_side=side)
        found = run(without_types(inputs))
        assert list(found) == ["sentence_embedding", "last_hidden_state"]
        assert_close(found["sentence_embedding"], embedder.encode(texts), 2e-5)
        assert found["last_hidden_state"].shape == (*inputs["input_ids"].shape, 16)


def test_a_reranker(tmp_path):
    folder = tiny.write(tmp_path / "checkpoint", "bert", tiny.TEXTS, ["score"])
    pairs = tiny.SENTENCES, tiny.SENTENCES[::-1]
    found = session(sp.Reranker(folder), tmp_path)(tokenized(folder, *pairs))
    assert_close(found, {"logits": tiny.their_logits(folder, *pairs)}, 1e-4)


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_a_fine_tuned_tagger_has_the_logits_of_transformers(family, torch, tmp_path):
    tagger = sp.Tagger(pretrained=tiny.write(tmp_path / "bare", family), epochs=1).fit(WORDS, TAGS)
    tagger.save_pretrained(tmp_path / "tuned")
    inputs = without_types(tokenized(tmp_path / "tuned", tiny.SENTENCES))
    theirs = tiny.their_model(tmp_path / "tuned", tiny.TOKENS)
    logits = theirs(**{name: torch.tensor(x) for name, x in inputs.items()}).logits.detach().numpy()
    found = session(tagger, tmp_path)(inputs)
    assert_close(found, {"logits": logits * inputs["attention_mask"][..., None]}, 1e-4)


@pytest.mark.parametrize("freeze", [False, True])
def test_a_fine_tuned_classifier(freeze, tmp_path):
    folder = tiny.write(tmp_path / "bare", "distilbert")
    classifier = sp.Classifier(pretrained=folder, freeze=freeze, epochs=1).fit(WORDS, [0, 1, 2])
    inputs = classifier.onnx_inputs(tiny.SENTENCES)
    assert_close(inputs, without_types(tokenized(folder, tiny.SENTENCES)), 0)
    logits = session(classifier, tmp_path)(inputs)["logits"]
    tiny.assert_same_logits(classifier.predict_proba(tiny.SENTENCES), logits, 1e-4)
