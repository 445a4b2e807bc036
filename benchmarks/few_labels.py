"""Learning from few labels, with a frozen all-MiniLM-L6-v2; and SetFit on the same labels.

python -m benchmarks.few_labels [--dev] [pool names suggest reject tagger harm scaling setfit]

SEQUENCEPROCESSING_CORPORA names the folder of the corpora. With --dev no test file is read, so
that is how settings are chosen. SetFit runs in the Python that SETFIT_PYTHON names.
"""

from __future__ import annotations

import argparse
import collections
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import sequenceprocessing as sp

from .fine_tuning import MODEL, corpus_path

SETFIT = """
import json, sys, tempfile, time, torch
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments
name, texts, labels, tests = json.load(sys.stdin)
torch.set_num_threads(1)
with tempfile.TemporaryDirectory() as folder:
    start = time.process_time()
    model = SetFitModel.from_pretrained(name)
    settings = TrainingArguments(folder, num_iterations=20, save_strategy="no", report_to="none")
    Trainer(model, settings, Dataset.from_dict({"text": texts, "label": labels})).train()
    seconds = time.process_time() - start
print("\\n" + json.dumps([seconds, list(map(str, model.predict(tests)))]))
"""


class Texts(NamedTuple):
    X: list[str]
    y: list[str]

    def at(self, places: Any) -> Texts:
        return Texts([self.X[i] for i in places], [self.y[i] for i in places])

    def first(self, most: int) -> tuple[Texts, Texts]:
        """The first `most` of each label, and the rest."""
        seen: collections.Counter[str] = collections.Counter()
        ranks = np.array([seen.update([label]) or seen[label] for label in self.y])
        return self.at(np.flatnonzero(ranks <= most)), self.at(np.flatnonzero(ranks > most))

    def of(self, labels: Any) -> Texts:
        return self.at([i for i, label in enumerate(self.y) if label in labels])


def read(name: str) -> Texts:
    corpus = sp.read_corpus(corpus_path(f"{name}.csv"))
    return Texts([own.text for own in corpus], [own.label for own in corpus])


def parts(corpus: str, dev: bool) -> tuple[Texts, Texts]:
    """Banking77 has no dev file, so every fifth text after a label's tenth stands in."""
    train = read(f"{corpus}-train")
    if corpus != "banking77" or not dev:
        return train, read(f"{corpus}-{'dev' if dev else 'test'}")
    first, rest = train.first(10)
    kept = rest.at([i for i in range(len(rest.X)) if i % 5])
    return Texts(first.X + kept.X, first.y + kept.y), rest.at(range(0, len(rest.X), 5))


def fitted(few: Texts, pool: list[str] | None = None) -> tuple[Any, float]:
    start = time.perf_counter()
    model = sp.Classifier(pretrained=MODEL, freeze=True).fit(*few, unlabelled=pool, progress=False)
    return model, time.perf_counter() - start


def with_and_without(title: str, few: Texts, pool: list[str], test: Texts) -> str:
    (alone, quick), (helped, slow) = fitted(few), fitted(few, pool)
    return (
        f"{title}: {alone.score(*test):.2%} in {quick:.1f} s; "
        f"with {len(pool):,} unlabelled, {helped.score(*test):.2%} in {slow:.1f} s"
    )


def pool(dev: bool) -> Iterator[str]:
    train, test = parts("banking77", dev)
    few, rest = train.first(10)
    yield with_and_without("Banking77, ten a label", few, rest.X, test)


def harm(dev: bool) -> Iterator[str]:
    """Half of each pool is of intents that have no label. Sentiment forms no clusters."""
    for corpus in ("banking77", "clinc150"):
        train, test = parts(corpus, dev)
        known = sorted(set(train.y))[::2]
        few, rest = train.first(10)
        yield with_and_without(f"{corpus}, half its labels", few.of(known), rest.X, test.of(known))
    train, test = parts("sst2", dev)
    few, rest = train.first(50)
    yield with_and_without("sst2, fifty a label", few, rest.X, test)


def scaling(dev: bool) -> Iterator[str]:
    few, rest = parts("clinc150", dev)[0].first(2)
    texts = np.random.default_rng(0).permutation(rest.X + read("banking77-train").X).tolist()
    for size in (2000, 20_000):
        yield f"a pool of {size:,}: {fitted(few, texts[:size])[1]:.1f} s"


def names(dev: bool) -> Iterator[str]:
    for corpus in ("banking77", "clinc150"):
        train, test = parts(corpus, dev)
        labels = sorted(set(train.y))
        models = (sp.Classifier.zero_shot(MODEL, labels, own) for own in (None, train.X))
        alone, helped = (model.score(*test.of(labels)) for model in models)
        yield f"{corpus}, names alone: {alone:.2%}; with the pool, {helped:.2%}"


def suggest(dev: bool) -> Iterator[str]:
    train, test = parts("banking77", dev)
    chosen = sp.suggest(sp.Embedder(MODEL), train.X, 385, progress=False)
    for _ in range(5):
        chosen += sp.suggest(fitted(train.at(chosen))[0], train.X, 77, chosen, progress=False)
    yield with_and_without("770 by suggest", train.at(chosen), train.X, test)
    samples = (np.random.default_rng(seed).permutation(len(train.X))[:770] for seed in range(3))
    score = np.mean([fitted(train.at(own))[0].score(*test) for own in samples])
    yield f"770 at random: {score:.2%}"


def reject(dev: bool) -> Iterator[str]:
    train, test = parts("clinc150", dev)
    few, is_out = train.first(10)[0], np.array(test.y) == "oos"
    for title, model in (
        ("frozen, ten a label", fitted(few)[0]),
        ("from scratch, all labels", sp.Classifier().fit(*train, progress=False)),
    ):
        rejected = np.array([own is None for own in model.predict(test.X, reject=0.05)])
        kept, refused = 1 - rejected[~is_out].mean(), rejected[is_out].mean()
        yield f"CLINC150, {title}: keeps {kept:.1%} in scope, rejects {refused:.1%} of the rest"


def tagger(dev: bool) -> Iterator[str]:
    """A random hundred, and then four rounds of a hundred."""
    train, test = (
        sp.read_corpus(corpus_path(f"ncbi-disease-{part}.tsv"))
        for part in ("train", "dev" if dev else "test")
    )
    found = collections.defaultdict(list)
    for seed in range(3):

        def trained(places: list[int], seed: int = seed) -> Any:
            return sp.Tagger(seed=seed).fit([train[i] for i in places], progress=False)

        order = np.random.default_rng(seed).permutation(len(train)).tolist()
        chosen = order[:100]
        for _ in range(4):
            chosen += sp.suggest(trained(chosen), train, 100, chosen, progress=False)
        for title, places in (("by suggest", chosen), ("at random", order[:500])):
            found[title].append((trained(places).score(test), sum(len(train[i]) for i in places)))
    for title, runs in found.items():
        score, words = np.mean(runs, 0)
        yield f"NCBI, 500 sentences {title}: span F1 {score:.2%}, on {words:,.0f} words"


def setfit(dev: bool) -> Iterator[str]:
    """With the 20 pairs of each kind for each text that its paper has. The time is the CPU's."""
    train, test = parts("banking77", dev)
    given = json.dumps([MODEL, *train.first(10)[0], test.X])
    command = [os.environ.get("SETFIT_PYTHON", sys.executable), "-c", SETFIT]
    seconds, answers = json.loads(
        subprocess.check_output(command, input=given, text=True).splitlines()[-1]
    )
    yield f"SetFit, ten a label: {np.mean(np.array(answers) == test.y):.2%} in {seconds:.0f} s"


ROWS = {own.__name__: own for own in (pool, names, suggest, reject, tagger, harm, scaling, setfit)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=ROWS, help=", ".join(ROWS))
    parser.add_argument("--dev", action="store_true")
    arguments = parser.parse_args()
    sp.set_num_threads(1)
    for row in arguments.rows:
        for line in ROWS[row](arguments.dev):
            print(line, flush=True)
