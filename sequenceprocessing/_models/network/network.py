"""A trunk and a task, joined in one graph."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..._bridge.arrays import Array
from ..._files.tensors import finite
from ..._runtime.graph import Graph
from ..._runtime.program import Program, serve, weights_of
from ..._runtime.weights import Deferred
from .parts import Fields, Task, Trunk

ITEMS_AT_ONCE = 1024  # that are featurized together

Batches = Iterator[list[Array]]  # the outputs of each


def cuts(examples: Sequence[Any], budget: int) -> Iterator[slice]:
    """Runs of examples within a budget of tokens. One that is over the budget stands alone."""
    totals = [0, *itertools.accumulate([size or 1 for size in map(len, examples)])]
    start = 0
    while start < len(examples):
        end = max(bisect.bisect_right(totals, totals[start] + budget) - 1, start + 1)
        yield slice(start, end)
        start = end


class Network:
    """Once it is trained and served, it never changes, and threads may share it.

    Answering is three steps, which a caller may take apart: `featurize`, `run` and `decode`.
    `outputs` has the task's, and also what the task was given: "pooled" and "lengths".
    """

    def __init__(self, trunk: Trunk, task: Task) -> None:
        self.trunk = trunk
        self.featurizer = trunk.featurizer
        self.encoder = trunk.encoder
        self.task = task
        self.precision = "float32"
        self.graph = Graph(seed=task.settings.seed)
        vectors, lengths = self.encoder.build(self.graph)
        of_encoder = set(self.graph.parameters)
        pooled = trunk.head.pool(vectors, lengths)
        self.outputs = {"pooled": pooled, "lengths": lengths}
        self.outputs.update(task.build(self.graph, trunk.head, pooled, lengths))
        self.head_parameters = self.graph.parameters.keys() - of_encoder
        self._programs: dict[tuple[str, ...], Program] = {}

    def fields(self) -> Fields:
        return {**self.featurizer.fields(), **self.encoder.fields(), **self.task.fields()}

    @property
    def version(self) -> int:
        return max(part.version for part in (self.featurizer, self.encoder, self.task))

    def program(self, names: tuple[str, ...]) -> Program:
        """The program for some outputs, compiled when it is first needed."""
        if names not in self._programs:
            outputs = [self.outputs[name] for name in names]
            self._programs[names] = self.graph.compile(outputs, precision=self.precision)
        return self._programs[names]

    def tensors(self) -> dict[str, Deferred]:
        """The weights, to be copied out a part at a time."""
        return weights_of(self.graph).deferred()

    def saved_tensors(self) -> dict[str, Deferred]:
        """The weights, and those that are only kept."""
        spare = self.trunk.spare.items()
        return {**self.tensors(), **{k: Deferred(v.shape, v.dtype, v.copy) for k, v in spare}}

    def load(self, tensors: Mapping[str, Any], strict: bool = True) -> None:
        """Sets weights. A Deferred waits, so that `serve` packs each before it reads the next."""
        weights = weights_of(self.graph)
        checked = weights.checked(tensors, "state", strict=strict, complete=strict)
        for name, tensor in checked.items():
            if isinstance(tensor, Deferred):
                weights.pending[name] = finite(name, tensor)
            else:
                weights.load({name: tensor})

    def serve(self) -> None:
        """Gets ready to answer, now that the weights are final. Each is then held only once."""
        self.precision = self.task.settings.precision
        self._programs.clear()
        serve(self.program(self.task.answer[:1]))

    def featurize(self, items: Sequence[Any]) -> list[Any]:
        """An example for each item."""
        return self.task.featurize(self.featurizer, items)

    def run(self, examples: Sequence[Any], *names: str) -> Batches:
        """Some outputs, batch by batch and in order. Each batch is one native call."""
        for cut in cuts(examples, self.encoder.run_tokens):
            yield self.run_batch(examples[cut], names)

    def run_batch(self, examples: Sequence[Any], names: tuple[str, ...]) -> list[Array]:
        outputs: list[Array] = self.program(names).run(self.featurizer.collate(examples))
        return outputs

    def decode(self, examples: Sequence[Any], batches: Batches) -> list[Any]:
        """An answer for each example, from the outputs that `task.answer` names."""
        answers = [own for outputs in batches for own in self.task.decode(*outputs)]
        return self.task.finish(examples, answers)

    def chunks(self, items: Iterable[Any]) -> Iterator[list[Any]]:
        """The examples of any number of items, some at a time."""
        remaining = iter(items)
        while some := self.featurize(list(itertools.islice(remaining, ITEMS_AT_ONCE))):
            yield some

    def stream(self, items: Iterable[Any], *names: str) -> Batches:
        """The first two steps, on any number of items."""
        return (own for examples in self.chunks(items) for own in self.run(examples, *names))

    def answers(self, examples: Sequence[Any]) -> list[Any]:
        """The last two steps."""
        return self.decode(examples, self.run(examples, *self.task.answer))

    def gather(self, items: Iterable[Any], name: str) -> Array:
        """An output with a row of real numbers for each item, or for each word, in one array."""
        cells = bytearray()  # it grows in place, where joining the batches would hold them twice
        for (rows,) in self.stream(items, name):
            cells += rows.data
        return np.frombuffer(cells, np.float32).reshape(-1, int(self.outputs[name].shape[1] or 0))

    def run_one(self, item: Any, *names: str) -> list[Array]:
        """The first two steps for one item, by the shortest way."""
        program = self._programs.get(names) or self.program(names)
        outputs: list[Array] = program.run(self.featurizer.inputs_of(item))
        return outputs

    def inherit(self, earlier: Network) -> None:
        """Takes the weights of a network whose words and classes come first among this one's."""
        self.widen(earlier.tensors())

    def widen(self, tensors: Mapping[str, Deferred]) -> None:
        """Sets the first rows and columns of some weights."""
        own = self.tensors()
        for name, tensor in tensors.items():
            array = own[name].fetch()
            array[tuple(map(slice, tensor.shape))] = tensor.fetch()
            self.graph.load_state_dict({name: array}, strict=False)
