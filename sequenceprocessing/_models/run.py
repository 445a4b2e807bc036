"""The steps and epochs of training."""

from __future__ import annotations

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

QUICK_TOKENS = 2000  # a step over more may keep Ctrl-C waiting


class Dev(NamedTuple):
    """Held-out examples, and the score, higher being better, of a network on them."""

    examples: Sequence[Any]
    score: Callable[[Network, Sequence[Any]], float]


def _interruptibly(call: Callable[..., Any], *arguments: Any) -> Any:
    """Python hears no signal inside a native call, so another thread makes it.

    After Ctrl-C that thread ends its call on a network that nobody keeps.
    """
    outcome: Future[Any] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(call(*arguments))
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
        self.sizes = np.array([len(example) for example in examples])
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
        first = len(self.history) * self.batches
        order = self.network.graph.rng.permutation(len(self.examples)).tolist()
        began = time.perf_counter()
        total = 0.0
        for step, start in enumerate(range(0, len(order), recipe.batch_size), first):
            self._schedule(step)
            try:
                total += self._step(order[start : start + recipe.batch_size])
            except ValueError as error:
                if not str(error).startswith("max_grad_norm:"):  # a gradient that is not finite
                    raise
                total = math.nan
            if not math.isfinite(total):
                number = len(self.history) + 1
                raise ValueError(f"training diverged in epoch {number}; lower learning_rate")
            if bar is not None:
                bar.update()
        speed = int(self.sizes.sum()) / (time.perf_counter() - began)

        score = None if dev is None else dev.score(self.network, dev.examples)
        self.history.append(Epoch(total / self.batches, score, speed))
        if len(self.history) - 1 in best_epochs(self.history):
            self.best.clear()  # before the next copy is made
            self.best = self.network.graph.state_dict()

    def _schedule(self, step: int) -> None:
        recipe = self.recipe
        steps = recipe.epochs * self.batches
        rising = (step + 1) / (recipe.warm_up * steps or 1)
        rate = recipe.learning_rate * min(rising, 1 - step / steps)
        self.optimizer.lr = rate
        if recipe.head_rate != 1:
            head = sorted(self.network.head_parameters)
            self.optimizer.groups = [{"params": head, "lr": recipe.head_rate * rate}]

    def _inputs(self, chosen: Sequence[int]) -> dict[str, Array]:
        examples = [self.examples[i] for i in chosen]
        inputs = self.network.featurizer.collate(examples, self.network.graph.rng)
        for name, rows in self.targets.items():
            inputs[name] = np.concatenate([rows[i] for i in chosen])
        return inputs

    def _step(self, chosen: Sequence[int]) -> float:
        """One update, whose loss it returns."""
        tokens = self.sizes[chosen].sum()
        if tokens > self.recipe.step_tokens and self.network.head.divisible:
            examples = [self.examples[i] for i in chosen]
            pieces = [chosen[cut] for cut in cuts(examples, self.recipe.step_tokens)]
            if len(pieces) > 1:
                return self._step_in_pieces(pieces)
        inputs = self._inputs(chosen)
        if self.recipe.long_steps or tokens > QUICK_TOKENS:
            return float(_interruptibly(self.optimizer.step, self.program, inputs))
        return float(self.optimizer.step(self.program, inputs))

    def _step_in_pieces(self, pieces: Sequence[Sequence[int]]) -> float:
        """The same update as from the whole batch, in the memory of one piece."""
        rows = next(iter(self.targets.values()))
        counts = [sum(len(rows[i]) for i in piece) for piece in pieces]
        loss = 0.0
        sums: dict[str, Array] = {}
        for piece, count in zip(pieces, counts):
            share = count / sum(counts)
            inputs = self._inputs(piece)
            value, gradients = _interruptibly(self.program.value_and_grad, inputs, share)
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
