"""Tuning on STSb beside transformers and sentence-transformers, and searching Cranfield.

python -m benchmarks.pair_tasks [regressor reranker embedder scratch cranfield million]

SEQUENCEPROCESSING_CORPORA names the folder of the corpora.
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import spearmanr

import sequenceprocessing as sp

from .fine_tuning import BATCH, MODEL, corpus_path
from .footprint import python
from .timing import check

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
RATES = {"regressor": 2e-4, "reranker": 2e-4, "embedder": 5e-5}  # our defaults
MILLION = """
import time, numpy as np, sequenceprocessing as sp
def peak(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024
embedder, vectors = sp.Embedder({model!r}), np.load({path!r}, mmap_mode="r")
queries, before, start = np.array(vectors[:1000]), peak(), time.perf_counter()
found = embedder.search(queries, vectors)
assert [own[0][0] for own in found] == list(range(1000))
print(f"{{time.perf_counter() - start:.1f}} s, and {{peak() - before:.0f}} MiB more at the peak")
"""


def stsb(part: str) -> tuple[list[Any], np.ndarray]:
    corpus = sp.read_corpus(corpus_path(f"stsb-en-{part}.csv"))
    return [own.pair for own in corpus], np.array([float(own.label) for own in corpus])


def batches(pairs: list[Any], rng: np.random.Generator) -> list[np.ndarray]:
    """Shuffled, but of like lengths, so that the peer pads little."""
    order = rng.permutation(len(pairs))
    pools = np.split(order, range(20 * BATCH, len(order), 20 * BATCH))
    order = np.concatenate([sorted(own, key=lambda i: len("".join(pairs[i]))) for own in pools])
    found = np.split(order, range(BATCH, len(order), BATCH))
    return [found[i] for i in rng.permutation(len(found))]


def train_peer(model: Any, loss: Callable[[Any], Any], task: str, epochs: int, seed: int) -> None:
    """With our optimizer, schedule and rates."""
    import torch

    rng = np.random.default_rng(seed)
    steps = [batch for _ in range(epochs) for batch in batches(stsb("train")[0], rng)]
    groups = [
        {
            "params": [p for name, p in model.named_parameters() if ("classifier" in name) == head],
            "lr": RATES[task] * (4 if head else 1),
        }
        for head in (False, True)
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (0.1 * len(steps)), 1 - step / len(steps))
    )
    model.train()
    for batch in steps:
        loss(batch).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.eval()


def peer(task: str, epochs: int, seed: int) -> Callable[[list[Any]], Any]:
    """Trains one, and gives its scores of pairs."""
    import sentence_transformers as st
    import torch

    torch.manual_seed(seed)
    torch.set_num_threads(sp.get_num_threads())
    pairs, scores = stsb("train")
    if task == "embedder":
        model = st.SentenceTransformer(MODEL)
        cosent = st.sentence_transformer.losses.CoSENTLoss(model)

        def ordering(batch: Any) -> Any:
            sides = [model.preprocess(list(own)) for own in zip(*(pairs[i] for i in batch))]
            return cosent(sides, torch.tensor(scores[batch]))

        train_peer(model, ordering, task, epochs, seed)
        return lambda test: model.similarity_pairwise(*(model.encode(list(t)) for t in zip(*test)))

    cross = st.CrossEncoder(MODEL, num_labels=1)
    if task == "reranker":
        criterion, targets = torch.nn.BCEWithLogitsLoss(), scores / 5
    else:
        criterion, targets = torch.nn.MSELoss(), (scores - scores.mean()) / scores.std()

    def error(batch: Any) -> Any:
        sides = map(list, zip(*(pairs[i] for i in batch)))
        logits = cross.model(**cross.tokenizer(*sides, padding=True, return_tensors="pt")).logits
        return criterion(logits[:, 0], torch.tensor(targets[batch]).float())

    train_peer(cross.model, error, task, epochs, seed)
    return lambda test: cross.predict(list(map(tuple, test)))


def tuning(task: str, epochs: int, seed: int) -> Iterator[str]:
    test, gold = stsb("test")
    start = time.perf_counter()
    if task == "regressor":
        ours: Any = sp.Regressor(pretrained=MODEL, seed=seed).fit(*stsb("train"), epochs=epochs)
    else:
        ours = getattr(sp, task.title())(MODEL).fit(*stsb("train"), epochs=epochs, seed=seed)
    middle = time.perf_counter()
    theirs = peer(task, epochs, seed)
    end = time.perf_counter()
    yield f"ours: {ours.evaluate(test, gold)}, in {middle - start:.0f} s"
    yield f"the peer: Spearman {spearmanr(theirs(test), gold)[0]:.4f}, in {end - middle:.0f} s"


def scratch(seed: int) -> Iterator[str]:
    model = sp.Regressor(seed=seed).fit(*stsb("train"), dev=stsb("dev"))
    yield str(model.evaluate(*stsb("test")))


def cranfield() -> Iterator[str]:
    """In int8. Each score is checked by pytrec_eval, on a ranking that NumPy made."""
    import pytrec_eval

    documents, queries = (
        list(map(json.loads, corpus_path(f"cranfield-{part}.jsonl").read_text().splitlines()))
        for part in ("documents", "queries")
    )
    texts = {str(own["id"]): own["text"] for own in documents}
    grades = {str(i): dict.fromkeys(map(str, q["relevant"]), 1) for i, q in enumerate(queries)}
    asked = {key: own["text"] for key, own in zip(grades, queries)}
    embedder, reranker = (
        sp.Embedder(MODEL, precision="int8"),
        sp.Reranker(RERANKER, precision="int8"),
    )
    cosines = embedder.similarity(list(asked.values()), list(texts.values()))
    first = dict(zip(asked, np.array(list(texts))[np.argsort(-cosines, kind="stable")[:, :30]]))
    second = {
        key: [ids[i] for i, _ in reranker.rank(asked[key], [texts[own] for own in ids])]
        for key, ids in first.items()
    }
    measures = {"ndcg_cut.10": "ndcg_cut_10", "recall.10": "recall_10", "recip_rank": "recip_rank"}
    evaluator = pytrec_eval.RelevanceEvaluator(grades, set(measures))
    for name, own, ranking in [("alone", None, first), ("reranked", reranker, second)]:
        scores = embedder.evaluate_search(asked, texts, grades, own)
        run = {key: {str(d): -i for i, d in enumerate(ids[:10])} for key, ids in ranking.items()}
        each = evaluator.evaluate(run).values()
        check(scores[:3], [np.mean([row[m] for row in each]) for m in measures.values()], 1e-9)
        yield f"{name}: {scores}"


def million() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "vectors.npy")
        vectors = np.lib.format.open_memmap(path, "w+", "float32", (1_000_000, 384))
        np.random.default_rng(0).standard_normal(dtype=np.float32, out=vectors)
        del vectors
        yield "1,000 queries: " + python(MILLION.format(model=MODEL, path=path)).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW")
    parser.add_argument("--epochs", type=int, default=1, help="of tuning, on both sides")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rows = {task: tuning(task, arguments.epochs, arguments.seed) for task in RATES}
    rows.update(scratch=scratch(arguments.seed), cranfield=cranfield(), million=million())
    if unknown := set(arguments.rows) - set(rows):
        parser.error(f"there is no row {unknown.pop()}")
    for row in arguments.rows or rows:
        for line in rows[row]:
            print(f"{row}, {line}", flush=True)


if __name__ == "__main__":
    main()
