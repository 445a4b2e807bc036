"""Losses, on nodes or arrays. Each is a 0-d mean."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._bridge.arrays import as_numbers
from ..._ir.node import Node
from ..structure.join import ReduceJoin
from .softmax import CrossEntropy


def cross_entropy(logits: Any, labels: Any, ignore_index: int = -100) -> Any:
    """The mean of -log softmax(logits) at each row's label; 0 if every label is ignored."""
    return CrossEntropy(ignore_index)(logits, labels)


def mse_loss(a: Any, b: Any) -> Any:
    """The mean of (a - b)², for two values of one shape."""
    ranks = [
        x.ndim if isinstance(x, Node) else np.ndim(as_numbers(x, name))
        for x, name in ((a, "a"), (b, "b"))
    ]
    if ranks[0] != ranks[1]:
        raise ValueError(f"mse_loss: expected equal shapes, got {ranks[0]} and {ranks[1]} axes")
    axes = " ".join(f"axis{axis}" for axis in range(ranks[0]))
    return ReduceJoin(f"{axes}, {axes} ->", "squared_difference", "avg")(a, b)
