"""examples/generate.py, against transformers."""

import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import ROOT, assert_close, checkpoint, python

EXAMPLE = ROOT / "examples" / "generate.py"
example = SimpleNamespace(**runpy.run_path(str(EXAMPLE)))


@pytest.fixture
def transformers(torch):
    return pytest.importorskip("transformers")


def test_a_tiny_random_llama(torch, transformers, rng, tmp_path):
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
    ids = rng.integers(90, size=70)
    with torch.inference_mode():
        expected = model.float()(torch.tensor(ids[None])).logits[0, 59:].numpy()

    program = example.load(tmp_path)
    state = program.new_state()
    found = [program.run({"ids": piece}, state=state) for piece in np.split(ids, range(60, 70))]
    assert_close(np.array(found), expected, 1e-4)


@pytest.mark.heavy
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
def test_smollm2_answers_in_int8():
    checkpoint(example.MODEL)
    answer = python(EXAMPLE, "--precision", "int8").stdout
    assert answer.startswith("The capital of France is Paris") and "<|" not in answer
