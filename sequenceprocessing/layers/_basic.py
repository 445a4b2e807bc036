"""The base of the layers, and those that need only a line or two."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, Callable, ClassVar, TypeVar

import numpy as np

from .._bridge.arguments import as_instance, as_integer
from .._bridge.arrays import Array
from .._functions.elementwise.activations import Dropout
from .._functions.neural import normalisation
from .._functions.sequence import pooling
from .._functions.structure.rearrange import take
from .._ir.node import Node
from .._runtime.graph import Graph
from .._runtime.program import weights_of
from .._runtime.weights import Deferred
from ._errors import explained

Child = TypeVar("Child", bound="Layer")


class Layer:
    """Parameters under one name in a graph. Calling a layer again shares them."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph = as_instance(graph, "graph", Graph)
        self.name = as_instance(name, "name", str)
        self.parameters: dict[str, Node] = {}  # by their names within the layer
        self._widths: dict[str, int] = {}  # the last axis of arguments, for `explained`

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    def _parameter(self, name: str, array: Array | Deferred) -> Node:
        self.parameters[name] = self.graph.parameter(f"{self.name}.{name}", array)
        return self.parameters[name]

    def _uniform(self, name: str, shape: tuple[int, ...], bound: float) -> Node:
        return self._drawn(name, shape, lambda rng: rng.uniform(-bound, bound, shape))

    def _drawn(
        self, name: str, shape: tuple[int, ...], draw: Callable[[np.random.Generator], Array]
    ) -> Node:
        """A parameter whose first value is drawn only if none is loaded before it is needed."""
        fetch = partial(draw, weights_of(self.graph).rng)
        return self._parameter(name, Deferred(shape, self.graph.dtype, fetch))

    def _child(self, kind: type[Child], name: str, *arguments: Any, **options: Any) -> Child:
        child = kind(self.graph, f"{self.name}.{name}", *arguments, **options)
        self.parameters.update({f"{name}.{own}": node for own, node in child.parameters.items()})
        return child

    def state_dict(self) -> dict[str, Array]:
        """Copies of the layer's parameters, under PyTorch's names."""
        state = weights_of(self.graph).read(f"{self.name}.{name}" for name in self.parameters)
        return {name: state[f"{self.name}.{name}"] for name in self.parameters}

    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        """Sets the layer's parameters, all or none, from arrays under PyTorch's names."""
        missing = [name for name in self.parameters if name not in state]
        unknown = [name for name in state if name not in self.parameters]
        if strict and (missing or unknown):
            raise ValueError(f"state of {self!r}: missing {missing}, unknown {unknown}")
        own = {f"{self.name}.{name}": state[name] for name in self.parameters if name in state}
        self.graph.load_state_dict(own, strict=False)


def dropped(x: Node, p: float) -> Node:
    return Dropout(p)(x) if p else x


def project(x: Node, weight: Node, bias: Node | None) -> Node:
    return x @ weight.T if bias is None else x @ weight.T + bias


class Linear(Layer):
    """x @ weight.T + bias"""

    def __init__(
        self, graph: Graph, name: str, in_features: int, out_features: int, bias: bool = True
    ) -> None:
        super().__init__(graph, name)
        shape = (
            as_integer(out_features, "out_features", 1),
            as_integer(in_features, "in_features", 1),
        )
        self.weight = self._uniform("weight", shape, in_features**-0.5)
        self.bias = self._uniform("bias", shape[:1], in_features**-0.5) if bias else None
        self._widths = {"x": shape[1]}

    @explained
    def __call__(self, x: Node) -> Node:
        return project(x, self.weight, self.bias)


class Embedding(Layer):
    """The rows of a table, by int64 index."""

    def __init__(self, graph: Graph, name: str, num_embeddings: int, embedding_dim: int) -> None:
        super().__init__(graph, name)
        shape = (
            as_integer(num_embeddings, "num_embeddings", 1),
            as_integer(embedding_dim, "embedding_dim", 1),
        )
        self.weight = self._drawn(
            "weight", shape, lambda rng: rng.standard_normal(shape, np.float32)
        )

    @explained
    def __call__(self, indices: Node) -> Node:
        rows: Node = take(self.weight, indices)
        return rows


class Normalisation(Layer):
    _function: ClassVar[type[normalisation.Normalisation]]

    def __init__(
        self, graph: Graph, name: str, shape: Any, eps: float, weight: bool, bias: bool
    ) -> None:
        super().__init__(graph, name)
        if isinstance(shape, (tuple, list)) and len(shape) == 1:
            shape = shape[0]
        self._width = as_integer(shape, "normalized_shape (of the last axis)", 1)
        self._widths = {"x": self._width}
        self._normalise = self._function(eps)
        if weight:
            self._parameter("weight", np.ones(self._width))
        if weight and bias:
            self._parameter("bias", np.zeros(self._width))

    @explained
    def __call__(self, x: Node) -> Node:
        return self._normalise(x, *self.parameters.values())


class LayerNorm(Normalisation):
    """Normalises each row to mean 0 and variance 1, and then scales and shifts it."""

    _function = normalisation.LayerNorm

    def __init__(
        self,
        graph: Graph,
        name: str,
        normalized_shape: int,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
    ) -> None:
        super().__init__(graph, name, normalized_shape, eps, elementwise_affine, bias)


class RMSNorm(Normalisation):
    """Divides each row by its root mean square, and scales it. `eps` defaults to the dtype's."""

    _function = normalisation.RMSNorm

    def __init__(
        self,
        graph: Graph,
        name: str,
        normalized_shape: int,
        eps: float | None = None,
        elementwise_affine: bool = True,
    ) -> None:
        eps = float(np.finfo(as_instance(graph, "graph", Graph).dtype).eps) if eps is None else eps
        super().__init__(graph, name, normalized_shape, eps, elementwise_affine, bias=False)


class Pooling(Layer):
    """A row for each sequence: its "mean", "sum", "max", "first" or "last"; zeros if empty."""

    def __init__(self, graph: Graph, name: str, mode: str = "mean") -> None:
        super().__init__(graph, name)
        self._pool = pooling.Pooling(mode)

    @explained
    def __call__(self, x: Node, lengths: Node) -> Node:
        return self._pool(x, lengths)
