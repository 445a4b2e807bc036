"""SmolLM2-135M, as examples/generate.py builds it, against llama.cpp at Q8_0."""

from __future__ import annotations

import importlib.util
import json
import runpy
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import sequenceprocessing as sp

from .timing import Result, compare

ROOT = Path(__file__).resolve().parent.parent
example = SimpleNamespace(**runpy.run_path(str(ROOT / "examples" / "generate.py")))

PROMPT = 256
MORE = 64
GGUF_NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.out_proj": "attn_output",
    **{f"self_attn.{part}_proj_": f"attn_{part}." for part in "qkv"},
    **{f"mlp.{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
}


def write_gguf(folder: Path, path: Path) -> None:
    """What llama.cpp's own converter writes for this model at Q8_0."""
    import gguf

    config = json.loads((folder / "config.json").read_text("utf-8"))
    tokenizer = json.loads((folder / "tokenizer.json").read_text("utf-8"))["model"]
    head = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(tokenizer["vocab"], key=tokenizer["vocab"].get))
    writer.add_token_merges(tokenizer["merges"])
    for name, weight in example.read_weights(folder):
        for ours, theirs in GGUF_NAMES.items():
            name = name.replace(ours, theirs)
        if "attn_q" in name or "attn_k" in name:  # its rotary pairs are neighbours
            weight = weight.reshape(-1, 2, head // 2, weight.shape[1]).swapaxes(1, 2)
            weight = weight.reshape(-1, weight.shape[-1])
        kind = gguf.GGMLQuantizationType["Q8_0" if weight.ndim == 2 else "F32"]
        writer.add_tensor(name, gguf.quantize(weight, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Ours:
    def __init__(self, folder: Path, precision: str) -> None:
        self.program = example.load(folder, precision)
        self.state = self.program.new_state()

    def prompt(self, ids: list[int]) -> np.ndarray:
        self.state.reset()
        return self.program.run({"ids": ids}, state=self.state)

    def more(self, ids: list[int]) -> list[np.ndarray]:
        """Goes on from the prompt each time. Our time includes copying its cache."""
        state = self.state.copy()
        return [self.program.run({"ids": [token]}, state=state) for token in ids]


class LlamaCpp:
    def __init__(self, path: Path, context: int, flash: bool) -> None:
        import llama_cpp

        threads = sp.get_num_threads()
        self.model = llama_cpp.Llama(
            str(path),
            n_ctx=context,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=flash,
            verbose=False,
        )
        self.length = 0

    def run(self, ids: list[int]) -> np.ndarray:
        import llama_cpp

        self.model.eval(ids)
        logits = llama_cpp.llama_get_logits_ith(self.model.ctx, -1)
        return np.ctypeslib.as_array(logits, (self.model.n_vocab(),)).copy()

    def prompt(self, ids: list[int]) -> np.ndarray:
        self.model.reset()
        self.length = len(ids)
        return self.run(ids)

    def more(self, ids: list[int]) -> list[np.ndarray]:
        self.model.n_tokens = self.length
        return [self.run([token]) for token in ids]


def divergence(logits: np.ndarray, exact: np.ndarray) -> float:
    """The mean Kullback-Leibler divergence of the next token from float32's, in nats."""
    found, expected = (sp.LogSoftmax()(x.astype(float)) for x in (logits, exact))
    return float((np.exp(expected) * (expected - found)).sum(-1).mean())


def generation(scale: int) -> Iterator[Result]:
    """Both sides are fed the same text, so that they do the same work."""
    if not importlib.util.find_spec("llama_cpp"):
        print("| 19 | skipped: it needs the extra `llama` |")
        return
    from huggingface_hub import snapshot_download
    from tokenizers import Tokenizer

    folder = Path(snapshot_download(example.MODEL, allow_patterns=["*.json", "model.safetensors"]))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    ids = tokenizer.encode((ROOT / "docs" / "architecture.md").read_text("utf-8") * scale).ids
    prompt = ids[: PROMPT * scale]
    more = ids[len(prompt) : len(prompt) + MORE]

    def logits(side: Ours | LlamaCpp) -> np.ndarray:
        return np.array([side.prompt(prompt), *side.more(more)])

    exact = logits(Ours(folder, "float32"))
    ours = Ours(folder, "int8")
    with tempfile.TemporaryDirectory() as temporary:
        path = Path(temporary) / "model.gguf"
        write_gguf(folder, path)
        peers = {
            name: LlamaCpp(path, len(prompt) + MORE, flash)
            for name, flash in (("llama.cpp", False), ("llama.cpp, flash attention", True))
        }
    errors = {name: divergence(logits(side), exact) for name, side in {"": ours, **peers}.items()}
    assert max(errors.values()) < 0.1, errors

    for workload, method, tokens in (
        (f"SmolLM2-135M int8, a prompt of {len(prompt)}", "prompt", prompt),
        (f"SmolLM2-135M int8, {MORE} more tokens", "more", more),
    ):
        calls = {name: partial(getattr(side, method), tokens) for name, side in peers.items()}
        result = compare(
            "generate", workload, partial(getattr(ours, method), tokens), calls, rounds=5
        )
        rates = [len(tokens) / seconds for seconds in (result.ours_seconds, result.peer_seconds)]
        note = f"{rates[0]:.0f} and {rates[1]:.0f} tokens/s; "
        note += f"KL from float32 {errors['']:.4f} and {errors[result.peer]:.4f}"
        yield result._replace(note=note)
