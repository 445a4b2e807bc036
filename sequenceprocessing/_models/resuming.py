"""A file from which a training run goes on, bit for bit, after its last finished epoch."""

from __future__ import annotations

import hashlib
import os
from typing import Any

import numpy as np

from .._files import checkpoint, container
from . import history
from .network import cuts
from .run import Dev, Run

KIND = "training run"
BEST = "best/"


def fingerprint(run: Run, dev: Dev | None) -> str:
    """Of all that decides a run: the recipe, the graph, its first weights and the data."""
    plan = (run.recipe._replace(optimizer=None), run.optimizer, run.network.graph.to_dot())  # type: ignore[arg-type]
    digest = hashlib.sha256(repr(plan).encode(errors="surrogatepass"))
    for tensor in run.network.tensors().values():
        for block in tensor.blocks():
            digest.update(block.tobytes())
    for examples in (run.examples, dev.examples if dev else []):
        for cut in cuts(examples, run.recipe.step_tokens):
            for array in run.network.featurizer.collate(examples[cut]).values():
                digest.update(array.tobytes())
    for rows in run.targets.values():
        digest.update(np.concatenate(rows).tobytes())
    return digest.hexdigest()


class Checkpoint:
    """Making one restores `run` from `path`, if that file is there."""

    def __init__(self, path: container.Path, run: Run, dev: Dev | None) -> None:
        container.check_writable(path)
        self.path = path
        self.run = run
        self.fingerprint = fingerprint(run, dev)
        if os.path.exists(path) and os.path.getsize(path):
            self._restore()

    def _restore(self) -> None:
        run = self.run
        graph = run.network.graph
        with container.read(self.path, KIND) as (_, fields, tensors):
            if fields["fingerprint"] != self.fingerprint:
                raise ValueError(
                    "it is the checkpoint of a run with other data or settings; "
                    "remove it, or name another file"
                )
            rest: dict[str, Any] = {}
            for name, tensor in tensors.items():
                if name.startswith(BEST):
                    run.best[name.removeprefix(BEST)] = tensor.fetch()
                else:
                    rest[name] = tensor
            checkpoint.restore(graph, run.optimizer, fields, rest)
            graph.rng.bit_generator.state = fields["rng"]
            run.history = history.from_json(fields["history"])

    def write(self) -> None:
        run = self.run
        graph = run.network.graph
        fields, tensors = checkpoint.contents(graph, run.optimizer)
        fields["fingerprint"] = self.fingerprint
        fields["rng"] = graph.rng.bit_generator.state
        fields["history"] = history.to_json(run.history)
        best = {BEST + name: array for name, array in run.best.items()}
        container.write(self.path, KIND, fields, {**tensors, **best}, version=2)
