"""The one way to train a model."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any, Callable, Protocol, runtime_checkable

import numpy as np

from ..._bridge.arguments import as_choice, as_real
from ..._bridge.arrays import Array
from ..._feedback import progress_bar, warn
from ..._files.container import Path
from ..._runtime.program import GRADIENT_PRECISIONS
from ..data.checking import as_labelled, as_sample_weights
from ..data.dataset import Dataset
from ..network.long import check_lengths
from ..network.network import Network
from ..network.parts import Backbone, Examples, Recipe, Task
from ..settings import Settings
from .accumulation import Team
from .calibration import calibrate
from .frozen import encoded_once
from .history import Epoch, summary
from .loop import Trainer
from .resuming import Checkpoint

RASH = 30  # times the usual learning rate, at which training is known to fail


@runtime_checkable
class Reflective(Protocol):
    """A task that learns one thing more from its data, once the weights are final."""

    def reflect(
        self, network: Network, data: Dataset, encoded: Sequence[Array], dev: Examples | None
    ) -> None:
        """`encoded` has what a frozen encoder gave for each item, and is otherwise empty."""


class Pool(Protocol):
    """Items with no answers, from which the head of a frozen encoder may learn too."""

    def read(self, data: Dataset) -> list[Any]:
        """Those that are to join the training data."""

    def joined(self, data: Dataset, vectors: Array) -> Dataset:
        """The data, and after it all of those or none. `vectors` has a row for each of both."""


def fit(
    task: Task,
    backbone: type[Backbone],
    earlier: Network | None,
    X: Any,
    y: Any = None,
    *,
    dev: Any = None,
    sample_weight: Any = None,
    callback: Callable[[Epoch], object] | None = None,
    checkpoint: Path | None = None,
    precision: str | None = None,
    progress: bool = True,
    team: Team | None = None,
    pool: Pool | None = None,
) -> tuple[Network, list[Epoch]]:
    """A network that starts from any `earlier` one's weights, ready to answer; and its epochs."""
    settings = task.settings
    if callback is not None and not callable(callback):
        raise TypeError(f"callback: expected a function, got {type(callback).__name__}")
    if precision is not None:
        as_choice(precision, "precision", GRADIENT_PRECISIONS)

    data = task.read_to_learn(X, y)
    data = task.study(data)
    data = data._replace(weights=as_sample_weights(sample_weight, len(data.items)))
    data, held = _held_out(task, data, dev)
    data = task.pose(data.select(data.weights.nonzero()[0].tolist()))
    unlabelled = pool.read(data) if pool else []

    with backbone.create(settings, data.items, earlier) as source:
        network = Network(task.trunk(source), task)
    if earlier:
        network.inherit(earlier)
    examples, gold = lessons = task.lessons(network.featurizer, data)
    check_lengths(network.featurizer, examples, "training data")
    watched = held and task.tests(network.featurizer, held)
    objective = task.objective(data._replace(gold=gold))
    recipe = _adjusted(network.trunk.recipe(len(examples)), settings, precision)

    if recipe.frozen:  # a head alone is too little to send to a team
        more = network.featurizer.encode(unlabelled)
        check_lengths(network.featurizer, more, "unlabelled")
        frozen = encoded_once(network, [*examples, *more], watched, progress)
        if pool and more:
            taught = pool.joined(data, np.concatenate(frozen.examples))
            frozen = frozen._replace(examples=frozen.examples[: len(taught.items)])
            objective = task.objective(taught)
            recipe = _adjusted(network.trunk.recipe(len(taught.items)), settings, precision)
        trainer = Trainer(*frozen.adapted(network, objective, recipe), objective, recipe)
    else:
        trainer = Trainer(network, examples, watched, objective, recipe, team)
    saved = None if checkpoint is None else Checkpoint(checkpoint, trainer)

    with progress_bar(
        progress, trainer.steps, initial=trainer.step, unit="batch", desc="training"
    ) as bar:
        while trainer.step < trainer.steps and not trainer.is_stale(settings.patience):
            trainer.epoch(bar)
            if saved:
                saved.write()
            if bar is not None:
                bar.set_postfix_str(summary(trainer.history))
            stop = callback(trainer.history[-1]) if callback else None
            if stop is True or stop is np.True_:
                break

    trainer.leave_best_in(network)
    if watched and watched.examples and "probabilities" in network.outputs:
        calibrate(network, *watched)
    history = trainer.history
    encoded = trainer.examples if recipe.frozen else ()
    del trainer, saved  # and with them the optimizer's memory
    network.serve()
    if isinstance(task, Reflective):
        task.reflect(network, data, encoded, watched)
    if (sole := task.sole_answer(network, lessons)) is not None:
        warn(
            f"the model gives {sole!r} for all its training data; train for more epochs, "
            f"or change learning_rate from {recipe.learning_rate:g}"
        )
    return network, history


def _held_out(task: Task, data: Dataset, dev: Any) -> tuple[Dataset, Dataset | None]:
    """What is left to train on, and the dev data."""
    if dev is None:
        if task.settings.patience is not None:
            raise ValueError("patience: it needs dev data to watch, such as fit(dev=0.1)")
        return data, None
    if isinstance(dev, numbers.Real):
        return data.split(as_real(dev, "dev"), task.settings.seed, task.strata(data))
    return data, task.read(*as_labelled(dev), "dev")


def _adjusted(recipe: Recipe, settings: Settings, precision: str | None) -> Recipe:
    """The backbone's recipe, but for what the user chose."""
    rate = recipe.learning_rate if settings.learning_rate is None else settings.learning_rate
    if rate > RASH * recipe.learning_rate:
        warn(
            f"learning_rate={rate:g} is far above the usual {recipe.learning_rate:g}, "
            "so training will probably fail"
        )
    return recipe._replace(
        learning_rate=rate,
        epochs=settings.epochs or recipe.epochs,
        batch_size=settings.batch_size or recipe.batch_size,
        precision=precision or recipe.precision,
    )
