"""`scan`: from a Python function of nodes to the step of one native loop."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Callable

from .._bridge import Spec
from .._bridge.arguments import as_flag
from .._bridge.arrays import INT64
from .._functions.base import Native, handle_of, settings_of
from .._functions.elementwise.arithmetic import Add, Divide, Multiply, Subtract
from .._functions.neural.attention import Attention
from .._functions.operators import Builder
from .._functions.sequence.cached import Cached
from .._functions.sequence.scan import Scan, Step
from .._functions.starlang import Transpose
from .._ir.node import (
    BUNDLE,
    INPUT,
    PARAMETER,
    PORT,
    RESULT,
    Node,
    Topology,
    copy_node,
    dims_of,
    in_order,
    kind_of,
    new_constant,
    new_edge,
    number_of,
    owned,
    sizes_of,
    spec_of,
)
from ..rewrite._draft import Draft


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any,
    lengths: Any = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Runs `step(carry, x) -> (carry, y)` along packed sequences, and returns `(last, ys)`.

        totals, running_totals = scan(lambda total, x: (total + x, total + x), [0.0], xs, lengths)

    `step` is called once, on nodes with a row for each sequence that is still running. It may use
    parameters and other nodes, and must treat each row apart from the others. `xs` and `ys` have a
    row for each token. `init` is (width,) or (sequences, width), and `last` is (sequences, width).
    Each may be a tuple, and y may be None. Without `lengths`, the tokens are one sequence.
    """
    reverse = as_flag(reverse, "reverse")
    graph = next((x.graph for x in (*_parts(xs), *_parts(init)) if isinstance(x, Node)), None)
    if graph is None:
        raise TypeError(f"xs: expected a node or a tuple of them, got {type(xs).__name__}")
    firsts = _nodes(graph, init, "init")
    wholes = _nodes(graph, xs, "xs")
    if not all(whole.ndim for whole in wholes):
        raise ValueError("xs: expected an axis of tokens, got a scalar")
    if lengths is not None and not isinstance(lengths, Node):
        lengths = new_constant(graph, lengths, "lengths", INT64)
    counts = [] if lengths is None else [owned(graph, lengths, "lengths")]

    rows = sizes_of(graph).symbol()
    carries = [_stand_in(first, rows, first.ndim >= 2, "carry") for first in firsts]
    tokens = [_stand_in(whole, rows, True, "x") for whole in wholes]
    returned = step(_like(init, carries), _like(xs, tokens))
    if not isinstance(returned, (tuple, list)) or len(returned) != 2:
        raise TypeError(f"step: expected it to return (carry, y), got {returned!r}")
    nexts = [owned(graph, node, "the step's carry") for node in _parts(returned[0])]
    ys = [] if returned[1] is None else _parts(returned[1])
    ys = [owned(graph, node, "the step's y") for node in ys]
    _check_results(carries, nexts, ys, rows)

    inner = _depending_on([*carries, *tokens], [*nexts, *ys])
    if any(isinstance(node.function, Cached) for node in inner):
        raise ValueError("step: it cannot use a cache; keep what it needs in the carry")
    hoisted = _hoist(inner, dict(zip(tokens, wholes)), rows)
    inner = [node for node in inner if node not in hoisted]
    used = _used_by(inner, [*nexts, *ys], carries)
    tokens += [node for node in used if node in hoisted and node not in tokens]
    captured = [node for node in used if node not in hoisted]
    tokens = [node for node in tokens if node in used] or tokens[:1]

    function = Scan(Step.of([carries, tokens, captured], inner, nexts + ys), bool(counts), reverse)
    inputs = [*firsts, *(hoisted[node] for node in tokens), *captured, *counts]
    for whole in wholes[1:]:
        _unify(wholes[0], whole, slice(1), "xs: expected the same number of tokens in each")
    specs, assumed = handle_of(function).infer([spec_of(node) for node in inputs])
    sizes_of(graph).unify(assumed)
    specs = [(n.dtype, (dims[0], *dims_of(n)[1:])) for n, (_, dims) in zip(nexts + ys, specs)]
    outputs = _outputs(graph, function, inputs, specs, number_of(carries[0]))
    last = _like(init, outputs[: len(carries)])
    return last, None if returned[1] is None else _like(returned[1], outputs[len(carries) :])


def _is_several(given: object) -> bool:
    """A list of numbers is one array."""
    if isinstance(given, list):
        return any(isinstance(item, Node) for item in given)
    return isinstance(given, tuple)


def _parts(given: Any) -> list[Any]:
    return list(given) if _is_several(given) else [given]


def _like(given: object, nodes: Sequence[Node]) -> Any:
    return tuple(nodes) if _is_several(given) else nodes[0]


def _nodes(graph: Topology, given: object, name: str) -> list[Node]:
    if not _parts(given):
        raise ValueError(f"{name}: expected at least one node or array, got an empty tuple")
    return [
        owned(graph, part, name) if isinstance(part, Node) else new_constant(graph, part, name)
        for part in _parts(given)
    ]


def _stand_in(whole: Node, rows: int, has_rows: bool, what: str) -> Node:
    """Its number is that of `rows`, which no other scan has, to key the scan's dropout."""
    dims = (rows, *dims_of(whole)[has_rows:])
    name = f"{what} (which exists only inside the step of its scan)"
    return Node(whole.graph, INPUT, (whole.dtype, dims), name=name, number=rows % 2**64)


def _unify(a: Node, b: Node, axes: slice, complaint: str) -> None:
    pairs = zip(dims_of(a)[axes], dims_of(b)[axes])
    try:
        sizes_of(a.graph).unify([size for pair in pairs for size in pair])
    except ValueError:
        raise ValueError(f"{complaint}, got {a.shape} and {b.shape}") from None


def _check_results(carries: list[Node], nexts: list[Node], ys: list[Node], rows: int) -> None:
    if len(nexts) != len(carries):
        raise ValueError(f"step: expected {len(carries)} carries, as in init, got {len(nexts)}")
    for carry, after in zip(carries, nexts):
        complaint = "step: expected a carry to keep its shape"
        if after.dtype != carry.dtype:
            raise TypeError(f"step: a carry is {carry.dtype} in init, but comes back {after.dtype}")
        if after.ndim != carry.ndim:
            raise ValueError(f"{complaint}, got {carry.shape} and {after.shape}")
        _unify(carry, after, slice(None), complaint)
    for y in ys:
        if not y.ndim:
            raise ValueError("step: expected y to have a row for each sequence, got a scalar")
        _unify(carries[0], y, slice(1), "step: expected as many rows in y as in the carry")
    if sizes_of(carries[0].graph).find(rows) != rows:
        raise ValueError(
            "step: it must work for any number of rows, but ties them to a size from outside; "
            "put what differs by sequence in the carry, and what differs by token in xs"
        )


def _depending_on(sources: Iterable[Node], results: Sequence[Node]) -> list[Node]:
    """The nodes on the way from `sources` to `results`, in order."""
    reached = set(sources)
    found = []
    for node in in_order(results):
        if not reached.isdisjoint(node.inputs):
            reached.add(node)
            found.append(node)
    return found


def _used_by(inner: list[Node], results: Sequence[Node], known: Sequence[Node]) -> list[Node]:
    """What a step takes from outside itself, beside `known`."""
    inside = {*inner, *known}
    used = [*(operand for node in inner for operand in node.inputs), *results]
    return [node for node in dict.fromkeys(used) if node not in inside]


def _is_worth_hoisting(node: Node, per_token: list[Node]) -> bool:
    """Not if it might mix rows, nor if it only broadcasts them to something larger."""
    function = node.function
    if not isinstance(function, Native) or isinstance(function, (Attention, Scan)):
        return False
    if settings_of(function).get("axis", 1) in (0, -per_token[0].ndim):
        return False
    if isinstance(function, (Add, Subtract, Multiply, Divide)):
        return any(dims_of(operand) == dims_of(node) for operand in per_token)
    return True


def _hoist(inner: list[Node], wholes: dict[Node, Node], rows: int) -> dict[Node, Node]:
    """Repeats what does not depend on the carry, for all the tokens at once."""
    hoisted = dict(wholes)
    inside = set(inner)
    tokens = dims_of(next(iter(wholes.values())))[0]
    for node in inner:
        per_token = [operand for operand in node.inputs if operand in hoisted]
        others = [operand for operand in node.inputs if operand not in hoisted]
        if any(other in inside or rows in dims_of(other) for other in others):
            continue
        ports = [port for port in inner if port.inputs == [node]] if kind_of(node) == BUNDLE else []
        shapes = [dims_of(result) for result in (node, *ports)]
        by_row = all(dims[:1] == (rows,) and rows not in dims[1:] for dims in shapes)
        if by_row and (kind_of(node) == PORT or _is_worth_hoisting(node, per_token)):
            inputs = [hoisted.get(operand, operand) for operand in node.inputs]
            spec = node.dtype, (tokens, *shapes[0][1:])
            hoisted[node] = Node(
                node.graph, kind_of(node), spec, node.function, inputs, number=number_of(node)
            )
    return hoisted


def _outputs(
    graph: Topology, function: Scan, inputs: list[Node], specs: Sequence[Spec], key: int
) -> list[Node]:
    if len(specs) == 1:
        return [Node(graph, RESULT, specs[0], function, inputs, number=key)]
    bundle = Node(graph, BUNDLE, specs[0], function, inputs, number=key)
    return [Node(graph, PORT, spec, inputs=[bundle], number=i) for i, spec in enumerate(specs)]


def rewrite_steps(draft: Draft, rewrite: Callable[[Draft], None]) -> None:
    """Rewrites the step of each scan, as a graph of its own."""
    for node in draft.order():
        if isinstance(node.function, Scan):
            results = [node] if kind_of(node) == RESULT else [port for port, _ in draft.users[node]]
            draft.attempt("scan's step", results, lambda: _rewritten(draft, node, results, rewrite))  # noqa: B023 (called at once)


def _rewritten(
    draft: Draft, loop: Node, results: list[Node], rewrite: Callable[[Draft], None]
) -> list[Node]:
    step: Step = loop.function.step
    first = step.carries + step.xs
    outer = dict(enumerate(loop.inputs))  # what each of the step's leaves stands for, by its number
    graph = Builder(draft.dtype, sizes_of(draft).copy())

    def as_leaf(node: Node, number: int) -> Node:
        """Rules look for constants, for weights, and for the transposes of those."""
        if type(node.function) is Transpose:
            return copy_node(graph, node, [as_leaf(node.inputs[0], number)])
        if node.value is not None:
            return copy_node(graph, node, [])
        outer[number] = node
        return Node(
            graph, PARAMETER if kind_of(node) == PARAMETER else INPUT, spec_of(node), number=number
        )

    captured = [as_leaf(outer[i], i) for i in range(first, first + step.captured)]
    nodes = step.replay(graph, captured)
    body = Draft(graph, [*nodes[:first], *(nodes[i] for i in step.results)], [])
    rewrite(body)
    draft.fired.update(body.fired)

    varying = body.outputs[:first]
    returned = body.outputs[first:]
    inner = _depending_on(varying, returned)
    captured = _used_by(inner, returned, varying)
    moved = _move_out(captured, outer, draft)
    step = Step.of([varying[: step.carries], varying[step.carries :], captured], inner, returned)
    function = Scan(step, loop.function.has_lengths, loop.function.reverse)
    inputs = [*loop.inputs[:first], *moved, *loop.inputs[len(outer) - function.has_lengths :]]
    new = Node(draft, kind_of(loop), spec_of(loop), function, inputs, number=number_of(loop))
    return [new if old is loop else copy_node(draft, old, [new]) for old in results]


def _move_out(captured: list[Node], outer: dict[int, Node], draft: Draft) -> list[Node]:
    """Builds outside the loop what is now the same at every step, such as joined weights."""
    made: dict[Node, list[Node]] = {}
    for node in in_order(captured):
        if node.value is not None:
            made[node] = [copy_node(draft, node, [])]
        elif kind_of(node) == PORT:
            made[node] = [made[node.inputs[0]][number_of(node)]]
        elif node.function is None:
            made[node] = [outer[number_of(node)]]
        else:
            inputs = [made[operand][0] for operand in node.inputs]
            made[node] = new_edge(draft, node.function, handle_of(node.function), inputs)
    return [made[node][0] for node in captured]
