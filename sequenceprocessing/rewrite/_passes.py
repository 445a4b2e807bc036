"""Rewrites that look across many nodes at once, and the order of all the stages."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Callable

from .._functions.base import identity_of, is_pointwise
from .._functions.elementwise.arithmetic import (
    Add,
    Divide,
    Greater,
    Maximum,
    Minimum,
    Multiply,
    Pow,
    Subtract,
    Where,
)
from .._functions.elementwise.chain import Chain
from .._functions.elementwise.integers import Compare
from .._functions.neural.matmul import Matmul
from .._functions.structure.rearrange import Concat, Split
from .._ir.node import INPUT, Node, dims_of, index_of, kind_of
from . import _rules
from ._draft import Draft
from ._patterns import Rule, uses_of

_LARGE_SIDE = 256


def optimize(draft: Draft, own: Sequence[Rule], *, java: bool, training: bool) -> None:
    def allowed(rules: Sequence[Rule]) -> list[Rule]:
        return [rule for rule in rules if not (java and rule.exact_only)]

    if own:  # a user's rules see the graph as it was written, and then every later form
        draft.rewrite(allowed(own))
    simplify = [*own, *_rules.SIMPLIFY, *([] if training else _rules.INFERENCE)]
    draft.rewrite(
        allowed(
            [*simplify, *_rules.MATMUL, *_rules.NORMALISATION, *_rules.ATTENTION, *_rules.REDUCTION]
        )
    )
    _run_as_one(
        draft, "matmuls that share an input", _shared_small if training else _shared_input, _widen
    )
    draft.rewrite(_rules.ACTIVATION)
    _run_as_one(draft, "matmuls that share a weight", _shared_weight, _stack)
    _fuse_chains(draft)


def _run_as_one(
    draft: Draft, name: str, shares: Callable[[Node], object], build: Callable[[list[Node]], Any]
) -> None:
    groups = defaultdict(list)
    for node in draft.order():
        if type(node.function) is Matmul and _rules.has_weights(node) and (shared := shares(node)):
            groups[identity_of(node.function), shared].append(node)
    for products in groups.values():
        if len(products) > 1:
            draft.attempt(name, products, functools.partial(build, products))


def _shared_input(product: Node) -> object:
    return product.inputs[0], *(bias.ndim for bias in product.inputs[2:])


def _shared_small(product: Node) -> object:
    """Training would join the weights at every step, which does not pay for large ones."""
    return min(dims_of(product.inputs[1])) < _LARGE_SIDE and _shared_input(product)


def _widen(products: list[Node]) -> Any:
    # One order of the weights for every group that has them, so that their Concats merge.
    ordered = sorted(products, key=lambda product: index_of(product.inputs[1]))
    parts = dict(
        zip(
            ordered,
            Split([dims_of(p)[-1] for p in ordered]).add_edge([_rules.side_by_side(ordered)]),
        )
    )
    return [parts[product] for product in products]


def _shared_weight(product: Node) -> object:
    """Only for a graph's inputs, as in an unrolled cell: none can depend on another."""
    a = product.inputs[0]
    known = a.ndim == 2 and min(dims_of(a)) >= 0 and not product.function.transpose_a
    return tuple(product.inputs[1:]) if kind_of(a) == INPUT and known else None


def _stack(products: list[Node]) -> Any:
    rows = Concat(0)(*(product.inputs[0] for product in products))
    sizes = [dims_of(product)[0] for product in products]
    return Split(sizes, axis=0)(products[0].function(rows, *products[0].inputs[1:]))


_OF_SEVERAL = (Add, Subtract, Multiply, Divide, Maximum, Minimum, Pow, Greater, Where, Compare)


def _is_link(node: Node) -> bool:
    """Whether it works cell by cell, on operands of its own shape or on numbers."""
    if type(node.function) not in _OF_SEVERAL:
        return is_pointwise(node.function)
    return all(
        dims_of(operand) == dims_of(node) or (operand.value is not None and not operand.ndim)
        for operand in node.inputs
    )


def _grow_chain(root: Node, place: dict[Node, int]) -> tuple[set[Node], set[Node]]:
    """The inputs and links of a chain that takes in, latest first, the links that only it uses.

    Its inputs are reals, so a where comes together with the comparison that is its condition.
    """
    inputs = {root}
    links: set[Node] = set()
    while True:
        for node in sorted(filter(_is_link, inputs), key=place.__getitem__, reverse=True):
            conditions = {n for n in node.inputs if type(n.function) is Compare and _is_link(n)}
            taken = {node} | conditions
            grown = links | taken
            needed = inputs.union(*(link.inputs for link in taken)) - grown
            if (
                all(user in grown for link in taken - {root} for user, _ in uses_of(link))
                and all(operand.dtype.kind == "f" for operand in needed)
                and len(needed) <= Chain.MAX_INPUTS
                and sum(1 + (type(n.function) is Where) for n in grown) <= Chain.MAX_LINKS
            ):
                inputs = needed
                links = grown
                break
        else:
            return inputs, links


def _fuse_chains(draft: Draft) -> None:
    order = draft.order()
    place = {node: i for i, node in enumerate(order)}
    for root in reversed(order):
        if not uses_of(root) or root.dtype.kind != "f":
            continue
        inputs, links = _grow_chain(root, place)
        if len(links) > 1:
            operands, steps = (sorted(nodes, key=place.__getitem__) for nodes in (inputs, links))
            draft.attempt("elementwise chain", [root], functools.partial(_chain, operands, steps))


def _chain(inputs: list[Node], links: list[Node]) -> list[Node]:
    number = {node: i for i, node in enumerate(inputs + links)}
    return [
        Chain(len(inputs), [(link.function, *map(number.get, link.inputs)) for link in links])(
            *inputs
        )
    ]
