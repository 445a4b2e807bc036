"""Functions that work along one axis."""

from __future__ import annotations

from collections.abc import Sequence

from ..._bridge.arguments import as_flag, as_integer
from ..._bridge.arrays import BOOL
from ..._ir.node import Node
from ..base import ANY, INTEGER, MAX_RANK, Nary


class Along(Nary):
    axis: int

    def __init__(self, axis: int = -1, **settings: object) -> None:
        super().__init__(axis=as_integer(axis, "axis", -MAX_RANK, MAX_RANK), **settings)

    def _accepts(self, position: int) -> str:
        return INTEGER if position else ANY


class Argmax(Along):
    """The position of the first NaN, or else of the first largest or smallest cell."""

    _constructor = "argmax"
    _quiet_settings = (("smallest", False),)
    smallest: bool

    def __init__(self, axis: int = -1, smallest: bool = False) -> None:
        super().__init__(axis, smallest=as_flag(smallest, "smallest"))


class Cumsum(Along):
    _constructor = "cumsum"


class TakeAlongAxis(Along):
    _constructor = "take_along_axis"

    def _gives_truths(self, inputs: Sequence[Node]) -> bool:
        return inputs[0].dtype == BOOL
