"""Temperature scaling: one factor on all of a head's scores, so that its confidences are honest.

It changes no label. The factor goes into the head's weights, so files and exports need nothing new.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from .classes import Gold
from .frozen import head_alone
from .heads import LabelHead
from .network import Network

STEP = math.log(2) / 16  # between the logarithms of the factors that are tried
MOST_STEPS = 48  # in either direction


def calibrate(network: Network, examples: Sequence[Any], gold: Gold) -> None:
    """Takes the factor under which `gold` is likeliest. A prior holds it near 1 on little data."""
    head = cast(LabelHead, network.head)
    alone = head_alone(network)
    encoded = alone.featurizer.encode(examples)
    weights = {name: own for name, own in alone.graph.state_dict().items() if head.scales(name)}

    def scaled(step: int) -> dict[str, Any]:
        return {name: own * math.exp(step * STEP) for name, own in weights.items()}

    @functools.cache
    def cost(step: int) -> float:
        alone.graph.load_state_dict(scaled(step), strict=False)
        batches = alone.run_examples(encoded, "probabilities")
        probabilities = np.concatenate([outputs[0] for _, outputs in batches])
        likelihoods = head.likelihoods(probabilities, gold).astype(np.float64)
        return float((step * STEP) ** 2 - np.log(likelihoods + 1e-12).sum())

    step = 0
    direction = -1 if cost(-1) < cost(0) else 1
    while abs(step) < MOST_STEPS and cost(step + direction) < cost(step):
        step += direction
    network.graph.load_state_dict(scaled(step), strict=False)
