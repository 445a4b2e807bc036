"""Three parts, joined in one graph."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._bridge.arrays import Array
from .._runtime.graph import Graph
from .._runtime.program import Program, serve, weights_of
from .._runtime.weights import Deferred
from .parts import Encoder, Featurizer, Fields, Head

ITEMS_AT_ONCE = 1024  # that are featurized together

Batches = Iterator[tuple[int, list[Array]]]  # how many examples each has, and its outputs


def cuts(examples: Sequence[Any], budget: int) -> Iterator[slice]:
    """Runs of examples within a budget of tokens. One that is over the budget stands alone."""
    start = 0
    tokens = 0
    for end, example in enumerate(examples):
        cost = len(example) or 1
        if tokens and tokens + cost > budget:
            yield slice(start, end)
            start = end
            tokens = 0
        tokens += cost
    if tokens:
        yield slice(start, len(examples))


class Network:
    """Once it is trained and served, it never changes, and threads may share it.

    `outputs` has the head's, and also what the head was given: "pooled" and "lengths".
    """

    def __init__(self, featurizer: Featurizer, encoder: Encoder, head: Head, seed: int = 0) -> None:
        self.featurizer = featurizer
        self.encoder = encoder
        self.head = head
        self.seed = seed
        self.precision = "float32"
        self.graph = Graph(seed=seed)
        vectors, lengths = encoder.build(self.graph)
        of_encoder = set(self.graph.parameters)
        pooled = head.pool(vectors, lengths)
        self.is_pooled = pooled is not vectors  # the head has one row for each item
        self.outputs = {"pooled": pooled, "lengths": lengths}
        self.outputs.update(head.build(self.graph, pooled, lengths))
        self.head_parameters = self.graph.parameters.keys() - of_encoder
        self._programs: dict[tuple[str, ...], Program] = {}

    def fields(self) -> Fields:
        return {**self.featurizer.fields(), **self.encoder.fields(), **self.head.fields()}

    def program(self, names: tuple[str, ...]) -> Program:
        """The program for some outputs, compiled when it is first needed."""
        if names not in self._programs:
            outputs = [self.outputs[name] for name in names]
            self._programs[names] = self.graph.compile(outputs, precision=self.precision)
        return self._programs[names]

    def tensors(self) -> dict[str, Deferred]:
        """The weights, to be copied out a part at a time."""
        return weights_of(self.graph).deferred()

    def load(self, tensors: Mapping[str, Any], strict: bool = True) -> None:
        """Sets weights. A Deferred waits, so that `serve` packs each before it reads the next."""
        weights = weights_of(self.graph)
        checked = weights.checked(tensors, "state", strict=strict, complete=strict)
        for name, tensor in checked.items():
            if isinstance(tensor, Deferred):
                weights.pending[name] = tensor
            else:
                weights.load({name: tensor})

    def serve(self, precision: str = "float32") -> None:
        """Gets ready to answer, now that the weights are final. Each is then held only once."""
        self.precision = precision
        self._programs.clear()
        serve(self.program(self.head.answer))

    def answer(self, items: Sequence[Any]) -> list[Array]:
        """The outputs of `head.answer` for one small batch, by the shortest way."""
        program = self._programs.get(self.head.answer) or self.program(self.head.answer)
        outputs: list[Array] = program.run(self.featurizer.featurize(items))
        return outputs

    def run_examples(self, examples: Sequence[Any], *names: str) -> Batches:
        """Some outputs, batch by batch and in order. Each batch is one native call."""
        program = self.program(names)
        for cut in cuts(examples, self.encoder.run_tokens):
            batch = examples[cut]
            yield len(batch), program.run(self.featurizer.collate(batch))

    def run(self, items: Iterable[Any], *names: str) -> Batches:
        """As `run_examples`, on a stream of items of any length."""
        remaining = iter(items)
        while some := list(itertools.islice(remaining, ITEMS_AT_ONCE)):
            yield from self.run_examples(self.featurizer.encode(some), *names)

    def gather(self, items: Iterable[Any], *names: str) -> list[Array]:
        """Some outputs, each in one array for all the items."""
        batches = [outputs for _, outputs in self.run(items, *names)]
        if not batches:
            batches.append(self.program(names).run(self.featurizer.collate([])))
        return [np.concatenate(pieces) for pieces in zip(*batches)]

    def inherit(self, earlier: Network) -> None:
        """Takes the weights of a network whose words and classes come first among this one's."""
        own = self.tensors()
        for name, tensor in earlier.tensors().items():
            array = own[name].fetch()
            array[tuple(map(slice, tensor.shape))] = tensor.fetch()
            self.graph.load_state_dict({name: array}, strict=False)
