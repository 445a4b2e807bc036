"""Every setting in the files of a checkpoint is obeyed as its library obeys it, or refused."""

import json
import pickle

import numpy as np
import pytest
import tiny_checkpoints as tiny
from raw_texts import raw_texts
from safetensors.numpy import load_file, save_file
from tiny_checkpoints import SENTENCES, TEXTS, add_modules, edit

import sequenceprocessing as sp

ENCODER = "sentence_bert_config.json"
TOKENIZER = "tokenizer_config.json"
CUT_LEFT = {"direction": "Left", "max_length": 9, "strategy": "LongestFirst", "stride": 0}
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
NEW_TOKEN = {"content": "left Oslo", "normalized": False, "special": False}
# Each is a file, and entries for it.
CHOICES = [
    (TOKENIZER, {"do_lower_case": False}),
    (TOKENIZER, {"strip_accents": False}),
    (TOKENIZER, {"tokenize_chinese_chars": False}),
    (TOKENIZER, {"add_prefix_space": True}),
    (TOKENIZER, {"add_prefix_space": False}),
    (TOKENIZER, {"split_by_punct": True}),
    (TOKENIZER, {"split_special_tokens": True}),
    (TOKENIZER, {"truncation_side": "left"}),
    (TOKENIZER, {"model_max_length": 17}),
    (TOKENIZER, {"extra_special_tokens": ["room"]}),
    ("tokenizer.json", {"truncation": CUT_LEFT}),
    (ENCODER, {"max_seq_length": 23}),
    (ENCODER, {"do_lower_case": True}),
    (ENCODER, {"tokenizer_args": {"model_max_length": 12}}),
    (ENCODER, {"processor_kwargs": {"truncation_side": "left", "do_lower_case": False}}),
    (ENCODER, {"config_args": {"hidden_act": "relu"}}),
    ("sentence_roberta_config.json", {"max_seq_length": 14}),
    ("1_Pooling/config.json", {"include_prompt": False}),
    ("config_sentence_transformers.json", {"prompts": {"a": "to "}, "default_prompt_name": "a"}),
    ("config_sentence_transformers.json", {"truncate_dim": 5}),
]


@pytest.fixture
def folder(tmp_path):
    tiny.write(tmp_path, vocab_size=200)
    add_modules(tmp_path, pooling_mode="mean")
    return tmp_path


def assert_as_theirs(folder, texts):
    """Also after each way of saving it."""
    expected = tiny.their_vectors(folder, texts)
    embedder = sp.Embedder(folder)
    embedder.save_pretrained(folder / "out")
    copies = [embedder, pickle.loads(pickle.dumps(embedder)), sp.Embedder(folder / "out")]
    for found in [
        *(own.encode(texts) for own in copies),
        tiny.their_vectors(folder / "out", texts),
    ]:
        np.testing.assert_allclose(found, expected, rtol=0, atol=3e-5)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "deberta-v2"])
def test_generated_configs(tmp_path, family, seed):
    rng = np.random.default_rng([seed, len(family)])
    tiny.write(tmp_path, family, vocab_size=400)
    add_modules(tmp_path, pooling_mode="mean")
    for place in rng.choice(len(CHOICES), 6, replace=False):
        edit(tmp_path / CHOICES[place][0], **CHOICES[place][1])
    assert_as_theirs(tmp_path, [*SENTENCES, *raw_texts(rng, 20)])


def test_a_tokenizer_with_metaspace_alone(tmp_path):
    tiny.write(tmp_path, "xlm-roberta")
    edit(tmp_path / "tokenizer.json", pre_tokenizer=METASPACE)
    assert_as_theirs(tmp_path, ["the room was ", " we  left\n"])


@pytest.mark.parametrize(
    ("file", "entries"),
    [
        ("tokenizer.json", {"truncation": CUT_LEFT}),
        (TOKENIZER, {"split_special_tokens": True}),
        (TOKENIZER, {"added_tokens_decoder": {"145": NEW_TOKEN}}),
        ("added_tokens.json", {"left oslo": 145}),
        ("sentence_xlnet_config.json", {"max_seq_length": 14}),
    ],
)
def test_settings_that_change_the_tokens(folder, file, entries):
    texts = [*SENTENCES, "we " * 200 + "left"]
    before = sp.Embedder(folder).encode(texts)
    edit(folder / file, **entries)
    assert_as_theirs(folder, texts)
    assert not np.allclose(sp.Embedder(folder).encode(texts), before)


@pytest.mark.parametrize(
    ("entries", "name"),
    [
        (
            {"modality_config": {"text": {"method": "f", "method_output_name": "x"}}},
            "modality_config",
        ),
        ({"transformer_task": "fill-mask"}, "transformer_task"),
        ({"model_args": {"load_in_4bit": True}}, "load_in_4bit"),
        ({"query_expansion": {"length": 32}}, "query_expansion"),
        ({"config_kwargs": {"is_decoder": True}}, "is_decoder"),
    ],
)
def test_what_we_cannot_obey_is_named(folder, entries, name):
    edit(folder / ENCODER, **entries)
    with pytest.raises(ValueError, match=name):
        sp.Embedder(folder)


@pytest.mark.parametrize(
    "file", [ENCODER, "config_sentence_transformers.json", "1_Pooling/config.json"]
)
def test_an_unknown_key_gets_a_warning(folder, file):
    edit(folder / file, novelty=1)
    with pytest.warns(UserWarning, match=f"{file}: 'novelty' is unknown"):
        sp.Embedder(folder)


def test_a_pair_has_no_types_if_the_tokenizer_gives_none(tmp_path):
    tiny.write(tmp_path, head=TEXTS, labels=["score"])
    edit(tmp_path / TOKENIZER, model_input_names=["input_ids", "attention_mask"])
    found = sp.Reranker(tmp_path).predict([("we left", "the room")])
    np.testing.assert_allclose(
        found, tiny.their_logits(tmp_path, ["we left"], ["the room"])[0], atol=1e-4
    )


def test_the_dropout_of_a_head(tmp_path):
    def loss(**options):
        tiny.write(tmp_path, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0, **options)
        return sp.Classifier(pretrained=tmp_path).fit(["we", "left"], [0, 1], epochs=1).history_

    assert loss() == loss(classifier_dropout=0.0) != loss(classifier_dropout=0.5)


def test_query_and_document_are_always_names(folder):
    embedder = sp.Embedder(folder)
    for name in ("query", "document"):
        np.testing.assert_array_equal(embedder.encode("the", prompt=name), embedder.encode("the"))


def test_a_prompt_must_leave_room(folder):
    for texts in ("we", ["we", "left"]):
        with pytest.raises(ValueError, match="prompt: it fills all 126 tokens"):
            sp.Embedder(folder).encode(texts, prompt="room " * 126)
    assert np.ptp(sp.Embedder(folder).encode(["we", "left"], prompt="room " * 125), axis=0).any()


def test_another_similarity_gets_a_warning(folder):
    edit(folder / "config_sentence_transformers.json", similarity_fn_name="dot")
    with pytest.warns(UserWarning, match="similarity_fn_name='dot'"):
        sp.Embedder(folder).similarity("we", "left")


def test_the_layer_norm_module(folder, torch):
    peer = tiny.peer("sentence_transformers")
    model = peer.SentenceTransformer(str(folder))
    model.append(peer.sentence_transformer.modules.LayerNorm(16))
    with torch.no_grad():
        for weight in model[-1].parameters():
            weight.normal_()
    model.save(str(folder / "in"), create_model_card=False)
    assert_as_theirs(folder / "in", SENTENCES)


@pytest.mark.parametrize("cell", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("name", ["classifier.bias", "bert.encoder.layer.1.output.dense.weight"])
def test_a_weight_that_is_not_finite_is_refused(tmp_path, name, cell):
    tiny.write(tmp_path, head=TEXTS)
    tensors = load_file(tmp_path / "model.safetensors")
    tensors[name].flat[-1] = cell
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match=f"{name.removeprefix('bert.')}' holds .* NaN or infinite"):
        sp.Classifier.from_pretrained(tmp_path, precision="int8")


def test_a_sparse_encoder_is_refused(folder):
    (folder / "config_sentence_transformers.json").write_text(
        json.dumps({"model_type": "SparseEncoder"})
    )
    with pytest.raises(ValueError, match="SparseEncoder"):
        sp.Embedder(folder)
