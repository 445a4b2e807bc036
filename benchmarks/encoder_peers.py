"""The peers of pretrained encoders, each from texts to answers, in batches sorted by length."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import sequenceprocessing as sp

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
NER = "dslim/bert-base-NER"
CONVERTED = Path(__file__).resolve().parent.parent / "build" / "peers"
BATCH = 32

Encode = Callable[[list[str]], Any]


def minilm_onnx(name: str) -> str:
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx")


@functools.cache
def minilm_tokenizer() -> Tokenizer:
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    return tokenizer


def feed(rows: list[list[int]]) -> dict[str, Any]:
    ids = np.zeros((len(rows), max(map(len, rows))), np.int64)
    for padded, row in zip(ids, rows):
        padded[: len(row)] = row
    mask = (ids > 0).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def pooled(states_of: Callable[[list[list[int]], dict[str, Any]], Any]) -> Encode:
    """From a peer's hidden states to mean-pooled unit vectors."""
    tokenizer = minilm_tokenizer()

    def encode(texts: list[str]) -> Any:
        rows = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
        order = sorted(range(len(rows)), key=lambda i: len(rows[i]))
        vectors = np.empty((len(rows), 384), np.float32)
        for start in range(0, len(rows), BATCH):
            chosen = order[start : start + BATCH]
            batch = [rows[i] for i in chosen]
            inputs = feed(batch)
            weights = inputs["attention_mask"][:, None].astype(np.float32)
            vectors[chosen] = (weights @ states_of(batch, inputs))[:, 0]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    return encode


def onnx_session(path: str | Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = sp.get_num_threads()
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def onnx_runtime(name: str) -> Encode:
    session = onnx_session(minilm_onnx(name))
    return pooled(lambda _, inputs: session.run(None, inputs)[0])


def has_bfloat16() -> bool:
    import openvino

    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def open_vino_request(path: str | Path, precision: str) -> Any:
    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": sp.get_num_threads(),
        "PERFORMANCE_HINT": "LATENCY",
    }
    return openvino.Core().compile_model(path, "CPU", settings).create_infer_request()


def open_vino(precision: str) -> Encode:
    request = open_vino_request(minilm_onnx("model"), precision)
    return pooled(lambda _, inputs: request.infer(inputs, share_inputs=True, share_outputs=True)[0])


def ctranslate(precision: str) -> Encode:
    import ctranslate2

    folder = CONVERTED / "minilm-ctranslate2"
    if not folder.exists():
        ctranslate2.converters.TransformersConverter(MINILM).convert(str(folder))
    encoder = ctranslate2.Encoder(
        str(folder), compute_type=precision, intra_threads=sp.get_num_threads()
    )
    return pooled(lambda rows, _: np.asarray(encoder.forward_batch(rows).last_hidden_state))


def sentence_transformers() -> Encode:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(MINILM, device="cpu").encode


def quantise(source: str | Path, target: Path) -> None:
    from onnxruntime.quantization import QuantType, quantize_dynamic

    options = {"DefaultTensorType": 1}  # float32, for the fused operations
    quantize_dynamic(source, target, weight_type=QuantType.QInt8, extra_options=options)


def onnx_tagger() -> Callable[[list[str]], list[str]]:
    """The NER model, exported by PyTorch and quantised by ONNX Runtime's own tools."""
    import torch
    import transformers
    from onnxruntime.transformers.optimizer import optimize_model

    quantised = CONVERTED / "ner-int8.onnx"
    if not quantised.exists():
        CONVERTED.mkdir(parents=True, exist_ok=True)
        exported = str(CONVERTED / "ner.onnx")
        model = transformers.AutoModelForTokenClassification.from_pretrained(
            NER, attn_implementation="eager"
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.onnx.export(
                model.eval(),
                (torch.ones((1, 11), dtype=torch.int64),),
                exported,
                input_names=["ids"],
                dynamic_axes={"ids": {1: "n"}},
                dynamo=False,
            )
        optimize_model(exported, "bert", opt_level=1).save_model_to_file(exported)
        quantise(exported, quantised)
        Path(exported).unlink()
    session = onnx_session(quantised)
    tokenizer = transformers.AutoTokenizer.from_pretrained(NER).backend_tokenizer
    names = transformers.AutoConfig.from_pretrained(NER).id2label

    def tag(words: list[str]) -> list[str]:
        encoding = tokenizer.encode(words, is_pretokenized=True)
        best = session.run(None, {"ids": np.array([encoding.ids])})[0][0].argmax(1).tolist()
        firsts = dict(reversed(list(zip(encoding.word_ids, best))))
        return [names[firsts.get(word, 0)] for word in range(len(words))]

    return tag
