"""A conditional random field."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._bridge.arguments import as_integer
from .._bridge.arrays import Array
from .._functions.operators.promotion import where
from .._functions.sequence.crf import CrfDecode, CrfLoss, CrfMarginals, allowed_table, as_truths
from .._ir.node import Node
from .._runtime.graph import Graph
from ._basic import Layer
from ._errors import explained


class CRF(Layer):
    """A linear-chain conditional random field over packed (tokens, num_labels) scores.

    A path's score is the sum of its labels' scores, `transitions[from, to]`, `start` and `end`.
    The parameters start at zero.

    Each method takes `allowed`: an array of booleans [from, to], or a tuple of three arrays,
    (start, transitions, end). The other paths do not count.
    """

    def __init__(self, graph: Graph, name: str, num_labels: int) -> None:
        super().__init__(graph, name)
        self.num_labels = as_integer(num_labels, "num_labels", 1)
        self._widths = {"scores": self.num_labels}
        self.transitions = self._parameter("transitions", np.zeros((num_labels, num_labels)))
        self.start = self._parameter("start", np.zeros(num_labels))
        self.end = self._parameter("end", np.zeros(num_labels))

    @explained
    def loss(
        self,
        scores: Node,
        labels: Node,
        lengths: Node,
        allowed: Any = None,
        *,
        ignore_index: int = -100,
    ) -> Node:
        """The labels' negative log-likelihood, summed and divided by the tokens.

        A label of `ignore_index` is unknown, and is summed over.
        """
        return CrfLoss(ignore_index)(scores, lengths, *self._tables(allowed), labels)

    @explained
    def marginals(self, scores: Node, lengths: Node, allowed: Any = None) -> Node:
        """The probability of each label at each token."""
        return CrfMarginals()(scores, lengths, *self._tables(allowed))

    @explained
    def decode(self, scores: Node, lengths: Node, allowed: Any = None) -> Node:
        """The int64 labels of each sequence's best path."""
        decode = CrfDecode(None if allowed is None else self._allowed(allowed))
        return decode(scores, lengths, self.transitions, self.start, self.end)

    def _allowed(self, allowed: Any) -> Array:
        labels = self.num_labels
        if not isinstance(allowed, tuple):
            shape = as_truths(allowed).shape
            if shape != (labels, labels):
                raise ValueError(f"allowed: expected shape {(labels, labels)}, got {shape}")
            allowed = (np.ones(labels), allowed, np.ones(labels))
        table = allowed_table(allowed)
        if len(table) != labels + 1:
            raise ValueError(f"allowed: expected {labels} labels, got {len(table) - 1}")
        return table

    def _tables(self, allowed: Any) -> list[Node]:
        tables = [self.transitions, self.start, self.end]
        if allowed is None:
            return tables
        table = self._allowed(allowed)
        parts = [table[:-1, :-1], table[-1, :-1], table[:-1, -1]]
        return [
            own if part.all() else where(part, own, -np.inf) for own, part in zip(tables, parts)
        ]
