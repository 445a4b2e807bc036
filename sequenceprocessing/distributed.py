"""Models on Dask's workers. Needs the `dask` extra.

labels = distributed.apply(tagger, "predict", bag).compute()
tagger = distributed.fit(sp.Tagger(pretrained=name), corpus, client, batch_size=256)
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import pickle
import threading
from concurrent.futures import CancelledError
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ._bridge import get_num_threads, set_num_threads
from ._bridge.arguments import as_instance
from ._bridge.arrays import Array
from ._extras import require
from ._models.api.learner import Learner, fit_on
from ._models.api.model import Model
from ._models.training.accumulation import Differentiator, MicroBatch, Sum

__all__ = ["apply", "fit"]

_Fitted = TypeVar("_Fitted", bound=Learner[Any])

_KEPT = 4  # how many models a worker's process keeps loaded
_ATTEMPTS = 4  # at one step, while workers are lost
_PATIENCE = 60  # seconds to wait for a cluster to have a worker

_loaded: dict[str, Any] = {}  # in this process, from the least recently used
_loading = threading.Lock()
_stepping = threading.Lock()  # a graph has one dropout state, so its batches take turns


def _keep_to_own_cores() -> None:
    """A worker in a process of its own shares the machine with others, so it gets no more."""
    with contextlib.suppress(ImportError, ValueError):  # this is no worker
        worker = require("distributed", "dask").get_worker()
        if worker.nanny and "SEQUENCEPROCESSING_NUM_THREADS" not in os.environ:
            set_num_threads(min(get_num_threads(), worker.state.nthreads))


class _Parcel(NamedTuple):
    """A pickle, which each process opens once however many of its tasks carry it."""

    digest: str
    contents: Array  # of bytes, which Dask then sends without copying

    @classmethod
    def of(cls, value: object) -> _Parcel:
        contents = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        return cls(hashlib.sha256(contents).hexdigest(), np.frombuffer(contents, np.uint8))

    def open(self) -> Any:
        with _loading:
            value = _loaded.pop(self.digest, None)
            if value is None:
                _keep_to_own_cores()
                value = pickle.loads(self.contents.data)
            _loaded[self.digest] = value
            if len(_loaded) > _KEPT:
                del _loaded[next(iter(_loaded))]
        return value


def _answers(items: Any, parcel: _Parcel, method: str, options: dict[str, Any]) -> list[Any]:
    items = list(items)
    if not items:
        return []
    answers = getattr(parcel.open(), method)(items, **options)
    is_listed = isinstance(answers, (list, np.ndarray))
    if not is_listed or len(answers) != len(items):
        found = len(answers) if is_listed else f"one {type(answers).__name__}"
        raise ValueError(
            f"{method}: expected an answer for each of {len(items)} items, got {found}"
        )
    return list(answers)


def _series_of_answers(series: Any, *arguments: Any) -> Any:
    return type(series)(_answers(series, *arguments), series.index, object, series.name)


def apply(model: Model[Any], method: str, collection: Any, **options: Any) -> Any:
    """A lazy Dask Bag or Series with the answer of `model.method` for each item, in order.

    The method is called on a partition at a time, with `options`. A worker loads the model once,
    as it was when this was called.
    """
    dask = require("dask", "dask")
    if not isinstance(model, Model):
        raise TypeError(f"model: expected a model, such as a Tagger, got {type(model).__name__}")
    if not callable(getattr(model, as_instance(method, "method", str), None)):
        raise ValueError(f"method: a {type(model).__name__} has no method {method!r}")
    is_bag = isinstance(collection, require("dask.bag", "dask").Bag)
    is_series = hasattr(collection, "map_partitions") and getattr(collection, "ndim", 0) == 1
    if not is_bag and not is_series:
        found = f"{type(collection).__module__}.{type(collection).__name__}".removeprefix(
            "builtins."
        )
        raise TypeError(f"collection: expected a Dask Bag or Series, got {found}")
    parcel = _Parcel.of(model)
    shared = dask.delayed(parcel, name=f"model-{parcel.digest}", traverse=False)
    if is_bag:
        return collection.map_partitions(_answers, shared, method, options)
    meta = (collection.name, object)
    return collection.map_partitions(_series_of_answers, shared, method, options, meta=meta)


class _Job:
    """One worker's part of a step. Dask takes it for plain data, and does not look inside."""

    def __init__(self, work: _Parcel, weights: dict[str, Array], batches: list[MicroBatch]) -> None:
        self.work = work
        self.weights = weights
        self.batches = batches

    def run(self) -> Sum:
        work: Differentiator = self.work.open()
        total = Sum()
        with _stepping:
            for batch in self.batches:
                work.graph.dropout_state = batch.dropout_state
                total.add(work({**self.weights, **batch.inputs}, batch.share))
        return total


class _Workers:
    """The team of a Dask cluster. Its size is fixed at the start, so losses change no result."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._parcels: dict[Differentiator, _Parcel] = {}
        self.size = len(self._addresses())

    def _addresses(self) -> list[str]:
        while not (addresses := sorted(self._client.nthreads())):
            self._client.wait_for_workers(1, _PATIENCE)
        return addresses

    def _attempt(self, jobs: list[_Job]) -> list[Sum]:
        """Each job goes straight to its worker, which starts while the next is being sent."""
        addresses = self._addresses()
        futures = []
        for number, job in enumerate(jobs):
            address = addresses[number % len(addresses)]
            sent = self._client.scatter(job, workers=[address], hash=False)
            futures.append(self._client.submit(_Job.run, sent, pure=False))
        return list(self._client.gather(futures))

    def run(
        self, work: Differentiator, weights: dict[str, Array], batches: list[MicroBatch]
    ) -> Sum:
        if work not in self._parcels:
            self._parcels[work] = _Parcel.of(work)
        count = min(self.size, len(batches))
        jobs = [_Job(self._parcels[work], weights, batches[i::count]) for i in range(count)]
        total = Sum()
        for part in self._despite_losses(jobs):
            total.add(part)
        return total

    def _despite_losses(self, jobs: list[_Job]) -> list[Sum]:
        lost = (CancelledError, OSError, require("distributed", "dask").KilledWorker)
        for _ in range(_ATTEMPTS - 1):
            with contextlib.suppress(*lost):
                return self._attempt(jobs)
        return self._attempt(jobs)


def fit(model: _Fitted, corpus: Any, client: Any, **options: Any) -> _Fitted:
    """`model.fit(corpus, **options)`, with each batch shared among the workers of a Dask client.

    `batch_size` is that of the whole batch, and a step is the one that a single process would take,
    but for rounding and dropout's masks. A step that loses a worker is taken again by the rest.
    """
    dask = require("distributed", "dask")
    if not isinstance(model, Learner):
        raise TypeError(
            f"model: expected a Tagger, a Classifier or a Regressor, got {type(model).__name__}"
        )
    return fit_on(_Workers(as_instance(client, "client", dask.Client)), model, corpus, **options)
