"""Convolution along packed sequences."""

from __future__ import annotations

from .._bridge.arguments import as_flag, as_integer
from .._functions.sequence.windows import Windows
from .._functions.structure.join import ReduceJoin
from .._ir.node import Node
from .._runtime.graph import Graph
from ._basic import Layer, project
from ._errors import explained


class Conv1d(Layer):
    """From (tokens, in_channels) to (tokens, out_channels). No sequence sees its neighbours.

    With `padding="same"` a token's window is centred on it, as in PyTorch, and with "causal" it
    ends there. Each token keeps its row, so the stride is 1.
    """

    def __init__(
        self,
        graph: Graph,
        name: str,
        in_channels: int,
        out_channels: int,
        kernel_size: int,
        stride: int = 1,
        padding: str | int = "same",
        dilation: int = 1,
        groups: int = 1,
        bias: bool = True,
    ) -> None:
        super().__init__(graph, name)
        self.in_channels = as_integer(in_channels, "in_channels", 1)
        self.out_channels = as_integer(out_channels, "out_channels", 1)
        self.kernel_size = as_integer(kernel_size, "kernel_size", 1)
        self.groups = as_integer(groups, "groups", 1)
        reach = (kernel_size - 1) * as_integer(dilation, "dilation", 1)
        if stride != 1:
            raise ValueError(
                f"stride: expected 1, so that each token keeps its row, got {stride!r}"
            )
        if padding not in ("same", "causal", reach / 2):
            raise ValueError(f"padding: expected 'same' or 'causal', got {padding!r}")
        if in_channels % groups or out_channels % groups:
            raise ValueError(
                f"groups: expected a divisor of {in_channels} and {out_channels}, got {groups}"
            )
        self._windows = Windows(kernel_size, dilation, reach if padding == "causal" else reach // 2)
        self._widths = {"x": self.in_channels}
        self._fan_in = in_channels // groups * kernel_size
        bound = self._fan_in**-0.5
        self.weight = self._uniform(
            "weight", (out_channels, in_channels // groups, kernel_size), bound
        )
        self.bias = self._uniform("bias", (out_channels,), bound) if as_flag(bias, "bias") else None

    @explained
    def __call__(self, x: Node, lengths: Node | None = None) -> Node:
        """Without `lengths`, x is one sequence."""
        windows = self._windows(x) if lengths is None else self._windows(x, lengths)
        if self.groups == 1:
            return project(windows, self.weight.reshape(self.out_channels, self._fan_in), self.bias)
        tokens = windows.shape[0]
        y = ReduceJoin("token group cell, group out cell -> token group out")(
            windows.reshape(tokens, self.groups, self._fan_in),
            self.weight.reshape(self.groups, -1, self._fan_in),
        ).reshape(tokens, self.out_channels)
        return y if self.bias is None else y + self.bias
