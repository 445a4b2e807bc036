"""One step from micro-batches, which run in turn here or at once on a team of workers.

A table is a parameter that is used only through `take`. Its gradient is that of the rows which were
looked up, so a micro-batch never holds or sends the whole of it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Callable, NamedTuple, Protocol

import numpy as np

from ..._bridge.arrays import Array
from ..._functions.structure.join import ReduceJoin
from ..._functions.structure.rearrange import Take, take
from ..._ir.node import CONSTANT, INPUT, PARAMETER, PORT, Node, in_order, kind_of, number_of
from ..._optimizers.optimizers import Optimizer
from ..._runtime.graph import Graph
from ..._runtime.program import Program, weights_of


class MicroBatch(NamedTuple):
    inputs: dict[str, Array]
    share: float  # of the batch's loss
    dropout_state: tuple[int, int] = (0, 0)


class Rows(NamedTuple):
    """The gradient of a table, in the rows that have one."""

    indices: Array
    gradients: Array

    @classmethod
    def of(cls, indices: Array, gradients: Array) -> Rows:
        """Sums the gradients of each row, so that there are never more than the table has."""
        order = indices.argsort(axis=None, kind="stable")
        distinct, starts = np.unique(indices.ravel()[order], return_index=True)
        rows = gradients.reshape(indices.size, *gradients.shape[indices.ndim :])
        return cls(distinct, np.add.reduceat(rows[order], starts))

    def plus(self, other: Rows) -> Rows:
        return Rows.of(*map(np.concatenate, zip(self, other)))


class Sum:
    """The loss and the gradients of some micro-batches."""

    def __init__(self) -> None:
        self.loss = 0.0
        self.dense: dict[str, Array] = {}
        self.lookups: list[Rows] = []

    def add(self, other: Sum) -> None:
        """Uses up `other`."""
        self.loss += other.loss
        self.lookups = list(map(Rows.plus, self.lookups, other.lookups)) or other.lookups
        while other.dense:
            name, gradient = other.dense.popitem()
            if name in self.dense:
                self.dense[name] += gradient
            else:
                self.dense[name] = np.require(gradient, requirements="W")


class Differentiator:
    """The gradients of a loss: for `dense` nodes by name, and for the result of each lookup."""

    def __init__(
        self, loss: Node, dense: Sequence[Node], lookups: Mapping[Node, Node], precision: str
    ) -> None:
        """`lookups` has the indices for each result."""
        graph: Any = loss.graph
        wrt = [*dense, *lookups]
        self.graph: Graph = graph
        self._program = graph.compile(
            loss, training=True, wrt=wrt, aux=list(lookups.values()), precision=precision
        )
        self._names = [str(node.name) for node in dense]

    def __call__(self, inputs: Mapping[str, Array], share: float) -> Sum:
        (loss, *indices), found = self._program.value_and_grad(inputs, share)
        gradients = list(found.values())
        result = Sum()
        result.loss = share * float(loss)
        result.dense = dict(zip(self._names, gradients))
        result.lookups = list(map(Rows.of, indices, gradients[len(self._names) :]))
        return result


class Team(Protocol):
    """Other processes. They keep no weights, so any of them may come or go between steps."""

    size: int

    def run(
        self, work: Differentiator, weights: dict[str, Array], batches: list[MicroBatch]
    ) -> Sum:
        """What `work` gives, summed over the batches, with `weights` among the inputs of each."""


class Accumulator:
    """Steps an optimizer as the whole batch would. It leaves what is frozen or not reached."""

    def __init__(self, graph: Graph, loss: Node, precision: str = "float32") -> None:
        self._graph = graph
        self._loss = loss
        self._precision = precision
        order = in_order([loss])
        whole = {
            operand
            for node in order
            for place, operand in enumerate(node.inputs)
            if place or not isinstance(node.function, Take)
        }
        self._dense = [node for node in order if kind_of(node) == PARAMETER and node in whole]
        tables = {node for node in order if kind_of(node) == PARAMETER} - whole
        self._lookups = [node for node in order if node.inputs and node.inputs[0] in tables]
        frozen = weights_of(graph).frozen
        self._trained_dense = [node for node in self._dense if node.name not in frozen]
        self._trained_lookups = [y for y in self._lookups if y.inputs[0].name not in frozen]

    @cached_property
    def _here(self) -> Differentiator:
        lookups = {y: y.inputs[1] for y in self._trained_lookups}
        return Differentiator(self._loss, self._trained_dense, lookups, self._precision)

    @cached_property
    def _elsewhere(self) -> Differentiator:
        """The same in a graph of its own, whose weights and looked-up rows are inputs."""
        g = Graph(self._graph.dtype)
        copies: dict[Node, Any] = {
            node: g.input(f"rows {number}", node.shape) for number, node in enumerate(self._lookups)
        }
        for node in in_order([self._loss]):
            if kind_of(node) in (INPUT, PARAMETER):
                copies[node] = g.input(str(node.name), node.shape, dtype=node.dtype)
            elif kind_of(node) == CONSTANT:
                copies[node] = g.constant(np.asarray(node.value, node.dtype))
            elif kind_of(node) == PORT:
                copies[node] = copies[node.inputs[0]][number_of(node)]
            elif node not in copies:
                copies[node] = node.function(*(copies[operand] for operand in node.inputs))
        lookups = {copies[node]: copies[node.inputs[1]] for node in self._trained_lookups}
        dense = [copies[node] for node in self._trained_dense]
        return Differentiator(copies[self._loss], dense, lookups, self._precision)

    @cached_property
    def _rows(self) -> Program:
        return self._graph.compile(self._lookups)

    @cached_property
    def _update(self) -> Program:
        """A program whose gradients are its inputs.

        Stepping on it treats a table as a whole batch does, where `apply_gradients` would also
        move the rows that nothing looked up.
        """
        g = self._graph

        def product(values: Node, name: str) -> Node:
            axes = " ".join(f"axis{axis}" for axis in range(values.ndim))
            gradient = g.input(f"gradient of {name}", values.shape)
            return ReduceJoin(f"{axes}, {axes} ->")(values, gradient)

        terms = [product(node, str(node.name)) for node in self._trained_dense]
        for number, node in enumerate(self._trained_lookups):
            indices = g.input(f"indices {number}", (None,), dtype="int64")
            terms.append(product(take(node.inputs[0], indices), f"rows {number}"))
        return g.compile(sum(terms[1:], terms[0]))

    def in_turn(self, batches: Iterable[MicroBatch], call: Callable[..., Sum]) -> Sum:
        """`call(function, *arguments)` runs each."""
        total = Sum()
        for batch in batches:
            total.add(call(self._here, batch.inputs, batch.share))
        return total

    def at_once(self, batches: Iterable[MicroBatch], team: Team) -> Sum:
        seed, step = self._graph.dropout_state
        sent = []
        for number, batch in enumerate(batches):
            looked_up = self._rows.run(batch.inputs) if self._lookups else []
            rows = {f"rows {place}": own for place, own in enumerate(looked_up)}
            sent.append(MicroBatch({**batch.inputs, **rows}, batch.share, (seed, step + number)))
        self._graph.dropout_state = seed, step + len(sent)
        weights = weights_of(self._graph).read(str(node.name) for node in self._dense)
        return team.run(self._elsewhere, weights, sent)

    def apply(self, total: Sum, optimizer: Optimizer) -> None:
        inputs = {f"gradient of {name}": gradient for name, gradient in total.dense.items()}
        for number, rows in enumerate(total.lookups):
            inputs[f"indices {number}"] = rows.indices
            inputs[f"gradient of rows {number}"] = rows.gradients
        optimizer.step(self._update, inputs)
