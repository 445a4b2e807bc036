"""Linear-chain conditional random fields.

Each function takes scores (tokens, labels), lengths, transitions (from, to), start and end.
"""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np

from ..._bridge import Handle
from ..._bridge.arguments import as_integer
from ..._bridge.arrays import Array, as_numbers
from ..base import INTEGER, REAL, Nary


class Crf(Nary):
    def _accepts(self, position: int) -> str:
        return INTEGER if position in (1, 5) else REAL


class CrfLoss(Crf):
    """The negative log-likelihood of a sixth input, the labels, divided by the tokens."""

    _constructor = "crf_loss"
    ignore_index: int

    def __init__(self, ignore_index: int = -100) -> None:
        super().__init__(ignore_index=as_integer(ignore_index, "ignore_index"))


class CrfMarginals(Crf):
    """The probability of each label at each token."""

    _constructor = "crf_marginals"


class CrfDecode(Crf):
    """The labels of the best paths that are `allowed`: see `allowed_table`.

    Given only scores and lengths, it takes the rest as zeros. That costs no more than an argmax
    wherever the best label of each token is already allowed.
    """

    allowed: Array | None

    def __init__(self, allowed: Any = None) -> None:
        super().__init__(allowed=None if allowed is None else allowed_table(allowed))

    def _create(self) -> Handle:
        labels = 0 if self.allowed is None else len(self.allowed) - 1
        return Handle("crf_decode", labels, self.allowed)

    def __repr__(self) -> str:
        return "CrfDecode()" if self.allowed is None else "CrfDecode(allowed)"

    def _key(self) -> object:
        return CrfDecode, None if self.allowed is None else hashlib.sha256(
            self.allowed.data
        ).digest()


def allowed_table(allowed: Any) -> Array:
    """Booleans [from, to], whose last row and column stand for the edge of a sequence.

    `allowed` is a tuple (start, transitions, end), or else such a table already.
    """
    if isinstance(allowed, tuple):
        if len(allowed) != 3:
            raise ValueError(
                f"allowed: expected (start, transitions, end), got {len(allowed)} items"
            )
        start, transitions, end = map(as_truths, allowed)
        if not (
            start.ndim == 1 and start.shape == end.shape and transitions.shape == start.shape * 2
        ):
            raise ValueError(
                "allowed: expected shapes (labels,), (labels, labels) and (labels,), "
                f"got {start.shape}, {transitions.shape} and {end.shape}"
            )
        allowed = np.block([[transitions, end[:, None]], [start, True]])
    table = np.array(as_truths(allowed), order="C")
    if table.ndim != 2 or len(table) != table.shape[1]:
        raise ValueError(f"allowed: expected a square matrix, got shape {table.shape}")
    table.flags.writeable = False
    return table


def as_truths(given: Any) -> Array:
    """Booleans. Other numbers than 0 and 1, such as a mask of 0 and -inf, would be misread."""
    array = as_numbers(given, "allowed")
    truths: Array = array != 0
    if array.dtype != bool and (array != truths).any():
        raise ValueError(f"allowed: expected booleans, got {array[array != truths].flat[0]}")
    return truths
