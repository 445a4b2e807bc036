"""Each family gives what transformers gives, gradients included, and is read back by it."""

import pickle

import numpy as np
import pytest
import tiny_checkpoints as tiny
from exported import session
from tiny_checkpoints import SENTENCES, TEXTS, TOKENS, assert_same_logits

import sequenceprocessing as sp

pytestmark = pytest.mark.parametrize("family", tiny.FAMILIES)
WORDS = [["We", "left", "Oslo", "today", "."], ["bad"], ["the", "room's", "good"]]
TAGS = [["O", "O", "B-LOC", "O", "O"], ["O"], ["O", "B-LOC", "I-LOC"]]
LABELS = ["O", "B-LOC", "I-LOC"]


def skip_without(family, head):
    if not tiny.has_head(family, head):
        pytest.skip("transformers has no such head")


def test_vectors(family, tmp_path):
    embedder = sp.Embedder(tiny.write(tmp_path, family))
    vectors = embedder.encode(SENTENCES)
    np.testing.assert_allclose(vectors, tiny.their_vectors(tmp_path, SENTENCES), rtol=0, atol=2e-5)
    # So each sentence of a packed batch starts at the family's first position.
    np.testing.assert_array_equal(vectors, [embedder.encode(text) for text in SENTENCES])


def test_texts_and_pairs(family, tmp_path):
    folder = tiny.write(tmp_path, family, TEXTS, ["no", "maybe", "yes"])
    classifier = sp.Classifier.from_pretrained(folder)
    assert classifier.classes_ == ["no", "maybe", "yes"]
    expected = tiny.their_logits(folder, SENTENCES)
    assert_same_logits(classifier.predict_proba(SENTENCES), expected, 1e-4)
    seconds = [text or "to" for text in SENTENCES[::-1]]
    np.testing.assert_allclose(
        sp.Reranker(folder).predict(zip(SENTENCES, seconds)),
        tiny.their_logits(folder, SENTENCES, seconds),
        rtol=0,
        atol=1e-4,
    )


def test_words(family, tmp_path):
    skip_without(family, TOKENS)
    folder = tiny.write(tmp_path, family, TOKENS, LABELS)
    expected = tiny.their_word_logits(folder, WORDS, add_prefix_space=True)
    for ours, theirs in zip(sp.Tagger.from_pretrained(folder).predict_proba(WORDS), expected):
        assert_same_logits(ours, theirs, 1e-4)


@pytest.mark.parametrize("head", [TOKENS, TEXTS])
def test_gradients(family, head, tmp_path, torch):
    skip_without(family, head)
    folder = tiny.write(tmp_path, family, head, LABELS)
    theirs = tiny.their_model(folder, head)
    options = {"add_prefix_space": True} if head == TOKENS else {}
    tokenizer = tiny.their_tokenizer(folder, **options)
    if head == TOKENS:
        network = sp.Tagger.from_pretrained(folder)._network
        items = [*WORDS, ["good"] * 100]
        inputs = tokenizer(items, is_split_into_words=True, padding=True, return_tensors="pt")
        logits = theirs(**inputs).logits
        rows = [
            (i, inputs.word_ids(i).index(w)) for i, s in enumerate(items) for w in range(len(s))
        ]
        logits = logits[tuple(zip(*rows))]
    else:
        network = sp.Classifier.from_pretrained(folder)._network
        items = [text for text in SENTENCES if "pad" not in text]  # PyTorch never trains that row
        items = [text for text in items if text or family != "qwen3"]  # which is all of this text
        logits = theirs(
            **tokenizer(items, padding=True, truncation=True, return_tensors="pt")
        ).logits
    backward = np.random.default_rng(0).standard_normal(logits.shape).astype(np.float32)
    logits.backward(torch.from_numpy(backward))

    batch = network.featurizer.collate(network.featurizer.encode(items))
    _, gradients = network.graph.compile(network.outputs["scores"]).value_and_grad(batch, backward)
    for weight in theirs.parameters():
        weight.data = weight.grad
    theirs.save_pretrained(tmp_path / "gradients")  # which gives them a checkpoint's names
    saved = tiny.peer("safetensors.numpy").load_file(tmp_path / "gradients" / "model.safetensors")
    expected = {name.removeprefix(theirs.base_model_prefix + "."): saved[name] for name in saved}
    assert gradients.keys() == expected.keys()
    for name, gradient in expected.items():
        tolerance = 1e-4 * max(1, np.abs(gradient).max())
        np.testing.assert_allclose(gradients[name], gradient, rtol=0, atol=tolerance, err_msg=name)


def test_tuned_tagger_is_exported(family, tmp_path):
    tagger = sp.Tagger(pretrained=tiny.write(tmp_path / "in", family)).fit(WORDS, TAGS, epochs=2)
    if not tiny.has_head(family, TOKENS):
        with pytest.raises(ValueError, match=f"transformers has no .*{TOKENS}; use save"):
            tagger.save_pretrained(tmp_path / "out")
        return
    tagger.save_pretrained(tmp_path / "out")
    ours = tagger.predict_proba(WORDS)
    for own, theirs in zip(ours, tiny.their_word_logits(tmp_path / "out", WORDS)):
        assert_same_logits(own, theirs, 1e-4)
    again = sp.Tagger.from_pretrained(tmp_path / "out")
    assert again.classes_ == tagger.classes_
    np.testing.assert_array_equal(np.concatenate(again.predict_proba(WORDS)), np.concatenate(ours))


def test_tuned_classifier_is_exported(family, tmp_path):
    classifier = sp.Classifier(pretrained=tiny.write(tmp_path / "in", family, TEXTS, ["other"]))
    classifier.fit(SENTENCES, list("abcabc"), epochs=2).save_pretrained(tmp_path / "out")
    ours = classifier.predict_proba(SENTENCES)
    assert_same_logits(ours, tiny.their_logits(tmp_path / "out", SENTENCES), 1e-4)
    assert tiny.their_model(tmp_path / "out", TEXTS).config.id2label == dict(enumerate("abc"))
    again = sp.Classifier.from_pretrained(tmp_path / "out")
    np.testing.assert_array_equal(again.predict_proba(SENTENCES), ours)


@pytest.mark.parametrize("head", [TOKENS, TEXTS])
def test_heads_in_onnx(family, head, tmp_path):
    bare = tiny.write(tmp_path / "in", family)
    if head == TOKENS:
        items = [WORDS[0], ["to"] * 30]
        model = sp.Tagger(pretrained=bare, epochs=1).fit(WORDS, TAGS)
    else:
        items = SENTENCES
        model = sp.Classifier(pretrained=bare, epochs=1).fit(SENTENCES, list("abcabc"))
    logits = session(model, tmp_path)(model.onnx_inputs(items))["logits"]
    if head == TOKENS:
        examples = model._network.featurizer.encode(items)
        logits = np.concatenate([own[tokens.rows] for own, tokens in zip(logits, examples)])
    assert_same_logits(np.vstack(model.predict_proba(items)), logits, 1e-4)


def test_tuned_embedder_is_exported(family, tmp_path):
    embedder = sp.Embedder(tiny.write(tmp_path / "in", family))
    before = embedder.encode(SENTENCES)
    embedder.fit([("the room", "was good"), ("we left", "to oslo")], epochs=4)
    embedder.save_pretrained(tmp_path / "out")
    after = embedder.encode(SENTENCES)
    assert not np.allclose(after, before, rtol=0, atol=2e-4)
    expected = tiny.their_vectors(tmp_path / "out", SENTENCES)
    np.testing.assert_allclose(after, expected, rtol=0, atol=2e-5)


def test_files_and_pickles_need_no_checkpoint(family, tmp_path):
    folder = tmp_path / "in"
    tiny.write(folder, family, TEXTS, ["score"])
    pairs = [("the room", "was good"), ("we", "left " * 200)]
    cases = [
        (sp.Embedder(folder), lambda model: model.encode(SENTENCES)),
        (sp.Reranker(folder), lambda model: model.predict(pairs)),
        (
            sp.Tagger(pretrained=folder).fit(WORDS, TAGS, epochs=1),
            lambda model: np.concatenate(model.predict_proba(WORDS)),
        ),
        (
            sp.Classifier(pretrained=folder, freeze=True).fit(SENTENCES, [0, 1] * 3, epochs=1),
            lambda model: model.predict_proba(SENTENCES),
        ),
    ]
    folder.rename(tmp_path / "gone")
    for model, answer in cases:
        model.save(tmp_path / "model.safetensors")
        loaded = type(model).load(tmp_path / "model.safetensors")
        np.testing.assert_array_equal(answer(loaded), answer(model))
        np.testing.assert_array_equal(answer(pickle.loads(pickle.dumps(model))), answer(model))
