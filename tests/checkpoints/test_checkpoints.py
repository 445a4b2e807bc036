"""Checkpoints as they are really saved give the peers' answers, or an error that says why not."""

import json

import numpy as np
import pytest
import tiny_checkpoints as tiny
from safetensors.numpy import load_file, save_file
from tiny_checkpoints import SENTENCES, TEXTS, TOKENS, add_modules, edit

import sequenceprocessing as sp


@pytest.fixture
def folder(tmp_path):
    tiny.write(tmp_path)
    return tmp_path


def assert_as_theirs(folder, texts=SENTENCES, ours=None, **options):
    vectors = sp.Embedder(folder).encode(texts, **(ours or {}))
    expected = tiny.their_vectors(folder, texts, **options)
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, expected, rtol=0, atol=2e-5)
    return vectors


def rewrite(folder, change):
    path = folder / "model.safetensors"
    save_file(change(load_file(path)), path, {"format": "pt"})


def test_prefix_and_older_names(folder):
    expected = sp.Embedder(folder).encode(SENTENCES)

    def older(name):
        return "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")

    extra = {"bert.embeddings.position_ids": np.arange(9)[None], "cls.predictions.bias": np.ones(3)}
    rewrite(folder, lambda tensors: {older(name): t for name, t in tensors.items()} | extra)
    np.testing.assert_array_equal(assert_as_theirs(folder), expected)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_shards_of_each_type(tmp_path, torch, dtype):
    model = tiny.their_model(tiny.write(tmp_path, head=TEXTS), TEXTS).to(getattr(torch, dtype))
    (tmp_path / "model.safetensors").unlink()
    model.save_pretrained(tmp_path, max_shard_size="8KB")
    assert len(list(tmp_path.glob("model-*.safetensors"))) > 1
    ours = sp.Classifier.from_pretrained(tmp_path).predict_proba(SENTENCES)
    tiny.assert_same_logits(ours, tiny.their_logits(tmp_path, SENTENCES), 1e-4)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("bert", {}),
        ("bert", {"do_lower_case": False}),
        ("bert", {"strip_accents": False}),
        ("distilbert", {}),
        ("mpnet", {}),
        ("roberta", {}),
    ],
)
def test_bare_vocabulary(tmp_path, family, options):
    tiny.write(tmp_path, family, TEXTS)
    whole = tmp_path / "tokenizer.json"
    tiny.peer("tokenizers").Tokenizer.from_file(str(whole)).model.save(str(tmp_path))
    whole.unlink()
    (tmp_path / "tokenizer_config.json").unlink()
    edit(tmp_path / "tokenizer_config.json", model_max_length=64, **options)
    seconds = ["Zoë left"] * len(SENTENCES)
    np.testing.assert_allclose(
        sp.Reranker(tmp_path).predict(zip(SENTENCES, seconds)),
        tiny.their_logits(tmp_path, SENTENCES, seconds),
        rtol=0,
        atol=1e-4,
    )


@pytest.mark.parametrize("is_zip", [True, False])
def test_weights_that_pytorch_pickled(folder, torch, is_zip):
    expected = sp.Embedder(folder).encode(SENTENCES)
    state = tiny.their_model(folder, "").state_dict()
    torch.save(state, folder / "pytorch_model.bin", _use_new_zipfile_serialization=is_zip)
    (folder / "model.safetensors").unlink()
    np.testing.assert_array_equal(sp.Embedder(folder).encode(SENTENCES), expected)


def test_tokenizer_options_outrank_the_tokenizer(folder):
    before = sp.Embedder(folder).encode(SENTENCES)
    edit(folder / "tokenizer_config.json", do_lower_case=False, truncation_side="left")
    cased = assert_as_theirs(folder, [*SENTENCES, "we " * 200 + "left"])
    assert not np.allclose(cased[1], before[1])
    add_modules(folder, pooling_mode="mean")
    edit(folder / "sentence_bert_config.json", do_lower_case=True)
    assert not np.allclose(assert_as_theirs(folder)[1], cased[1])


@pytest.mark.parametrize("activation", ["gelu_new", "relu", "silu"])
def test_activations(tmp_path, activation):
    tiny.write(tmp_path, hidden_act=activation)
    assert_as_theirs(tmp_path)


def test_poolings(folder):
    found = []
    for pooling in [
        {"pooling_mode_mean_tokens": True},
        {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False},
        {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True},
        {"pooling_mode": ["lasttoken", "mean_sqrt_len_tokens", "cls"]},
    ]:
        add_modules(folder, **pooling)
        found.append(assert_as_theirs(folder))
        sp.Embedder(folder).save_pretrained(folder / "out")
        np.testing.assert_array_equal(assert_as_theirs(folder / "out"), found[-1])
    assert [vectors.shape[1] for vectors in found] == [16, 16, 32, 48]
    assert not np.allclose(found[0], found[1], atol=0.01)


def test_dense_layers_prompts_and_a_cut_width(folder):
    peer = tiny.peer("sentence_transformers")
    model = peer.SentenceTransformer(
        str(folder), prompts={"query": "to: ", "document": "we "}, default_prompt_name="document"
    )
    model.append(peer.sentence_transformer.modules.Dense(16, 12))
    model.append(peer.sentence_transformer.modules.Normalize())
    model.truncate_dim = 8
    model.save(str(folder / "in"), create_model_card=False)
    embedder = sp.Embedder(folder / "in")
    assert (embedder.width, embedder.prompts["query"]) == (8, "to: ")
    embedder.save_pretrained(folder / "out")
    for saved in (folder / "in", folder / "out"):
        assert_as_theirs(saved)
        assert_as_theirs(saved, ours={"prompt": "query"}, prompt_name="query")
        assert_as_theirs(saved, ours={"prompt": "bad "}, prompt="bad ")
        assert_as_theirs(saved, ours={"prompt": ""}, prompt="")
        assert_as_theirs(saved, ours={"normalize": True}, normalize_embeddings=True)


def test_padding_and_truncation_in_the_tokenizer_are_ignored(folder):
    expected = sp.Embedder(folder).encode(SENTENCES)
    tokenizer = tiny.peer("tokenizers").Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_padding(length=20)
    tokenizer.enable_truncation(8)
    tokenizer.save(str(folder / "tokenizer.json"))
    np.testing.assert_array_equal(assert_as_theirs(folder), expected)


def test_a_long_text_is_cut_at_max_seq_length(tmp_path):
    tiny.write(tmp_path, positions=512)
    add_modules(tmp_path, pooling_mode="lasttoken")
    edit(tmp_path / "sentence_bert_config.json", max_seq_length=256)
    long, full, short = assert_as_theirs(tmp_path, ["room " * count for count in (300, 254, 253)])
    np.testing.assert_array_equal(long, full)
    assert not np.allclose(long, short)


@pytest.mark.parametrize(
    ("file", "changes", "cause"),
    [
        ("config.json", {"model_type": "longformer"}, "model_type.*longformer"),
        ("config.json", {"position_embedding_type": "relative_key"}, "relative_key"),
        ("config.json", {"hidden_act": "quick_gelu"}, "hidden_act.*quick_gelu"),
        ("config.json", {"is_decoder": True}, "is_decoder"),
        ("config.json", {"auto_map": {"AutoModel": "code.Model"}}, "auto_map"),
        ("config.json", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("config.json", {"num_hidden_layers": 3}, r"encoder\.layer\.2\..* is missing"),
        ("config.json", {"num_hidden_layers": 10**9}, "1000000000 layers"),
        ("config.json", {"num_attention_heads": 3}, "3 heads"),
        ("config.json", {"intermediate_size": 10**12}, r"intermediate\.dense.*expected shape"),
        ("config.json", {"hidden_size": "16"}, "hidden_size: expected an integer"),
        ("tokenizer.json", {"model": 3}, "tokenizer.json"),
        ("1_Pooling/config.json", {"pooling_mode": "weightedmean"}, "weightedmean"),
    ],
)
def test_what_is_not_supported_is_named(folder, file, changes, cause):
    add_modules(folder, pooling_mode="mean")
    edit(folder / file, **changes)
    with pytest.raises(ValueError, match=cause) as caught:
        sp.Embedder(folder)
    assert str(caught.value).startswith(str(folder))
    assert "\n" not in str(caught.value)


def test_unknown_modules_are_named(folder):
    add_modules(folder, "LSTM")
    with pytest.raises(ValueError, match=r"module 2.*LSTM"):
        sp.Embedder(folder)
    (folder / "modules.json").write_text(json.dumps([{"type": "own.Transformer", "path": ""}]))
    with pytest.raises(ValueError, match=r"own\.Transformer"):
        sp.Embedder(folder)


@pytest.mark.parametrize("mode", ["mean", "cls", "max", "lasttoken"])
def test_a_prompt_that_is_not_pooled(folder, mode):
    add_modules(folder, pooling_mode=mode, include_prompt=False)
    assert_as_theirs(folder)
    prompted = assert_as_theirs(folder, ours={"prompt": "to: "}, prompt="to: ")
    sp.Embedder(folder).save_pretrained(folder / "out")
    np.testing.assert_array_equal(
        sp.Embedder(folder / "out").encode(SENTENCES, prompt="to: "), prompted
    )


def test_missing_and_damaged_files_are_named(folder):
    name = "encoder.layer.1.output.dense.bias"
    rewrite(folder, lambda tensors: {own: t for own, t in tensors.items() if own != name})
    with pytest.raises(ValueError, match=f"{name}' is missing"):
        sp.Embedder(folder)
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(ValueError, match=r"model\.safetensors: .*cut short"):
        sp.Embedder(folder)
    weights.rename(folder / "pytorch_model.bin")
    with pytest.raises(ValueError, match=r"pytorch_model\.bin: "):
        sp.Embedder(folder)
    (folder / "tokenizer.json").unlink()
    with pytest.raises(ValueError, match=r"no vocab\.txt"):
        sp.Embedder(folder)
    (folder / "config.json").write_text("{")
    with pytest.raises(ValueError, match=r"config\.json is not JSON"):
        sp.Embedder(folder)


def test_the_wrong_head_is_named(folder):
    with pytest.raises(ValueError, match=r"got a BertModel.*Tagger\(pretrained=name\)"):
        sp.Tagger.from_pretrained(folder)
    tiny.write(folder, head=TOKENS)
    with pytest.raises(ValueError, match=f"expected a Bert{TEXTS}, got a Bert{TOKENS}"):
        sp.Classifier.from_pretrained(folder)
    with pytest.raises(ValueError, match=f"{TEXTS}, so it has no head to score with"):
        sp.Reranker(folder).predict([("we", "left")])
    tiny.write(folder, head=TEXTS, labels=["score"])
    with pytest.raises(ValueError, match="Reranker"):
        sp.Classifier.from_pretrained(folder)
