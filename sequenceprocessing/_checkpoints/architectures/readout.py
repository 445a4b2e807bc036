"""What follows an encoder: pooling, and then steps such as dense layers and normalising.

That describes both the modules of sentence-transformers and what precedes a classifier in
transformers.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Union

import numpy as np

from ..._bridge.arguments import as_choice, as_flag, as_instance, as_integer, as_real
from ..._bridge.arrays import FLOAT32, INT64, Array
from ..._functions.elementwise.activations import GELU, ReLU, Sigmoid, SiLU, Tanh
from ..._functions.neural.normalisation import RMSNorm
from ..._functions.sequence.pooling import Pooling
from ..._functions.sequence.positions import Positions
from ..._functions.structure.rearrange import Concat, take
from ..._ir.node import Node
from .blocks import Blocks, width_of

# By the words of sentence-transformers, in the order in which it joins them.
POOLINGS = {
    "cls": "first",
    "max": "max",
    "mean": "mean",
    "mean_sqrt_len_tokens": "sum",
    "lasttoken": "last",
}
# By the names of their classes in PyTorch.
ACTIVATIONS: Mapping[str, Any] = {
    "Identity": None,
    **{kind.__name__: kind for kind in (Tanh, ReLU, GELU, SiLU, Sigmoid)},
}
# Those names, by the words of config.json.
CONFIG_ACTIVATIONS = {"gelu": "GELU", "relu": "ReLU", "silu": "SiLU", "tanh": "Tanh"}


class Dense(NamedTuple):
    name: str
    width: int
    activation: str = "Identity"
    bias: bool = True

    @classmethod
    def checked(cls, name: Any, width: Any, activation: Any, bias: Any) -> Dense:
        return cls(
            as_instance(name, "a dense layer's name", str),
            as_integer(width, f"{name}: out_features", 1),
            as_choice(activation, f"{name}: activation_function", ACTIVATIONS),
            as_flag(bias, f"{name}: bias"),
        )

    def apply(self, b: Blocks, x: Node) -> Node:
        x = b.linear(self.name, self.width, self.bias)(x)
        activation = ACTIVATIONS[self.activation]
        return x if activation is None else activation()(x)

    def first_values(self, width: int) -> dict[str, Array]:
        """Those with which a new one passes on what it is given."""
        identity = np.eye(self.width, width, dtype=FLOAT32)
        return {"weight": identity, "bias": np.zeros(self.width, FLOAT32)}


class LayerNorm(NamedTuple):
    name: str
    epsilon: float = 1e-5
    bias: bool = True

    @classmethod
    def checked(cls, name: Any, epsilon: Any, bias: Any) -> LayerNorm:
        as_instance(name, "a norm's name", str)
        return cls(name, as_real(epsilon, f"{name}: epsilon", 0), as_flag(bias, f"{name}: bias"))

    def apply(self, b: Blocks, x: Node) -> Node:
        return b.layer_norm(*self)(x)

    def first_values(self, width: int) -> dict[str, Array]:
        return {"weight": np.ones(width, FLOAT32), "bias": np.zeros(width, FLOAT32)}


class Normalize(NamedTuple):
    """Each row over its length. A row of zeros stays as it is."""

    def apply(self, b: Blocks | None, x: Node) -> Node:
        return RMSNorm(1e-30)(x) * (1 / math.sqrt(width_of(x)))


Step = Union[Dense, LayerNorm, Normalize]


def _step(fields: Mapping[str, Any] | None) -> Step:
    if fields is None:
        return Normalize()
    return LayerNorm.checked(**fields) if "epsilon" in fields else Dense.checked(**fields)


class Readout(NamedTuple):
    poolings: tuple[str, ...] = ()  # with none, each word keeps its own vector
    steps: tuple[Step, ...] = ()
    skipped: int | None = None  # the id of a token that is passed over when the last is pooled

    @classmethod
    def pooled(cls, poolings: Any, steps: Any = ()) -> Readout:
        if not poolings:
            raise ValueError("pooling: expected at least one mode")
        return cls(tuple(as_choice(mode, "pooling", POOLINGS) for mode in poolings), tuple(steps))

    @classmethod
    def from_json(cls, fields: Mapping[str, Any] | None) -> Readout:
        if fields is None:
            return cls()
        steps = tuple(map(_step, fields["steps"]))
        own = cls.pooled(fields["poolings"], steps) if fields["poolings"] else cls((), steps)
        if "skipped" in fields:
            return own._replace(skipped=as_integer(fields["skipped"], "the skipped token", 0))
        return own

    def to_json(self) -> dict[str, Any] | None:
        steps = [step._asdict() or None for step in self.steps]
        skipped = {} if self.skipped is None else {"skipped": self.skipped}
        fields = {"poolings": self.poolings, "steps": steps, **skipped}
        return fields if self.poolings or steps else None

    @property
    def normalizes(self) -> bool:
        return self.steps[-1:] == (Normalize(),)

    def unnormalized(self) -> Readout:
        return self._replace(steps=self.steps[:-1]) if self.normalizes else self

    def then(self, *steps: Step) -> Readout:
        return self._replace(steps=(*self.steps, *steps))

    def widths(self, token_width: int) -> list[int]:
        """Before each step, and after the last."""
        widths = [token_width * max(len(self.poolings), 1)]
        for step in self.steps:
            widths.append(getattr(step, "width", widths[-1]))
        return widths

    def pool(self, b: Blocks, x: Node, lengths: Node) -> Node:
        if self.skipped is not None:
            return _last_other_than(self.skipped, b, x)
        parts = [_pooled(mode, x, lengths) for mode in self.poolings]
        return parts[0] if len(parts) == 1 else Concat(1)(*parts)

    def finish(self, b: Blocks, x: Node) -> Node:
        for step in self.steps:
            x = step.apply(b, x)
        return x


def _last_other_than(skipped: int, b: Blocks, x: Node) -> Node:
    """A sequence that has no other token gives its first, and an empty one gives zeros."""
    ids: Any = b.inputs.ids
    rows = 1 + Positions()(ids) - b.positions(ids) * np.equal(ids, skipped)
    last = Pooling("max")(rows.astype(FLOAT32)[:, None], b.inputs.lengths)
    zeros = b.graph.constant(np.zeros((1, width_of(x)), FLOAT32))
    found: Node = take(Concat(0)(zeros, x), last[:, 0].astype(INT64))
    return found


def _pooled(mode: str, x: Node, lengths: Node) -> Node:
    pooled: Node = Pooling(POOLINGS[mode])(x, lengths)
    if mode == "mean_sqrt_len_tokens":
        pooled = pooled * Pooling("sum")(x[:, :1] * 0 + 1, lengths) ** -0.5
    return pooled
