"""Static embeddings beside Model2Vec, and the memory of a model that is mostly its table."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from model2vec import StaticModel
from tokenizers import Tokenizer

import sequenceprocessing as sp

from .encoder_peers import CONVERTED, MINILM
from .encoders import questions, sentences
from .footprint import python
from .timing import Result, check, compare

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
RESIDENT = """
import ctypes, sequenceprocessing as sp
from sequenceprocessing._checkpoints.checkpoint import read_checkpoint
def resident():
    ctypes.CDLL(None).malloc_trim(0)
    return int(open("/proc/self/status").read().split("VmRSS:")[1].split()[0]) * 1024
before = resident()
{}
print(resident() - before)
"""


def against_model2vec(_scale: int) -> Iterator[Result]:
    """A random table of 256 columns, under the vocabulary that its English models have."""
    folder = CONVERTED / "static"
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    table = np.random.default_rng(0).standard_normal((tokenizer.get_vocab_size(), 256), np.float32)
    StaticModel(table, tokenizer, normalize=True).save_pretrained(folder)
    peer = StaticModel.from_pretrained(folder)
    ours = sp.Embedder(folder)
    web = [" ".join(words) for words in sentences(500)]
    for name, texts in {
        "3,080 short questions": questions(),
        "500 sentences of the web": web,
    }.items():
        check(ours.encode(texts), peer.encode(texts), 1e-6)
        yield compare(
            "static",
            f"Static embeddings of 256, {name}",
            lambda texts=texts: ours.encode(texts),
            {"Model2Vec": lambda texts=texts: peer.encode(texts)},
        )
    stream = itertools.cycle(web)
    yield compare(
        "static",
        "Static embeddings of 256, one text a call",
        lambda: [ours.encode(text) for text in itertools.islice(stream, len(web))],
        {"Model2Vec": lambda: [peer.encode(text) for text in web]},
    )


def table_memory() -> Iterator[str]:
    size = Path(hf_hub_download(MULTILINGUAL, "model.safetensors")).stat().st_size
    read = f"with read_checkpoint({MULTILINGUAL!r}, None) as kept: pass"
    tokenizer = int(python(RESIDENT.format(read)))
    for precision in ("float32", "float16", "int8"):
        load = f"kept = sp.Embedder({MULTILINGUAL!r}, precision={precision!r}); kept.encode('a')"
        whole = int(python(RESIDENT.format(load)))
        yield (
            f"the multilingual MiniLM in {precision}, over its file: its weights take "
            f"{(whole - tokenizer) / size:.2f}, and its tokenizer {tokenizer / size:.2f}"
        )
