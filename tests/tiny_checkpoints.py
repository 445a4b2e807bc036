"""Tiny checkpoints with random weights, written by transformers, which is then the reference."""

import json
import string

import numpy as np
import pytest

FAMILIES = {
    "bert": "Bert",
    "distilbert": "DistilBert",
    "roberta": "Roberta",
    "xlm-roberta": "XLMRoberta",
    "mpnet": "MPNet",
    "camembert": "Camembert",
    "electra": "Electra",
    "modernbert": "ModernBert",
    "deberta-v2": "DebertaV2",
    "nomic_bert": "NomicBert",
    "qwen3": "Qwen3",
    "gemma3_text": "Gemma3Text",
}
# What brings each family's own parts into play at a tiny size.
SETTINGS = {
    "electra": {"embedding_size": 12},
    "modernbert": {
        "local_attention": 10,
        "global_attn_every_n_layers": 2,
        "classifier_pooling": "mean",
        **{"pad_token_id": 1, "cls_token_id": 0, "bos_token_id": 0},
        **{"sep_token_id": 2, "eos_token_id": 2},
    },
    "deberta-v2": {
        "relative_attention": True,
        "position_biased_input": False,
        "pos_att_type": "p2c|c2p",
        "position_buckets": 16,
        "share_att_key": True,
        "norm_rel_ebd": "layer_norm",
    },
    "qwen3": {
        "head_dim": 12,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "pad_token_id": 1,
    },
    "gemma3_text": {
        "head_dim": 12,
        "num_key_value_heads": 1,
        "query_pre_attn_scalar": 20,
        "sliding_window": 10,
        "sliding_window_pattern": 2,
        "use_bidirectional_attention": True,
        "pad_token_id": 1,
    },
}
TOKENS, TEXTS = "ForTokenClassification", "ForSequenceClassification"
WORDS = ["the", "room", "was", "good", "bad", "we", "left", "oslo", "to", "zoe"]
LETTERS = string.ascii_letters + string.digits + ".,!?:"
SENTENCES = [
    "the room was good",
    "We left Oslo, to Zoë's!",
    "",
    "bad",
    "a <pad> or [PAD] in the text 😀",
    "so long " * 60,
]


def has_head(family, head):
    """Whether transformers has that class."""
    return hasattr(peer(), FAMILIES[family] + head)


def peer(name="transformers"):
    for needed in ("torch", "tokenizers", "huggingface_hub"):
        pytest.importorskip(needed)
    return pytest.importorskip(name)


def _numbered(tokens):
    return {token: number for number, token in enumerate(dict.fromkeys(tokens))}


def _as_saved(like, single, pair):
    """A tokenizer that is only its file, with the pieces of the family that it is `like`."""
    tokenizer = _tokenizer(like).backend_tokenizer
    special = [(token, tokenizer.token_to_id(token)) for token in ("<s>", "<pad>", "</s>")]
    processors = peer("tokenizers").processors
    tokenizer.post_processor = processors.TemplateProcessing(single, pair, special)
    return peer().PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token="<pad>",
        unk_token="<unk>",
        model_input_names=["input_ids", "attention_mask"],
    )


def _tokenizer(family):
    transformers = peer()
    if family == "modernbert":
        return _as_saved("roberta", "<s> $A </s>", "<s> $A </s> $B </s>")
    if family == "qwen3":  # Qwen3-Embedding ends each text with its padding token
        return _as_saved("roberta", "$A <pad>", "$A $B <pad>")
    if family == "gemma3_text":
        return _as_saved("xlm-roberta", "<s> $A </s>", "<s> $A </s> <s> $B </s>")
    family = {"camembert": "xlm-roberta", "electra": "bert", "nomic_bert": "bert"}.get(
        family, family
    )
    pieces = [*WORDS, *LETTERS, *(f"##{letter}" for letter in LETTERS)]
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    kind = getattr(transformers, f"{FAMILIES[family]}Tokenizer")
    if family == "mpnet":
        return kind(vocab=_numbered([*special, "[UNK]", *pieces]))
    if family == "roberta":
        alphabet = sorted(peer("tokenizers").pre_tokenizers.ByteLevel.alphabet())
        words = ["Ġ" + word for word in WORDS]
        merges = list(dict.fromkeys((w[:i], w[i]) for w in words for i in range(1, len(w))))
        return kind(vocab=_numbered([*special, *alphabet, *map("".join, merges)]), merges=merges)
    if family in ("xlm-roberta", "deberta-v2"):
        if family == "deberta-v2":
            special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        tokens = [*special, "▁", *("▁" + word for word in WORDS), *LETTERS]
        return kind(vocab=[(token, -1.0) for token in tokens])
    return kind(vocab=_numbered(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces]))


def write_model(folder, title, head, **options):
    """Writes a config and weights, whose every bias and gain matters."""
    transformers, torch = peer(), peer("torch")
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes["hidden_dim" if title == "DistilBert" else "intermediate_size"] = 24
    config = getattr(transformers, f"{title}Config")(**{**sizes, **options})
    torch.manual_seed(0)
    model = getattr(transformers, title + head)(config)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            is_gain = weight.ndim == 1 and name.endswith("weight")
            weight.normal_(float(is_gain), 0.1 if weight.ndim == 1 else 0.3)
    model.save_pretrained(folder)


def write(folder, family="bert", head="Model", labels=None, positions=130, **options):
    """Writes a whole checkpoint, and returns the folder's name."""
    tokenizer = _tokenizer(family)
    if labels:
        options["id2label"] = dict(enumerate(labels))
    sizes = {"vocab_size": len(tokenizer), "max_position_embeddings": positions}
    write_model(folder, FAMILIES[family], head, **{**sizes, **SETTINGS.get(family, {}), **options})
    tokenizer.model_max_length = positions - 2
    tokenizer.save_pretrained(folder)
    return str(folder)


def edit(path, **changes):
    """Sets entries of a JSON file, which need not exist."""
    path.parent.mkdir(exist_ok=True)
    before = json.loads(path.read_text("utf-8")) if path.exists() else {}
    path.write_text(json.dumps({**before, **changes}), "utf-8")


def add_modules(folder, *after, **pooling):
    """Makes a checkpoint one of sentence-transformers: pooling, and the modules `after` it."""
    kinds = ["Transformer", "Pooling", *after]
    modules = [
        {
            "idx": i,
            "name": str(i),
            "path": f"{i}_{kind}" if i else "",
            "type": f"sentence_transformers.models.{kind}",
        }
        for i, kind in enumerate(kinds)
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "1_Pooling" / "config.json").unlink(missing_ok=True)
    edit(folder / "1_Pooling" / "config.json", word_embedding_dimension=16, **pooling)


def their_vectors(folder, texts, **options):
    model = peer("sentence_transformers").SentenceTransformer(str(folder), device="cpu")
    return model.encode(texts, **options)


def their_model(folder, head):
    transformers = peer()
    kind = getattr(transformers, "AutoModel" + head)
    model, report = kind.from_pretrained(folder, dtype="float32", output_loading_info=True)
    assert not report["missing_keys"]
    return model.eval()


def their_logits(folder, *texts):
    """For texts, or for the first and the second texts of pairs."""
    tokenizer = peer().AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer(*map(list, texts), padding=True, truncation=True, return_tensors="pt")
    return their_model(folder, TEXTS)(**inputs).logits.detach().numpy()


def their_tokenizer(folder, **options):
    tokenizer = peer().AutoTokenizer.from_pretrained(folder, **options)
    splitter = tokenizer.backend_tokenizer.pre_tokenizer
    if options.get("add_prefix_space") and hasattr(splitter, "add_prefix_space"):
        splitter.add_prefix_space = True  # a tokenizer that is only its file ignores the option
    return tokenizer


def their_word_logits(folder, sentences, **options):
    """For each sentence, the logits of each word's first piece."""
    tokenizer = their_tokenizer(folder, **options)
    inputs = tokenizer(sentences, is_split_into_words=True, padding=True, return_tensors="pt")
    logits = their_model(folder, TOKENS)(**inputs).logits.detach().numpy()
    return [
        logits[i, [inputs.word_ids(i).index(word) for word in range(len(words))]]
        for i, words in enumerate(sentences)
    ]


def assert_same_logits(probabilities, logits, tolerance=1e-3):
    """Probabilities show logits up to a constant in each row."""
    ours = np.log(probabilities)
    np.testing.assert_allclose(
        ours - ours.mean(-1, keepdims=True),
        logits - logits.mean(-1, keepdims=True),
        rtol=0,
        atol=tolerance,
    )
