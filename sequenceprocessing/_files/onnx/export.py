"""From a program's rewritten graph to an ONNX model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._bridge.arrays import BOOL, INT64
from ..._functions.elementwise.activations import Dropout
from ..._functions.neural.attention import Attention
from ..._functions.sequence.scan import Scan
from ..._ir.node import INPUT, PARAMETER, Node, in_order, kind_of
from ..._runtime.program import Program, rewritten, weights_of
from ..replacing import Path
from .table import fill, refuse
from .writer import Value, Writer


def _refuse_dropout(function: Any) -> None:
    if isinstance(function, Scan):
        for record in function.step.records:
            _refuse_dropout(record.function)
    drops = isinstance(function, Dropout) and function.p
    if drops or (isinstance(function, Attention) and function.dropout):
        refuse(function, "it drops cells at random; compile the program without training=True")


def translate(
    program: Program, writer: Writer, given: Mapping[str, Value] | None = None
) -> list[tuple[Value, Node]]:
    """Each of a program's results, and its node. An input that is not `given` is the model's."""
    outputs, training = rewritten(program)
    order = in_order(outputs)
    names = [str(node.name) for node in order if kind_of(node) == PARAMETER]
    weights = weights_of(program.graph).read(names)
    values: dict[Node, Any] = {}
    for node in order:
        name = str(node.name)
        if kind_of(node) == PARAMETER:
            values[node] = Value(writer, name, node.dtype, weights[name])
        elif kind_of(node) == INPUT:
            x = given[name] if given else writer.input(name, node.dtype, node.shape)
            values[node] = x.astype(INT64) if node.dtype == BOOL else x
        elif training:
            _refuse_dropout(node.function)
    fill(writer, values, order)
    return [(values[node].astype(node.dtype), node) for node in outputs]


def write_program(program: Program, path: Path) -> None:
    """The result is called "output". Several are "output_0" and so on."""
    writer = Writer()
    results = translate(program, writer)
    taken = {node.name for node in in_order(node for _, node in results)}
    outputs = {}
    for number, (value, node) in enumerate(results):
        name = "output" if len(results) == 1 else f"output_{number}"
        while name in taken:
            name += "_"
        outputs[name] = value, node.shape
    writer.save(path, outputs)
