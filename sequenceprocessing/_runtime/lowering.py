"""From rewritten nodes to a native program."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from .._bridge import UNKNOWN, Executable, NativeGraph, Parameters, Spec
from .._functions.base import handle_of, packs_of
from .._functions.neural.matmul import Pack
from .._ir.node import (
    BUNDLE,
    INPUT,
    PARAMETER,
    PORT,
    Node,
    dims_of,
    in_order,
    kind_of,
    number_of,
    spec_of,
)
from ..rewrite._draft import is_weight


class Lowered:
    """A native program, with the node of each of its inputs and of each of its edges.

    With `settled`, the parameters outlast many runs, so every weight is kept packed. Otherwise only
    those that a run uses more than once are, and the rest are packed on the way.
    """

    def __init__(
        self,
        parameters: Parameters,
        outputs: Sequence[Node],
        wrt: Sequence[Node],
        *,
        settled: bool,
        **options: int,
    ) -> None:
        order = in_order([*outputs, *wrt])
        self.inputs = [node for node in order if kind_of(node) == INPUT]
        self.intake = [(node.name, f"input {node.name!r}", node.dtype) for node in self.inputs]
        self.edges: list[Node | None] = []  # None for a Pack
        builder = _Builder(parameters, order, self.edges, settled, bool(wrt))
        for node in order:
            builder.add(node)
        results, wanted = ([builder.made[node] for node in nodes] for nodes in (outputs, wrt))
        self.executable = Executable(builder.graph, results, wanted, **options)


class _Builder:
    def __init__(
        self,
        parameters: Parameters,
        order: list[Node],
        edges: list[Node | None],
        settled: bool,
        gradient: bool,
    ) -> None:
        self.graph = NativeGraph(parameters)
        self.made: dict[Node, Any] = {}
        self._edges, self._settled, self._gradient = edges, settled, gradient
        self._uses = Counter(operand for node in order for operand in node.inputs)
        self._packs: dict[tuple[Node, bool, bool], Any] = {}
        self._symbols: dict[int, int] = {}

    def add(self, node: Node) -> None:
        if kind_of(node) == INPUT:
            made = self.graph.input(node.name or "", self._renumbered(node))
        elif kind_of(node) == PARAMETER:
            made = self.graph.parameter(number_of(node))
        elif node.value is not None:
            made = self.graph.constant(node.value)
        elif kind_of(node) == PORT:
            made = self.graph.sibling(self.made[node.inputs[0]], number_of(node))
        else:
            inputs = [self.made[operand] for operand in node.inputs] + self._packs_for(node)
            made = self.graph.edge(handle_of(node.function), inputs, number_of(node))
            self._edges.append(node)
        if node.inputs and kind_of(node) != BUNDLE and min(dims_of(node), default=0) < 0:
            self.graph.declare(made, self._renumbered(node))
        self.made[node] = made

    def _renumbered(self, node: Node) -> Spec:
        """Symbols are numbered afresh, so that a run's table of them is as short as it can be."""
        dtype, dims = spec_of(node)
        symbols = self._symbols
        return dtype, tuple(
            [n if n >= 0 else symbols.setdefault(n, UNKNOWN - 1 - len(symbols)) for n in dims]
        )

    def _packs_for(self, node: Node) -> list[Any]:
        wanted = [
            (node.inputs[i], transpose, bias_row)
            for i, transpose, bias_row in packs_of(node.function, node.inputs, self._gradient)
        ]
        if not all(
            is_weight(weight) and (self._settled or self._uses[weight] > 1) for weight, *_ in wanted
        ):
            return []
        packs = []
        for weight, transpose, bias_row in wanted:
            key = (weight, transpose, bias_row)
            if key not in self._packs:
                self._packs[key] = self.graph.edge(
                    handle_of(Pack(transpose, bias_row)), [self.made[weight]], 0
                )
                self._edges.append(None)
            packs.append(self._packs[key])
        return packs
