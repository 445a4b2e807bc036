"""Matrix multiplication, and what fuses with it."""

from __future__ import annotations

from collections.abc import Sequence

from ..._bridge import PRECISIONS, Handle
from ..._bridge.arguments import as_flag
from ..._ir.node import Node
from ..base import Function, Nary, Native, Packing, handle_of, is_pointwise


class Matmul(Nary):
    """activation(a @ b + bias), of a, b and, if `bias`, a row. Leading axes broadcast.

    `drop_last` ignores a's last column, as RemoveBias would. `bias_row` takes b's last row as the
    bias, as if a had a column of ones.
    """

    transpose_a: bool
    transpose_b: bool
    drop_last: bool
    bias_row: bool
    bias: bool
    activation: Native | None

    def __init__(
        self,
        *,
        transpose_a: bool = False,
        transpose_b: bool = False,
        drop_last: bool = False,
        bias_row: bool = False,
        bias: bool = False,
        activation: Function | None = None,
    ) -> None:
        if activation is not None and not is_pointwise(activation):
            raise TypeError(
                f"activation: expected a built-in function of one cell, got {activation!r}"
            )
        super().__init__(
            transpose_a=as_flag(transpose_a, "transpose_a"),
            transpose_b=as_flag(transpose_b, "transpose_b"),
            drop_last=as_flag(drop_last, "drop_last"),
            bias_row=as_flag(bias_row, "bias_row"),
            bias=as_flag(bias, "bias"),
            activation=activation,
        )

    def _create(self) -> Handle:
        settings = {name: getattr(self, name) for name in self._settings}
        return Handle(
            "matmul", {**settings, "activation": self.activation and self.activation._handle}
        )

    def __repr__(self) -> str:
        chosen = (
            f"{name}={getattr(self, name)!r}" for name in self._settings if getattr(self, name)
        )
        return f"Matmul({', '.join(chosen)})"

    def _key(self) -> object:
        key = super()._key()
        return key and (key, self.activation and self.activation._key())

    def _packs(self, inputs: Sequence[Node], gradient: bool) -> list[Packing]:
        if inputs[1].ndim != 2 or len(inputs) != 2 + self.bias:
            return []
        backward = gradient and not self.transpose_a
        return [
            Packing(1, self.transpose_b ^ flip, self.bias_row)
            for flip in (False, True)[: 1 + backward]
        ]


class Pack(Nary):
    _constructor = "pack"

    def __init__(self, transpose: bool, bias_row: bool) -> None:
        super().__init__(transpose=transpose, bias_row=bias_row)


def projection(product: Matmul, depth: int, widths: Sequence[int], precision: str) -> Handle:
    """What runs a Matmul forward on a packed weight alone, with an output for each width."""
    settings = {
        "precision": PRECISIONS[precision],
        "depth": depth,
        "drop_last": product.drop_last,
        "activation": product.activation and handle_of(product.activation),
    }
    return Handle("projection", settings, len(widths), widths)
