"""ModernBERT and DeBERTa beside ONNX Runtime, OpenVINO and PyTorch.

A smoke run has small random models in their place, so that it downloads neither.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers

import sequenceprocessing as sp

from . import architecture_peers as peers
from . import timing
from .encoder_peers import CONVERTED, MINILM
from .encoders import cosines, questions, sentences, short_texts
from .timing import Result, alternate, check, ratio

MODERNBERT = "answerdotai/ModernBERT-base"
DEBERTA_V3_SMALL = {
    "vocab_size": 128100,
    "hidden_size": 768,
    "num_hidden_layers": 6,
    "num_attention_heads": 12,
    "intermediate_size": 3072,
    "relative_attention": True,
    "position_buckets": 256,
    "pos_att_type": "p2c|c2p",
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
}
SMALL = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 30522}


def random_model(name: str, config: Any) -> str:
    """Its folder. It has MiniLM's tokenizer."""
    folder = CONVERTED / name
    if not (folder / "tokenizer.json").exists():
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
        limit = config.max_position_embeddings
        tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM, model_max_length=limit)
        tokenizer.save_pretrained(folder)
    return str(folder)


def modernbert_model() -> str:
    if not timing.smoke:
        return MODERNBERT
    tokens = dict.fromkeys((f"{role}_token_id" for role in ("pad", "bos", "eos", "cls", "sep")), 0)
    return random_model("modernbert-smoke", transformers.ModernBertConfig(**SMALL, **tokens))


def long_text(model: str, count: int) -> str:
    """Of so many tokens, with the two around it."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model).backend_tokenizer
    tokenizer.no_truncation()
    text = " ".join(questions()[::7])
    return text[: tokenizer.encode(text).offsets[count - 2][1]]


def embedding(
    row: str, title: str, model: str, tokens: int, precisions: Sequence[str], names: Sequence[str]
) -> Iterator[Result]:
    """int8 meets the fastest peer in any precision, however far that one strays."""
    encoders = {("", p): sp.Embedder(model, precision=p).encode for p in precisions}
    encoders |= peers.encoders(model, *names)
    workloads = {
        "64 short texts": short_texts()[::4],
        f"a text of {tokens:,} tokens": [long_text(model, tokens)],
    }
    for workload, texts in workloads.items():
        runs = {key: lambda run=run, texts=texts: run(texts) for key, run in encoders.items()}
        vectors = {key: run() for key, run in runs.items()}
        reference = vectors["PyTorch", "float32"]
        for (_, precision), found in vectors.items():
            if precision == "float32":
                check(found, reference, 2e-4)
        likeness = {key: cosines(found, reference).mean() for key, found in vectors.items()}
        if likeness["", "int8"] < 0.99:
            raise AssertionError("ours in int8 strays from the reference")

        times = alternate(runs, rounds=5)
        for precision in precisions:
            rivals = [key for key in times if key[0] and precision in (key[1], "int8")]
            named = {" ".join(key): times[key] for key in rivals}
            result = ratio(row, f"{title}, {workload}, {precision}", times["", precision], named)
            notes = (
                f"{' '.join(key).strip()} {np.median(times[key]) * 1e3:,.0f} ms"
                + ("" if key[1] == "float32" else f" (cosine {likeness[key]:.4f})")
                for key in [("", precision), *rivals]
            )
            yield result._replace(note="ours in " + ", ".join(notes))


def modernbert(_scale: int) -> Iterator[Result]:
    names = ("ONNX Runtime", "OpenVINO", "PyTorch")
    model = modernbert_model()
    return embedding("modernbert", "ModernBERT-base", model, 2048, ("int8", "float32"), names)


def deberta(_scale: int) -> Iterator[Result]:
    sizes, name = (SMALL, "deberta-smoke") if timing.smoke else ({}, "deberta-v3-small-random")
    model = random_model(name, transformers.DebertaV2Config(**{**DEBERTA_V3_SMALL, **sizes}))
    title = "DeBERTa-v3-small's shape"
    return embedding("deberta", title, model, 512, ("int8",), ("ONNX Runtime", "PyTorch"))


def token_vectors(model: str, texts: list[str], precision: str) -> Any:
    """What an embedder pools, which no public call gives."""
    network = sp.Embedder(model)._network
    batches = [network.featurizer.collate(network.featurizer.encode([text])) for text in texts]
    states = network.outputs["vector"]
    while states.shape[0] != "tokens":
        states = states.inputs[0]
    program = network.graph.compile(states, precision=precision)
    return np.concatenate([program.run(batch) for batch in batches])


def fidelity() -> Iterator[str]:
    model = modernbert_model()
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    corpora = {
        "short questions": short_texts()[::4],
        "sentences from the web": [" ".join(words) for words in sentences(64)],
        "one long text": [long_text(model, 512)],
    }
    texts = [text for own in corpora.values() for text in own]
    found = cosines(*(token_vectors(model, texts, p) for p in ("int8", "float32")))
    sizes = [sum(map(len, tokenizer(own)["input_ids"])) for own in corpora.values()]
    parts = dict(zip(corpora, np.split(found, np.cumsum(sizes)[:-1])))
    for name, own in {"all texts": found, **parts}.items():
        yield (
            f"ModernBERT-base, int8, {name}: over {len(own):,} tokens, the cosine to float32 has a "
            f"mean of {own.mean():.5f} and a median of {np.median(own):.5f}; "
            f"{np.mean(own < 0.9):.2%} are under 0.9"
        )
