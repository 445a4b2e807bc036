"""Temperature scaling: one factor on all of a head's scores, so that its confidences are honest.

It changes no label. The factor goes into the head's weights, so files and exports need nothing new.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.dataset import Gold
from ..network.network import Network
from .frozen import head_alone

STEP = math.log(2) / 16  # between the logarithms of the factors that are tried
MOST_STEPS = 48  # in either direction


def calibrate(network: Network, examples: Sequence[Any], gold: Gold) -> None:
    """Takes the factor under which `gold` is likeliest. A prior holds it near 1 on little data."""
    alone = head_alone(network)
    encoded = alone.featurizer.encode(examples)
    weights = alone.graph.state_dict()

    def scaled(step: int) -> dict[str, Any]:
        return {name: own * math.exp(step * STEP) for name, own in weights.items()}

    @functools.cache
    def cost(step: int) -> float:
        alone.graph.load_state_dict(scaled(step), strict=False)
        probabilities = np.concatenate([own for (own,) in alone.run(encoded, "probabilities")])
        likelihoods = network.task.likelihoods(probabilities, gold).astype(np.float64)
        return float((step * STEP) ** 2 - np.log(likelihoods + 1e-12).sum())

    step = 0
    direction = -1 if cost(-1) < cost(0) else 1
    while abs(step) < MOST_STEPS and cost(step + direction) < cost(step):
        step += direction
    network.graph.load_state_dict(scaled(step), strict=False)
