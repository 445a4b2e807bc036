"""Nodes, and what they need of the graph that owns them.

Users hold nodes and graphs, so their insides have underscores. The rest of the package reaches
those through the functions at the end of this file, and in no other way.
"""

from __future__ import annotations

import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from .._bridge import UNKNOWN, Dims, Handle, Spec
from .._bridge.arrays import BOOL, INT64, Array, DType, as_array, as_numbers
from .sizes import Size, Sizes

# The kinds of node. An edge with several outputs is a BUNDLE, and each output a PORT of it.
INPUT = "input"
PARAMETER = "parameter"
CONSTANT = "constant"
RESULT = "result"
BUNDLE = "bundle"
PORT = "port"


class Node:
    """A value in a graph. Operators, methods and NumPy's functions add edges, with its meaning.

    `function`, `inputs`, `name` and, for a constant, `value` say where it comes from.
    """

    __slots__ = (
        "_dims",
        "_index",
        "_kind",
        "_number",
        "dtype",
        "function",
        "graph",
        "inputs",
        "name",
        "value",
    )

    def __init__(
        self,
        graph: Topology,
        kind: str,
        spec: Spec,
        function: Any = None,
        inputs: Iterable[Node] = (),
        name: str | None = None,
        value: Array | None = None,
        number: int = 0,
    ) -> None:
        self.graph = graph
        self.dtype, self._dims = spec
        self.function = function
        self.inputs = list(inputs)
        self.name = name
        self.value = value
        self._kind = kind
        self._number = number
        self._index = len(graph._nodes)
        graph._adopt(self)

    @property
    def shape(self) -> tuple[Size, ...]:
        """A number, a name or None for each axis."""
        return self.graph._sizes.describe(self._dims)

    @property
    def ndim(self) -> int:
        return len(self._dims)

    def __repr__(self) -> str:
        what = f"{self._kind} {self.name!r}" if self.name else self.function or self._kind
        return f"<Node {what}: {self.dtype} {self.shape}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _node_at, (self.graph, self._index)

    def __iter__(self) -> NoReturn:
        raise TypeError("a node cannot be iterated or unpacked; index it instead")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Node:
        return self.graph._method("numpy", ufunc, method, inputs, options)

    def __array_function__(
        self, function: object, types: object, arguments: Sequence[Any], options: Mapping[str, Any]
    ) -> Node:
        return self.graph._method("numpy", function, "__call__", arguments, options)

    def __add__(self, other: Any) -> Node:
        return self.graph._binary("+", self, other)

    def __radd__(self, other: Any) -> Node:
        return self.graph._binary("+", other, self)

    def __sub__(self, other: Any) -> Node:
        return self.graph._binary("-", self, other)

    def __rsub__(self, other: Any) -> Node:
        return self.graph._binary("-", other, self)

    def __mul__(self, other: Any) -> Node:
        return self.graph._binary("*", self, other)

    def __rmul__(self, other: Any) -> Node:
        return self.graph._binary("*", other, self)

    def __truediv__(self, other: Any) -> Node:
        return self.graph._binary("/", self, other)

    def __rtruediv__(self, other: Any) -> Node:
        return self.graph._binary("/", other, self)

    def __floordiv__(self, other: Any) -> Node:
        return self.graph._binary("//", self, other)

    def __rfloordiv__(self, other: Any) -> Node:
        return self.graph._binary("//", other, self)

    def __mod__(self, other: Any) -> Node:
        return self.graph._binary("%", self, other)

    def __rmod__(self, other: Any) -> Node:
        return self.graph._binary("%", other, self)

    def __pow__(self, other: Any) -> Node:
        return self.graph._binary("**", self, other)

    def __rpow__(self, other: Any) -> Node:
        return self.graph._binary("**", other, self)

    def __and__(self, other: Any) -> Node:
        return self.graph._binary("&", self, other)

    def __rand__(self, other: Any) -> Node:
        return self.graph._binary("&", other, self)

    def __or__(self, other: Any) -> Node:
        return self.graph._binary("|", self, other)

    def __ror__(self, other: Any) -> Node:
        return self.graph._binary("|", other, self)

    def __xor__(self, other: Any) -> Node:
        return self.graph._binary("^", self, other)

    def __rxor__(self, other: Any) -> Node:
        return self.graph._binary("^", other, self)

    def __matmul__(self, other: Any) -> Node:
        return self.graph._binary("@", self, other)

    def __rmatmul__(self, other: Any) -> Node:
        return self.graph._binary("@", other, self)

    def __gt__(self, other: Any) -> Node:
        return self.graph._binary(">", self, other)

    def __lt__(self, other: Any) -> Node:
        return self.graph._binary(">", other, self)

    def __ge__(self, other: Any) -> Node:
        return self.graph._binary(">=", self, other)

    def __le__(self, other: Any) -> Node:
        return self.graph._binary(">=", other, self)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, (numbers.Number, np.ndarray)):
            raise TypeError(
                "== and != only tell whether two nodes are the same node; to compare cells, "
                "use np.equal or np.not_equal"
            )
        return self is other

    __hash__ = object.__hash__

    def __bool__(self) -> NoReturn:
        raise TypeError("a node has no truth value until it runs; choose with sp.where")

    def __neg__(self) -> Node:
        return self.graph._method("negate", self)

    def __invert__(self) -> Node:
        return self.graph._method("invert", self)

    def __abs__(self) -> Node:
        return self.graph._method("absolute", self)

    def __getitem__(self, key: Any) -> Node:
        return self.graph._method("index", self, key)

    @property
    def T(self) -> Node:
        """All axes reversed. `Transpose()` swaps only the last two."""
        return self.transpose()

    def transpose(self, *axes: Any) -> Node:
        return self.graph._method("transpose", self, _unpacked(axes))

    def reshape(self, *shape: Any) -> Node:
        """Sizes may be numbers, one -1, and the names or Nones of this node's own shape."""
        return self.graph._method("reshape", self, _unpacked(shape))

    def astype(self, dtype: Any) -> Node:
        """As "bool", "int64", or reals: "float32" and "float64" both mean the graph's own."""
        return self.graph._method("astype", self, dtype)

    def sum(self, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Node:
        return self.graph._method("reduce", "sum", self, axis, keepdims=keepdims)

    def mean(self, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Node:
        return self.graph._method("reduce", "avg", self, axis, keepdims=keepdims)

    def max(self, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Node:
        return self.graph._method("reduce", "max", self, axis, keepdims=keepdims)

    def min(self, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Node:
        return self.graph._method("reduce", "min", self, axis, keepdims=keepdims)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Node:
        """The int64 position of the first largest cell."""
        return self.graph._method("locate", False, self, axis, keepdims=keepdims)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Node:
        return self.graph._method("locate", True, self, axis, keepdims=keepdims)


def _unpacked(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    packed = len(arguments) == 1 and isinstance(arguments[0], (tuple, list))
    return tuple(arguments[0]) if packed else arguments


def _node_at(graph: Topology, index: int) -> Node:
    return graph._nodes[index]


class Topology(ABC):
    """Owns nodes, in the order that they were made, and the symbols in their shapes."""

    def __init__(self, dtype: DType, sizes: Sizes) -> None:
        self.dtype = dtype
        self._sizes = sizes
        self._nodes: list[Node] = []

    @abstractmethod
    def _binary(self, symbol: str, a: object, b: object) -> Node:
        """Node's operators, which need the functions."""

    @abstractmethod
    def _method(self, name: str, *arguments: Any, **options: Any) -> Node:
        """Node's methods, likewise."""

    def _adopt(self, node: Node) -> None:
        self._nodes.append(node)

    def _assume(self, sizes: Sequence[int]) -> None:
        self._sizes.unify(sizes)

    def _symbolic(self, dims: Dims) -> Dims:
        return tuple([self._sizes.symbol() if size == UNKNOWN else size for size in dims])


def kind_of(node: Node) -> str:
    return node._kind


def dims_of(node: Node) -> Dims:
    """Its sizes. A symbol is negative, and equal symbols are the same number."""
    return node.graph._sizes.resolve(node._dims)


def spec_of(node: Node) -> Spec:
    return node.dtype, node.graph._sizes.resolve(node._dims)


def number_of(node: Node) -> int:
    """Which parameter or port it is; or, for an edge, its key for dropout."""
    return node._number


def index_of(node: Node) -> int:
    """How many nodes its graph made before it."""
    return node._index


def sizes_of(graph: Topology) -> Sizes:
    return graph._sizes


def assume_size(node: Node, axis: int, size: int) -> None:
    """Gives an open size a value, which runs then check."""
    node.graph._assume([dims_of(node)[axis], size])


def owned(graph: Topology, node: object, name: str) -> Node:
    """`node`, if it is one of this graph's."""
    if not isinstance(node, Node):
        raise TypeError(f"{name}: expected a Node, got {type(node).__name__}")
    if node.graph is not graph:
        raise ValueError(f"{name}: {node!r} belongs to another graph")
    return node


def new_constant(graph: Topology, value: object, name: str, dtype: DType | None = None) -> Node:
    """With no `dtype`, booleans stay booleans, integers become int64, and the rest the graph's."""
    given = as_numbers(value, name)
    dtype = dtype or {"f": graph.dtype, "b": BOOL}.get(given.dtype.kind, INT64)
    array = as_array(given, name, INT64 if dtype == BOOL else dtype).copy()
    array.flags.writeable = False
    return Node(graph, CONSTANT, (dtype, array.shape), value=array)


def new_edge(
    graph: Topology, function: object, handle: Handle, inputs: Sequence[Node], truths: bool = False
) -> list[Node]:
    """Checks shapes by the handle's rule, and returns a node for each of the function's outputs.

    `truths` says that those of them that C holds as int64 are booleans.
    """
    specs, assumed = handle.infer([spec_of(node) for node in inputs])
    if assumed:
        graph._assume(assumed)
    specs = [
        (BOOL if truths and dtype == INT64 else dtype, graph._symbolic(dims))
        for dtype, dims in specs
    ]
    kind = RESULT if len(specs) == 1 else BUNDLE
    node = Node(graph, kind, specs[0], function, inputs, number=len(graph._nodes))
    if kind == RESULT:
        return [node]
    return [Node(graph, PORT, spec, inputs=[node], number=i) for i, spec in enumerate(specs)]


def copy_node(graph: Topology, node: Node, inputs: Sequence[Node]) -> Node:
    """The same node in another graph, over that graph's `inputs`."""
    return Node(
        graph, node._kind, spec_of(node), node.function, inputs, node.name, node.value, node._number
    )


def in_order(roots: Iterable[Node]) -> list[Node]:
    """The nodes that `roots` depend on, each after its inputs."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Any]] = [(None, iter(roots))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen:
                seen.add(node)
                stack.append((node, iter(node.inputs)))
                break
        else:
            done = stack.pop()[0]
            if done is not None:
                order.append(done)
    return order
