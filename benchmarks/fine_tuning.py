"""Fine-tuning all-MiniLM-L6-v2 with the defaults: its scores, and its speed beside PyTorch.

python -m benchmarks.fine_tuning [TASK ...] [--precision bfloat16] [--frozen-layers 3] [--seed 0]

SEQUENCEPROCESSING_CORPORA names the folder of the corpora.
"""

from __future__ import annotations

import argparse
import collections
import csv
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import sequenceprocessing as sp

from .encoder_peers import has_bfloat16
from .timing import Result, alternate, check, ratio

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


def tuned(
    task: str, precision: str, **settings: Any
) -> tuple[sp.Tagger | sp.Classifier, tuple[Any, ...]]:
    """A model trained on the training file alone, and the arguments that score it on the test."""
    if task in TAGGED:
        train, test = (
            sp.read_corpus(corpus_path(TAGGED[task].format(p))) for p in ("train", "test")
        )
        return sp.Tagger(pretrained=MODEL, **settings).fit(train, precision=precision), (test,)
    few = task != "banking77"
    classifier = sp.Classifier(pretrained=MODEL, freeze=few, **settings)
    return classifier.fit(*banking("train", 10 if few else None), precision=precision), banking(
        "test"
    )


def frozen_peer() -> float:
    from sklearn.svm import LinearSVC

    encode = sp.Embedder(MODEL).encode
    train, test = ((encode(X), y) for X, y in (banking("train", 10), banking("test")))
    return LinearSVC().fit(*train).score(*test)


def scores(tasks: list[str], folder: Path, **settings: Any) -> None:
    for task in tasks:
        start = time.process_time()
        model, test = tuned(task, **settings)
        minutes = (time.process_time() - start) / 60
        print(f"{task}: {len(model.history_)} epochs, {minutes:.1f} core-minutes")
        path = folder / f"{task}.safetensors"
        model.save(path)
        for precision in ("float32", "bfloat16", "int8"):
            print(f"  {precision} {model.load(path, precision).score(*test):.2%}", flush=True)
        if task.endswith("frozen"):
            print(f"  LinearSVC on the same vectors {frozen_peer():.2%}")


def speed(batches: int = 24, rounds: int = 5) -> Iterator[Result]:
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

    def ours(precision: str = "float32", frozen_layers: int | None = None) -> sp.Classifier:
        classifier = sp.Classifier(pretrained=MODEL, frozen_layers=frozen_layers)
        return classifier.fit(texts, labels, epochs=1, precision=precision, progress=False)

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

    def theirs(autocast: bool = False) -> None:
        for batch in order:
            inputs = tokenizer([texts[i] for i in batch], padding=True, return_tensors="pt")
            gold = torch.tensor([peer.config.label2id[labels[i]] for i in batch])
            with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
                loss = peer(**inputs, labels=gold).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(peer.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()

    workload = f"Fine-tuning MiniLM on Banking77, {batches} batches of {BATCH}"
    calls = {"float32": ours, "frozen": lambda: ours(frozen_layers=3), "PyTorch": theirs}
    if has_bfloat16():
        calls["bfloat16"] = lambda: ours("bfloat16")
        calls["PyTorch under autocast"] = lambda: theirs(autocast=True)
    times = alternate(calls, rounds)
    peers = {name: times[name] for name in times if name.startswith("PyTorch")}
    yield ratio(
        "fine-tune", f"{workload}, float32", times["float32"], {"PyTorch": times["PyTorch"]}
    )
    if has_bfloat16():
        yield ratio("fine-tune", f"{workload}, bfloat16", times["bfloat16"], peers)
    unfrozen = {"our full tuning": times["float32"]}
    yield ratio("fine-tune", f"{workload}, 3 layers frozen", times["frozen"], unfrozen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=f"of {', '.join(TASKS)}")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="keep the models here")
    parser.add_argument("--precision", default="float32", help="of training")
    parser.add_argument("--frozen-layers", type=int)
    parser.add_argument("--seed", type=int, default=0)
    settings = vars(parser.parse_args())
    tasks, kept = settings.pop("tasks"), settings.pop("save")
    if unknown := set(tasks) - set(TASKS):
        parser.error(f"unknown tasks: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as folder:
        scores(tasks or TASKS, kept or Path(folder), **settings)


if __name__ == "__main__":
    main()
