"""First values for weights: `g.parameter("w", sp.init.he_normal((64, 32), g.rng))`.

A matrix is (inputs, outputs), as in `x @ w`, and a kernel is (outputs, inputs, height, width).
`rng` is a NumPy Generator or a seed; without one, each call differs.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._bridge.arguments import as_integer
from ._bridge.arrays import Array

__all__ = ["he_normal", "he_uniform", "xavier_normal", "xavier_uniform"]


def _fans(shape: Sequence[int]) -> tuple[int, int]:
    if not isinstance(shape, (tuple, list)):
        raise TypeError(f"shape: expected a tuple, got {shape!r}")
    sizes = [as_integer(size, "shape", 1) for size in shape]
    if len(sizes) < 2:
        raise ValueError(f"shape: expected at least two axes, got {tuple(shape)}")
    area = math.prod(sizes[2:])
    return (sizes[0], sizes[1]) if len(sizes) == 2 else (sizes[1] * area, sizes[0] * area)


def _uniform(shape: Sequence[int], rng: Any, deviation: float) -> Array:
    return np.random.default_rng(rng).uniform(-1, 1, tuple(shape)) * (math.sqrt(3) * deviation)


def _normal(shape: Sequence[int], rng: Any, deviation: float) -> Array:
    return np.random.default_rng(rng).normal(0, deviation, tuple(shape))


def xavier_uniform(shape: Sequence[int], rng: Any = None, gain: float = 1.0) -> Array:
    """Uniform, with variance gain²·2/(inputs + outputs)."""
    return _uniform(shape, rng, gain * math.sqrt(2 / sum(_fans(shape))))


def xavier_normal(shape: Sequence[int], rng: Any = None, gain: float = 1.0) -> Array:
    """Normal, with variance gain²·2/(inputs + outputs)."""
    return _normal(shape, rng, gain * math.sqrt(2 / sum(_fans(shape))))


def he_uniform(shape: Sequence[int], rng: Any = None) -> Array:
    """Uniform, with variance 2/inputs."""
    return _uniform(shape, rng, math.sqrt(2 / _fans(shape)[0]))


def he_normal(shape: Sequence[int], rng: Any = None) -> Array:
    """Normal, with variance 2/inputs."""
    return _normal(shape, rng, math.sqrt(2 / _fans(shape)[0]))
