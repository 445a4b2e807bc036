"""What architectures are composed of. A block takes its tensors by name as it is first used."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, Callable, NamedTuple

from ..._functions.elementwise.activations import GELU, ReLU, SiLU, Tanh
from ..._functions.neural.normalisation import LayerNorm, RMSNorm
from ..._functions.sequence.pooling import Pooling
from ..._functions.sequence.positions import Positions, Rotary
from ..._functions.sequence.windows import Windows
from ..._functions.structure.rearrange import Reshape, Split, copied, take
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..._runtime.weights import Deferred
from ...layers._basic import dropped, project
from ...layers._blocks import Step, feed_forward, post_norm, pre_norm
from ..weights import checked_tensor

__all__ = [
    "ACTIVATIONS",
    "Blocks",
    "Inputs",
    "Step",
    "dropped",
    "feed_forward",
    "post_norm",
    "pre_norm",
]

ACTIVATIONS: Mapping[str, Any] = {
    **dict.fromkeys(("gelu", "gelu_python"), GELU),
    **dict.fromkeys(("gelu_new", "gelu_fast", "gelu_pytorch_tanh"), partial(GELU, "tanh")),
    **dict.fromkeys(("silu", "swish"), SiLU),
    "relu": ReLU,
    "tanh": Tanh,
}


class Inputs(NamedTuple):
    """A packed batch. By default, positions count from 0 in each sequence, and all types are 0."""

    ids: Node
    lengths: Node
    positions: Node | None = None
    types: Node | None = None
    ones: Node | None = None  # a 1 for each sequence, if only its first token will be read
    firsts: Node | None = None  # the place of each word's first token, if only those will be read
    words: Node | None = None  # how many each sentence has


def width_of(x: Node) -> int:
    return int(x.shape[-1] or 0)


def head_width(width: int, heads: int) -> int:
    if width % heads:
        raise ValueError(f"config.json: {width} does not divide into {heads} heads")
    return width // heads


def in_heads(x: Node, heads: int, step: Step) -> Node:
    """Applies a step, such as a norm, to each head of each token."""
    apart = Reshape((copied(0), heads, width_of(x) // heads))(x)
    joined: Node = Reshape((copied(0), width_of(x)))(step(apart))
    return joined


class Blocks:
    """Builds on `inputs`, from the tensors under a prefix. Parameters keep the tensors' names.

    `dropout` overrides every rate of the checkpoint's. With `frozen_layers`, so many layers are
    frozen, and whatever was built before them.
    """

    def __init__(
        self,
        graph: Graph,
        tensors: Mapping[str, Deferred],
        inputs: Inputs,
        dropout: float | None,
        frozen_layers: int | None = None,
    ) -> None:
        self.graph = graph
        self.inputs = inputs
        self._tensors = tensors
        self._declared: dict[str, Node] = {}
        self._dropout = dropout
        self._frozen_layers = frozen_layers
        self._first_only = inputs.ones is not None
        self._prefix = ""

    def within(self, name: str) -> Blocks:
        inner = copy.copy(self)
        inner._prefix = f"{self._prefix}{name}."
        inner._first_only = False
        return inner

    def layers(self, name: str, count: int) -> Iterator[Blocks]:
        """The blocks of `name.0`, `name.1` and so on."""
        if count > len(self._tensors):
            raise ValueError(f"{count} layers cannot be made of {len(self._tensors)} tensors")
        for number in range(count):
            self._freeze_if_at(number)
            layer = self.within(f"{name}.{number}")
            layer._first_only = self._first_only and number == count - 1
            yield layer
        self._freeze_if_at(count)

    def _freeze_if_at(self, depth: int) -> None:
        if depth == self._frozen_layers:
            self.graph.freeze(*self._declared)

    def kept(self, x: Node) -> Node:
        """The rows that a layer must compute. Of any others, it needs only keys and values."""
        return Pooling("first")(x, self.inputs.lengths) if self._first_only else x

    def lengths(self, x: Node) -> Node:
        """How many of these rows each sequence has."""
        ones = self.inputs.ones
        return ones if ones is not None and x.shape[0] == ones.shape[0] else self.inputs.lengths

    def positions(self, x: Node) -> Node:
        given = self.inputs.positions
        return Positions()(x, self.lengths(x)) if given is None else given

    def rate(self, dropout: float) -> float:
        return dropout if self._dropout is None else self._dropout

    def parameter(self, name: str, *shape: int) -> Node:
        name = self._prefix + name
        if name not in self._declared:
            tensor = checked_tensor(self._tensors, name, shape)
            self._declared[name] = self.graph.parameter(name, tensor, weight_decay=len(shape) > 1)
        return self._declared[name]

    def embedding(self, name: str, rows: int, width: int, ids: Node | None) -> Node:
        """With no ids, every token has the first row."""
        table = self.parameter(f"{name}.weight", rows, width)
        found: Node = table[0] if ids is None else take(table, ids)
        return found

    def linear(self, name: str, width: int, bias: bool = True) -> Step:
        def apply(x: Node) -> Node:
            weight = self.parameter(f"{name}.weight", width, width_of(x))
            return project(x, weight, self.parameter(f"{name}.bias", width) if bias else None)

        return apply

    def fused(self, name: str, count: int, width: int, bias: bool) -> Callable[[Node], Any]:
        """So many linear layers of one width, whose weights are one tensor."""
        return lambda x: Split([width] * count)(self.linear(name, count * width, bias)(x))

    def convolution(self, name: str, size: int) -> Step:
        """Over the `size` tokens around each, which keeps its width."""

        def apply(x: Node) -> Node:
            width = width_of(x)
            weight = self.parameter(f"{name}.weight", width, width, size).reshape(width, -1)
            windows = Windows(size, before=size // 2)(x, self.inputs.lengths)
            return project(windows, weight, self.parameter(f"{name}.bias", width))

        return apply

    def layer_norm(self, name: str, epsilon: float, bias: bool = True) -> Step:
        def apply(x: Node) -> Node:
            parts = ("weight", "bias") if bias else ("weight",)
            tensors = [self.parameter(f"{name}.{own}", width_of(x)) for own in parts]
            return LayerNorm(epsilon)(x, *tensors)

        return apply

    def rms_norm(self, name: str, epsilon: float, offset: float = 0) -> Step:
        """Its gain is `offset` more than the tensor."""

        def apply(x: Node) -> Node:
            gain = self.parameter(f"{name}.weight", width_of(x))
            return RMSNorm(epsilon)(x, gain + offset if offset else gain)

        return apply

    def rotary(self, width: int, base: float) -> Step:
        """Turns each head of every token by its position."""
        positions = self.positions(self.inputs.ids)
        return lambda x: Rotary(width, base, layout="half")(x, positions)

    def attend(self, attention: Any, q: Node, k: Node, v: Node, *tables: Node) -> Node:
        """Applies an attention Function within each sequence."""
        attended: Node = attention(q, k, v, *tables, self.lengths(q), self.inputs.lengths)
        return attended
