"""Patterns, and a backtracking matcher for them, after tenncor's optimiser."""

from __future__ import annotations

import functools
import itertools
import numbers
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import Any, Callable, Union

from .._bridge.arguments import as_instance
from .._functions.base import Function, settings_of
from .._functions.elementwise.activations import Negation
from .._functions.elementwise.arithmetic import Add, Divide, Multiply, Subtract
from .._functions.neural.matmul import Matmul
from .._ir.node import RESULT, Node, kind_of

Condition = Callable[[Node], object]
Operand = Union["Pattern", float]

# What a match has bound: names to captures, and Op patterns to the nodes that they matched.
Bindings = dict[Any, Any]

COMMUTATIVE = (Add, Multiply)
LONGEST_RUN = 12  # terms that a Group looks at, so that a match costs a bounded time


class Pattern(ABC):
    """Matches nodes. Arithmetic and `@` make larger patterns; a number is a scalar constant."""

    @abstractmethod
    def _match(self, node: Node, bound: Bindings) -> Iterator[Bindings]:
        """Each way in which the node matches, given what is bound already."""

    def _roots(self) -> tuple[type, ...]:
        """The functions that a matching node can have."""
        return ()

    def __add__(self, other: Operand) -> Op:
        return Op(Add, self, other)

    def __radd__(self, other: Operand) -> Op:
        return Op(Add, other, self)

    def __sub__(self, other: Operand) -> Op:
        return Op(Subtract, self, other)

    def __rsub__(self, other: Operand) -> Op:
        return Op(Subtract, other, self)

    def __mul__(self, other: Operand) -> Op:
        return Op(Multiply, self, other)

    def __rmul__(self, other: Operand) -> Op:
        return Op(Multiply, other, self)

    def __truediv__(self, other: Operand) -> Op:
        return Op(Divide, self, other)

    def __rtruediv__(self, other: Operand) -> Op:
        return Op(Divide, other, self)

    def __matmul__(self, other: Operand) -> Op:
        return Op(Matmul(), self, other)

    def __neg__(self) -> Op:
        return Op(Negation, self)


def uses_of(node: Node) -> Collection[tuple[Node, int]]:
    """Of a node that is being rewritten: each node that takes it, and as which input."""
    draft: Any = node.graph
    uses: Collection[tuple[Node, int]] = draft.users[node]
    return uses


def scalar_of(node: Node) -> float | None:
    """The value of a constant of one cell."""
    return None if node.value is None or node.value.size != 1 else float(node.value.item())


def _pattern(operand: object) -> Pattern:
    if isinstance(operand, numbers.Real):
        value = float(operand)
        return Wild(where=lambda node: scalar_of(node) == float(node.dtype.type(value)))
    return as_instance(operand, "pattern", Pattern)  # type: ignore[type-abstract]


def _bind(bound: Bindings, key: object, node: Node) -> Bindings | None:
    if key is None or bound.get(key) is node:
        return bound
    return None if key in bound else {**bound, key: node}


def _match_all(
    patterns: Sequence[Pattern], nodes: Sequence[Node], bound: Bindings
) -> Iterator[Bindings]:
    if not patterns:
        yield bound
        return
    for partial in patterns[0]._match(nodes[0], bound):
        yield from _match_all(patterns[1:], nodes[1:], partial)


class Wild(Pattern):
    """Any node for which `where` holds. A name that is used twice binds the same node."""

    def __init__(self, name: str | None = None, where: Condition | None = None) -> None:
        self._name = name
        self._where = where

    def _match(self, node: Node, bound: Bindings) -> Iterator[Bindings]:
        found = _bind(bound, self._name, node)
        if found is not None and (self._where is None or self._where(node)):
            yield found


class Op(Pattern):
    """The result of a function, over patterns for its inputs; a final `...` allows any more.

    `function` is a class, a tuple of them, or an instance, whose settings must then be equal. Other
    keywords are attributes that the function must have. Add and Multiply match in either order.
    Below the root, the node may have no user outside the match, unless it is `shared`.
    """

    def __init__(
        self,
        function: type | tuple[type, ...] | Function,
        *inputs: Any,
        name: str | None = None,
        where: Condition | None = None,
        shared: bool = False,
        **attributes: object,
    ) -> None:
        if isinstance(function, Function):
            attributes = {**settings_of(function), **attributes}
            function = type(function)
        self._classes = function if isinstance(function, tuple) else (function,)
        if not all(isinstance(kind, type) and issubclass(kind, Function) for kind in self._classes):
            raise TypeError(f"Op: expected a Function or its class, got {function!r}")
        self._open = bool(inputs) and inputs[-1] is Ellipsis
        self._inputs = [_pattern(operand) for operand in inputs[: len(inputs) - self._open]]
        self._name = name
        self._where = where
        self._shared = shared
        self._attributes = attributes

    def _roots(self) -> tuple[type, ...]:
        return self._classes

    def _enter(self, node: Node, bound: Bindings) -> Bindings | None:
        """Checks and binds the node itself."""
        function = node.function
        if type(function) not in self._classes or kind_of(node) != RESULT:
            return None
        if any(getattr(function, key) != value for key, value in self._attributes.items()):
            return None
        found = _bind(bound, self._name, node)
        if found is None or (self._where and not self._where(node)):
            return None
        return {**found, node: self._shared}

    def _match(self, node: Node, bound: Bindings) -> Iterator[Bindings]:
        found = self._enter(node, bound)
        spare = len(node.inputs) - len(self._inputs)
        if found is None or spare < 0 or (spare and not self._open):
            return
        yield from _match_all(self._inputs, node.inputs, found)
        if type(node.function) in COMMUTATIVE:
            yield from _match_all(self._inputs, node.inputs[::-1], found)


class Group(Op):
    """A run of sums or of products, however it is bracketed, with these terms in any order.

    With `rest`, that name captures a list of the other terms; without it there may be none.
    """

    def __init__(self, function: type, *terms: Operand, rest: str | None = None) -> None:
        if function not in COMMUTATIVE:
            raise ValueError(f"Group: expected Add or Multiply, got {function!r}")
        super().__init__(function, *terms)
        self._rest = rest

    def _match(self, node: Node, bound: Bindings) -> Iterator[Bindings]:
        found = self._enter(node, bound)
        if found is None:
            return
        terms: list[Node] = []
        unseen = node.inputs[::-1]
        while unseen:
            term = unseen.pop()
            inner = type(term.function) in self._classes and len(uses_of(term)) == 1
            if inner and len(terms) + len(unseen) + 2 <= LONGEST_RUN:
                found[term] = False
                unseen += term.inputs[::-1]
            else:
                terms.append(term)
        if self._rest is not None or len(terms) == len(self._inputs):
            yield from self._choose(self._inputs, terms, found)

    def _choose(
        self, patterns: Sequence[Pattern], terms: list[Node], bound: Bindings
    ) -> Iterator[Bindings]:
        if not patterns:
            yield bound if self._rest is None else {**bound, self._rest: terms}
            return
        for i, term in enumerate(terms):
            for partial in patterns[0]._match(term, bound):
                yield from self._choose(patterns[1:], terms[:i] + terms[i + 1 :], partial)


class Either(Pattern):
    """The first of several patterns that leads to a match."""

    def __init__(self, *options: Operand) -> None:
        self._options = [_pattern(option) for option in options]

    def _roots(self) -> tuple[type, ...]:
        return tuple(dict.fromkeys(kind for option in self._options for kind in option._roots()))

    def _match(self, node: Node, bound: Bindings) -> Iterator[Bindings]:
        return itertools.chain.from_iterable(option._match(node, bound) for option in self._options)


class Rule:
    """Replaces what `pattern` matches with `replace(**captures)`, a node built from the captures.

    The rule passes if `replace` returns None, or if the sizes that it needs, its result's included,
    are not known to be equal. With `exact_only` it is skipped under derivatives="java".
    """

    def __init__(
        self,
        name: str,
        pattern: Pattern,
        replace: Callable[..., Node | None],
        *,
        exact_only: bool = False,
    ) -> None:
        self.name = as_instance(name, "name", str)
        self.pattern = _pattern(pattern)
        self.replace = replace
        self.exact_only = exact_only
        if not self.pattern._roots():
            raise ValueError(f"rule {name!r}: the pattern must have an operation at its root")
        if not callable(replace):
            raise TypeError(f"rule {name!r}: expected a callable to build the replacement")

    def __repr__(self) -> str:
        return f"<Rule {self.name!r}>"

    def _builders(self, root: Node) -> Iterator[Callable[[], Node | None]]:
        """A call that builds the replacement, for each match that nothing outside it needs."""
        for bound in self.pattern._match(root, {}):
            inner = (n for n, shared in bound.items() if shared is False and n is not root)
            if all(user in bound for node in inner for user, _ in uses_of(node)):
                captures = {key: value for key, value in bound.items() if isinstance(key, str)}
                yield functools.partial(self.replace, **captures)
