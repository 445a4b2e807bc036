"""ModernBERT-base tuned on WNUT17, here and in PyTorch with the same settings.

python -m benchmarks.modernbert_tuning [ours] [pytorch] [--epochs N] [--seed N] [--save FOLDER]

SEQUENCEPROCESSING_CORPORA names the folder of the corpora.
"""

from __future__ import annotations

import argparse
import math
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import transformers

import sequenceprocessing as sp

from . import timing
from .architectures import modernbert_model
from .fine_tuning import BATCH, TAGGED, corpus_path

WARM_UP = 0.1  # ours, as are the decay of 0.01 for matrices and the clipping at 1
PIECE = 8  # of a batch, sorted by length, that PyTorch runs at once: padding would double its work


def ours(model: str, train: Any, test: Any, options: argparse.Namespace) -> dict[str, float]:
    settings = {key: getattr(options, key) for key in ("epochs", "learning_rate", "seed")}
    tagger = sp.Tagger(pretrained=model, batch_size=BATCH, **settings).fit(train)
    with TemporaryDirectory() as folder:
        path = (options.save or Path(folder)) / "modernbert-wnut17.safetensors"
        tagger.save(path)
        return {p: sp.Tagger.load(path, p).score(test) for p in ("float32", "int8")}


def pytorch(model: str, train: Any, test: Any, options: argparse.Namespace) -> dict[str, float]:
    torch.set_num_threads(sp.get_num_threads())
    torch.manual_seed(options.seed)
    classes = sorted({label for sentence in train for label in sentence.labels})
    peer = transformers.AutoModelForTokenClassification.from_pretrained(
        model, num_labels=len(classes)
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    tokenizer.backend_tokenizer.pre_tokenizer.add_prefix_space = True

    def logits_of(sentences: Sequence[Any]) -> Any:
        """For each word's first piece. A word that has none takes the opening token's."""
        words = [sentence.words for sentence in sentences]
        inputs = tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
        logits = peer(inputs["input_ids"], inputs["attention_mask"]).logits
        rows = []
        for number, own in enumerate(words):
            firsts = {word: i for i, word in reversed(list(enumerate(inputs.word_ids(number))))}
            rows.append(logits[number, [firsts.get(word, 0) for word in range(len(own))]])
        return rows

    def pieces(sentences: Sequence[Any]) -> list[list[Any]]:
        ordered = sorted(sentences, key=lambda sentence: len(" ".join(sentence.words)))
        return [ordered[start : start + PIECE] for start in range(0, len(ordered), PIECE)]

    groups = [
        {
            "params": [w for w in peer.parameters() if (w.ndim > 1) == bool(decay)],
            "weight_decay": decay,
        }
        for decay in (0.01, 0.0)
    ]
    optimizer = torch.optim.AdamW(groups, options.learning_rate, fused=True)
    steps = options.epochs * math.ceil(len(train) / BATCH)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (WARM_UP * steps), 1 - step / steps)
    )
    rng = np.random.default_rng(options.seed)
    peer.train()
    for _ in range(options.epochs):
        for chosen in np.split(rng.permutation(len(train)), range(BATCH, len(train), BATCH)):
            batch = [train[i] for i in chosen.tolist()]
            words = sum(len(sentence.words) for sentence in batch)
            for piece in pieces(batch):
                gold = torch.tensor([classes.index(label) for s in piece for label in s.labels])
                logits = torch.cat(logits_of(piece))
                (
                    torch.nn.functional.cross_entropy(logits, gold, reduction="sum") / words
                ).backward()
            torch.nn.utils.clip_grad_norm_(peer.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()

    peer.eval()
    gold, found = [], []
    with torch.inference_mode():
        for piece in pieces(test):
            gold += [sentence.labels for sentence in piece]
            found += [[classes[i] for i in rows.argmax(1)] for rows in logits_of(piece)]
    return {"float32": sp.metrics.score(gold, found).span_f1}


def main() -> None:
    sides = {"ours": ours, "pytorch": pytorch}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sides", nargs="*", help="ours or pytorch; by default, both")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--learning-rate", type=float, default=5e-5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="keep our model here")
    parser.add_argument("--smoke", action="store_true", help="a small random model, 64 sentences")
    options = parser.parse_args()
    if unknown := set(options.sides) - set(sides):
        parser.error(f"unknown sides: {', '.join(sorted(unknown))}")
    if options.save:
        options.save.mkdir(parents=True, exist_ok=True)
    sp.set_num_threads(options.threads)
    timing.smoke = options.smoke
    train, test = (
        sp.read_corpus(corpus_path(TAGGED["wnut17"].format(part)))[: 64 if options.smoke else None]
        for part in ("train", "test")
    )
    for side in options.sides or sides:
        start = time.process_time()
        scores = sides[side](modernbert_model(), train, test, options)
        minutes = (time.process_time() - start) / 60
        found = ", ".join(f"{precision} {score:.2%}" for precision, score in scores.items())
        print(f"{side}: F1 in {found}; {minutes:.1f} core-minutes with scoring", flush=True)


if __name__ == "__main__":
    main()
