"""The formulas of a transformer block. They own no parameters, so every kind shares them."""

from __future__ import annotations

from typing import Callable

from .._ir.node import Node
from ._basic import dropped

Step = Callable[[Node], Node]


def feed_forward(
    x: Node,
    up: Step,
    activation: Step,
    down: Step,
    dropout: float = 0.0,
    gate: Step | None = None,
) -> Node:
    """down(activation(up(x))); or, gated, down(activation(gate(x)) · up(x))."""
    inner = activation(up(x)) if gate is None else activation(gate(x)) * up(x)
    return down(dropped(inner, dropout))


def pre_norm(x: Node, norm: Step, part: Step, dropout: float = 0.0) -> Node:
    """x + part(norm(x))"""
    return x + dropped(part(norm(x)), dropout)


def post_norm(x: Node, norm: Step, part: Step, dropout: float = 0.0) -> Node:
    """norm(x + part(x))"""
    return norm(x + dropped(part(x), dropout))
