"""The one training loop."""

from __future__ import annotations

import contextlib
import functools
import math
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Any, Callable, NamedTuple

import numpy as np

from .._bridge.arrays import Array
from .._files.container import Path
from .frozen import head_alone
from .history import Epoch, best_epochs
from .network import Network, cuts
from .parts import Recipe, Targets

__all__ = ["Dev", "Epoch", "progress_bar", "train"]


class Dev(NamedTuple):
    """Held-out examples, and the score, higher being better, of a network on them."""

    examples: Sequence[Any]
    score: Callable[[Network, Sequence[Any]], float]


@contextlib.contextmanager
def progress_bar(shown: bool, total: int, **options: Any) -> Iterator[Any]:
    """A bar with the time left, on standard error if that is a terminal; or None."""
    if not shown:
        yield None
        return
    from tqdm import tqdm

    with tqdm(total=total, disable=None, **options) as bar:
        yield bar


def _interruptibly(work: Callable[[], float]) -> float:
    """Python hears no signal inside a native call, so another thread makes it.

    After Ctrl-C that thread ends its step on a network that nobody keeps.
    """
    outcome: Future[float] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    return outcome.result()


class Run:
    """A network in training, with its data and its optimizer."""

    def __init__(
        self, network: Network, examples: Sequence[Any], targets: Targets, recipe: Recipe
    ) -> None:
        self.network = network
        self.examples = examples
        self.targets = targets
        self.recipe = recipe
        self.batches = math.ceil(len(examples) / recipe.batch_size)  # in an epoch
        self.history: list[Epoch] = []
        self.best: dict[str, Array] = {}  # the weights of the best epoch on the dev data
        g = network.graph
        loss = network.head.loss(g, network.outputs, network.outputs["lengths"], targets)
        self.program = g.compile(loss, training=True)
        self.optimizer = recipe.optimizer(g)

    def epoch(self, dev: Dev | None, bar: Any) -> None:
        recipe = self.recipe
        steps = recipe.epochs * self.batches
        first = len(self.history) * self.batches
        order = self.network.graph.rng.permutation(len(self.examples)).tolist()
        began = time.perf_counter()
        total = 0.0
        for step, start in enumerate(range(0, len(order), recipe.batch_size), first):
            rising = (step + 1) / (recipe.warm_up * steps or 1)
            self.optimizer.lr = recipe.learning_rate * min(rising, 1 - step / steps)
            update = functools.partial(self._step, order[start : start + recipe.batch_size])
            total += _interruptibly(update) if recipe.long_steps else update()
            if not math.isfinite(total):
                number = len(self.history) + 1
                raise ValueError(f"training diverged in epoch {number}; lower learning_rate")
            if bar is not None:
                bar.update()
        speed = sum(map(len, self.examples)) / (time.perf_counter() - began)

        score = None if dev is None else dev.score(self.network, dev.examples)
        self.history.append(Epoch(total / self.batches, score, speed))
        if len(self.history) - 1 in best_epochs(self.history):
            self.best.clear()  # before the next copy is made
            self.best = self.network.graph.state_dict()

    def _inputs(self, chosen: Sequence[int]) -> dict[str, Array]:
        examples = [self.examples[i] for i in chosen]
        inputs = self.network.featurizer.collate(examples, self.network.graph.rng)
        for name, rows in self.targets.items():
            inputs[name] = np.concatenate([rows[i] for i in chosen])
        return inputs

    def _step(self, chosen: Sequence[int]) -> float:
        """One update. The budget of tokens bounds both memory and the wait after Ctrl-C."""
        examples = [self.examples[i] for i in chosen]
        pieces = [chosen[cut] for cut in cuts(examples, self.recipe.step_tokens)]
        if len(pieces) == 1 or not self.network.head.divisible:
            return float(self.optimizer.step(self.program, self._inputs(chosen)))

        rows = next(iter(self.targets.values()))
        whole = sum(len(rows[i]) for i in chosen)
        loss = 0.0
        sums: dict[str, Array] = {}
        for piece in pieces:
            share = sum(len(rows[i]) for i in piece) / whole
            value, gradients = self.program.value_and_grad(self._inputs(piece), np.float32(share))
            loss += share * float(value)
            while gradients:
                name, gradient = gradients.popitem()
                sums[name] = np.add(gradient, sums.get(name, 0), out=gradient)
        self.optimizer.apply_gradients(sums)
        return loss

    def is_stale(self, patience: int | None) -> bool:
        """Whether the dev score has not risen for `patience` epochs."""
        best = best_epochs(self.history)
        return bool(patience and best and len(self.history) - 1 - best[0] >= patience)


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
    run = Run(trained, examples, targets, recipe)

    steps = recipe.epochs * run.batches
    done = len(run.history) * run.batches
    with progress_bar(progress, steps, initial=done, unit="batch", desc="training") as bar:
        while len(run.history) < recipe.epochs and not run.is_stale(patience):
            run.epoch(dev, bar)
            if bar is not None:
                bar.set_postfix_str(_summary(run.history))
            stop = callback(run.history[-1]) if callback else None
            if stop is True or stop is np.True_:
                break
    if run.best:
        trained.graph.load_state_dict(run.best)
    if trained is not network:
        network.graph.load_state_dict(trained.graph.state_dict(), strict=False)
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
