"""A file from which training goes on, bit for bit, after its last epoch or its last few minutes."""

from __future__ import annotations

import hashlib
import math
import os
import time
import weakref
from typing import Any

from ..._bridge.arguments import as_integer, as_real
from ..._files import checkpoint, container
from ..network.network import cuts
from ..network.parts import Fields
from . import history
from .loop import Midway, Trainer

KIND = "training run"
BEST = "best/"
INTERVAL = 120.0  # seconds of a long epoch, after which the file is written again


def _digest(trainer: Trainer) -> str:
    """Of all that decides a run: the recipe, the first weights, dropout and the data."""
    network = trainer.network
    recipe = [own for own in trainer.recipe if not callable(own)]
    gold = trainer.dev and [list(own) for own in trainer.dev.gold]
    plan = (
        recipe,
        trainer.optimizer,
        network.task.settings.dropout,
        network.task.settings.seed,
        gold,
    )
    digest = hashlib.sha256(repr(plan).encode(errors="surrogatepass"))
    for _, tensor in sorted(network.tensors().items()):
        for block in tensor.blocks():
            digest.update(block.tobytes())
    for examples in (trainer.examples, trainer.dev.examples if trainer.dev else []):
        for cut in cuts(examples, trainer.recipe.step_tokens):
            for array in network.featurizer.collate(examples[cut]).values():
                digest.update(array.tobytes())
    for rows in trainer.objective.targets.values():
        for own in rows:  # which may lie in a file
            digest.update(own.tobytes())
    return digest.hexdigest()


class Checkpoint:
    """Making one restores `trainer` from `path`, if that file is there."""

    def __init__(self, path: container.Path, trainer: Trainer) -> None:
        container.check_writable(path)
        self.path = path
        self.trainer = trainer
        self.digest = _digest(trainer)
        if os.path.exists(path) and os.path.getsize(path):
            self._restore()
        self._written = time.monotonic()
        own = weakref.proxy(self)  # a cycle would keep the optimizer's memory after training
        trainer.after_step = lambda: own._write_if_due()

    def _write_if_due(self) -> None:
        if time.monotonic() - self._written >= INTERVAL:
            self.write()

    def _is_ours(self, fields: Fields) -> bool:
        """A file of 0.2.0 has no digest that we can compute, so its first epoch is run again."""
        if "digest" in fields:
            return bool(fields["digest"] == self.digest)
        self.trainer.compile("float32")  # as every run then was
        self.trainer.epoch()
        both = zip(self.trainer.history.pop()[:2], history.from_json(fields["history"])[0])
        return all(math.isclose(now or 0, then or 0, rel_tol=1e-3) for now, then in both)

    def _restore(self) -> None:
        trainer = self.trainer
        graph = trainer.network.graph
        with container.read(self.path, KIND) as (_, fields, tensors):
            if not self._is_ours(fields):
                raise ValueError(
                    "it is the checkpoint of a run with other data or settings; "
                    "remove it, or name another file"
                )
            rest: dict[str, Any] = {}
            for name, tensor in tensors.items():
                if name.startswith(BEST):
                    trainer.best[name.removeprefix(BEST)] = tensor.fetch()
                else:
                    rest[name] = tensor
            checkpoint.restore(graph, trainer.optimizer, fields, rest)
            graph.rng.bit_generator.state = fields["rng"]
            trainer.history = history.from_json(fields["history"])
            if "midway" in fields:
                shuffle, batches, loss = fields["midway"]
                batches = as_integer(batches, "midway", 1, trainer.batches - 1)
                trainer.midway = Midway(shuffle, batches, as_real(loss, "midway"))

    def write(self) -> None:
        trainer = self.trainer
        graph = trainer.network.graph
        fields, tensors = checkpoint.contents(graph, trainer.optimizer)
        fields["digest"] = self.digest
        fields["rng"] = graph.rng.bit_generator.state
        fields["history"] = history.to_json(trainer.history)
        best = {BEST + name: array for name, array in trainer.best.items()}
        if trainer.midway:
            fields["midway"] = trainer.midway
        version = 3 if trainer.midway else 2
        container.write(self.path, KIND, fields, {**tensors, **best}, version=version)
        self._written = time.monotonic()
