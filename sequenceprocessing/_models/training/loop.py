"""The steps and epochs of training."""

from __future__ import annotations

import copy
import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import Any, Callable, NamedTuple

import numpy as np

from ..._bridge.arrays import Array
from ..._bridge.core import DivergenceError
from ..._runtime.program import weights_of
from ..network.network import Network, cuts
from ..network.parts import Examples, Objective, Recipe
from .accumulation import Accumulator, MicroBatch, Team
from .history import Epoch, best_epochs

QUICK_TOKENS = 2000  # a step over more may keep Ctrl-C waiting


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
    while not outcome.done():  # on some systems an endless wait hears no Ctrl-C either
        wait([outcome], timeout=0.1)
    return outcome.result()


class Midway(NamedTuple):
    """How far an unfinished epoch has come."""

    shuffle: Any  # the state of the generator that ordered its examples
    batches: int
    loss: float  # summed over those


class Trainer:
    """A network in training, with its data and its optimizer."""

    def __init__(
        self,
        network: Network,
        examples: Sequence[Any],
        dev: Examples | None,
        objective: Objective,
        recipe: Recipe,
        team: Team | None = None,
    ) -> None:
        self.network = network
        self.examples = examples
        self.sizes = np.array([len(example) for example in examples])
        self.dev = dev
        self.objective = objective
        self.team = team
        self.recipe = recipe
        self.batches = math.ceil(len(examples) / recipe.batch_size)  # in an epoch
        self.steps = recipe.epochs * self.batches
        self.history: list[Epoch] = []
        self.best: dict[str, Array] = {}  # the weights of the best epoch on the dev data
        self.midway: Midway | None = None
        self.after_step: Callable[[], None] | None = None
        g = network.graph
        self.loss = objective.loss(g, network.outputs)
        self.compile(recipe.precision)
        self.optimizer = recipe.optimizer(g)
        weights_of(g).settle()  # first values are drawn before the first shuffle

    def compile(self, precision: str) -> None:
        self.program = self.network.graph.compile(self.loss, training=True, precision=precision)
        self.accumulator = Accumulator(self.network.graph, self.loss, precision)

    @property
    def step(self) -> int:
        """How many have been taken."""
        return len(self.history) * self.batches + (self.midway.batches if self.midway else 0)

    def _shuffled(self) -> tuple[list[int], Midway]:
        """An epoch that is resumed has the order that it had, and draws nothing anew for it."""
        rng = self.network.graph.rng
        midway = self.midway or Midway(rng.bit_generator.state, 0, 0.0)
        if self.midway:
            rng = copy.deepcopy(rng)
            rng.bit_generator.state = midway.shuffle
        return rng.permutation(len(self.examples)).tolist(), midway

    def epoch(self, bar: Any = None) -> None:
        size = self.recipe.batch_size
        order, (shuffle, skipped, total) = self._shuffled()
        began = time.perf_counter()
        for batch in range(skipped, self.batches):
            self._schedule(self.step)
            try:
                total += self._update(order[batch * size : (batch + 1) * size])
            except DivergenceError:
                total = math.nan
            if not math.isfinite(total):
                number = len(self.history) + 1
                raise DivergenceError(f"training diverged in epoch {number}; lower learning_rate")
            self.midway = Midway(shuffle, batch + 1, total)
            if self.after_step and batch + 1 < self.batches:
                self.after_step()
            if bar is not None:
                bar.update()
        self.midway = None
        speed = int(self.sizes[order[skipped * size :]].sum()) / (time.perf_counter() - began)

        score = self.network.task.dev_score(self.network, *self.dev) if self.dev else None
        self.history.append(Epoch(total / self.batches, score, speed))
        if len(self.history) - 1 in best_epochs(self.history):
            self.best.clear()  # before the next copy is made
            self.best = self.network.graph.state_dict()

    def _schedule(self, step: int) -> None:
        recipe = self.recipe
        rising = (step + 1) / (recipe.warm_up * self.steps or 1)
        rate = recipe.learning_rate * min(rising, 1 - step / self.steps)
        self.optimizer.lr = rate
        if recipe.head_rate != 1:
            head = sorted(self.network.head_parameters)
            self.optimizer.groups = [{"params": head, "lr": recipe.head_rate * rate}]

    def _inputs(self, chosen: Sequence[int]) -> dict[str, Array]:
        examples = [self.examples[i] for i in chosen]
        inputs = self.network.featurizer.collate(examples, self.network.graph.rng)
        return {**inputs, **self.objective.inputs(chosen)}

    def _update(self, chosen: Sequence[int]) -> float:
        """One update, whose loss it returns."""
        tokens = self.sizes[chosen].sum()
        if self.team or (tokens > self.recipe.step_tokens and self.objective.divisible):
            parts = self._cut(chosen)
            if self.team or len(parts) > 1:
                return self._step_in_parts(parts)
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

    def _step_in_parts(self, parts: Sequence[Sequence[int]]) -> float:
        """The same update as from the whole batch, in the memory of one part."""
        rows = next(iter(self.objective.targets.values()))
        counts = [sum(len(rows[i]) for i in part) for part in parts]
        whole = sum(counts) or 1
        batches = (
            MicroBatch(self._inputs(part), count / whole) for part, count in zip(parts, counts)
        )
        if self.team:
            total = self.accumulator.at_once(batches, self.team)
        else:
            total = self.accumulator.in_turn(batches, _interruptibly)
        self.accumulator.apply(total, self.optimizer)
        return total.loss

    def is_stale(self, patience: int | None) -> bool:
        """Whether the dev score has not risen for `patience` epochs."""
        best = best_epochs(self.history)
        return bool(patience and best and len(self.history) - 1 - best[0] >= patience)

    def leave_best_in(self, network: Network) -> None:
        """Gives the weights of the best epoch, or else of the last, to it or to its whole."""
        if self.best or network is not self.network:
            network.graph.load_state_dict(self.best or self.network.tensors(), strict=False)
