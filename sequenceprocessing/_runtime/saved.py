"""What a file needs to know of a program, and the program that comes back from one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from .._bridge.arguments import as_flag, as_integer
from .._bridge.saved import CHOSEN_ON_LOAD, Recorder, load_program
from .._functions.base import Function, settings_of
from .._functions.elementwise.activations import Dropout
from .._functions.sequence.scan import Scan
from .._ir.node import INPUT, Node, in_order, kind_of
from .graph import Graph
from .lowering import Lowered, Lowering
from .program import Program


def _drops(function: Function | None) -> bool:
    if isinstance(function, Scan):
        return any(_drops(record.function) for record in function.step.records)
    setting = "p" if isinstance(function, Dropout) else "dropout"
    return function is not None and bool(settings_of(function).get(setting))


def record(program: Program) -> tuple[Recorder, dict[str, Any]]:
    """The calls that build it in C, and the fields that only Python needs."""
    outputs = program._draft.outputs
    order = in_order(outputs)
    if program._request.training and any(_drops(node.function) for node in order):
        raise ValueError("a saved program has no dropout; compile it with training=False")
    recorder = Recorder(program.graph._weights.native)
    lowering = Lowering(recorder, order, outputs, [], settled=True, precision=CHOSEN_ON_LOAD)
    for node in outputs:
        recorder.output(lowering.made[node])

    def described(node: Node) -> dict[str, Any]:
        return {"name": node.name, "dtype": node.dtype.name, "shape": node.shape}

    inputs = [node for node in order if kind_of(node) == INPUT]
    fields = {
        "dtype": program.graph.dtype.name,
        "inputs": list(map(described, inputs)),
        "unused_inputs": sorted(program.graph._inputs.keys() - {node.name for node in inputs}),
        "masks": sorted(map(str, program._masks)),
        "boolean_outputs": program._booleans,
        "listed": program._listed,
        "cached": program._cached,
        "operations": program.operations,
    }
    return recorder, fields


def _no_graph() -> NoReturn:
    raise ValueError(
        "a loaded program only runs forward, and has no nodes; use the program that was saved"
    )


class LoadedProgram(Program):
    """A program that C has compiled from a file. Its graph holds only its inputs."""

    def __init__(self, descriptor: int, fields: Mapping[str, Any], precision: str) -> None:
        if precision != "float32" and fields["dtype"] != "float32":
            raise ValueError(
                f"precision: {precision!r} needs a float32 graph, got {fields['dtype']}"
            )
        executable, names, output_count = load_program(descriptor, precision)
        graph = Graph(fields["dtype"])
        inputs = [graph.input(i["name"], i["shape"], dtype=i["dtype"]) for i in fields["inputs"]]
        if [str(node.name).encode(errors="replace") for node in inputs] != names:
            raise ValueError("its metadata and its index name different inputs")
        for name in fields["unused_inputs"]:
            graph.input(name, ())
        self.graph = graph
        self._lowered = {False: Lowered(executable, inputs, [])}
        self._shortcut = lambda inputs: None
        self._masks = set(fields["masks"])
        self._booleans = [
            as_integer(i, "boolean_outputs", 0, output_count - 1) for i in fields["boolean_outputs"]
        ]
        self._listed = as_flag(fields["listed"], "listed")
        self._cached = as_flag(fields["cached"], "cached")
        self._operations: Sequence[str] = list(map(str, fields["operations"]))

    def __getattr__(self, name: str) -> NoReturn:
        """All that needs the nodes comes by way of these two."""
        if name in ("_request", "_draft"):
            _no_graph()
        raise AttributeError(f"'Program' object has no attribute {name!r}")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a loaded program cannot be pickled; load its file in the other process")

    @property
    def operations(self) -> list[str]:
        return list(self._operations)

    @property
    def rules_fired(self) -> dict[str, int]:
        """None: it was rewritten before it was saved."""
        return {}

    def profile(self, *arguments: Any, **options: Any) -> NoReturn:
        _no_graph()
