"""Piecewise-linear approximation, after Marian's Approx."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np

from ..._bridge import Handle, constant
from ..._bridge.arguments import as_integer, as_real
from ..._bridge.arrays import FLOAT64, Array, as_array
from ..base import Unary

MAX_PIECES = constant("MAX_PIECES")


class Approx(Unary):
    """Chords between evenly spaced knots over offset ± radius; constant outside.

        f = Approx(math.erf, radius=3, pieces=100)
        f = Approx(math.erf, radius=3, tolerance=1e-4)  # finds the pieces

    `function` is a Function or any callable, of arrays or of one float. It is only sampled, and is
    not kept. `max_error` is the largest error found between the knots.
    """

    _pointwise = True
    _has_derivative = False
    radius: float
    offset: float
    pieces: int
    max_error: float

    def __init__(
        self,
        function: Callable[[Any], Any],
        radius: float = 5,
        offset: float = 0,
        pieces: int | None = None,
        *,
        tolerance: float | None = None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"function: expected a callable, got {type(function).__name__}")
        radius = as_real(radius, "radius", 0)
        offset = as_real(offset, "offset", -math.inf)
        if not offset - radius < offset + radius:
            raise ValueError(
                f"radius: expected a positive width beside offset {offset}, got {radius}"
            )
        if tolerance is not None and pieces is not None:
            raise ValueError("give either pieces or tolerance, not both")

        def table(count: int) -> tuple[Array, float]:
            return _tabulate(function, offset - radius, offset + radius, count)

        if tolerance is not None:
            pieces = _fewest_pieces(
                lambda count: table(count)[1], as_real(tolerance, "tolerance", 0)
            )
        pieces = as_integer(10 if pieces is None else pieces, "pieces", 1, MAX_PIECES)
        self._values, self.max_error = table(pieces)
        super().__init__(radius=radius, offset=offset, pieces=pieces)

    def _create(self) -> Handle:
        values = self._values
        return Handle("approx", values, len(values) - 1, self.radius, self.offset)

    def _key(self) -> object:
        return super()._key() and self

    def grad(self, x: Any) -> Array:
        """The slope at x: the right-hand piece's at an inner knot, and 0 at the ends and beyond."""
        x = as_array(x, "x")
        return self.gradient(x, np.ones_like(x))


def _sample(function: Callable[[Any], Any], x: Array) -> Array:
    """Tries the whole array first. A function of one float that fails there counts as NaN."""
    with np.errstate(all="ignore"):
        try:
            y = as_array(function(x.copy()), "function", FLOAT64)
            if y.shape == x.shape:
                return y
        except (TypeError, ValueError, AttributeError):
            pass
        y = np.full(x.shape, np.nan)
        for i, point in enumerate(x.tolist()):
            try:
                result = function(point)
            except (ArithmeticError, ValueError):
                continue
            y[i] = as_real(result, "the function's result")
        return y


def _tabulate(
    function: Callable[[Any], Any], low: float, high: float, pieces: int
) -> tuple[Array, float]:
    """The values at the knots, and the largest error of the chords."""
    knots = np.linspace(low, high, pieces + 1)
    values = _sample(function, knots).copy()
    if not np.isfinite(values).all():
        raise ValueError(f"function: not finite at the knot {knots[~np.isfinite(values)][0]}")

    def errors(x: Array) -> Array:
        return np.nan_to_num(
            np.abs(_sample(function, x) - np.interp(x, knots, values)), nan=np.inf, posinf=np.inf
        )

    # A grid finds the worst place, and finer grids round it find the top.
    grid = np.linspace(low, high, pieces * max(4, 2 * (2048 // pieces)) + 1)
    worst = 0.0
    for _ in range(3):
        found = errors(grid)
        top = int(found.argmax())
        worst = max(worst, float(found[top]))
        grid = np.linspace(grid[max(top - 1, 0)], grid[min(top + 1, len(grid) - 1)], 65)
    return values, worst


def _fewest_pieces(error: Callable[[int], float], tolerance: float) -> int:
    """Grows the count until it meets the tolerance, and then bisects."""
    too_few = 0
    enough = 1
    while not error(enough) <= tolerance:
        if tolerance == 0 or enough >= MAX_PIECES // 4:
            raise ValueError(f"tolerance: {tolerance} is not met by {enough} pieces")
        too_few = enough
        enough = 4 * enough
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if error(middle) <= tolerance:
            enough = middle
        else:
            too_few = middle
    return enough
