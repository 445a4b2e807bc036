"""The function that `scan` builds: a loop that owns its step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._bridge import Dims, Handle, constant
from ..._ir.node import BUNDLE, INPUT, PORT, Node, Topology, dims_of, kind_of, number_of, spec_of
from ..._ir.sizes import Sizes
from ..base import INTEGER, REAL, Nary, Packing, handle_of, packs_of
from ..neural.matmul import Pack
from ..operators import Builder


class Record(NamedTuple):
    """A node of a step, apart from any graph. Its inputs are earlier records."""

    kind: str
    dtype: str
    dims: Dims
    function: Any
    inputs: tuple[int, ...]
    number: int


class Step(NamedTuple):
    """The first records are its inputs: the carries, the xs, and the values that it captures."""

    records: tuple[Record, ...]
    results: tuple[int, ...]  # the next carries, and then the ys
    carries: int
    xs: int
    captured: int

    @classmethod
    def of(
        cls, inputs: Sequence[Sequence[Node]], inner: Sequence[Node], results: Sequence[Node]
    ) -> Step:
        """From its three kinds of input, and the nodes between those and the results, in order."""
        leaves = [node for nodes in inputs for node in nodes]
        place = {node: i for i, node in enumerate([*leaves, *inner])}
        records = [Record(INPUT, node.dtype.name, dims_of(node), None, (), 0) for node in leaves]
        records += [
            Record(
                kind_of(node),
                node.dtype.name,
                dims_of(node),
                node.function,
                tuple(place[operand] for operand in node.inputs),
                number_of(node),
            )
            for node in inner
        ]
        return cls(tuple(records), tuple(place[node] for node in results), *map(len, inputs))

    def replay(self, graph: Topology, captured: Sequence[Node] = ()) -> list[Node]:
        """A node for each record. An input's number is its place, unless it is among `captured`."""
        given = dict(enumerate(captured, self.carries + self.xs))
        nodes: list[Node] = []
        for place, record in enumerate(self.records):
            if place in given:
                nodes.append(given[place])
                continue
            spec = np.dtype(record.dtype), record.dims
            inputs = [nodes[i] for i in record.inputs]
            number = place if record.kind == INPUT else record.number
            nodes.append(Node(graph, record.kind, spec, record.function, inputs, number=number))
        return nodes


class _Wiring:
    """A step as the lists that C takes, with each captured matrix packed once a call."""

    def __init__(self, step: Step) -> None:
        nodes = step.replay(Builder(np.dtype("float64"), Sizes()))
        first = step.carries + step.xs
        self._count = first + step.captured
        self._values = {node: i for i, node in enumerate(nodes[: self._count])}
        self._captured = set(nodes[first : self._count])
        self._packs: dict[tuple[Node, Packing, bool], int] = {}
        self.edges: list[dict[str, Any]] = []
        self.operands: list[int] = []
        for node in nodes[self._count :]:
            self._values[node] = self._value_of(node)
        self.results = [self._values[nodes[i]] for i in step.results]

    def _value_of(self, node: Node) -> int:
        if kind_of(node) == PORT:
            return self._values[node.inputs[0]] + number_of(node)
        handle = handle_of(node.function)
        outputs = 1
        if kind_of(node) == BUNDLE:
            outputs = len(handle.infer([spec_of(operand) for operand in node.inputs])[0])
        inputs = [self._values[operand] for operand in node.inputs] + self._packs_for(node)
        return self._edge(handle, inputs, outputs, number_of(node), "SP_EACH_STEP")

    def _packs_for(self, node: Node) -> list[int]:
        wanted = packs_of(node.function, node.inputs, True)
        if not all(node.inputs[packing.input] in self._captured for packing in wanted):
            return []
        forward = packs_of(node.function, node.inputs, False)
        return [self._pack(node.inputs[own.input], own, own in forward) for own in wanted]

    def _pack(self, weight: Node, packing: Packing, forward: bool) -> int:
        key = weight, packing, forward
        if key not in self._packs:
            handle = handle_of(Pack(packing.transpose, packing.bias_row))
            when = "SP_ONCE" if forward else "SP_ONCE_FOR_GRADIENT"
            self._packs[key] = self._edge(handle, [self._values[weight]], 1, 0, when)
        return self._packs[key]

    def _edge(self, handle: Handle, inputs: list[int], outputs: int, key: int, when: str) -> int:
        self.edges.append(
            {"function": handle, "input_count": len(inputs), "key": key, "when": constant(when)}
        )
        self.operands += inputs
        self._count += outputs
        return self._count - outputs


class Scan(Nary):
    """Of the step's inputs, whole, and the lengths: the last carries, and the ys."""

    _stateful = True  # its step may hold dropout, or a Switch
    step: Step
    has_lengths: bool
    reverse: bool

    def __init__(self, step: Step, has_lengths: bool, reverse: bool) -> None:
        super().__init__(step=step, has_lengths=has_lengths, reverse=reverse)

    def _create(self) -> Handle:
        wiring = _Wiring(self.step)
        settings = {
            "carries": self.step.carries,
            "xs": self.step.xs,
            "captured": self.step.captured,
            "ys": len(self.step.results) - self.step.carries,
            "edge_count": len(wiring.edges),
            "has_lengths": self.has_lengths,
            "reverse": self.reverse,
        }
        return Handle("scan", settings, wiring.edges, wiring.operands, wiring.results)

    def _accepts(self, position: int) -> str:
        inputs = self.step.records[: self.step.carries + self.step.xs + self.step.captured]
        return REAL if position < len(inputs) and "float" in inputs[position].dtype else INTEGER

    def __repr__(self) -> str:
        functions = [record.function for record in self.step.records if record.function]
        names = ", ".join(type(function).__name__ for function in functions)
        return f"Scan([{names}]{', reverse=True' * self.reverse})"
