"""`sequenceprocessing demo`: an attention tagger written from the simple functions."""

from __future__ import annotations

import argparse
import time
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

import sequenceprocessing as sp

from .._bridge.arrays import Array
from .._feedback import progress_bar

WIDTH, HEADS, PLACES, EPOCHS = 64, 4, 64, 8


def layer_norm(g: sp.Graph, name: str, x: sp.Node) -> sp.Node:
    centred = x + sp.Negation()(sp.Mean()(x))
    normal = centred * sp.Inverse()(sp.SquareRoot(1e-5)(sp.Variance()(centred)))
    return normal * g.parameter(f"{name}.gain", np.ones(WIDTH)) + g.parameter(
        f"{name}.shift", np.zeros(WIDTH)
    )


def dense(g: sp.Graph, name: str, x: sp.Node, width: int) -> sp.Node:
    return x @ g.parameter(name, sp.init.xavier_uniform((int(x.shape[1] or 0), width), g.rng))


def attention(g: sp.Graph, name: str, x: sp.Node) -> sp.Node:
    heads = []
    for head in range(HEADS):
        q, k, v = (dense(g, f"{name}.{part}{head}", x, WIDTH // HEADS) for part in "qkv")
        scores = sp.MultiplyByConstant((WIDTH // HEADS) ** -0.5)(q @ sp.Transpose()(k))
        heads.append(sp.Softmax()(scores) @ v)
    return dense(g, f"{name}.out", g.concat_edges(heads, 1), WIDTH)


def network(g: sp.Graph, words: int, labels: int) -> sp.Node:
    word_table = g.parameter("word table", g.rng.normal(0, 0.3, (words, WIDTH)))
    angles = np.arange(PLACES)[:, None] * 0.01 ** np.linspace(0, 1, WIDTH // 2)
    place_table = g.parameter("place table", np.hstack([np.sin(angles), np.cos(angles)]))
    x: sp.Node = sp.take(word_table, g.input("words", ("tokens",), dtype="int64"))
    x += sp.take(place_table, g.input("places", ("tokens",), dtype="int64"))
    x = layer_norm(g, "norm 1", x + attention(g, "attention", x))
    hidden = g.add_edge(dense(g, "expand", x, 2 * WIDTH), sp.ReLU(), is_biased=True)
    x = layer_norm(g, "norm 2", x + dense(g, "contract", hidden, WIDTH))
    return dense(g, "output", x, labels)


def generate(count: int) -> list[sp.Sentence]:
    """Requests for flights, in which only the word before a city says what part it plays."""
    rng = np.random.default_rng(0)
    openings = ["show me flights", "i need a ticket", "what is the cheapest fare", "list trains"]
    cities = [
        "ankara",
        "boston",
        "cairo",
        "denver",
        "lima",
        "oslo",
        "paris",
        "quito",
        "seoul",
        "tunis",
    ]
    phrases = [
        ("from", "B-origin", cities),
        ("to", "B-destination", cities),
        ("via", "B-stop", cities),
        ("on", "B-day", ["monday", "friday", "sunday"]),
    ]
    sentences = []
    for _ in range(count):
        words = str(rng.choice(openings)).split()
        labels = ["O"] * len(words)
        for phrase in rng.permutation(len(phrases))[: rng.integers(2, 5)]:
            marker, label, choices = phrases[phrase]
            words += [marker, str(rng.choice(choices))]
            labels += ["O", label]
        sentences.append(sp.Sentence(words, labels))
    return sentences


def baseline(train: Sequence[sp.Sentence], test: Sequence[sp.Sentence]) -> float:
    """The accuracy of giving each word its most frequent label."""
    counts: dict[str | None, Counter[str]] = defaultdict(Counter)
    for sentence in train:
        for word, label in zip(sentence.words, sentence.labels or ()):
            counts[word][label] += 1
            counts[None][label] += 1
    guesses = [
        [counts.get(word, counts[None]).most_common(1)[0][0] for word in s.words] for s in test
    ]
    return sp.metrics.score((s.labels or [] for s in test), guesses, bio=False).accuracy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", metavar="CORPUS", nargs="?")


def run(arguments: argparse.Namespace) -> None:
    """Train a small attention tagger, written from the simple functions."""
    path = arguments.corpus
    if path is None:
        print("No corpus was given, so this uses 2,000 generated sentences.")
    sentences = generate(2000) if path is None else [s for s in sp.read_corpus(path) if s.words]
    if len(sentences) < 2 or not all(sentence.labels for sentence in sentences):
        raise ValueError(
            f"{path}: the demo needs at least two sentences, with a label for each word"
        )
    g = sp.Graph()
    shuffled = [sentences[i] for i in g.rng.permutation(len(sentences))]
    cut = max(len(shuffled) // 10, 1)
    test = shuffled[:cut]
    train = shuffled[cut:]
    words = {word: i for i, word in enumerate(sorted({w for s in train for w in s.words}), 1)}
    labels = sorted({label for s in train for label in s.labels or ()})

    def inputs(sentence: sp.Sentence) -> dict[str, Array]:
        ids = np.array([words.get(word, 0) for word in sentence.words])
        return {"words": ids, "places": np.minimum(np.arange(len(ids)), PLACES - 1)}

    logits = network(g, len(words) + 1, len(labels))
    loss = sp.cross_entropy(logits, g.input("labels", ("tokens",), dtype="int64"))
    learn = g.compile(loss, training=True)
    predict = g.compile(logits)
    examples = [{**inputs(s), "labels": np.searchsorted(labels, s.labels or [])} for s in train]
    steps = EPOCHS * len(examples)
    optimizer = sp.Adam(g, lr=2e-3, lr_decay=0.03 ** (1 / steps), max_grad_norm=1.0, sparse=True)
    print(
        f"Training on {len(train):,} sentences, one a step; {len(test):,} are held out.", flush=True
    )
    start = time.perf_counter()
    with progress_bar(True, steps, unit="sentence") as bar:
        for _ in range(EPOCHS):
            for i in g.rng.permutation(len(examples)):
                optimizer.step(learn, examples[i])
                bar.update()
    speed = EPOCHS * sum(map(len, train)) / (time.perf_counter() - start)

    guesses = [[labels[i] for i in predict.run(inputs(s)).argmax(1)] for s in test]
    accuracy = sp.metrics.score((s.labels or [] for s in test), guesses, bio=False).accuracy
    print(
        f"Held-out word accuracy: {accuracy:.2%} "
        f"(most-frequent-label baseline: {baseline(train, test):.2%})"
    )
    print(f"Training speed: {speed:,.0f} words per second")
    print("A held-out sentence:", *map("/".join, zip(test[0].words, guesses[0])))
