"""How a pretrained encoder is trained, where the user has not said."""

from __future__ import annotations

import math
from functools import partial

from .._optimizers.optimizers import AdamW
from .._pretrained.config import Config
from .classes import Task
from .parts import Recipe

BATCH_SIZE = 32
EPOCHS = {"tagger": 3, "classifier": 5}
LEAST_STEPS = 520  # a small corpus gets more epochs, up to the most
MOST_EPOCHS = 20

# The rate that suits MiniLM. It falls with the width and with the depth: bert-base has 5e-5.
RATE = 2e-4
RATE_WIDTH = 384
RATE_LAYERS = 6
HEAD_RATES = {"tagger": 1, "classifier": 4}  # as multiples of it

STEP_BYTES = 3 << 29  # of the values that a step keeps for its gradients

_OPTIMIZER = partial(AdamW, max_grad_norm=1.0, sparse=True)


def _epochs(examples: int, least: int, steps: int, most: int) -> int:
    batches = max(math.ceil(examples / BATCH_SIZE), 1)
    return min(max(least, math.ceil(steps / batches)), most)


def _rate(config: Config) -> float:
    scale = (RATE_WIDTH / config.width) * (RATE_LAYERS / config.layers)
    return RATE * min(scale, 1)


def _step_tokens(config: Config) -> int:
    return STEP_BYTES // (4 * config.layers * (10 * config.width + 2 * config.inner))


def fine_tuning(config: Config, kind: str, examples: int) -> Recipe:
    return Recipe(
        optimizer=_OPTIMIZER,
        learning_rate=_rate(config),
        epochs=_epochs(examples, EPOCHS[kind], LEAST_STEPS, MOST_EPOCHS),
        batch_size=BATCH_SIZE,
        warm_up=0.1,
        step_tokens=_step_tokens(config),
        long_steps=True,
        head_rate=HEAD_RATES[kind],
    )


def contrastive(config: Config) -> Recipe:
    """Gentler: the vectors are already good, and are to stay good for other texts."""
    recipe = fine_tuning(config, "classifier", 0)
    return recipe._replace(learning_rate=recipe.learning_rate / 4, epochs=1, head_rate=1)


def head_alone(task: Task, examples: int) -> Recipe:
    """The decay is a prior of a fixed strength, which more examples outweigh.

    For one label a text, a large `eps` brings Adam near to plain descent, which keeps the scale
    that whitening gave each direction.
    """
    whitened = task.kind == "classifier" and not task.multi_label
    rate = 0.3 if whitened else 0.01
    decay = 0.8 / rate / max(examples, 800)
    return Recipe(
        optimizer=partial(AdamW, eps=1e-2 if whitened else 1e-8, weight_decay=decay),
        learning_rate=rate,
        epochs=_epochs(examples, 20, 2000, 200),
        batch_size=BATCH_SIZE,
        frozen=True,
    )
