"""From rewritten nodes to a native program."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._bridge import UNKNOWN, Executable, Handle, NativeGraph, Parameters, Spec
from .._bridge.arrays import LARGEST
from .._bridge.program import multiplies_bfloat16
from .._bridge.saved import Recorder
from .._functions.base import handle_of, packs_of
from .._functions.neural.attention import Attention, DisentangledAttention, attention_in
from .._functions.neural.matmul import Matmul, Pack, projection
from .._functions.sequence.recurrent import Recurrent
from .._functions.starlang import Transpose
from .._functions.structure.rearrange import Slice
from .._ir.node import (
    BUNDLE,
    INPUT,
    PARAMETER,
    PORT,
    Node,
    dims_of,
    in_order,
    kind_of,
    number_of,
    spec_of,
)
from ..rewrite._draft import is_weight
from .packing import Stored, absorbed_split, bagged, made_by, projected, stored

# What has a constructor for training in bfloat16.
ROUNDED: dict[type, str] = {Matmul: "rounded_matmul", Recurrent: "rounded_recurrent"}


class Lowered(NamedTuple):
    """A native program, with the node of each of its inputs and of each of its edges."""

    executable: Executable
    inputs: list[Node]
    edges: list[Node | None]


def lower(
    parameters: Parameters,
    outputs: Sequence[Node],
    wrt: Sequence[Node],
    *,
    settled: bool,
    precision: str,
    **options: int,
) -> Lowered:
    order = in_order([*outputs, *wrt])
    if wrt and not multiplies_bfloat16():
        precision = "float32"
    graph = NativeGraph(parameters)
    lowering = Lowering(graph, order, outputs, wrt, settled=settled, precision=precision)
    graph.reduce_tables("float32" if wrt else precision)
    results = [lowering.made[node] for node in outputs]
    wanted = [lowering.made[node] for node in wrt]
    inputs = [node for node in order if kind_of(node) == INPUT]
    return Lowered(graph.compile(results, wanted, **options), inputs, lowering.edges)


class Lowering:
    """Puts every node into `graph`. C's compiler leaves out those that nothing reads.

    With `settled`, the parameters outlast many runs, so every weight is kept packed. Otherwise only
    the frozen ones are, and those that a run uses more than once; the rest are packed on the way.
    What no gradient passes through runs as it would in a program that only goes forward.
    """

    def __init__(
        self,
        graph: NativeGraph | Recorder,
        order: list[Node],
        outputs: Sequence[Node],
        wrt: Sequence[Node],
        *,
        settled: bool,
        precision: str,
    ) -> None:
        self.graph = graph
        self.made: dict[Node, Any] = {}
        self.edges: list[Node | None] = []  # None for those that lowering adds
        self._wrt = set(wrt)
        self._settled = settled
        self._precision = precision
        self._users: dict[Node, list[Node | None]] = defaultdict(list)  # None is the caller
        self._differentiated = set(wrt)
        for node in order:
            for operand in node.inputs:
                self._users[operand].append(node)
                if operand in self._differentiated:
                    self._differentiated.add(node)
        for node in outputs:
            self._users[node].append(None)
        self._packs: dict[object, Any] = {}
        self._symbols: dict[int, int] = {}
        for node in order:
            self._add(node)

    def _add(self, node: Node) -> None:
        kind = kind_of(node)
        if node in self.made:  # a Split that its Matmul took in
            return
        if kind == INPUT:
            made = self.graph.input(node.name or "", self._renumbered(node))
        elif kind == PARAMETER:
            made = self.graph.parameter(number_of(node))
        elif node.value is not None:
            made = self.graph.constant(node.value)
        elif kind == PORT:
            made = self.graph.sibling(self.made[node.inputs[0]], number_of(node))
        elif node in self._differentiated:
            made = self._with_gradient(node)
        elif weight := projected(node, self._precision != "float32"):
            split = absorbed_split(node, self._users[node])
            made = self._project(node, weight, split)
            if split is not None:
                self.made[split] = made
                return
        elif parts := bagged(node, self._precision != "float32"):
            made = self._edge(Handle("bag"), [self.made[part] for part in parts], node)
        else:
            inputs = [self.made[operand] for operand in node.inputs] + self._packs_for(node)
            made = self._edge(self._handle(node), inputs, node)
        if node.inputs and kind != BUNDLE and min(dims_of(node), default=0) < 0:
            self.graph.declare(made, self._renumbered(node))
        self.made[node] = made

    def _with_gradient(self, node: Node) -> Any:
        inputs = [self.made[operand] for operand in node.inputs]
        handle = handle_of(node.function)
        if self._precision != "float32" and (kind := ROUNDED.get(type(node.function))):
            return self._edge(Handle(kind, *handle.arguments), inputs, node)
        return self._edge(handle, inputs + self._packs_for(node), node)

    def _handle(self, node: Node) -> Handle:
        """Attention may round what rounded weights have just made."""
        if (
            type(node.function) in (Attention, DisentangledAttention)
            and self._precision != "float32"
        ):
            made = map(made_by, node.inputs[:3])
            if all(projected(source, reduced=True) for source in made):
                return attention_in(node.function, self._precision)
        return handle_of(node.function)

    def _edge(self, handle: Handle, inputs: list[Any], node: Node | None = None) -> Any:
        self.edges.append(node)
        return self.graph.edge(handle, inputs, 0 if node is None else number_of(node))

    def _renumbered(self, node: Node) -> Spec:
        """Symbols are numbered afresh, so that a run's table of them is as short as it can be."""
        dtype, dims = spec_of(node)
        symbols = self._symbols
        return dtype, tuple(
            [n if n >= 0 else symbols.setdefault(n, UNKNOWN - 1 - len(symbols)) for n in dims]
        )

    def _project(self, product: Node, weight: Stored, split: Node | None) -> Any:
        function = product.function
        x, matrix, *bias = (self.made[operand] for operand in product.inputs)
        if function.transpose_a:
            x = self._edge(handle_of(Transpose()), [x])
        if function.bias_row:
            bias = [self._edge(handle_of(Slice([(-1, LARGEST, 1)])), [matrix])]
        depth, columns = dims_of(product.inputs[1])[:: -1 if function.transpose_b else 1]
        widths = [columns] if split is None else split.function.sizes
        handle = projection(function, depth - function.bias_row, widths, self._precision)
        return self._edge(handle, [x, self._from_store(weight, self._precision), *bias], product)

    def _from_store(self, weight: Stored, precision: str) -> Any:
        key = (weight, precision)
        if key not in self._packs:
            self._packs[key] = self.graph.packed(*weight, precision)
        return self._packs[key]

    def _stays_packed(self, weight: Node) -> bool:
        trained = not self._wrt.isdisjoint([weight, *weight.inputs])
        return is_weight(weight) and (self._settled or not trained or len(self._users[weight]) > 1)

    def _packs_for(self, node: Node) -> list[Any]:
        packings = packs_of(node.function, node.inputs, node in self._differentiated)
        if not all(self._stays_packed(node.inputs[packing.input]) for packing in packings):
            return []
        return [self._pack(node.inputs[i], transpose, row) for i, transpose, row in packings]

    def _pack(self, weight: Node, transpose: bool, bias_row: bool) -> Any:
        """From the store; or, for what that has no key for, such as a constant, by an edge."""
        if key := stored(weight, transpose, bias_row):
            return self._from_store(key, "float32")
        own = (weight, transpose, bias_row)
        if own not in self._packs:
            self._packs[own] = self._edge(handle_of(Pack(transpose, bias_row)), [self.made[weight]])
        return self._packs[own]
