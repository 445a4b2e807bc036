"""The peers of ModernBERT and DeBERTa, from texts to mean-pooled vectors.

Each export is made once, and kept in build/peers.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import sequenceprocessing as sp

from .encoder_peers import (
    CONVERTED,
    Encode,
    has_bfloat16,
    onnx_session,
    open_vino_request,
    quantise,
)

States = Callable[[dict[str, Any]], Any]  # from a tokenizer's arrays to each token's vector
INPUTS = ["input_ids", "attention_mask"]
BATCH = 8  # of so few texts, batches of 32 would be about half padding


def pooled(model: str, states_of: States) -> Encode:
    """In batches sorted by length."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    padding, tokenizer = tokenizer.pad_token_id, tokenizer.backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()

    def encode(texts: list[str]) -> Any:
        rows = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
        lengths = np.array([len(row) for row in rows])
        order = np.argsort(lengths)
        vectors = []
        for chosen in np.split(order, range(BATCH, len(order), BATCH)):
            mask = np.arange(lengths[chosen].max()) < lengths[chosen, None]
            ids = np.full(mask.shape, padding, np.int64)
            ids[mask] = np.concatenate([rows[i] for i in chosen])
            states = states_of(dict(zip(INPUTS, (ids, mask.astype(np.int64)))))
            weights = (mask / lengths[chosen, None]).astype(np.float32)
            vectors.append((weights[:, None] @ states)[:, 0])
        return np.concatenate(vectors)[np.argsort(order)]

    return encode


class _States(torch.nn.Module):
    def __init__(self, model: str, **options: Any) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(model, **options)
        self.eval()

    def forward(self, input_ids: Any, attention_mask: Any) -> Any:
        return self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


def exported(model: str) -> dict[str, Path]:
    """As PyTorch exports it, as ONNX Runtime's tools then fuse it, and as they quantise that."""
    from onnxruntime.transformers.optimizer import optimize_model

    stem = Path(model).name
    files = {kind: CONVERTED / f"{stem}-{kind}.onnx" for kind in ("plain", "float32", "int8")}
    if not files["int8"].exists():
        CONVERTED.mkdir(parents=True, exist_ok=True)
        mask = torch.tensor([[1] * 11, [1] * 7 + [0] * 4])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.onnx.export(
                _States(model, attn_implementation="eager"),
                (mask * 5, mask),
                files["plain"],
                input_names=INPUTS,
                dynamic_axes={name: {0: "batch", 1: "tokens"} for name in INPUTS},
                dynamo=False,
            )
        fused = optimize_model(str(files["plain"]), "bert", opt_level=1)
        fused.save_model_to_file(str(files["float32"]))
        quantise(files["float32"], files["int8"])
    return files


def onnx_runtime(model: str, precision: str) -> States:
    session = onnx_session(exported(model)[precision])
    return lambda inputs: session.run(None, inputs)[0]


def open_vino(model: str, precision: str) -> States:
    hint = {"float32": "f32", "bfloat16": "bf16"}[precision]
    request = open_vino_request(exported(model)["plain"], hint)
    return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def pytorch(model: str, precision: str) -> States:
    torch.set_num_threads(sp.get_num_threads())
    module = _States(model, dtype=precision)

    @torch.inference_mode()
    def states_of(inputs: dict[str, Any]) -> Any:
        return module(*map(torch.from_numpy, inputs.values())).float().numpy()

    return states_of


def encoders(model: str, *names: str) -> dict[tuple[str, str], Encode]:
    """By name and precision. bfloat16 is left out where the CPU would only emulate it."""
    floats = ("float32", "bfloat16") if has_bfloat16() else ("float32",)
    peers = {
        "ONNX Runtime": (onnx_runtime, ("float32", "int8")),
        "OpenVINO": (open_vino, floats),
        "PyTorch": (pytorch, floats),
    }
    return {
        (name, precision): pooled(model, peers[name][0](model, precision))
        for name in names
        for precision in peers[name][1]
    }
