"""Builds a Llama-style language model from the layers, and streams its answer to a prompt.

pip install 'sequenceprocessing[pretrained]'
python examples/generate.py "Why is the sky blue?" --precision int8
"""

import argparse
import json
from pathlib import Path

import numpy as np
import safetensors

import sequenceprocessing as sp

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = (
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
    "<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
)


def block(g, name, x, config):
    width = config["hidden_size"]
    inner = config["intermediate_size"]

    def norm(part, x):
        return sp.layers.RMSNorm(g, f"{name}.{part}", width, config["rms_norm_eps"])(x)

    def linear(part, x, size):
        return sp.layers.Linear(g, f"{name}.mlp.{part}", x.shape[-1], size, bias=False)(x)

    attention = sp.layers.MultiheadAttention(
        g,
        f"{name}.self_attn",
        width,
        config["num_attention_heads"],
        bias=False,
        num_kv_heads=config["num_key_value_heads"],
        rotary="half",
        rotary_base=config["rope_theta"],
    )
    x = x + attention(norm("input_layernorm", x), is_causal=True, cache=True)
    h = norm("post_attention_layernorm", x)
    gated = sp.SiLU()(linear("gate_proj", h, inner)) * linear("up_proj", h, inner)
    return x + linear("down_proj", gated, width)


def read_weights(folder):
    """The checkpoint's tensors, under the layers' names. A bfloat16 is half of a float32."""
    for name, tensor in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
        assert tensor["dtype"] == "BF16", f"{name}: expected BF16, got {tensor['dtype']}"
        bits = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16
        name = name.replace("attn.o_proj", "attn.out_proj")
        for part in "qkv":
            name = name.replace(f"attn.{part}_proj.", f"attn.{part}_proj_")
        yield name, bits.view(np.float32).reshape(tensor["shape"])


def load(folder, precision="float32"):
    """A program from the next "ids" of a text to the logits of the token after them."""
    config = json.loads((folder / "config.json").read_text("utf-8"))
    width = config["hidden_size"]
    g = sp.Graph()
    embed = sp.layers.Embedding(g, "model.embed_tokens", config["vocab_size"], width)
    x = embed(g.input("ids", ("tokens",), dtype="int64"))
    for i in range(config["num_hidden_layers"]):
        x = block(g, f"model.layers.{i}", x, config)
    last = sp.layers.RMSNorm(g, "model.norm", width, config["rms_norm_eps"])(x[-1:])
    g.load_state_dict(dict(read_weights(folder)))
    return g.compile((last @ embed.weight.T)[0], precision=precision)


def generate(program, ids, limit, end=None):
    """The likeliest next token, again and again. Only the newest goes through the model."""
    state = program.new_state()
    for _ in range(limit):
        token = int(program.run({"ids": ids}, state=state).argmax())
        if token == end:
            return
        yield token
        ids = [token]


def main():
    from huggingface_hub import snapshot_download
    from tokenizers import Tokenizer, decoders

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt", nargs="?", default="What is the capital of France?")
    parser.add_argument(
        "--precision", default="float32", choices=["float32", "float16", "bfloat16", "int8"]
    )
    parser.add_argument("--limit", type=int, default=200, help="the most tokens to write")
    arguments = parser.parse_args()

    folder = Path(snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"]))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    program = load(folder, arguments.precision)
    ids = tokenizer.encode(CHAT.format(arguments.prompt)).ids
    stream = decoders.DecodeStream(skip_special_tokens=True)
    for token in generate(program, ids, arguments.limit, tokenizer.token_to_id("<|im_end|>")):
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
