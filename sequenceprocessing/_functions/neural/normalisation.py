"""Normalisation of each row."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._bridge.arguments import as_integer, as_real
from ..._bridge.arrays import as_array
from ..._ir.node import Node
from ..base import Nary, Unary


class Normalisation(Nary):
    epsilon: float

    def __init__(self, epsilon: float = 1e-5) -> None:
        super().__init__(epsilon=as_real(epsilon, "epsilon"))


class LayerNorm(Normalisation):
    """(x - mean)/√(variance + epsilon) in each row; optionally times a gain, plus a shift."""

    _constructor = "layer_norm"


class RMSNorm(Normalisation):
    """x/√(mean(x²) + epsilon) over each row; optionally times a gain, then plus a shift."""

    _constructor = "rms_norm"


class Normalize(Unary):
    """Each row over its length, or over `epsilon` if that is more."""

    _constructor = "normalize"
    _has_derivative = False
    epsilon: float

    def __init__(self, epsilon: float = 1e-12) -> None:
        super().__init__(epsilon=as_real(epsilon, "eps", 0))


def normalize(x: Any, axis: int = -1, eps: float = 1e-12) -> Any:
    """x/max(‖x‖, eps), with the Euclidean length along an axis; on nodes or arrays."""
    given: Any = x if isinstance(x, Node) else as_array(x, "x")
    rank = given.ndim
    if as_integer(axis, f"an axis of shape {given.shape}", -rank, rank - 1) % rank == rank - 1:
        return Normalize(eps)(given)
    return np.swapaxes(Normalize(eps)(np.swapaxes(given, axis, -1)), axis, -1)
