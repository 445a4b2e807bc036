"""Functions that do the work of several. The rewrite rules produce them, and so may you."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .._bridge import Handle, constant
from .._checks import as_flag, as_integer, as_real
from .._node import Node
from .base import ANY, INTEGER, REAL, Function, Nary, Native, Plain, Unary
from .structure import Arithmetic


def is_pointwise(function: object) -> bool:
    """Whether it is a built-in function of one cell, which can run inside another."""
    return isinstance(function, Native) and function._pointwise and function._key() is not None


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

    def _packs(self, inputs: Sequence[Node], gradient: bool) -> list[tuple[int, bool, bool]]:
        if inputs[1].ndim != 2 or len(inputs) != 2 + self.bias:
            return []
        backward = gradient and not self.transpose_a
        return [
            (1, self.transpose_b ^ flip, self.bias_row) for flip in (False, True)[: 1 + backward]
        ]


class Pack(Nary):
    _kind = "pack"

    def __init__(self, transpose: bool, bias_row: bool) -> None:
        super().__init__(transpose=transpose, bias_row=bias_row)


class Chain(Nary):
    """Cell-by-cell functions of inputs of one shape, in one pass over memory.

    Each link is a function and the numbers of its operands: first the inputs, then earlier links.
    `Chain(2, [(Tanh(), 0), (Multiply(), 2, 1)])` is tanh(a)·b.
    """

    MAX_INPUTS = constant("MAX_CHAIN_INPUTS")
    MAX_LINKS = constant("MAX_CHAIN_LINKS")
    inputs: int
    links: tuple[tuple[Any, ...], ...]

    def __init__(self, inputs: int, links: Sequence[Sequence[Any]]) -> None:
        for function, *operands in links:
            arity = 1 if is_pointwise(function) else 2 if isinstance(function, Arithmetic) else 0
            if not arity or len([as_integer(n, "an operand", 0, 99) for n in operands]) != arity:
                raise ValueError(f"links: {function!r} cannot be a link with operands {operands}")
        super().__init__(
            inputs=as_integer(inputs, "inputs", 1, self.MAX_INPUTS), links=tuple(map(tuple, links))
        )

    def _create(self) -> Handle:
        links = [(function._handle, operands) for function, *operands in self.links]
        return Handle("chain", self.inputs, links, len(links))

    def __repr__(self) -> str:
        return f"Chain({', '.join(type(link[0]).__name__ for link in self.links)})"

    def _key(self) -> object:
        return Chain, tuple((function._key(), *operands) for function, *operands in self.links)


class Normalisation(Nary):
    epsilon: float

    def __init__(self, epsilon: float = 1e-5) -> None:
        super().__init__(epsilon=as_real(epsilon, "epsilon"))


class LayerNorm(Normalisation):
    """(x - mean)/√(variance + epsilon) in each row; optionally times a gain, plus a shift."""

    _kind = "layer_norm"


class RMSNorm(Normalisation):
    """x/√(mean(x²) + epsilon) over each row; optionally times a gain, then plus a shift."""

    _kind = "rms_norm"


class MaskedSoftmax(Unary):
    """Softmax(Mask(scale·x)). Without `causal` there is no Mask."""

    _kind = "masked_softmax"
    scale: float
    causal: bool

    def __init__(self, scale: float = 1.0, causal: bool = True) -> None:
        super().__init__(scale=as_real(scale, "scale"), causal=as_flag(causal, "causal"))


class LogSoftmax(Plain):
    """Logarithm(Softmax(x)), finite even where the softmax underflows."""

    _kind = "log_softmax"


class CrossEntropy(Nary):
    """Of logits (..., classes) and integer labels (...): see `cross_entropy`."""

    _kind = "cross_entropy"
    ignore_index: int

    def __init__(self, ignore_index: int = -100) -> None:
        super().__init__(ignore_index=as_integer(ignore_index, "ignore_index"))

    def _accepts(self, position: int) -> str:
        return INTEGER if position else REAL


class Attention(Nary):
    """softmax(scale·q·kᵀ + mask)·v for each head, in memory linear in the tokens.

    Its inputs are q, k and v; the mask, if `masked`; and, for packed batches, the lengths of the
    queries' sequences and of the keys'. The mask is (queries, keys) or (1, keys): true or non-zero
    integers hide a key, and reals are added. `scale` defaults to 1/√(a head's width).
    """

    heads: int
    scale: float | None
    causal: bool
    masked: bool
    dropout: float

    def __init__(
        self,
        heads: int = 1,
        *,
        scale: float | None = None,
        causal: bool = False,
        masked: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__(
            heads=as_integer(heads, "heads", 1),
            scale=None if scale is None else as_real(scale, "scale", -math.inf),
            causal=as_flag(causal, "causal"),
            masked=as_flag(masked, "masked"),
            dropout=as_real(dropout, "dropout", 0, 1),
        )

    def _create(self) -> Handle:
        settings = {name: getattr(self, name) for name in self._settings}
        return Handle(
            "attention", {**settings, "scale": math.nan if self.scale is None else self.scale}
        )

    def _accepts(self, position: int) -> str:
        return REAL if position < 3 else ANY if position == 3 and self.masked else INTEGER

    def _key(self) -> object:
        return None if self.dropout else super()._key()
