"""Fine-tuning all-MiniLM-L6-v2 with the defaults: its scores, and its speed beside PyTorch.

python -m benchmarks.fine_tuning scores [TASK ...] [--save FOLDER]
python -m benchmarks.fine_tuning speed

SEQUENCEPROCESSING_CORPORA names the folder of the corpora.
"""

from __future__ import annotations

import argparse
import collections
import csv
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import sequenceprocessing as sp

from .timing import Result, check, compare

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TAGGED = {"ncbi": "ncbi-disease-{}.tsv", "wnut17": "wnut17-{}.conll", "ewt": "en_ewt-ud-{}.conllu"}
TASKS = [*TAGGED, "banking77", "banking77-ten-frozen"]
BATCH = 32


def corpus_path(name: str) -> Path:
    return Path(os.environ["SEQUENCEPROCESSING_CORPORA"]) / name


def banking(part: str, most: int | None = None) -> tuple[list[str], list[str]]:
    """The texts and their labels; or the first `most` of each label."""
    with open(corpus_path(f"banking77-{part}.csv"), newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    by_label = collections.defaultdict(list)
    for text, label in rows:
        by_label[label].append(text)
    kept = [(text, label) for label, texts in by_label.items() for text in texts[:most]]
    return [text for text, _ in kept], [label for _, label in kept]


def tuned(task: str) -> tuple[sp.Tagger | sp.Classifier, tuple[Any, ...]]:
    """A model trained on the training file alone, and the arguments that score it on the test."""
    if task in TAGGED:
        train, test = (
            sp.read_corpus(corpus_path(TAGGED[task].format(p))) for p in ("train", "test")
        )
        return sp.Tagger(pretrained=MODEL).fit(train), (test,)
    few = task != "banking77"
    classifier = sp.Classifier(pretrained=MODEL, freeze=few)
    return classifier.fit(*banking("train", 10 if few else None)), banking("test")


def frozen_peer() -> float:
    from sklearn.svm import LinearSVC

    encode = sp.Embedder(MODEL).encode
    train, test = ((encode(X), y) for X, y in (banking("train", 10), banking("test")))
    return LinearSVC().fit(*train).score(*test)


def scores(tasks: list[str], folder: Path) -> None:
    for task in tasks:
        start = time.process_time()
        model, test = tuned(task)
        minutes = (time.process_time() - start) / 60
        print(f"{task}: {len(model.history_)} epochs, {minutes:.1f} core-minutes")
        path = folder / f"{task}.safetensors"
        model.save(path)
        for precision in ("float32", "bfloat16", "int8"):
            print(f"  {precision} {model.load(path, precision).score(*test):.2%}", flush=True)
        if task.endswith("frozen"):
            print(f"  LinearSVC on the same vectors {frozen_peer():.2%}")


def speed(batches: int = 24, rounds: int = 5) -> Result:
    """An epoch from texts, with AdamW and clipping, from the same weights on both sides.

    Our time includes making the model. PyTorch's batches are sorted by length beforehand.
    """
    import torch
    import transformers

    torch.set_num_threads(sp.get_num_threads())
    every_text, every_label = banking("train")
    chosen = np.random.default_rng(0).permutation(len(every_text))[: batches * BATCH]
    texts = [every_text[i] for i in chosen]
    labels = [every_label[i] for i in chosen]

    def ours() -> sp.Classifier:
        return sp.Classifier(pretrained=MODEL).fit(texts, labels, epochs=1, progress=False)

    model = ours()
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        peer = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    with torch.inference_mode():
        logits = peer(**tokenizer(texts[:BATCH], padding=True, return_tensors="pt")).logits
    check(model.predict_proba(texts[:BATCH]), logits.softmax(1), 1e-4)

    peer.train()
    optimizer = torch.optim.AdamW(peer.parameters(), lr=2e-4, fused=True)
    order = np.argsort([len(ids) for ids in tokenizer(texts)["input_ids"]]).reshape(-1, BATCH)

    def theirs() -> None:
        for batch in order:
            inputs = tokenizer([texts[i] for i in batch], padding=True, return_tensors="pt")
            gold = torch.tensor([peer.config.label2id[labels[i]] for i in batch])
            peer(**inputs, labels=gold).loss.backward()
            torch.nn.utils.clip_grad_norm_(peer.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()

    workload = f"Fine-tuning MiniLM on Banking77, {batches} batches of {BATCH}"
    return compare("fine-tune", workload, ours, {"PyTorch": theirs}, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    scoring = commands.add_parser("scores")
    scoring.add_argument("tasks", nargs="*", metavar="TASK", help=f"of {', '.join(TASKS)}")
    scoring.add_argument("--save", type=Path, metavar="FOLDER", help="keep the models here")
    timing = commands.add_parser("speed")
    timing.add_argument("--batches", type=int, default=24)
    timing.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.command == "speed":
        found = speed(arguments.batches, arguments.rounds)
        print(
            f"{found.workload}: {found.ours_seconds:.2f} s, "
            f"{found.peer} {found.peer_seconds:.2f} s; "
            f"{found.ratio:.2f}× ({found.low:.2f} to {found.high:.2f})"
        )
    elif unknown := set(arguments.tasks) - set(TASKS):
        parser.error(f"unknown tasks: {', '.join(sorted(unknown))}")
    else:
        with tempfile.TemporaryDirectory() as folder:
            scores(arguments.tasks or TASKS, arguments.save or Path(folder))


if __name__ == "__main__":
    main()
