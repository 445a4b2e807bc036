"""Static embeddings give what the library that wrote them gives."""

import pickle

import numpy as np
import pytest
import tiny_checkpoints as tiny
from raw_texts import raw_texts

import sequenceprocessing as sp


@pytest.fixture(params=["bert", "xlm-roberta"])
def tokenizer(request, tmp_path):
    folder = tiny.write(tmp_path / "source", request.param)
    return tiny.peer("tokenizers").Tokenizer.from_file(f"{folder}/tokenizer.json")


@pytest.fixture
def texts(rng):
    return [
        *tiny.SENTENCES,
        "😀",
        "we \0 left",
        "😀 we " * 400,
        " ".join(rng.choice(tiny.WORDS, 900)),
        *raw_texts(rng, 30),
    ]


def assert_as_theirs(folder, texts, load, tolerance=1e-6):
    expected = load(str(folder)).encode(texts)
    embedder = sp.Embedder(folder)
    embedder.save_pretrained(folder / "out")
    embedder.save(folder / "file")
    copies = [
        sp.Embedder(folder / "out"),
        sp.Embedder.load(folder / "file"),
        load(str(folder / "out")),
    ]
    for model in (embedder, pickle.loads(pickle.dumps(embedder)), *copies):
        np.testing.assert_allclose(model.encode(texts), expected, rtol=0, atol=tolerance)
    return embedder


@pytest.mark.parametrize("form", ["plain", "normalized", "shared rows", "integers"])
def test_model2vec(tokenizer, texts, rng, tmp_path, form):
    kind = pytest.importorskip("model2vec").StaticModel
    size = tokenizer.get_vocab_size()
    table = rng.standard_normal((size, 8)).astype(np.float32)
    options = {"normalize": form != "plain"}
    if form == "shared rows":
        table = table[:20]
        options.update(
            token_mapping=rng.integers(20, size=size), weights=rng.random(size, np.float32)
        )
    if form == "integers":
        table = (table * 30).astype(np.int8)
    kind(table, tokenizer, **options).save_pretrained(tmp_path)
    embedder = assert_as_theirs(tmp_path, texts, kind.from_pretrained, 1e-5)
    assert not embedder.encode("").any()
    (tmp_path / "modules.json").unlink()
    np.testing.assert_array_equal(sp.Embedder(tmp_path).encode(texts), embedder.encode(texts))


@pytest.fixture
def folder(tokenizer, tmp_path):
    peer = tiny.peer("sentence_transformers")
    module = peer.sentence_transformer.modules.StaticEmbedding(tokenizer, embedding_dim=8)
    peer.SentenceTransformer(modules=[module]).save(str(tmp_path), create_model_card=False)
    return tmp_path


def test_sentence_transformers(folder, texts):
    assert_as_theirs(folder, texts, tiny.peer("sentence_transformers").SentenceTransformer, 1e-5)


def test_it_is_tuned_and_exported(folder):
    firsts = tiny.WORDS
    seconds = [str(digit) for digit in range(10)]
    embedder = sp.Embedder(folder).fit(zip(firsts, seconds), epochs=300, learning_rate=0.05)
    assert embedder.similarity(firsts, seconds).argmax(1).tolist() == list(range(10))
    for freeze in (False, True):
        classifier = sp.Classifier(pretrained=folder, freeze=freeze).fit(
            firsts[:4] * 8, list("abab") * 8
        )
        assert classifier.predict(firsts[:4]) == list("abab")

    embedder.to_onnx(folder / "model.onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession(folder / "model.onnx")
    ids = tiny.peer("tokenizers").Tokenizer.from_file(str(folder / "tokenizer.json"))
    ids = np.array([ids.encode("we left", add_special_tokens=False).ids])
    (found,) = session.run(
        ["sentence_embedding"], {"input_ids": ids, "attention_mask": ids * 0 + 1}
    )
    np.testing.assert_allclose(found, embedder.encode(["we left"]), atol=1e-6)


def test_a_text_is_too_long_from_its_first_token_past_the_limit(tmp_path):
    source = tiny.write(tmp_path / "source", "bert")
    tokenizer = tiny.peer("tokenizers").Tokenizer.from_file(f"{source}/tokenizer.json")
    table = np.ones((tokenizer.get_vocab_size(), 8), np.float32)
    pytest.importorskip("model2vec").StaticModel(table, tokenizer).save_pretrained(tmp_path)
    embedder = sp.Embedder(tmp_path)
    full = "." * embedder.max_length  # a token for each character
    assert embedder.encode([full], long="error").shape == (1, 8)
    with pytest.raises(ValueError, match=r"texts\[1\]: it has more tokens"):
        embedder.encode([full, full + "."], long="error")
