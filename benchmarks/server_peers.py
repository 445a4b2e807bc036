"""The commands of servers that answer /v1/embeddings with MiniLM in eight bits, on one thread.

Run as a module, this is the plain one: an ASGI application over ONNX Runtime.
"""

from __future__ import annotations

import base64
import json
import shutil
import sys
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

import sequenceprocessing as sp

from .encoder_peers import CONVERTED, MINILM, minilm_onnx, minilm_tokenizer, onnx_runtime

HOST = "127.0.0.1"
CLIENTS = 32
GGUF_NAMES = {
    "embeddings.word_embeddings": "token_embd",
    "embeddings.position_embeddings": "position_embd",
    "embeddings.token_type_embeddings": "token_types",
    "embeddings.LayerNorm": "token_embd_norm",
    "encoder.layer": "blk",
    "attention.self.query": "attn_q",
    "attention.self.key": "attn_k",
    "attention.self.value": "attn_v",
    "attention.output.dense": "attn_output",
    "attention.output.LayerNorm": "attn_output_norm",
    "intermediate.dense": "ffn_up",
    "output.dense": "ffn_down",
    "output.LayerNorm": "layer_output_norm",
}


def ours(port: int) -> list[str]:
    options = f"minilm={MINILM} --precision int8 --port {port}"
    return [sys.executable, "-m", "sequenceprocessing", "serve", *options.split()]


def plain(port: int) -> list[str]:
    return [sys.executable, "-m", __name__, str(port)]


def infinity(program: str, port: int) -> list[str]:
    """It needs an environment of its own, with optimum 1.24, to find a local model."""
    folder = CONVERTED / "minilm-infinity"
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(minilm_onnx("model_quantized"), folder / "onnx" / "model_quantized.onnx")
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(hf_hub_download(MINILM, name), folder / name)
    options = f"""--engine optimum --device cpu --pooling-method mean --no-bettertransformer
        --no-model-warmup --served-model-name minilm --url-prefix /v1 --log-level warning
        --host {HOST} --port {port}"""
    return [program, "v2", "--model-id", str(folder), *options.split()]


def llama_cpp(program: str, port: int) -> list[str]:
    path = CONVERTED / "minilm-q8.gguf"
    if not path.exists():
        CONVERTED.mkdir(parents=True, exist_ok=True)
        write_gguf(path)
    options = f"""--embeddings --pooling mean --threads 1 --parallel {CLIENTS} --cache-ram 0
        --ctx-size {CLIENTS * 512} --log-disable --host {HOST} --port {port}"""
    return [program, "--model", str(path), *options.split()]


def write_gguf(path: Path) -> None:
    """What llama.cpp's own converter writes for this model at Q8_0."""
    import gguf

    def spelling(piece: str) -> str:  # it marks where a word starts, not where one goes on
        if piece.startswith("[") and piece.endswith("]"):
            return piece
        return piece[2:] if piece.startswith("##") else "\u2581" + piece

    config = json.loads(Path(hf_hub_download(MINILM, "config.json")).read_text("utf-8"))
    vocabulary = minilm_tokenizer().get_vocab()
    writer = gguf.GGUFWriter(path, "bert")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_tokenizer_model("bert")
    writer.add_token_list([spelling(piece) for piece in sorted(vocabulary, key=vocabulary.get)])
    for name, weight in load_file(hf_hub_download(MINILM, "model.safetensors")).items():
        if name.startswith(("pooler", "embeddings.position_ids")):
            continue
        for source, target in GGUF_NAMES.items():
            name = name.replace(source, target)
        is_reduced = weight.ndim == 2 and not name.startswith(("position_embd", "token_types"))
        kind = gguf.GGMLQuantizationType["Q8_0" if is_reduced else "F32"]
        writer.add_tensor(name, gguf.quantize(weight, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    import uvicorn
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    sp.set_num_threads(1)  # which the session follows
    encode = onnx_runtime("model_quantized")

    async def embeddings(request: Any) -> JSONResponse:
        vectors = encode((await request.json())["input"])
        return JSONResponse(
            {"data": [{"embedding": base64.b64encode(v).decode()} for v in vectors]}
        )

    application = Starlette(routes=[Route("/v1/embeddings", embeddings, methods=["POST"])])
    uvicorn.run(application, host=HOST, port=int(sys.argv[1]), log_level="warning")


if __name__ == "__main__":
    main()
