"""Frozen lower layers, and training in bfloat16."""

import re

import numpy as np
import pytest
import tiny_checkpoints as tiny
from safetensors.numpy import load_file
from tiny_checkpoints import SENTENCES

import sequenceprocessing as sp
from sequenceprocessing._bridge.program import multiplies_bfloat16
from sequenceprocessing._cli import main

pytestmark = pytest.mark.filterwarnings("ignore:the model gives")

LABELS = list("abcabc")
PAIRS = list(zip(tiny.WORDS, "0123456789"))


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return tiny.write(tmp_path_factory.mktemp("bare"))


def depths_that_moved(folder, tuned, tmp_path):
    """The numbers of the layers that differ, with -1 for the table of tokens."""
    tuned.save_pretrained(tmp_path / "after")
    before, after = (load_file(f"{own}/model.safetensors") for own in (folder, tmp_path / "after"))
    moved = [name for name in after if not np.array_equal(before[name], after[name])]
    tables = {-1 for name in moved if re.search("(word|tok)_embeddings|embed_tokens", name)}
    return tables | {int(n) for name in moved for n in re.findall(r"layers?\.(\d+)\.", name)}


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_frozen_layers_are_the_embeddings_and_the_first_ones(family, tmp_path):
    folder = tiny.write(tmp_path / "before", family)
    for frozen, expected in [(None, {-1, 0, 1}), (0, {0, 1}), (1, {1})]:
        tuned = sp.Embedder(folder).fit(PAIRS, epochs=2, frozen_layers=frozen)
        assert depths_that_moved(folder, tuned, tmp_path) == expected


@pytest.mark.parametrize("repeats", [1, 80], ids=["one step", "in pieces"])
def test_the_rest_learns_as_in_pytorch(repeats, torch, tmp_path):
    """Adam's first step is the sign of the gradient."""
    rates = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    folder = tiny.write(tmp_path, head=tiny.TEXTS, labels="abc", **rates)
    peer = tiny.their_model(folder, tiny.TEXTS)
    inputs = tiny.their_tokenizer(folder)(
        SENTENCES, padding=True, truncation=True, return_tensors="pt"
    )
    with torch.enable_grad():
        peer.requires_grad_()(**inputs, labels=torch.tensor([0, 1, 2] * 2)).loss.backward()
    model = sp.Classifier.from_pretrained(folder).set_params(frozen_layers=1, learning_rate=1e-3)
    before = model.state_dict()
    model.fit(SENTENCES * repeats, LABELS * repeats, epochs=1, batch_size=500, warm_start=True)
    for name, parameter in peer.named_parameters():
        (key,) = [key for key in before if name in (key, f"bert.{key}")]
        step, gradient = model.state_dict()[key] - before[key], parameter.grad.numpy()
        if re.search(r"embeddings|layer\.0", name):
            assert not step.any()
        else:
            clear = np.abs(gradient) > 1e-5
            np.testing.assert_array_equal(np.sign(step[clear]), -np.sign(gradient[clear]))


def test_a_later_run_may_train_what_was_frozen(bare):
    model = sp.Classifier(pretrained=bare, frozen_layers=2).fit(SENTENCES, LABELS, epochs=2)
    name = next(name for name in model.state_dict() if "layer.0" in name and "weight" in name)
    before = model.state_dict()[name]
    model.set_params(frozen_layers=None).fit(SENTENCES, LABELS, epochs=2, warm_start=True)
    assert not np.array_equal(model.state_dict()[name], before)


def test_refusals(bare):
    with pytest.raises(ValueError, match="frozen_layers=3: the encoder has 2 layers"):
        sp.Classifier(pretrained=bare, frozen_layers=3).fit(SENTENCES, LABELS)
    with pytest.raises(ValueError, match=r"frozen_layers.*needs pretrained"):
        sp.Tagger(frozen_layers=1)
    with pytest.raises(ValueError, match=r"frozen_layers.*freeze=True"):
        sp.Tagger(pretrained=bare, freeze=True, frozen_layers=1)
    with pytest.raises(ValueError, match="precision: expected one of"):
        sp.Classifier().fit(SENTENCES, LABELS, precision="int8")


@pytest.mark.parametrize("frozen", [None, 1])
def test_bfloat16_follows_the_losses_of_float32(bare, frozen):
    def losses(precision):
        model = sp.Classifier(pretrained=bare, frozen_layers=frozen, learning_rate=1e-3)
        model.fit(SENTENCES, LABELS, epochs=8, precision=precision)
        return [epoch.loss for epoch in model.history_]

    exact, rounded = losses("float32"), losses("bfloat16")
    np.testing.assert_allclose(rounded, exact, rtol=0.02)
    assert (rounded != exact) == multiplies_bfloat16()


def test_on_the_command_line(bare, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = ["the room was good", "we left oslo"] * 3
    rows = "".join(f"{text},{label}\n" for text, label in zip(texts, "xyxyxy"))
    (tmp_path / "train.csv").write_text("text,label\n" + rows)
    options = ["--frozen-layers", "1", "--training-precision", "bfloat16", "--epochs", "2"]
    assert not main(["train", "train.csv", "--pretrained", bare, "-o", "model", *options])
    expected = sp.Classifier(pretrained=bare, frozen_layers=1)
    expected.fit(texts, list("xyxyxy"), epochs=2, precision="bfloat16")
    found = sp.Classifier.load("model").predict_proba(texts)
    np.testing.assert_array_equal(found, expected.predict_proba(texts))
