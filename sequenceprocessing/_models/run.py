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
from .pieces import TEAM, Accumulator, Piece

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
        self.accumulator = Accumulator(g, loss)
        self.team = None if recipe.frozen else TEAM.get()  # a head alone is too little to send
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
        if self.team or (tokens > self.recipe.step_tokens and self.network.head.divisible):
            parts = self._cut(chosen)
            if self.team or len(parts) > 1:
                return self._step_in_pieces(parts)
        inputs = self._inputs(chosen)
        if self.recipe.long_steps or tokens > QUICK_TOKENS:
            return float(_interruptibly(self.optimizer.step, self.program, inputs))
        return float(self.optimizer.step(self.program, inputs))

    def _cut(self, chosen: Sequence[int]) -> list[Sequence[int]]:
        """Parts that fit in memory, and at least one for each of a team if there is enough."""
        parts: list[Sequence[int]] = []
        count = self.team.size if self.team else 1
        sizes = self.sizes[chosen].clip(1)
        owners = (sizes.cumsum() - sizes // 2 - 1) * count // sizes.sum()
        for owner in range(count):
            own = [i for i, found in zip(chosen, owners) if found == owner]
            examples = [self.examples[i] for i in own]
            parts += [own[cut] for cut in cuts(examples, self.recipe.step_tokens)]
        return parts

    def _step_in_pieces(self, parts: Sequence[Sequence[int]]) -> float:
        """The same update as from the whole batch, in the memory of one part."""
        rows = next(iter(self.targets.values()))
        counts = [sum(len(rows[i]) for i in part) for part in parts]
        whole = sum(counts) or 1
        pieces = (Piece(self._inputs(part), count / whole) for part, count in zip(parts, counts))
        if self.team:
            total = self.accumulator.at_once(pieces, self.team)
        else:
            total = self.accumulator.in_turn(pieces, _interruptibly)
        self.accumulator.apply(total, self.optimizer)
        return total.loss

    def is_stale(self, patience: int | None) -> bool:
        """Whether the dev score has not risen for `patience` epochs."""
        best = best_epochs(self.history)
        return bool(patience and best and len(self.history) - 1 - best[0] >= patience)
