"""Several functions of one cell, run as one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._bridge import Handle, constant
from ..._bridge.arguments import as_integer
from ..base import Nary, is_pointwise
from .arithmetic import Arithmetic, Where
from .integers import Compare


def _arity(function: Any) -> int:
    """How many operands it has as a link; 0 if it cannot be one."""
    if isinstance(function, (Arithmetic, Compare)):
        return 2
    return 3 if isinstance(function, Where) else int(is_pointwise(function))


class Chain(Nary):
    """Cell-by-cell functions of inputs of one shape, or scalars, in one pass over memory.

    Each link is a function and the numbers of its operands: first the inputs, then earlier links.
    `Chain(2, [(Tanh(), 0), (Multiply(), 2, 1)])` is tanh(a)·b. A `where` counts twice against
    MAX_LINKS.
    """

    MAX_INPUTS = constant("MAX_CHAIN_INPUTS")
    MAX_LINKS = constant("MAX_CHAIN_LINKS")
    inputs: int
    links: tuple[tuple[Any, ...], ...]

    def __init__(self, inputs: int, links: Sequence[Sequence[Any]]) -> None:
        for function, *operands in links:
            arity = _arity(function)
            if not arity or len([as_integer(n, "an operand", 0, 99) for n in operands]) != arity:
                raise ValueError(f"links: {function!r} cannot be a link with operands {operands}")
        super().__init__(
            inputs=as_integer(inputs, "inputs", 1, self.MAX_INPUTS), links=tuple(map(tuple, links))
        )

    def _create(self) -> Handle:
        links = [
            (function._handle, operands[first : first + 2])
            for function, *operands in self.links
            for first in range(0, len(operands), 2)
        ]
        return Handle("chain", self.inputs, links, len(links))

    def __repr__(self) -> str:
        return f"Chain({', '.join(type(link[0]).__name__ for link in self.links)})"

    def _key(self) -> object:
        return Chain, tuple((function._key(), *operands) for function, *operands in self.links)
