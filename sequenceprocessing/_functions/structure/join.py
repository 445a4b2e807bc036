"""Joins and reductions over named dimensions, after Vespa's ReduceJoin."""

from __future__ import annotations

from typing import Any

from ..._bridge import Handle, constant
from ..._bridge.arguments import as_choice, as_flag, as_instance
from ..base import Nary

COMBINATORS = (
    *("add", "subtract", "multiply", "divide", "max", "min", "squared_difference"),
    *("absolute_difference", "mean", "pow", "equal", "greater", "less"),
)
AGGREGATORS = ("sum", "avg", "count", "max", "min", "prod", "median", "logsumexp")


class Joining(Nary):
    pattern: str
    combinator: str = "multiply"
    aggregator: str = "sum"
    truncate: bool = False

    def __init__(self, operands: int, **settings: Any) -> None:
        as_instance(settings["pattern"], "pattern", str)
        super().__init__(**settings)
        if len(dimensions_of(self)[0]) != operands:
            raise ValueError(
                f"pattern {self.pattern!r}: expected {operands} operand(s) before '->'"
            )

    def _create(self) -> Handle:
        return Handle(
            "reduce_join",
            self.pattern.replace("\0", "?").encode(errors="replace"),
            constant(f"COMBINE_{as_choice(self.combinator, 'combinator', COMBINATORS).upper()}"),
            constant(f"AGGREGATE_{as_choice(self.aggregator, 'aggregator', AGGREGATORS).upper()}"),
            as_flag(self.truncate, "truncate"),
        )


def dimensions_of(function: Joining) -> tuple[list[list[str]], list[str]]:
    """The names of each operand's axes and of the result's, from a pattern that C has accepted."""
    operands, result = function.pattern.encode(errors="replace").split(b"->")
    sides = [[name.decode() for name in side.split()] for side in (*operands.split(b","), result)]
    return sides[:-1], sides[-1]


class ReduceJoin(Joining):
    """Joins two tensors and reduces the dimensions that the result lacks: see `reduce_join`."""

    def __init__(
        self,
        pattern: str,
        combinator: str = "multiply",
        aggregator: str = "sum",
        truncate: bool = False,
    ) -> None:
        super().__init__(
            2, pattern=pattern, combinator=combinator, aggregator=aggregator, truncate=truncate
        )


class Join(Joining):
    """Combines two tensors over all their dimensions: `Join("i, j -> i j", "add")`."""

    def __init__(self, pattern: str, combinator: str = "multiply", truncate: bool = False) -> None:
        super().__init__(2, pattern=pattern, combinator=combinator, truncate=truncate)
        (a, b), result = dimensions_of(self)
        for name in a + b:
            if name not in result:
                raise ValueError(
                    f"pattern {pattern!r}: the result lacks {name!r}; to reduce it, use ReduceJoin"
                )


class Reduce(Joining):
    """Aggregates the dimensions that the result lacks: `Reduce("i j -> i", "max")`."""

    def __init__(self, pattern: str, aggregator: str = "sum") -> None:
        super().__init__(1, pattern=pattern, aggregator=aggregator)


def reduce_join(
    a: Any,
    b: Any,
    pattern: str,
    combinator: str = "multiply",
    aggregator: str = "sum",
    truncate: bool = False,
) -> Any:
    """Joins and reduces arrays or nodes, without holding the joined tensor.

        distances = reduce_join(a, b, "i k, j k -> i j", "squared_difference", "sum")

    A name with two sizes is an error, unless `truncate` cuts both to the smaller.
    """
    return ReduceJoin(pattern, combinator, aggregator, truncate)(a, b)
