"""How well predicted numbers agree with the right ones."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .._bridge.arrays import Array, as_numbers


class Correlations(NamedTuple):
    """From -1 to 1, and 0 if either side is constant. Print it for a report."""

    spearman: float
    pearson: float
    total: int  # numbers compared

    def __str__(self) -> str:
        return f"Spearman {self.spearman:.4f}, Pearson {self.pearson:.4f}, of {self.total}"


class RegressionScores(NamedTuple):
    """`rmse` and `mae` are in the units of the numbers. Print it for a report."""

    r2: float
    rmse: float
    mae: float
    spearman: float
    pearson: float
    total: int

    def __str__(self) -> str:
        errors = f"R² {self.r2:.4f}, RMSE {self.rmse:.4g}, MAE {self.mae:.4g}"
        return f"{errors}, {Correlations(self.spearman, self.pearson, self.total)}"


def correlate(gold: Any, predicted: Any, sample_weight: Any = None) -> Correlations:
    """Spearman's correlation, in which ties share their ranks, and Pearson's."""
    gold, predicted, weights = _checked(gold, predicted, sample_weight)
    spearman = _pearson(_ranks(gold, weights), _ranks(predicted, weights), weights)
    return Correlations(spearman, _pearson(gold, predicted, weights), len(gold))


def score_numbers(gold: Any, predicted: Any, sample_weight: Any = None) -> RegressionScores:
    """As in scikit-learn, where the right numbers are all equal, R² is 1 or 0."""
    gold, predicted, weights = _checked(gold, predicted, sample_weight)
    squares = float(weights @ (predicted - gold) ** 2)
    variance = float(weights @ _centred(gold, weights) ** 2)
    return RegressionScores(
        1 - squares / variance if variance else float(not squares),
        math.sqrt(squares),
        float(weights @ abs(predicted - gold)),
        *correlate(gold, predicted, weights),
    )


def _checked(gold: Any, predicted: Any, weights: Any) -> list[Array]:
    """Three columns, of which the last sums to 1."""
    count = np.size(gold)
    weights = np.ones(count) if weights is None else weights
    columns = []
    for name, given in {"gold": gold, "predicted": predicted, "sample_weight": weights}.items():
        column = np.asarray(as_numbers(np.asarray(given), name), np.float64)
        if not count or column.shape != (count,):
            raise ValueError(f"{name}: expected {count or 'some'} numbers, got {column.shape}")
        if not (finite := np.isfinite(column)).all():
            raise ValueError(f"{name}[{finite.argmin()}]: expected a finite number")
        columns.append(column)
    if columns[2].min() < 0 or not columns[2].any():
        raise ValueError("sample_weight: expected none negative, and not all zero")
    return [*columns[:2], columns[2] / columns[2].sum()]


def _centred(values: Array, weights: Array) -> Array:
    """Equal values give exact zeros."""
    offsets = values - values[weights.argmax()]
    centred: Array = offsets - weights @ offsets
    return centred


def _ranks(values: Array, weights: Array) -> Array:
    _, places = np.unique(values, return_inverse=True)
    shares = np.bincount(places, weights)
    ranks: Array = (shares.cumsum() - shares / 2)[places]
    return ranks


def _pearson(x: Array, y: Array, weights: Array) -> float:
    x, y = _centred(x, weights), _centred(y, weights)
    spread = math.sqrt(weights @ x**2) * math.sqrt(weights @ y**2)
    return float(np.clip(weights @ (x * y) / spread, -1, 1)) if spread else 0.0
