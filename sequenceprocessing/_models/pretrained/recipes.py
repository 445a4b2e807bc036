"""How a pretrained encoder is trained, where the user has not said."""

from __future__ import annotations

import math
from functools import partial
from typing import Callable

from ..._checkpoints.architectures import Architecture
from ..._optimizers.optimizers import AdamW
from ..network.parts import Recipe

BATCH_SIZE = 32
LEAST_STEPS = 520  # a small corpus gets more epochs, up to the most
MOST_EPOCHS = 20

# The rate that suits MiniLM. It falls with the width and with the depth: bert-base has 5e-5.
RATE = 2e-4
RATE_WIDTH = 384
RATE_LAYERS = 6

STATIC_RATE = 0.02

STEP_BYTES = 3 << 29  # of the values that a step keeps for its gradients

_OPTIMIZER = partial(AdamW, max_grad_norm=1.0, sparse=True)


def _epochs(examples: int, least: int, steps: int, most: int) -> int:
    batches = max(math.ceil(examples / BATCH_SIZE), 1)
    return min(max(least, math.ceil(steps / batches)), most)


def _fine_tuning(
    architecture: Architecture, epochs: int, head_rate: float, examples: int
) -> Recipe:
    width = architecture.width
    depth = architecture.depth
    if not depth:  # static embeddings, of which a step moves only the rows that it uses
        return Recipe(_OPTIMIZER, STATIC_RATE, _epochs(examples, epochs, LEAST_STEPS, MOST_EPOCHS))
    return Recipe(
        optimizer=_OPTIMIZER,
        learning_rate=RATE * min((RATE_WIDTH / width) * (RATE_LAYERS / depth), 1),
        epochs=_epochs(examples, epochs, LEAST_STEPS, MOST_EPOCHS),
        batch_size=BATCH_SIZE,
        warm_up=0.1,
        step_tokens=STEP_BYTES // (4 * depth * (10 * width + 2 * architecture.inner)),
        long_steps=True,
        head_rate=head_rate,
    )


def of_words(architecture: Architecture) -> Callable[[int], Recipe]:
    return partial(_fine_tuning, architecture, 3, 1)


def of_texts(architecture: Architecture) -> Callable[[int], Recipe]:
    return partial(_fine_tuning, architecture, 5, 4)


def contrastive(architecture: Architecture, examples: int) -> Recipe:
    """Gentler: the vectors are already good, and are to stay good for other texts."""
    recipe = _fine_tuning(architecture, 1, 1, examples)
    return recipe._replace(learning_rate=recipe.learning_rate / 4, epochs=1)


def head_alone(examples: int, whitened: bool = False) -> Recipe:
    """The decay is a prior of a fixed strength, which more examples outweigh.

    On whitened vectors, a large `eps` brings Adam near to plain descent, which keeps the scale
    that whitening gave each direction.
    """
    rate = 0.3 if whitened else 0.01
    decay = 0.8 / rate / max(examples, 800)
    return Recipe(
        optimizer=partial(AdamW, eps=1e-2 if whitened else 1e-8, weight_decay=decay),
        learning_rate=rate,
        epochs=_epochs(examples, 20, 2000, 200),
        batch_size=BATCH_SIZE,
        frozen=True,
    )
