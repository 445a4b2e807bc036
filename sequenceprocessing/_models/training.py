"""The training loop."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any, Callable, NamedTuple

import numpy as np

from .._training.optimizers import Adam
from .features import UNKNOWN
from .network import Network

WARM_UP = 0.05  # of the steps; the learning rate then falls in a line to zero
FORGETTING = 0.25  # a word seen n times is shown as unknown with chance FORGETTING/(FORGETTING + n)


class Epoch(NamedTuple):
    loss: float
    dev_score: float | None
    words_per_second: float


@contextlib.contextmanager
def progress_bar(shown: bool, total: int, **options: Any) -> Iterator[Any]:
    """A bar on standard error if that is a terminal, or None."""
    if not shown:
        yield None
        return
    from tqdm import tqdm

    with tqdm(total=total, disable=None, **options) as bar:
        yield bar


def train(
    network: Network,
    sentences: Sequence[Sequence[str]],
    targets: Sequence[Sequence[str]],
    *,
    epochs: int,
    batch_size: int,
    dev_score: Callable[[], float] | None,
    progress: bool,
) -> list[Epoch]:
    """Trains on a list of labels for each sentence, and keeps the epoch with the best dev score."""
    g, settings = network.graph, network.settings
    number = {label: i for i, label in enumerate(network.classes)}
    rows = network.vocabulary.encode(sentences)
    labels = np.array([number[label] for own in targets for label in own], np.int64)
    lengths, label_counts = (
        np.array([len(own) for own in side], np.int64) for side in (sentences, targets)
    )
    chance = FORGETTING / (FORGETTING + np.bincount(rows[:, 0])[rows[:, 0]])

    program = g.compile(network.loss, training=True)
    optimizer = Adam(g, betas=(0.9, 0.99), max_grad_norm=1.0, sparse=True)
    batches = math.ceil(len(sentences) / batch_size)
    steps, history, best, best_state = epochs * batches, [], -math.inf, None
    with progress_bar(progress, steps, unit="batch", desc="training") as bar:
        for epoch in range(epochs):
            start, total = time.perf_counter(), 0.0
            order = g.rng.permutation(len(sentences))
            tokens, token_cuts = _shuffled(lengths, order, batch_size)
            places, label_cuts = _shuffled(label_counts, order, batch_size)
            shown = rows[tokens]
            shown[g.rng.random(len(tokens)) < chance[tokens], 0] = UNKNOWN
            shown_labels, shown_lengths = labels[places], lengths[order]
            for batch in range(batches):
                step = epoch * batches + batch
                optimizer.lr = settings.learning_rate * min(
                    (step + 1) / (WARM_UP * steps), 1 - step / steps
                )
                inputs = {
                    "rows": shown[token_cuts[batch] : token_cuts[batch + 1]],
                    "labels": shown_labels[label_cuts[batch] : label_cuts[batch + 1]],
                    "lengths": shown_lengths[batch * batch_size : (batch + 1) * batch_size],
                }
                total += float(optimizer.step(program, inputs))
                if bar is not None:
                    bar.update()
            if not math.isfinite(total):
                raise ValueError(f"training diverged in epoch {epoch + 1}; lower learning_rate")
            speed = len(rows) / (time.perf_counter() - start)
            found = dev_score() if dev_score else None
            history.append(Epoch(total / batches, found, speed))
            if found is not None and found >= best:
                best, best_state = found, g.state_dict()
            if bar is not None:
                bar.set_postfix_str(
                    f"epoch {epoch + 1}, loss {total / batches:.4f}"
                    + ("" if found is None else f", dev {found:.2%}")
                )
    if best_state is not None:
        g.load_state_dict(best_state)
    return history


def _shuffled(counts: Any, order: Any, batch_size: int) -> tuple[Any, list[int]]:
    """The places of packed items with their sentences in `order`, and where batches cut them."""
    starts = np.concatenate([[0], np.cumsum(counts[order])])
    moves = (np.cumsum(counts) - counts)[order] - starts[:-1]
    return np.arange(starts[-1]) + np.repeat(moves, counts[order]), [
        *starts[:-1:batch_size].tolist(),
        int(starts[-1]),
    ]
