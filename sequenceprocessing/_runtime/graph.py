"""Graphs: descriptions of models, and the owners of their parameters."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._bridge import PRECISIONS
from .._bridge.arguments import as_choice, as_flag, as_instance, as_integer
from .._bridge.arrays import BOOL, FLOAT32, FLOAT64, INT64, Array, as_array, as_dtype
from .._functions.base import AppendBias, Function, handle_of
from .._functions.structure.rearrange import Concat, Reshape
from .._ir.listing import dot
from .._ir.node import (
    INPUT,
    PARAMETER,
    Node,
    dims_of,
    index_of,
    kind_of,
    new_constant,
    number_of,
    owned,
)
from .._ir.sizes import Size, Sizes
from ..rewrite import Rule
from .program import Owner, Program, Request
from .weights import Deferred, Weights


class Graph(Owner):
    """A model under construction.

        g = Graph()
        x = g.input("x", shape=("tokens", 3))
        y = sp.Tanh()(x @ g.parameter("w", np.ones((3, 2))))
        g.compile(y).run({"x": np.zeros((5, 3))})

    `seed` keys dropout, and `rng`, from which layers draw their first weights. One thread builds a
    graph; any number may run its programs.
    """

    def __init__(self, dtype: Any = "float32", seed: int = 0) -> None:
        super().__init__(as_dtype(dtype, (FLOAT32, FLOAT64)), Sizes())
        self._weights = Weights(self.dtype, as_integer(seed, "seed", 0, 2**64 - 1))
        self._inputs = {}

    def __repr__(self) -> str:
        cells = sum(math.prod(dims_of(node)) for node in self._weights.nodes.values())
        return f"<Graph {self.dtype}: {len(self._nodes)} nodes, {cells} trainable cells>"

    @property
    def rng(self) -> np.random.Generator:
        """The generator of first values. Layers that have yet to draw theirs do so first."""
        self._weights.settle()
        return self._weights.rng

    @rng.setter
    def rng(self, rng: np.random.Generator) -> None:
        self._weights.settle()
        self._weights.rng = rng

    def _new_name(self, name: str) -> str:
        for named in (self._inputs, self._weights.nodes):
            if as_instance(name, "name", str) in named:
                raise ValueError(f"the name {name!r} is taken by {named[name]!r}")
        return name

    def input(
        self, name: str, shape: Sequence[Size], *, is_biased: bool = False, dtype: Any = None
    ) -> Node:
        """A value given at each run. A size is a number, a name, or None for one with no name.

        `dtype` is the graph's own, "int64" or "bool". `is_biased` appends a 1 to each row.
        """
        name = self._new_name(name)
        if not isinstance(shape, (tuple, list)):
            raise TypeError(f"input {name!r}: expected a tuple for its shape, got {shape!r}")
        dims = tuple(
            self._sizes.symbol(size)
            if size is None or isinstance(size, str)
            else as_integer(size, f"input {name!r}", 0)
            for size in shape
        )
        spec = (self.dtype if dtype is None else as_dtype(dtype, (self.dtype, INT64, BOOL)), dims)
        # A shape rule refuses a bad shape now, before the name is taken.
        handle_of(AppendBias() if as_flag(is_biased, "is_biased") else Reshape([-1])).infer([spec])
        node = self._inputs[name] = Node(self, INPUT, spec, name=name)
        if is_biased:
            node = AppendBias()(node)
            node.name = name
        return node

    def parameter(
        self, name: str, array: Any, *, trainable: bool = True, weight_decay: bool = True
    ) -> Node:
        """A trained value, from a copy of `array`. It may be frozen, or exempt from decay."""
        name = self._new_name(name)
        trainable = as_flag(trainable, "trainable")
        if not isinstance(array, Deferred):
            array = as_array(array, f"parameter {name!r}", self.dtype)
        index = self._weights.add(name, array, as_flag(weight_decay, "weight_decay"))
        node = Node(self, PARAMETER, (self.dtype, tuple(array.shape)), name=name, number=index)
        self._weights.nodes[name] = node
        if not trainable:
            self.freeze(name)
        return node

    def constant(self, array: Any) -> Node:
        """A copy of `array`, which is not trained. Integers serve as indices or as reals."""
        return new_constant(self, array, "constant")

    def add_edge(self, node: Node, function: Function, is_biased: bool = False) -> Node:
        """function(node)"""
        result: Node = as_instance(function, "function", Function).add_edge(
            [owned(self, node, "node")], is_biased
        )
        return result

    def _pair(self, symbol: str, a: Node, b: Node, is_biased: bool) -> Node:
        node = self._binary(symbol, owned(self, a, "a"), owned(self, b, "b"))
        return AppendBias()(node) if as_flag(is_biased, "is_biased") else node

    def add_multiplication_edge(self, a: Node, b: Node, is_biased: bool = False) -> Node:
        """a @ b"""
        return self._pair("@", a, b, is_biased)

    def add_edge_with_hadamard(self, a: Node, b: Node, is_biased: bool = False) -> Node:
        """a * b"""
        return self._pair("*", a, b, is_biased)

    def add_addition_edge(self, a: Node, b: Node, is_biased: bool = False) -> Node:
        """a + b"""
        return self._pair("+", a, b, is_biased)

    def concat_edges(self, nodes: Sequence[Node], dimension: int) -> Node:
        """Joins nodes along an axis, in which they may differ in size."""
        if isinstance(nodes, (list, tuple)):
            nodes = [n if isinstance(n, Node) else new_constant(self, n, "nodes") for n in nodes]
        parts = self._list(nodes, "nodes")
        if not parts:
            raise ValueError("nodes: expected at least one node")
        if any(part.dtype.kind == "f" for part in parts):
            parts = [
                p if p.value is None else new_constant(self, p.value, "nodes", self.dtype)
                for p in parts
            ]
        return Concat(dimension)(*parts)

    def _list(self, nodes: Any, name: str) -> list[Node]:
        if isinstance(nodes, Node) or not isinstance(nodes, Iterable):
            raise TypeError(f"{name}: expected a list of nodes, got {type(nodes).__name__}")
        return [owned(self, node, name) for node in nodes]

    def compile(
        self,
        output: Node | Sequence[Node],
        optimize: bool = True,
        derivatives: str = "exact",
        training: bool = False,
        *,
        wrt: Sequence[Node] | None = None,
        aux: Sequence[Node] | None = None,
        rules: Sequence[Rule] | Rule = (),
        reuse: bool = True,
        poison: bool = False,
        precision: str = "float32",
    ) -> Program:
        """Rewrites and plans what `output`, a node or a list of them, depends on.

        `derivatives="java"` uses each function's `derivative`. `training` turns dropout on. `wrt`
        chooses the gradients, by default those of all parameters. `aux` adds results that are not
        differentiated. `rules` come before the built-in ones. For debugging, `reuse=False` gives
        each value its own memory and `poison=True` fills dead memory with NaN. With a `precision`
        of "bfloat16", "float16" or "int8", matmuls by parameters and large tables use such weights.
        Of those only "bfloat16" has gradients: both passes then multiply in it, if the CPU can.
        """
        listed = isinstance(output, (list, tuple))
        outputs = self._list(output if listed else [output], "output")
        if not outputs:
            raise ValueError("output: expected at least one node")
        rules = [rules] if isinstance(rules, Rule) else rules
        if rules and not optimize:
            raise ValueError("rules: they apply only with optimize=True")
        if as_choice(precision, "precision", PRECISIONS) != "float32" and self.dtype != FLOAT32:
            raise ValueError(f"precision: {precision!r} needs a float32 graph, got {self.dtype}")
        chosen = list(self.parameters.values()) if wrt is None else self._list(wrt, "wrt")
        for node in chosen:
            if node.dtype.kind != "f":
                raise TypeError(f"wrt: {node!r} holds integers, and has no gradient")
        named = {**self._inputs, **self._weights.nodes}
        request = Request(
            outputs=outputs,
            listed=listed,
            aux=None if aux is None else self._list(aux, "aux"),
            wrt=list(
                dict.fromkeys(node if node.name is None else named[node.name] for node in chosen)
            ),
            chosen=wrt is not None,
            optimize=as_flag(optimize, "optimize"),
            java=as_choice(derivatives, "derivatives", ("exact", "java")) == "java",
            training=as_flag(training, "training"),
            rules=[as_instance(rule, "rules", Rule) for rule in rules],
            reuse=as_flag(reuse, "reuse"),
            poison=as_flag(poison, "poison"),
            precision=precision,
        )
        return Program(self, request)

    @property
    def parameters(self) -> dict[str, Node]:
        """The node of each parameter, by name."""
        return dict(self._weights.nodes)

    def freeze(self, *names: str | Node) -> None:
        """Makes optimizers leave these parameters alone, from their next step."""
        self._weights.frozen |= self._weights.names(names)

    def unfreeze(self, *names: str | Node) -> None:
        self._weights.frozen -= self._weights.names(names)

    def state_dict(self) -> dict[str, Array]:
        """A copy of each parameter, by name."""
        return self._weights.read(self._weights.nodes)

    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        """Sets parameters, all or none. Unless `strict`, missing and unknown names are let pass."""
        self._weights.load(self._weights.checked(state, "state", strict=strict, complete=strict))

    @property
    def dropout_state(self) -> tuple[int, int]:
        """The seed and the step that fix dropout's masks. Each training run advances the step."""
        return self._weights.seed, self._weights.native.dropout_step()

    @dropout_state.setter
    def dropout_state(self, state: tuple[int, int]) -> None:
        seed, step = (as_integer(number, "dropout_state", 0, 2**64 - 1) for number in state)
        self._weights.seed = seed
        self._weights.native.set_dropout_state(seed, step)

    def to_dot(self) -> str:
        """Every node, for Graphviz."""
        return dot(self._nodes)

    def __getstate__(self) -> dict[str, Any]:
        """Nodes are flat records, so that a long chain needs no deep recursion."""
        state = dict(vars(self), _inputs=None)
        state["_nodes"] = [
            (
                kind_of(n),
                (n.dtype.name, dims_of(n)),
                n.function,
                [index_of(i) for i in n.inputs],
                n.name,
                n.value,
                number_of(n),
            )
            for n in self._nodes
        ]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, dtype=np.dtype(state["dtype"].name), _nodes=[], _inputs={})
        for kind, (dtype, dims), function, inputs, name, value, number in state["_nodes"]:
            operands = [self._nodes[i] for i in inputs]
            node = Node(
                self, kind, (np.dtype(dtype), dims), function, operands, name, value, number
            )
            if kind == INPUT:
                self._inputs[name] = node
            if kind == PARAMETER:
                self._weights.nodes[name] = node
