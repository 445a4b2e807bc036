"""RNN, GRU and LSTM layers."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._bridge.arguments import as_choice, as_flag, as_integer, as_real
from .._functions.sequence.recurrent import Recurrent
from .._ir.node import Node
from .._runtime.graph import Graph
from ._basic import Layer, dropped
from ._errors import explained

GATES = {"tanh": 1, "relu": 1, "gru": 3, "lstm": 4}


class RecurrentLayer(Layer):
    _cell: str

    def __init__(
        self,
        graph: Graph,
        name: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
    ) -> None:
        """`batch_first` only holds its place among PyTorch's arguments: tokens are packed."""
        super().__init__(graph, name)
        as_flag(batch_first, "batch_first")
        self.input_size = as_integer(input_size, "input_size", 1)
        self.hidden_size = as_integer(hidden_size, "hidden_size", 1)
        self.num_layers = as_integer(num_layers, "num_layers", 1)
        self.dropout = as_real(dropout, "dropout", 0, 1)
        self.bidirectional = as_flag(bidirectional, "bidirectional")
        self._widths = {"x": self.input_size}
        directions = ("", "_reverse")[: 1 + self.bidirectional]
        gates = GATES[self._cell] * hidden_size
        bound = hidden_size**-0.5
        self._weights: list[list[Node]] = []
        for layer in range(num_layers):
            width = len(directions) * hidden_size if layer else input_size
            shapes = {
                "weight_ih": (gates, width),
                "weight_hh": (gates, hidden_size),
                "bias_ih": (gates,),
                "bias_hh": (gates,),
            }
            self._weights.append(
                [
                    self._uniform(f"{kind}_l{layer}{direction}", shape, bound)
                    if bias or len(shape) == 2
                    else graph.constant(np.zeros(shape))
                    for direction in directions
                    for kind, shape in shapes.items()
                ]
            )

    def _fits(self, state: Any) -> bool:
        shape = np.shape(state)
        if len(shape) != 3 or shape[0] != self.num_layers * (1 + self.bidirectional):
            return False
        return shape[2] == self.hidden_size or not isinstance(shape[2], int)

    @explained
    def __call__(
        self, x: Node, lengths: Node | None = None, state: Any = None, *, return_state: bool = False
    ) -> Any:
        """The output for each token; with `return_state`, that and the last state.

        Without `lengths`, x is one sequence. A state is h, or (h, c) for an LSTM, each of shape
        (num_layers·directions, sequences, hidden_size). Feed the last state back in to stream.
        """
        parts = 1 + (self._cell == "lstm")
        first = (
            [] if state is None else list(state) if isinstance(state, (tuple, list)) else [state]
        )
        directions = 1 + self.bidirectional
        if first and (len(first) != parts or not all(map(self._fits, first))):
            raise ValueError(
                f"state: expected {parts} of shape "
                f"({self.num_layers * directions}, sequences, {self.hidden_size}), "
                f"got {', '.join(str(np.shape(part)) for part in first)}"
            )
        function = Recurrent(
            self._cell,
            bidirectional=self.bidirectional,
            has_lengths=lengths is not None,
            has_state=bool(first),
        )
        lasts = []
        for layer, weights in enumerate(self._weights):
            own = [
                part[layer * directions : (layer + 1) * directions] if self.num_layers > 1 else part
                for part in first
            ]
            x, *last = function.add_edge(
                [
                    dropped(x, self.dropout) if layer else x,
                    *weights,
                    *([] if lengths is None else [lengths]),
                    *own,
                ]
            )
            lasts.append(last)
        if not return_state:
            return x
        stacked = tuple(
            self.graph.concat_edges(part, 0) if len(part) > 1 else part[0] for part in zip(*lasts)
        )
        return x, stacked if parts == 2 else stacked[0]


class RNN(RecurrentLayer):
    """h = tanh(x·W_ihᵀ + b_ih + h·W_hhᵀ + b_hh), or with nonlinearity="relu"."""

    def __init__(
        self,
        graph: Graph,
        name: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
    ) -> None:
        self._cell = as_choice(nonlinearity, "nonlinearity", ("tanh", "relu"))
        super().__init__(
            graph,
            name,
            input_size,
            hidden_size,
            num_layers,
            bias,
            batch_first,
            dropout,
            bidirectional,
        )


class GRU(RecurrentLayer):
    """Gates in the order r, z, n. The reset gate applies after the recurrent matmul and bias."""

    _cell = "gru"


class LSTM(RecurrentLayer):
    """Gates in the order i, f, g, o."""

    _cell = "lstm"
