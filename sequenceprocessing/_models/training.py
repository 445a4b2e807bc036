"""The one training loop."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

import numpy as np

from .._feedback import progress_bar
from .._files.container import Path
from .frozen import head_alone
from .history import Epoch
from .network import Network, cuts
from .parts import Recipe, Targets
from .resuming import Checkpoint
from .run import Dev, Run

__all__ = ["Dev", "Epoch", "train"]


def train(
    network: Network,
    examples: Sequence[Any],
    targets: Targets,
    recipe: Recipe,
    *,
    dev: Dev | None = None,
    patience: int | None = None,
    callback: Callable[[Epoch], object] | None = None,
    checkpoint: Path | None = None,
    progress: bool = True,
) -> list[Epoch]:
    """Trains `network` in place, and keeps the epoch with the best dev score.

    `callback` gets each epoch, and stops training by returning True. `checkpoint` is a file that
    is written after each epoch, and from which the same call goes on.
    """
    trained = network
    if recipe.frozen:
        trained = head_alone(network)
        examples = _encoded(trained, examples, progress)
        dev = dev and dev._replace(examples=_encoded(trained, dev.examples, progress))
        if recipe.adapt is not None:
            adapted = recipe.adapt(network, examples, targets)
            examples = list(map(adapted, examples))
            dev = dev and dev._replace(examples=list(map(adapted, dev.examples)))
    run = Run(trained, examples, targets, recipe)
    saved = None if checkpoint is None else Checkpoint(checkpoint, run, dev)

    steps = recipe.epochs * run.batches
    done = len(run.history) * run.batches
    with progress_bar(progress, steps, initial=done, unit="batch", desc="training") as bar:
        while len(run.history) < recipe.epochs and not run.is_stale(patience):
            run.epoch(dev, bar)
            if saved:
                saved.write()
            if bar is not None:
                bar.set_postfix_str(_summary(run.history))
            stop = callback(run.history[-1]) if callback else None
            if stop is True or stop is np.True_:
                break
    if run.best:
        trained.graph.load_state_dict(run.best)
    if trained is not network:
        network.graph.load_state_dict(trained.tensors(), strict=False)
    return run.history


def _encoded(alone: Network, examples: Sequence[Any], progress: bool) -> list[Any]:
    found: list[Any] = []
    with progress_bar(progress, len(examples), unit="text", desc="encoding") as bar:
        for cut in cuts(examples, alone.encoder.run_tokens):
            found += alone.featurizer.encode(examples[cut])
            if bar is not None:
                bar.update(cut.stop - cut.start)
    return found


def _summary(history: Sequence[Epoch]) -> str:
    last = history[-1]
    dev = "" if last.dev_score is None else f", dev {last.dev_score:.2%}"
    return f"epoch {len(history)}, loss {last.loss:.4f}{dev}"
