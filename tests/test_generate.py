"""examples/generate.py and real decoders, against transformers."""

import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import ROOT, assert_close, checkpoint, python

import sequenceprocessing as sp

EXAMPLE = ROOT / "examples" / "generate.py"
example = SimpleNamespace(**runpy.run_path(str(EXAMPLE)))


@pytest.fixture
def transformers(torch):
    return pytest.importorskip("transformers")


@pytest.fixture
def llama(torch, transformers, tmp_path):
    """A tiny random one, which is also saved in tmp_path."""
    settings = {
        "vocab_size": 90,
        "hidden_size": 48,
        "intermediate_size": 80,
        "num_hidden_layers": 2,
        "num_attention_heads": 6,
        "num_key_value_heads": 2,
        "rms_norm_eps": 1e-5,
        "rope_theta": 500.0,
        "tie_word_embeddings": True,
        "initializer_range": 0.3,
    }
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**settings))
    for weight in model.parameters():
        weight.data = weight.data.bfloat16()
    model.save_pretrained(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps(settings), "utf-8")
    return model.float()


def test_a_tiny_random_llama(torch, llama, rng, tmp_path):
    ids = rng.integers(90, size=70)
    with torch.inference_mode():
        expected = llama(torch.tensor(ids[None])).logits[0, 59:].numpy()

    program = example.load(tmp_path)
    state = program.new_state()
    found = [program.run({"ids": piece}, state=state) for piece in np.split(ids, range(60, 70))]
    assert_close(np.array(found), expected, 1e-4)


def test_the_command_streams_greedy_text(torch, llama, tmp_path, monkeypatch, capsys):
    tokenizers = pytest.importorskip("tokenizers")
    vocabulary = {f"w{i}": i for i in range(89)} | {"<|im_end|>": 89}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    ids = tokenizer.encode(example.CHAT.format("w7 w8")).ids
    written = llama.generate(torch.tensor([ids]), max_new_tokens=12, eos_token_id=89)
    expected = [token for token in written[0, len(ids) :].tolist() if token != 89]
    assert len(set(expected)) > 3

    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: tmp_path)
    monkeypatch.setattr("sys.argv", ["generate.py", "w7 w8", "--limit", "12"])
    example.main()
    assert capsys.readouterr().out == tokenizer.decode(expected) + "\n"


def gpt2(model):
    """transformers' model as a program, from "ids" at "places" to the next token's logits."""
    g = sp.Graph()
    width = model.config.n_embd
    weights = {}

    def norm(name, source, x):
        weights.update({f"{name}.weight": source.weight, f"{name}.bias": source.bias})
        return sp.layers.LayerNorm(g, name, width)(x)

    def linear(name, source, x):
        weights.update({f"{name}.weight": source.weight.T, f"{name}.bias": source.bias})
        return sp.layers.Linear(g, name, *source.weight.shape)(x)

    words = g.parameter("words", model.transformer.wte.weight.detach().numpy())
    positions = g.parameter("positions", model.transformer.wpe.weight.detach().numpy())
    x = sp.take(words, g.input("ids", ("tokens",), dtype="int64"))
    x = x + sp.take(positions, g.input("places", ("tokens",), dtype="int64"))
    for i, block in enumerate(model.transformer.h):
        attention = sp.layers.MultiheadAttention(g, f"{i}.attn", width, model.config.n_head)
        weights[f"{i}.attn.in_proj_weight"] = block.attn.c_attn.weight.T
        weights[f"{i}.attn.in_proj_bias"] = block.attn.c_attn.bias
        weights[f"{i}.attn.out_proj.weight"] = block.attn.c_proj.weight.T
        weights[f"{i}.attn.out_proj.bias"] = block.attn.c_proj.bias
        x = x + attention(norm(f"{i}.ln_1", block.ln_1, x), is_causal=True, cache=True)
        h = linear(f"{i}.up", block.mlp.c_fc, norm(f"{i}.ln_2", block.ln_2, x))
        x = x + linear(f"{i}.down", block.mlp.c_proj, sp.GELU(approximate="tanh")(h))
    last = norm("ln_f", model.transformer.ln_f, x[-1:])
    g.load_state_dict({name: w.detach().numpy() for name, w in weights.items()}, strict=False)
    return g.compile((last @ words.T)[0])


@pytest.mark.heavy
def test_distilgpt2_writes_what_transformers_does(torch, transformers):
    folder = checkpoint("distilbert/distilgpt2")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer("The sky is blue because the light of", return_tensors="pt")
    written = model.generate(**inputs, do_sample=False, max_new_tokens=40)[0].numpy()
    prompt = inputs["input_ids"].shape[1]

    program = gpt2(model)
    state = program.new_state()
    found = [
        program.run({"ids": written[places], "places": places}, state=state).argmax()
        for places in np.split(np.arange(prompt + 39), range(prompt, prompt + 39))
    ]
    assert found == written[prompt:].tolist()


@pytest.mark.heavy
@pytest.mark.smollm2
def test_smollm2_writes_what_transformers_does(torch, transformers):
    folder = Path(checkpoint(example.MODEL))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    question = "Why is the sky blue?"
    messages = [{"role": "user", "content": question}]
    text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    inputs = tokenizer(text, return_tensors="pt")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    written = model.generate(**inputs, do_sample=False, max_new_tokens=40)
    expected = tokenizer.decode(written[0, inputs["input_ids"].shape[1] :])
    assert python(EXAMPLE, question, "--limit", 40).stdout == expected + "\n"


@pytest.mark.heavy
@pytest.mark.smollm2
def test_smollm2_answers_in_int8():
    checkpoint(example.MODEL)
    answer = python(EXAMPLE, "--precision", "int8").stdout
    assert answer.startswith("The capital of France is Paris") and "<|" not in answer
