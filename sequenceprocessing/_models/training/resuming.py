"""A file from which training goes on, bit for bit, after its last finished epoch."""

from __future__ import annotations

import hashlib
import math
import os
from typing import Any

import numpy as np

from ..._files import checkpoint, container
from ..network.network import cuts
from ..network.parts import Fields
from . import history
from .loop import Trainer

KIND = "training run"
BEST = "best/"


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
        digest.update(np.concatenate(rows).tobytes())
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

    def write(self) -> None:
        trainer = self.trainer
        graph = trainer.network.graph
        fields, tensors = checkpoint.contents(graph, trainer.optimizer)
        fields["digest"] = self.digest
        fields["rng"] = graph.rng.bit_generator.state
        fields["history"] = history.to_json(trainer.history)
        best = {BEST + name: array for name, array in trainer.best.items()}
        container.write(self.path, KIND, fields, {**tensors, **best}, version=2)
