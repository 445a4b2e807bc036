"""From a text's tokens to one vector: pooling, and then dense layers and normalising.

That describes both the modules of sentence-transformers and what precedes a classifier in
transformers.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._bridge.arguments import as_choice, as_flag, as_instance, as_integer
from .._functions.elementwise.activations import GELU, ReLU, Sigmoid, SiLU, Tanh
from .._functions.neural.normalisation import RMSNorm
from .._functions.sequence.pooling import Pooling
from .._functions.structure.rearrange import Concat
from .._ir.node import Node
from .config import Config
from .weights import Shapes, linear_shapes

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


class Dense(NamedTuple):
    name: str
    width: int
    activation: str = "Identity"
    bias: bool = True


class Readout(NamedTuple):
    poolings: tuple[str, ...] = ("mean",)
    steps: tuple[Dense | None, ...] = ()  # None normalises

    @classmethod
    def of_classifier(cls, config: Config) -> Readout:
        family = config.family
        return cls(("cls",), (Dense(family.pooler, config.width, family.pooler_activation),))

    @classmethod
    def checked(cls, poolings: Any, steps: Any) -> Readout:
        if not poolings:
            raise ValueError("pooling: expected at least one mode")
        return cls(
            tuple(as_choice(mode, "pooling", POOLINGS) for mode in poolings),
            tuple(None if step is None else _checked_dense(*step) for step in steps),
        )

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Readout:
        steps = [None if step is None else Dense(**step) for step in fields["steps"]]
        return cls.checked(fields["poolings"], steps)

    def to_json(self) -> dict[str, Any]:
        steps = [None if step is None else step._asdict() for step in self.steps]
        return {"poolings": self.poolings, "steps": steps}

    @property
    def normalizes(self) -> bool:
        return self.steps[-1:] == (None,)

    def ending(self, *, normalized: bool) -> Readout:
        """The same, with or without a last step that normalises."""
        steps = self.steps[:-1] if self.normalizes else self.steps
        return self._replace(steps=(*steps, None) if normalized else steps)

    def widths(self, token_width: int) -> list[int]:
        """Before each step, and after the last."""
        widths = [token_width * len(self.poolings)]
        for step in self.steps:
            widths.append(widths[-1] if step is None else step.width)
        return widths

    def shapes(self, token_width: int) -> Shapes:
        shapes: Shapes = {}
        for step, inputs in zip(self.steps, self.widths(token_width)):
            if step is not None:
                shapes |= linear_shapes(step.name, inputs, step.width)
                if not step.bias:
                    del shapes[f"{step.name}.bias"]
        return shapes

    def pool(self, x: Node, lengths: Node) -> Node:
        parts = [_pooled(mode, x, lengths) for mode in self.poolings]
        return parts[0] if len(parts) == 1 else Concat(1)(*parts)

    def finish(self, x: Node, parameters: Mapping[str, Node]) -> Node:
        for step in self.steps:
            if step is None:
                x = unit_rows(x)
                continue
            x = x @ parameters[f"{step.name}.weight"].T
            if step.bias:
                x = x + parameters[f"{step.name}.bias"]
            if activation := ACTIVATIONS[step.activation]:
                x = activation()(x)
        return x


def _checked_dense(name: Any, width: Any, activation: Any, bias: Any) -> Dense:
    return Dense(
        as_instance(name, "a dense layer's name", str),
        as_integer(width, f"{name}: out_features", 1),
        as_choice(activation, f"{name}: activation_function", ACTIVATIONS),
        as_flag(bias, f"{name}: bias"),
    )


def _pooled(mode: str, x: Node, lengths: Node) -> Node:
    pooled: Node = Pooling(POOLINGS[mode])(x, lengths)
    if mode == "mean_sqrt_len_tokens":
        pooled = pooled * Pooling("sum")(x[:, :1] * 0 + 1, lengths) ** -0.5
    return pooled


def unit_rows(x: Node) -> Node:
    """Each row over its length. A row of zeros stays as it is."""
    return RMSNorm(1e-30)(x) * (1 / math.sqrt(int(x.shape[1] or 1)))
