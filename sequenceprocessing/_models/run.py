"""The steps and epochs of training."""

from __future__ import annotations

import functools
import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, Callable, NamedTuple

import numpy as np

from .._bridge.arrays import Array
from .._runtime.program import weights_of
from .history import Epoch, best_epochs
from .network import Network, cuts
from .parts import Recipe, Targets


class Dev(NamedTuple):
    """Held-out examples, and the score, higher being better, of a network on them."""

    examples: Sequence[Any]
    score: Callable[[Network, Sequence[Any]], float]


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
        weights_of(g).settle()  # first values are drawn before the first shuffle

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
            try:
                total += _interruptibly(update) if recipe.long_steps else update()
            except ValueError as error:
                if not str(error).startswith("max_grad_norm:"):  # a gradient that is not finite
                    raise
                total = math.nan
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
