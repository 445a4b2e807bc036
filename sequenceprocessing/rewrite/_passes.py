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
    Maximum,
    Minimum,
    Multiply,
    Pow,
    Subtract,
)
from .._functions.elementwise.chain import Chain
from .._functions.neural.matmul import Matmul
from .._functions.structure.rearrange import Concat, Split
from .._ir.node import INPUT, Node, dims_of, index_of, kind_of, spec_of
from . import _rules
from ._draft import Draft
from ._patterns import Rule, uses_of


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
    _run_as_one(draft, "matmuls that share an input", _shared_input, _widen)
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


def _is_link(node: Node) -> bool:
    if type(node.function) in (Add, Subtract, Multiply, Divide, Maximum, Minimum, Pow):
        return spec_of(node.inputs[0]) == spec_of(node.inputs[1])
    return is_pointwise(node.function)


def _fuse_chains(draft: Draft) -> None:
    """Grows a chain back from each result, taking in the links that only the chain uses."""
    order = draft.order()
    place = {node: i for i, node in enumerate(order)}
    for root in reversed(order):
        if not uses_of(root) or not _is_link(root):
            continue
        links = {root}
        inputs = set(root.inputs)
        while len(links) < Chain.MAX_LINKS:
            ready = (
                node
                for node in inputs
                if _is_link(node)
                and all(user in links for user, _ in uses_of(node))
                and len(inputs | set(node.inputs)) <= Chain.MAX_INPUTS + 1
            )
            latest = max(ready, key=place.__getitem__, default=None)
            if latest is None:
                break
            links.add(latest)
            inputs = (inputs | set(latest.inputs)) - {latest}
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
