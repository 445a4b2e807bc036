"""The ten functions of Java's SequenceProcessing. A row is the last axis, and n its width."""

from __future__ import annotations

from .._bridge import Handle
from .._bridge.arguments import as_flag, as_real
from .._ir.node import Node
from .base import Plain, Unary


class AdditionByConstant(Unary):
    """x + constant"""

    _constructor = "addition_by_constant"
    _pointwise = True
    constant: float

    def __init__(self, constant: float) -> None:
        super().__init__(constant=as_real(constant, "constant"))


class MultiplyByConstant(Unary):
    """constant·x"""

    _constructor = "multiply_by_constant"
    _pointwise = True
    constant: float

    def __init__(self, constant: float) -> None:
        super().__init__(constant=as_real(constant, "constant"))


class Inverse(Plain):
    """1/x"""

    _constructor = "inverse"
    _pointwise = True


class SquareRoot(Unary):
    """√(epsilon + x)"""

    _constructor = "square_root"
    _pointwise = True
    epsilon: float

    def __init__(self, epsilon: float) -> None:
        super().__init__(epsilon=as_real(epsilon, "epsilon"))


class Transpose(Plain):
    """Swaps the last two axes."""

    _constructor = "transpose"


class Switch(Unary):
    """x while `turn` is true, and otherwise zeros. The turn may change between a program's runs."""

    _constructor = "switch"
    _stateful = True

    def __init__(self, turn: bool = True) -> None:
        super().__init__(turn=as_flag(turn, "turn"))

    @property
    def turn(self) -> bool:
        return bool(self.__dict__["turn"])

    @turn.setter
    def turn(self, turn: bool) -> None:
        self.set_turn(turn)

    def set_turn(self, turn: bool) -> None:
        self.__dict__["turn"] = as_flag(turn, "turn")
        self._handle.set_turn(self.turn)


class RemoveBias(Unary):
    """All cells but the last, as one row; or with `per_row`, each row without its last cell."""

    per_row: bool

    def __init__(self, per_row: bool = False) -> None:
        super().__init__(per_row=as_flag(per_row, "per_row"))

    def _create(self) -> Handle:
        return Handle("remove_bias_per_row" if self.per_row else "remove_bias")

    def _flattens(self, node: Node) -> bool:
        return not self.per_row and any(size != 1 for size in node.inputs[0].shape[:-1])


class Mask(Plain):
    """-inf where the column is past the row. Java's derivative does not mask the backward."""

    _constructor = "mask"


class Mean(Plain):
    """The mean of each row, repeated across it. Java's derivative is g/n."""

    _constructor = "mean"


class Variance(Plain):
    """The mean of x² in each row, not centred, repeated. Java's derivative is g·2√(n·y)/n."""

    _constructor = "variance"
