"""Each setting of config.json that changes answers is obeyed, or refused by its name."""

import json

import numpy as np
import pytest
import tiny_checkpoints as tiny
from tiny_checkpoints import SENTENCES, TEXTS

import sequenceprocessing as sp
from sequenceprocessing._checkpoints.architectures.deberta import logarithmic

LOCAL, GLOBAL = "sliding_attention", "full_attention"
BASES = {LOCAL: {"rope_type": "default", "rope_theta": 7.0}, GLOBAL: {"rope_theta": 90.0}}
BIASES = {f"{part}_bias": True for part in ("norm", "attention", "mlp", "classifier")}
ODD = [
    ("modernbert", {**BIASES, "norm_eps": 0.1, "hidden_activation": "silu", "local_attention": 7}),
    ("modernbert", {"classifier_pooling": "cls", "classifier_activation": "silu"}),
    ("modernbert", {"layer_types": [LOCAL, GLOBAL], "rope_parameters": BASES}),
    ("deberta-v2", {"share_att_key": False, "norm_rel_ebd": "none", "type_vocab_size": 2}),
    ("deberta-v2", {"pos_att_type": ["c2p"], "position_buckets": -1, "max_relative_positions": 9}),
    ("deberta-v2", {"pos_att_type": "p2c", "position_buckets": 11, "max_relative_positions": 40}),
    ("deberta-v2", {"relative_attention": False, "position_biased_input": True}),
    ("deberta-v2", {"conv_kernel_size": 3, "conv_act": "gelu", "embedding_size": 12}),
    ("deberta-v2", {"conv_kernel_size": 5, "num_hidden_layers": 1, "pooler_hidden_act": "tanh"}),
    ("electra", {"embedding_size": 16}),
    ("nomic_bert", {"head_dim": 6, "hidden_act": "gelu", "rope_parameters": BASES[LOCAL]}),
    ("nomic_bert", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 50}}),
    ("qwen3", {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1}),
    ("qwen3", {"is_causal": False, "attention_bias": True, "rms_norm_eps": 0.1}),
    ("qwen3", {"hidden_act": "relu", "rope_parameters": BASES[LOCAL]}),
    ("gemma3_text", {"use_bidirectional_attention": False, "attention_bias": True}),
    ("gemma3_text", {"layer_types": [GLOBAL, LOCAL], "rope_parameters": BASES}),
]


def rewrite(folder, *dropped, **settings):
    config = json.loads((folder / "config.json").read_text())
    kept = {key: value for key, value in config.items() if key not in dropped}
    (folder / "config.json").write_text(json.dumps({**kept, **settings}))


def assert_same_vectors(folder, reference=None):
    embedder = sp.Embedder(folder)
    expected = tiny.their_vectors(reference or folder, SENTENCES)
    np.testing.assert_allclose(embedder.encode(SENTENCES), expected, rtol=0, atol=2e-5)
    return embedder


@pytest.mark.parametrize(("family", "settings"), ODD)
def test_odd_settings(family, settings, tmp_path):
    folder = tiny.write(tmp_path, family, TEXTS, ["a", "b"], **json.loads(json.dumps(settings)))
    seconds = [text or "to" for text in SENTENCES[::-1]]
    reranker = sp.Reranker(folder)
    scores = reranker.predict(zip(SENTENCES, seconds))
    expected = tiny.their_logits(folder, SENTENCES, seconds)
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-4)
    np.testing.assert_array_equal(scores[1:2], reranker.predict([(SENTENCES[1], seconds[1])]))


# As transformers 4 wrote them for the popular checkpoints, but for the sizes.
PUBLISHED = {
    "ModernBERT, gte-modernbert and Granite": (
        "modernbert",
        {"global_rope_theta": 80000.0, "local_rope_theta": 10000.0, "layer_norm_eps": 1e-5},
        {"position_embedding_type": "absolute", "reference_compile": False},
    ),
    "Ettin and mmBERT": (
        "modernbert",
        {"global_rope_theta": 160000, "local_rope_theta": 160000, "global_attn_every_n_layers": 3},
        {"position_embedding_type": "sans_pos", "is_causal": False, "causal_mask": False},
    ),
    "DeBERTa-v3": (
        "deberta-v2",
        {"pos_att_type": "p2c|c2p", "max_relative_positions": -1, "type_vocab_size": 0},
        {"pooler_dropout": 0, "pooler_hidden_act": "gelu", "legacy": True},
    ),
    "EmbeddingGemma": (
        "gemma3_text",
        {"rope_theta": 1e6, "rope_local_base_freq": 100.0, "rope_scaling": None},
        {"layer_types": [LOCAL, GLOBAL], "attn_logit_softcapping": None, "use_cache": True},
    ),
    "Gemma 3": ("gemma3_text", {"sliding_window_pattern": 2}, {"final_logit_softcapping": 30.0}),
    "Qwen3-Embedding": (
        "qwen3",
        {"rope_theta": 1000000, "rope_scaling": None, "sliding_window": None, "pad_token_id": None},
        {"architectures": ["Qwen3ForCausalLM"], "use_sliding_window": False},
    ),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_settings_of_published_checkpoints(name, tmp_path):
    family, first, second = PUBLISHED[name]
    tiny.write(tmp_path, family)
    rewrite(tmp_path, "rope_parameters", "layer_types", **first, **second)
    pooling = "lasttoken" if family == "qwen3" else "mean_tokens"
    tiny.add_modules(tmp_path, "Normalize", **{f"pooling_mode_{pooling}": True})
    assert_same_vectors(tmp_path)


def test_a_null_local_base_is_the_global_one(tmp_path):
    for name, local in (("null", None), ("same", 50.0)):
        tiny.write(tmp_path / name, "modernbert")
        rewrite(tmp_path / name, "rope_parameters", global_rope_theta=50.0, local_rope_theta=local)
    assert_same_vectors(tmp_path / "null", tmp_path / "same")


def test_embedding_gemma_has_two_dense_layers(tmp_path):
    library = tiny.peer("sentence_transformers")
    model = library.SentenceTransformer(tiny.write(tmp_path / "bare", "gemma3_text"), device="cpu")
    identity = tiny.peer("torch").nn.Identity()
    modules = tiny.peer("sentence_transformers.sentence_transformer.modules")
    for sizes in ((16, 40), (40, 16)):
        model.append(modules.Dense(*sizes, bias=False, activation_function=identity))
    model.append(modules.Normalize()).save(str(tmp_path / "whole"))
    assert_same_vectors(tmp_path / "whole")


def test_qwen_with_no_closing_token_and_no_text(tmp_path):
    folder = tiny.write(tmp_path, "qwen3", TEXTS, ["a", "b"])
    tiny.edit(tmp_path / "tokenizer.json", post_processor=None)
    texts = ["the room", "<pad><pad>", "we <pad> left<pad>"]
    classifier = sp.Classifier.from_pretrained(folder)
    found = classifier.predict_proba([*texts, ""])
    tiny.assert_same_logits(found[:-1], tiny.their_logits(folder, texts), 1e-4)
    assert found[-1].tolist() == classifier.predict_proba([""])[0].tolist() == [0.5, 0.5]


def test_nomic_as_its_own_code_wrote_it(tmp_path):
    rope = {"rope_type": "default", "rope_theta": 30.0}
    for name in ("original", "converted"):
        tiny.write(tmp_path / name, "nomic_bert", layer_norm_eps=0.01, rope_parameters=rope)
    tiny.edit(tmp_path / "converted" / "tokenizer_config.json", model_max_length=64)
    config = {
        "model_type": "nomic_bert",
        "architectures": ["NomicBertModel"],
        "auto_map": {
            "AutoModel": "nomic-ai/nomic-bert-2048--modeling_hf_nomic_bert.NomicBertModel"
        },
        "vocab_size": json.loads((tmp_path / "original" / "config.json").read_text())["vocab_size"],
        **{"n_embd": 16, "n_head": 2, "n_inner": 24, "n_layer": 2, "layer_norm_epsilon": 0.01},
        **{"n_positions": 8192, "max_trained_positions": 64, "rotary_scaling_factor": 2},
        **{"rotary_emb_base": 30, "rotary_emb_fraction": 1.0, "rotary_emb_interleaved": False},
        **{"qkv_proj_bias": False, "mlp_fc1_bias": False, "mlp_fc2_bias": False, "prenorm": False},
        **{"activation_function": "swiglu", "causal": False, "use_flash_attn": True},
    }
    (tmp_path / "original" / "config.json").write_text(json.dumps(config))
    embedder = assert_same_vectors(tmp_path / "original", tmp_path / "converted")
    embedder.save_pretrained(tmp_path / "exported")
    assert "auto_map" not in json.loads((tmp_path / "exported" / "config.json").read_text())
    assert_same_vectors(tmp_path / "original", tmp_path / "exported")


@pytest.mark.parametrize(("buckets", "reach"), [(256, 512), (256, 1024), (64, 640), (11, 40)])
def test_buckets_part_where_those_of_transformers_do(buckets, reach, torch):
    theirs = tiny.peer("transformers.models.deberta_v2.modeling_deberta_v2")
    offsets = np.arange(-2 * reach, 2 * reach)
    expected = theirs.make_log_bucket_position(torch.from_numpy(offsets), buckets, reach)
    np.testing.assert_array_equal(logarithmic(offsets, buckets, reach - 1), expected)


def test_far_positions_are_as_accurate_as_near_ones(tmp_path, torch):
    """A local layer sees only distances, so a repeated phrase has the same tags all the way."""
    options = {"positions": 8192, "layer_types": [LOCAL, LOCAL]}
    folder = tiny.write(tmp_path, "modernbert", tiny.TOKENS, ["O", "B-X"], **options)
    (found,) = sp.Tagger.from_pretrained(folder).predict_proba([tiny.WORDS * 800])
    np.testing.assert_allclose(found[-40:-20], found[20:40], rtol=0, atol=2e-6)


REFUSED = [
    ("modernbert", {"rope_scaling": {"rope_type": "yarn", "factor": 4.0}}, "rope_type.*'yarn'"),
    ("modernbert", {"rope_parameters": {LOCAL: {"type": "linear"}}}, "rope_type.*'linear'"),
    ("modernbert", {"layer_types": [LOCAL]}, "layer_types: expected one for each of 2"),
    ("modernbert", {"layer_types": [LOCAL, "chunked_attention"]}, "layer_types.*chunked"),
    ("modernbert", {"is_causal": True}, "is_causal"),
    ("modernbert", {"classifier_pooling": "max"}, "classifier_pooling"),
    ("deberta-v2", {"conv_groups": 2}, "conv_groups"),
    ("deberta-v2", {"conv_kernel_size": 2}, "conv_kernel_size"),
    ("deberta-v2", {"pos_att_type": "c2p|p2p"}, "pos_att_type.*p2p"),
    ("deberta-v2", {"position_buckets": 1}, "position_buckets"),
    ("deberta-v2", {"max_position_embeddings": 10**12}, "max_position_embeddings"),
    ("deberta-v2", {"pooler_hidden_act": "gelu_new"}, "pooler_hidden_act"),
    ("nomic_bert", {"moe_every_n_layers": 2}, "moe_every_n_layers"),
    ("nomic_bert", {"rotary_emb_fraction": 0.5}, "rotary_emb_fraction"),
    ("nomic_bert", {"activation_function": "gelu"}, "activation_function"),
    ("nomic_bert", {"auto_map": {"AutoModel": "modeling.Other"}}, "auto_map"),
    ("qwen3", {"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
    ("qwen3", {"num_key_value_heads": 3}, "num_key_value_heads"),
    ("gemma3_text", {"attn_logit_softcapping": 50.0}, "attn_logit_softcapping"),
]


@pytest.mark.parametrize(("family", "settings", "cause"), REFUSED)
def test_refusals(family, settings, cause, tmp_path):
    tiny.write(tmp_path, family, TEXTS, ["a", "b"])
    rewrite(tmp_path, **settings)
    with pytest.raises(ValueError, match=f"config.json: .*{cause}"):
        sp.Classifier.from_pretrained(tmp_path)
