"""Two Dask workers on loopback against one process, each with one thread.

python -m benchmarks.workers

It needs two idle cores, and SEQUENCEPROCESSING_CORPORA.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Iterator
from functools import partial
from typing import Any, Callable

import numpy as np

import sequenceprocessing as sp

from . import timing
from .fine_tuning import MODEL, banking

WORKERS = 2
BATCH_SIZES = (32, 128, 512)
STEPS = 3  # of an epoch, but at least 512 texts
EPOCHS = 3  # the first compiles, and is not counted


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    began = time.perf_counter()
    return call(), time.perf_counter() - began


def embedding(texts: list[str]) -> str:
    import dask.bag

    embedder = sp.Embedder(MODEL)
    lazy = sp.distributed.apply(embedder, "encode", dask.bag.from_sequence(texts, npartitions=16))
    lazy.compute()  # each worker loads the model
    one, alone = timed(lambda: embedder.encode(texts))
    many, shared = timed(lazy.compute)
    np.testing.assert_array_equal(many, one)
    return (
        f"apply, MiniLM on {len(texts):,} texts: {alone:.2f} s in one process, "
        f"{shared:.2f} s on the workers, a speed-up of {alone / shared:.2f}"
    )


def training(client: Any, name: str, new: Callable[[], Any], data: Any, batch_size: int) -> str:
    texts, labels = (part[: max(STEPS * batch_size, 512)] for part in data)
    options = {"y": labels, "batch_size": batch_size, "epochs": EPOCHS, "progress": False}
    steps = -(-len(texts) // batch_size)

    def step_seconds(fit: Callable[..., Any]) -> tuple[float, float]:
        """And the last epoch's loss."""
        ends: list[float] = []
        model = fit(callback=lambda _: ends.append(time.perf_counter()), **options)
        return statistics.median(np.diff(ends)) / steps, model.history_[-1].loss

    alone, loss = step_seconds(partial(new().fit, texts))
    shared, same_loss = step_seconds(partial(sp.distributed.fit, new(), texts, client))
    np.testing.assert_allclose(same_loss, loss, rtol=1e-3)
    return (
        f"fit, {name}, batches of {batch_size}: a step takes {alone * 1e3:.0f} ms in one process, "
        f"{shared * 1e3:.0f} ms on the workers, a speed-up of {alone / shared:.2f}"
    )


def workers() -> Iterator[str]:
    from distributed import Client, LocalCluster

    sp.set_num_threads(1)
    texts, labels = banking("train")
    order = np.random.default_rng(0).permutation(len(texts))[: 16 if timing.smoke else 8192]
    data = [texts[i] for i in order], [labels[i] for i in order]
    models = {
        "MiniLM": partial(sp.Classifier, pretrained=MODEL, dropout=0),
        "an LSTM from scratch": partial(sp.Classifier, "lstm", dropout=0),
    }
    cluster = LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )
    with cluster, Client(cluster) as client:
        yield embedding(data[0])
        for name, new in models.items():
            for batch_size in BATCH_SIZES[:1] if timing.smoke else BATCH_SIZES:
                yield training(client, name, new, data, batch_size)


if __name__ == "__main__":
    for line in workers():
        print(line, flush=True)
