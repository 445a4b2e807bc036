"""Normalisation of each row."""

from __future__ import annotations

from ..._bridge.arguments import as_real
from ..base import Nary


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
