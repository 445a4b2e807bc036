"""Pretrained encoders beside ONNX Runtime, OpenVINO and CTranslate2."""

from __future__ import annotations

import compileall
import csv
import functools
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

import sequenceprocessing as sp

from . import encoder_peers as peers
from .encoder_peers import MINILM, NER
from .footprint import PEAK, python
from .limits import peak_flops
from .timing import Result, alternate, check, compare, ratio

PRECISIONS = ("float32", "float16", "bfloat16", "int8")
LEAST_COSINES = {"float32": 0.99999, "float16": 0.9999, "bfloat16": 0.999, "int8": 0.97}
MATMUL_FLOPS = 2 * 6 * (4 * 384 * 384 + 2 * 384 * 1536)  # of a token in MiniLM


def corpus_file(name: str) -> Path:
    return Path(os.environ["SEQUENCEPROCESSING_CORPORA"]) / name


@functools.cache
def questions() -> list[str]:
    with corpus_file("banking77-test.csv").open(encoding="utf-8", newline="") as file:
        return [row["text"] for row in csv.DictReader(file)]


def short_texts() -> list[str]:
    return questions()[::12][:256]


def sentences(count: int) -> list[list[str]]:
    return [s.words for s in sp.read_corpus(corpus_file("en_ewt-ud-test.conllu"))[::4][:count]]


@functools.cache
def encoders() -> dict[tuple[str, str], peers.Encode]:
    """By name and precision. Ours have no name."""
    found = {("", p): sp.Embedder(MINILM, precision=p).encode for p in PRECISIONS}
    found["ONNX Runtime", "float32"] = peers.onnx_runtime("model")
    found["ONNX Runtime", "int8"] = peers.onnx_runtime("model_quantized")
    found["OpenVINO", "float32"] = peers.open_vino("f32")
    if peers.has_bfloat16():
        found["OpenVINO", "bfloat16"] = peers.open_vino("bf16")
    found["CTranslate2", "float32"] = peers.ctranslate("float32")
    found["CTranslate2", "int8"] = peers.ctranslate("int8")
    found["sentence-transformers", "float32"] = peers.sentence_transformers()
    return found


def cosines(a: Any, b: Any) -> Any:
    return (np.asarray(a, float) * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def embedding(row: str, _scale: int) -> Iterator[Result]:
    long_texts = [" ".join(questions()[start::77]) for start in range(8)]
    workload, calls = {
        "one-text": ("one text a call", [[text] for text in short_texts()[::4]]),
        "many-texts": ("256 texts", [short_texts()]),
        "long-texts": ("8 texts of 256 tokens", [long_texts]),
    }[row]
    tokens = sum(len(peers.minilm_tokenizer().encode(t)) for texts in calls for t in texts)
    runs = {
        key: lambda encode=encode: np.concatenate([encode(texts) for texts in calls])
        for key, encode in encoders().items()
    }
    vectors = {key: run() for key, run in runs.items()}
    reference = vectors["sentence-transformers", "float32"]
    check(vectors["", "float32"], reference, 2e-4)
    for (name, precision), found in vectors.items():
        if cosines(found, reference).min() < LEAST_COSINES[precision]:
            raise AssertionError(f"{name or 'ours'} in {precision} strays from the reference")

    times = alternate(runs, rounds=7)
    for precision in PRECISIONS:
        rivals = {
            f"{name} {own}": seconds
            for (name, own), seconds in times.items()
            if name and (own == precision or precision == "int8")
        }
        if not rivals:  # no peer has this precision on this CPU
            rivals = {"ours in float32": times["", "float32"]}
        result = ratio(row, f"MiniLM, {workload}, {precision}", times["", precision], rivals)
        speed = tokens / result.ours_seconds
        share = speed * MATMUL_FLOPS / peak_flops() / sp.get_num_threads()
        others = (f"{name} {tokens / np.median(own):,.0f}" for name, own in rivals.items())
        note = f"{speed:,.0f} tokens/s, {share:.2f} of float32's peak; {', '.join(others)}"
        yield result._replace(note=note)


def tagging(_scale: int) -> Iterator[Result]:
    words = sentences(40)
    tagger = sp.Tagger.from_pretrained(NER, precision="int8")
    theirs = peers.onnx_tagger()
    pairs = [pair for own in words for pair in zip(tagger.predict([own])[0], theirs(own))]
    if np.mean([a == b for a, b in pairs]) < 0.97:
        raise AssertionError("the taggers disagree")
    result = compare(
        "ner",
        "bert-base-NER, a sentence a call, int8",
        lambda: [tagger.predict([own]) for own in words],
        {"ONNX Runtime int8": lambda: [theirs(own) for own in words]},
        rounds=7,
    )
    yield result._replace(note=f"{len(pairs) / result.ours_seconds:,.0f} words/s")


def first_vector(_scale: int) -> Iterator[Result]:
    """The peer is given its files' paths, where we look the name up."""
    ours = f"import sequenceprocessing as sp\nv = sp.Embedder({MINILM!r}).encode('my card')"
    theirs = f"""import numpy as np, onnxruntime, tokenizers
tokenizer = tokenizers.Tokenizer.from_file({hf_hub_download(MINILM, "tokenizer.json")!r})
tokenizer.no_padding()
ids = np.array([tokenizer.encode('my card').ids])
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = {sp.get_num_threads()}
session = onnxruntime.InferenceSession({peers.minilm_onnx("model")!r}, options)
feed = dict(input_ids=ids, attention_mask=ids * 0 + 1, token_type_ids=ids * 0)
v = session.run(None, feed)[0][0].mean(0)
v /= np.linalg.norm(v)"""

    def run(code: str) -> Any:
        code += "\nimport sys; sys.stdout.buffer.write(v.tobytes())"
        return np.frombuffer(subprocess.check_output([sys.executable, "-c", code]), np.float32)

    compileall.compile_dir(Path(sp.__file__).parent, quiet=1)  # as pip does
    check(run(ours), run(theirs), 2e-4)
    rival = {"ONNX Runtime": lambda: run(theirs)}
    yield compare("start", "from starting Python to the first vector", lambda: run(ours), rival)


def fidelity() -> Iterator[str]:
    texts = short_texts()
    reference = encoders()["", "float32"](texts)
    for (name, precision), encode in encoders().items():
        if precision == "float32":
            continue
        vectors = encode(texts)
        found = cosines(vectors, reference)
        drift = np.abs(vectors - np.concatenate([encode([text]) for text in texts])).max()
        yield (
            f"{name or 'ours'}, {precision}: cosine to float32 {found.mean():.5f}, least "
            f"{found.min():.5f}; alone and in a batch, cells differ by {drift:.2g}"
        )
    words = sentences(500)
    labels = {
        precision: np.concatenate(
            sp.Tagger.from_pretrained(NER, precision=precision).predict(words)
        )
        for precision in PRECISIONS
    }
    for precision in PRECISIONS[1:]:
        same = np.mean(labels[precision] == labels["float32"])
        yield f"{NER}, {precision}: {same:.2%} of {len(labels[precision]):,} labels unchanged"
    size = Path(hf_hub_download(NER, "model.safetensors")).stat().st_size
    start = "import sequenceprocessing as sp, tokenizers\nsp.Tagger\n"
    for precision in PRECISIONS if sys.platform == "linux" else ():
        code = f"sp.Tagger.from_pretrained({NER!r}, precision={precision!r}).predict({words[:64]})"
        added = int(python(start + code + PEAK)) - int(python(start + PEAK))
        yield f"{NER}, {precision}: loading and running add {added * 1024 / size:.2f} of its file"
