"""`save_pretrained` loses nothing, wherever it is stopped, and others read what it writes."""

import itertools
import json
import os
import pathlib
import shutil

import numpy as np
import pytest
import tiny_checkpoints as tiny
from tiny_checkpoints import SENTENCES, TEXTS, add_modules, edit

import sequenceprocessing as sp
from sequenceprocessing._models import open_model


def answers(model):
    if model.kind == "embedder":
        return model.encode(SENTENCES).tolist()
    return model.classes_, model.predict_proba(SENTENCES).tolist()


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    tiny.write(root / "vectors", "roberta")
    add_modules(root / "vectors", "Normalize", pooling_mode="cls")
    edit(root / "vectors" / "sentence_bert_config.json", max_seq_length=8)
    bare = tiny.write(root / "bare")
    return {
        "embedder": sp.Embedder(root / "vectors"),
        "first": sp.Classifier(pretrained=bare, epochs=1).fit(["we", "left"], ["a", "b"]),
        "second": sp.Classifier(pretrained=bare, epochs=2).fit(["we", "left"], ["y", "x"]),
    }


def at_each_change(monkeypatch, action):
    """Calls `action` before anything in a folder is renamed or removed."""
    for owner, name in ((os, "replace"), (pathlib.Path, "replace"), (pathlib.Path, "unlink")):

        def watched(*arguments, usual=getattr(owner, name), **options):  # noqa: B008
            action()
            return usual(*arguments, **options)

        monkeypatch.setattr(owner, name, watched)


@pytest.mark.parametrize(
    ("old", "new"), [("first", "second"), ("embedder", "first"), ("first", "embedder")]
)
def test_a_kill_leaves_the_old_model_the_new_one_or_a_refusal(
    models, old, new, tmp_path, monkeypatch
):
    folder = tmp_path / "export"
    models[old].save_pretrained(folder)
    (folder / "notes.txt").write_text("mine")
    moments = (tmp_path / f"killed {number}" for number in itertools.count())
    with monkeypatch.context() as patch:
        at_each_change(patch, lambda: shutil.copytree(folder, next(moments)))
        models[new].save_pretrained(folder)

    outcomes = set()
    for left in tmp_path.glob("killed *"):
        assert (left / "notes.txt").read_text() == "mine"
        if not (left / "config.json").exists():  # which every reader needs
            with pytest.raises(ValueError, match=r"config\.json"):
                open_model(str(left))
            continue
        found = answers(open_model(str(left)))
        assert found in (answers(models[old]), answers(models[new]))
        outcomes.add(found == answers(models[old]))
    assert True in outcomes
    assert answers(open_model(str(folder))) == answers(models[new])
    models[new].save_pretrained(left)
    assert not list(left.glob(".*")) + list(folder.glob(".*"))


def test_ctrl_c_leaves_one_model_whole(models, tmp_path, monkeypatch):
    outcomes = []
    for moment in range(0, 60, 2):
        models["first"].save_pretrained(tmp_path)
        calls = itertools.count()

        def interrupt(calls=calls, moment=moment):
            if next(calls) == moment:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            at_each_change(patch, interrupt)
            try:
                models["second"].save_pretrained(tmp_path)
                break
            except KeyboardInterrupt:
                outcomes.append(answers(open_model(str(tmp_path))))
        assert not list(tmp_path.glob(".*"))
    assert outcomes[0] == answers(models["first"]) and outcomes[-1] == answers(models["second"])
    assert all(own in (outcomes[0], outcomes[-1]) for own in outcomes)


def test_stale_files_are_not_obeyed(models, tmp_path):
    models["embedder"].save_pretrained(tmp_path)
    edit(tmp_path / "added_tokens.json", **{"the room": 7})
    edit(tmp_path / "special_tokens_map.json", additional_special_tokens=["was"])
    models["first"].save_pretrained(tmp_path)
    tiny.assert_same_logits(
        models["first"].predict_proba(SENTENCES), tiny.their_logits(tmp_path, SENTENCES)
    )
    assert not list(tmp_path.glob("*sentence*"))


def test_an_embedder_keeps_what_we_do_not_use(tmp_path):
    tiny.write(tmp_path)
    add_modules(tmp_path, pooling_mode="mean")
    edit(tmp_path / "config_sentence_transformers.json", similarity_fn_name="manhattan")
    sp.Embedder(tmp_path).fit([("we", "left"), ("the", "room")]).save(tmp_path / "file")
    sp.Embedder.load(tmp_path / "file").save_pretrained(tmp_path / "out")
    theirs = tiny.peer("sentence_transformers").SentenceTransformer(str(tmp_path / "out"))
    assert theirs.similarity_fn_name == "manhattan"
    before, after = (
        tiny.their_model(own, "").pooler.dense.weight for own in (tmp_path, tmp_path / "out")
    )
    assert before.equal(after)


def test_a_cross_encoder_keeps_its_activation(tmp_path, torch):
    kind = tiny.peer("sentence_transformers").CrossEncoder
    theirs = kind(tiny.write(tmp_path, head=TEXTS, labels=["score"]), activation_fn=torch.nn.Tanh())
    theirs.save(str(tmp_path / "in"), create_model_card=False)
    sp.Reranker(tmp_path / "in").save_pretrained(tmp_path / "out")
    pairs = [("we left", "the room")]
    np.testing.assert_allclose(
        kind(str(tmp_path / "out")).predict(pairs), theirs.predict(pairs), atol=1e-6
    )


def test_names_that_other_readers_insist_on(tmp_path, torch):
    """text-embeddings-inference matches whole paths, and transformers.js goes by the class."""
    peer = tiny.peer("sentence_transformers")
    model = peer.SentenceTransformer(tiny.write(tmp_path))
    for activation in (torch.nn.Tanh(), torch.nn.Identity()):
        model.append(
            peer.sentence_transformer.modules.Dense(16, 16, activation_function=activation)
        )
    model.save(str(tmp_path / "in"), create_model_card=False)
    sp.Embedder(tmp_path / "in").save_pretrained(tmp_path / "out")
    for file, key in [
        ("2_Dense/config.json", "activation_function"),
        ("3_Dense/config.json", "activation_function"),
        ("tokenizer_config.json", "tokenizer_class"),
    ]:
        theirs, ours = (json.loads((tmp_path / own / file).read_text()) for own in ("in", "out"))
        assert ours[key] == theirs[key]


def test_onnx_takes_what_the_tokenizer_gives(tmp_path, torch):
    runtime = pytest.importorskip("onnxruntime")
    tiny.write(tmp_path)
    add_modules(tmp_path, pooling_mode="cls")
    sp.Embedder(tmp_path).to_onnx(tmp_path / "model.onnx")
    tokenizer = tiny.peer().AutoTokenizer.from_pretrained(tmp_path)
    inputs = tokenizer(SENTENCES[:4], SENTENCES[1:5], padding=True, return_tensors="pt")
    expected = tiny.their_model(tmp_path, "")(**inputs).last_hidden_state.detach().numpy()
    arrays = {name: own.numpy() for name, own in inputs.items()}
    vectors, tokens = runtime.InferenceSession(tmp_path / "model.onnx").run(None, arrays)
    np.testing.assert_allclose(tokens, expected * arrays["attention_mask"][..., None], atol=2e-5)
    np.testing.assert_allclose(vectors, expected[:, 0], atol=2e-5)
