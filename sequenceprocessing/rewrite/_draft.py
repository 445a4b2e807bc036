"""A working copy of part of a graph, and the engine that rewrites it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Callable

from .._bridge import constant
from .._bridge.arrays import INT64
from .._functions.base import handle_of, identity_of
from .._functions.operators import Builder
from .._functions.structure.rearrange import Concat, Reshape, copied
from .._ir.node import (
    CONSTANT,
    INPUT,
    PARAMETER,
    PORT,
    RESULT,
    Node,
    Topology,
    copy_node,
    dims_of,
    in_order,
    index_of,
    kind_of,
    new_constant,
    number_of,
    owned,
    sizes_of,
    spec_of,
)
from ._patterns import Rule

MAX_OPERANDS = constant("MAX_OPERANDS")
REWRITES_A_NODE = 20  # far more than any rule set that ends needs


class Tap(Reshape):
    """The identity, through which no rule sees: it keeps a node whose gradient is wanted."""

    _stateful = True


def is_weight(node: Node) -> bool:
    """Whether its value changes only with the parameters, and is kept between runs."""
    parts = node.inputs if type(node.function) is Concat else [node]
    return all(kind_of(part) in (PARAMETER, CONSTANT) for part in parts)


def merge_key(node: Node) -> object:
    """Equal for nodes that are the same function of their inputs; None if there can be no such."""
    if node.value is not None:
        small = node.value.size <= 64
        return (node.dtype, node.value.shape, node.value.tobytes() if small else id(node.value))
    if kind_of(node) == PORT:
        return PORT, number_of(node)
    return identity_of(node.function)


class _UnprovenError(ValueError):
    """An edge would need sizes to be equal that are not known to be."""


class Draft(Builder):
    """Copies what `outputs` and `wrt` depend on. Here each node knows its users."""

    def __init__(self, graph: Topology, outputs: Sequence[Node], wrt: Sequence[Node]) -> None:
        super().__init__(graph.dtype, sizes_of(graph).copy())
        self.users: dict[
            Node, dict[tuple[Node, int], None]
        ] = {}  # each use: who, and as which input
        self.fired: Counter[str] = Counter()
        tapped = {node for node in wrt if kind_of(node) not in (INPUT, PARAMETER)}
        copies: dict[Node, Node] = {}
        for node in in_order([*outputs, *wrt]):
            inputs = [copies[operand] for operand in node.inputs]
            copy = copy_node(self, node, inputs)
            copies[node] = (
                Tap([copied(axis) for axis in range(node.ndim)])(copy) if node in tapped else copy
            )
        self._count = len(outputs)
        self._sink = Node(self, "sink", (INT64, ()), inputs=[copies[n] for n in (*outputs, *wrt)])
        self._budget = REWRITES_A_NODE * len(copies) + 1000

    @property
    def outputs(self) -> list[Node]:
        return self._sink.inputs[: self._count]

    @property
    def wrt(self) -> list[Node]:
        return self._sink.inputs[self._count :]

    def order(self) -> list[Node]:
        return in_order(self._sink.inputs)

    def finish(self) -> None:
        """Lets go of what the rules replaced."""
        self._nodes.clear()
        self.users.clear()

    def _adopt(self, node: Node) -> None:
        super()._adopt(node)
        self.users[node] = {}
        for position, operand in enumerate(node.inputs):
            self.users[operand][node, position] = None

    def _assume(self, sizes: Sequence[int]) -> None:
        raise _UnprovenError

    def _drop(self, node: Node) -> None:
        """Forgets a node if nothing uses it, and likewise its inputs."""
        unused = [node]
        while unused:
            node = unused.pop()
            if not self.users[node]:
                for position, operand in enumerate(node.inputs):
                    if self.users[operand].pop((node, position), True) is None:
                        unused.append(operand)

    def attempt(
        self, name: str, nodes: Sequence[Node], build: Callable[[], Sequence[object] | None]
    ) -> bool:
        """Puts what `build` makes in the place of `nodes`, if it provably has their shapes."""
        first = len(self._nodes)
        newest = self._sizes.newest
        try:
            built = build()
        except ValueError:  # the edge's shape rule refused, or could not prove enough
            built = None
        except TypeError as error:
            raise TypeError(f"rule {name!r}: {error}") from error
        found = [
            owned(self, new, f"the result of rule {name!r}")
            for new in built or ()
            if new is not None
        ]
        done = len(found) == len(nodes) and all(
            self._fits(*pair, newest) for pair in zip(nodes, found)
        )
        if done:
            self._spend(name)
            for old, new in zip(nodes, found):
                self._sizes.unify(
                    [size for pair in zip(dims_of(old), dims_of(new)) for size in pair]
                )
                for user, position in [use for use in self.users[old] if index_of(use[0]) < first]:
                    del self.users[old][user, position]
                    user.inputs[position] = new
                    self.users[new][user, position] = None
        for node in (*self._nodes[first:], *nodes):
            self._drop(node)
        return done

    def _fits(self, old: Node, new: Node, newest: int) -> bool:
        """A symbol that was made for the replacement stands for whatever it replaces."""
        old_type, old_dims = spec_of(old)
        new_type, new_dims = spec_of(new)
        same = all(a == b or b < newest for a, b in zip(old_dims, new_dims))
        return new is not old and old_type == new_type and old.ndim == new.ndim and same

    def _spend(self, name: str) -> None:
        self.fired[name] += 1
        self._budget -= 1
        if self._budget < 0:
            busiest = ", ".join(repr(name) for name, _ in self.fired.most_common(3))
            raise RewriteLoopError(
                f"rewriting does not end; the rules that fired most are {busiest}"
            )

    def rewrite(self, rules: Sequence[Rule]) -> None:
        """Merges, folds and applies rules, inputs first, until nothing changes."""
        by_root = defaultdict(list)
        for rule in rules:
            for kind in rule.pattern._roots():
                by_root[kind].append(rule)
        before = None
        while before != self._budget:
            before = self._budget
            seen: dict[object, Node] = {}
            unvisited = self.order()[::-1]
            while unvisited:
                node = unvisited.pop()
                first = len(self._nodes)
                if self.users[node] and self._improve(
                    node, by_root.get(type(node.function), ()), seen
                ):
                    unvisited += self._nodes[first:][::-1]

    def _improve(self, node: Node, rules: Sequence[Rule], seen: dict[object, Node]) -> bool:
        key = merge_key(node)
        if key is not None:
            twin = seen.setdefault((key, *node.inputs), node)
            if twin is not node and self.users[twin] and twin.inputs == node.inputs:
                return self.attempt("merge equal nodes", [node], lambda: [twin])
            seen[(key, *node.inputs)] = node
            values = [
                operand.value for operand in node.inputs[:MAX_OPERANDS] if operand.value is not None
            ]
            if kind_of(node) == RESULT and len(values) == len(node.inputs):
                fold = handle_of(node.function).calculate
                if self.attempt(
                    "fold constants",
                    [node],
                    lambda: [new_constant(self, fold(values)[0], "constant", node.dtype)],
                ):
                    return True
        for rule in rules:
            for build in rule._builders(node):
                if self.attempt(rule.name, [node], lambda: [build()]):  # noqa: B023 (called at once)
                    return True
        return False


class RewriteLoopError(ValueError):
    """Some rules undo each other, or grow the graph for ever."""
