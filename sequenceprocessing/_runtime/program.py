"""Compiled programs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Callable, NamedTuple, NoReturn

import numpy as np

from .._bridge import Executable, Spec, fail
from .._bridge.arguments import as_integer
from .._bridge.arrays import BOOL, Array
from .._functions.operators import Builder
from .._functions.sequence.cached import Cached
from .._ir.listing import Profile, Timing, dot, listing
from .._ir.node import INPUT, PARAMETER, Node, dims_of, in_order, kind_of
from ..rewrite import Rule
from ..rewrite._draft import Draft
from ..rewrite._passes import optimize
from .intake import explain_failure, real_masks, take_in
from .lowering import Lowered, lower
from .scan import rewrite_steps
from .state import State, new_state, run_piece
from .weights import Weights

Inputs = Mapping[str, Any]
GRADIENT_PRECISIONS = ("float32", "bfloat16")


class Owner(Builder):
    """What a program needs of its graph, beside the topology."""

    _weights: Weights
    _inputs: dict[str, Node]


def weights_of(graph: Owner) -> Weights:
    return graph._weights


class Request(NamedTuple):
    """The checked arguments of `Graph.compile`."""

    outputs: list[Node]
    listed: bool  # they were given as a list
    aux: list[Node] | None
    wrt: list[Node]
    chosen: bool  # the caller chose `wrt`
    optimize: bool
    java: bool
    training: bool
    rules: list[Rule]
    reuse: bool
    poison: bool
    precision: str


class Memory(NamedTuple):
    """Bytes that a run needs beside its inputs, results and parameters."""

    arena: int  # for each concurrent run
    arena_without_reuse: int
    packed_weights: int  # shared by all runs


class Program:
    """A compiled graph, from `Graph.compile`. Threads may share it, and sizes may change freely."""

    def __init__(self, graph: Owner, request: Request) -> None:
        self.graph = graph
        self._request = request
        self._keys = [
            node.name if kind_of(node) in (INPUT, PARAMETER) else node for node in request.wrt
        ]
        self._draft = Draft(graph, request.outputs + (request.aux or []), request.wrt)
        if request.optimize:
            self._rewrite(self._draft)
        self._draft.finish()
        self._cached = any(isinstance(node.function, Cached) for node in self._draft.order())
        self._lowered: dict[object, Lowered] = {}  # each is made when it is first needed
        self._shortcut: Callable[[object], Any] = lambda inputs: None
        results = request.outputs + (request.aux or [])
        self._masks = real_masks(results)
        self._booleans = [i for i, node in enumerate(results) if node.dtype == BOOL]
        self._listed = request.listed or request.aux is not None

    def _rewrite(self, draft: Draft) -> None:
        request = self._request
        rewrite_steps(draft, self._rewrite)
        optimize(draft, request.rules, java=request.java, training=request.training)

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.graph, self._request)

    def __repr__(self) -> str:
        return f"<Program of {len(self.operations)} operations>"

    def run(self, inputs: Inputs | None = None, *, state: State | None = None) -> Any:
        """The output, or a list of them, from an array for each input that the program reaches.

        A program with a cache takes the next piece of the sequence that `state` holds.
        """
        if state is None and not self._cached:
            return self._forward(inputs)
        return run_piece(self, state, partial(self._forward, inputs))

    def new_state(self) -> State:
        """An empty cache, for `run`. Each sequence needs its own."""
        if not self._cached:
            raise ValueError("the program has no cache; call its attention with cache=True")
        return new_state(self)

    def value_and_grad(
        self, inputs: Inputs | None = None, backward: Any = None
    ) -> tuple[Any, dict[Any, Array]]:
        """What `run` gives, and the gradients by name. `backward` defaults to ones.

        The gradient of a `wrt` node that has no name is under the node itself.
        """
        count = len(self._request.outputs)
        if backward is not None and not self._request.listed:
            backward = [backward]
        elif backward is not None and not (
            isinstance(backward, (list, tuple)) and len(backward) == count
        ):
            raise ValueError(f"backward: expected a list of {count} arrays, one for each output")
        outputs, gradients = self._execute(self._lower(True), inputs, backward)
        return self._results(outputs), dict(zip(self._keys, gradients))

    @property
    def operations(self) -> list[str]:
        """The names of the operations that run, after rewriting."""
        return [
            type(node.function).__name__ for node in in_order(self._draft.outputs) if node.function
        ]

    @property
    def rules_fired(self) -> dict[str, int]:
        """How often each rewrite applied."""
        return dict(self._draft.fired)

    def memory(
        self, inputs: Inputs | None = None, *, gradient: bool = False, size: int = 64
    ) -> Memory:
        """What a run needs for these inputs; or, with none, if every open size were `size`."""
        lowered = self._lower(bool(gradient))
        specs: list[Spec]
        if inputs is None:
            size = as_integer(size, "size", 0)
            specs = [
                (n.dtype, tuple(size if s < 0 else s for s in dims_of(n))) for n in lowered.inputs
            ]
        else:
            specs = [(array.dtype, array.shape) for array in self._arrays(lowered, inputs)]
        return Memory(*lowered.executable.measure(specs).footprint)

    def explain(self, inputs: Inputs | None = None, *, size: int = 64) -> str:
        """The operations before and after rewriting, the rules that fired, and the memory."""
        before = in_order(self._request.outputs + (self._request.aux or []))
        lines = [
            f"Before rewriting: {sum(node.function is not None for node in before)} operations"
        ]
        lines += [*listing(before), "Rules that fired:"]
        lines += [f"  {count:>4} × {name}" for name, count in self.rules_fired.items()] or [
            "  none"
        ]
        lines += [f"After rewriting: {len(self.operations)} operations"]
        lines += listing(in_order(self._draft.outputs))
        lines += ["Arena bytes" + (f", with each open size at {size}:" if inputs is None else ":")]
        for name, gradient in (("forward", False), ("forward and backward", True)):
            try:
                memory = self.memory(inputs, gradient=gradient, size=size)
            except ValueError as error:
                lines.append(f"  {name}: unknown ({error})")
            else:
                lines.append(
                    f"  {name}: {memory.arena} with reuse, {memory.arena_without_reuse} without"
                )
        return "\n".join(lines)

    def profile(
        self, inputs: Inputs | None = None, *, gradient: bool = False, repeat: int = 20
    ) -> Profile:
        """Times each operation over `repeat` warm runs. Print the result for a table."""
        lowered = self._lower(bool(gradient))
        seconds = np.zeros((len(lowered.edges), 2))
        state = new_state(self)
        for clock in [None] + [seconds] * as_integer(repeat, "repeat", 1):
            run_piece(self, state, partial(self._execute, lowered, inputs, None, clock), keep=False)
        rows = zip(lowered.edges, (seconds / repeat).tolist())
        return Profile(
            Timing(repr(node.function), node.shape, *times)
            for node, times in rows
            if node is not None
        )

    def to_dot(self) -> str:
        """The rewritten graph, for Graphviz."""
        return dot(in_order(self._draft.outputs), self._draft.outputs)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Writes an ONNX model with the same input names. It needs the `onnx` extra."""
        from .._files.onnx import write_program  # files are built on programs, so not before now

        write_program(self, path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the forward pass and its weights to one file, for `Program.load` or for C."""
        from .._files.programs import write_program

        write_program(self, path)

    @staticmethod
    def load(path: str | os.PathLike[str], precision: str = "float32") -> Program:
        """A saved program, which only runs forward. Its matmuls by parameters use `precision`."""
        from .._files.programs import read_program

        return read_program(path, precision)

    def _lower(self, key: bool | frozenset[str]) -> Lowered:
        """For forward (False), for `wrt` (True), or for an optimizer that skips frozen names."""
        if key not in self._lowered:
            request, outputs = self._request, self._draft.outputs
            if key is not False and request.precision not in GRADIENT_PRECISIONS:
                raise ValueError(
                    f"a program in {request.precision} has no gradients; "
                    "compile it in float32 or bfloat16"
                )
            if key is not False and self._cached:
                raise ValueError("a program with a cache has no gradients; train without it")
            if isinstance(key, bool):
                wrt = self._draft.wrt if key else []
            else:
                wrt = [
                    n
                    for n in in_order(outputs[: len(request.outputs)])
                    if kind_of(n) == PARAMETER and n.name not in key
                ]
                if request.chosen:
                    wrt = [node for node in wrt if node.name in self._keys]
                    if not any(kind_of(node) == PARAMETER for node in request.wrt):
                        raise ValueError("program: its `wrt` has no parameter for a step to change")
            lowered = lower(
                self.graph._weights.native,
                outputs,
                wrt,
                settled=isinstance(key, bool) and not request.training,
                precision=request.precision,
                aux_count=len(request.aux or []),
                java=request.java,
                training=request.training,
                no_reuse=not request.reuse,
                poison=request.poison,
            )
            self._lowered.setdefault(key, lowered)  # of threads that race here, the first wins
        return self._lowered[key]

    def _arrays(self, lowered: Lowered, inputs: Any) -> list[Array]:
        return take_in(lowered.inputs, inputs, self.graph._inputs, self._masks)

    def _forward(self, inputs: Any) -> Any:
        """The first run goes the general way, and opens the short one where that can serve."""
        outputs = None if self.graph._weights.pending else self._shortcut(inputs)
        if outputs is None:
            lowered = self._lower(False)
            outputs = self._execute(lowered, inputs)[0]
            if not any(node.dtype == BOOL for node in lowered.inputs):
                names = [str(node.name) for node in lowered.inputs]
                others = self.graph._inputs.keys() - set(names)
                self._shortcut = lowered.executable.shortcut(names, others)
        elif outputs is False:
            self._fail(self._lower(False), inputs)
        return self._results(outputs)

    def _fail(self, lowered: Lowered, inputs: Any) -> NoReturn:
        try:
            fail()
        except ValueError as error:
            explain_failure(error, lowered, self._arrays(lowered, inputs))
            raise

    def _execute(
        self,
        lowered: Lowered,
        inputs: Any,
        backward: Sequence[object] | None = None,
        seconds: Array | None = None,
    ) -> tuple[list[Array], list[Array]]:
        arrays = self._arrays(lowered, inputs)
        self.graph._weights.settle()
        try:
            return lowered.executable.run(arrays, backward, seconds)
        except ValueError as error:
            explain_failure(error, lowered, arrays)
            raise

    def _results(self, outputs: list[Array]) -> Any:
        for i in self._booleans:
            outputs[i] = outputs[i].astype(bool)
        return outputs if self._listed else outputs[0]


def rewritten(program: Program) -> tuple[list[Node], bool]:
    """The results of its rewritten graph, and whether it was compiled for training."""
    return program._draft.outputs, program._request.training


def serve(*programs: Program) -> None:
    """Has a graph's weights held once: each matrix or table that its programs take packed, only so.

    Pending weights are fetched and packed one at a time, and a table a block at a time. In a
    reduced precision the float32 values are lost, and the graph has the rounded ones from then on.
    """
    for program in programs:
        program._lower(False)
    weights = programs[0].graph._weights
    weights.settle(served=True)
    for index in range(len(weights.nodes)):
        weights.native.keep_packed(index)


def run_step(
    program: Program, inputs: Inputs | None, step: Callable[[Executable, list[Array]], list[Array]]
) -> Any:
    """What `run` would give, from an optimizer's `step` over the parameters that are not frozen."""
    weights = program.graph._weights
    lowered = program._lower(weights.frozen)
    arrays = program._arrays(lowered, inputs)
    weights.settle()
    try:
        return program._results(step(lowered.executable, arrays))
    except ValueError as error:
        explain_failure(error, lowered, arrays)
        raise
