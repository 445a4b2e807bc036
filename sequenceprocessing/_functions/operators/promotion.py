"""Arithmetic, comparisons and logic, where each dtype has its own functions.

As in NumPy, booleans become integers and integers become reals, as the other operands need.
"""

from __future__ import annotations

import functools
import math
import numbers
from typing import Any

import numpy as np

from ..._bridge.arguments import as_integer
from ..._bridge.arrays import BOOL, INT64, DType, as_numbers
from ..._ir.node import Node, Topology, new_constant, owned
from ..base import Function
from ..elementwise.activations import Negation, Power
from ..elementwise.arithmetic import (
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
from ..elementwise.elementary import Abs, Clip
from ..elementwise.integers import Cast, Compare, IntegerArithmetic, IntegerWhere

# For each operator: its function of reals, and its names for integers and for booleans.
_ARITHMETIC = {
    "+": (Add(), "add", "or"),
    "-": (Subtract(), "subtract", None),
    "*": (Multiply(), "multiply", "and"),
    "//": (None, "floor_divide", "floor_divide"),
    "%": (None, "remainder", "remainder"),
    "maximum": (Maximum(), "max", "max"),
    "minimum": (Minimum(), "min", "min"),
}
_LOGIC = {"&": "and", "|": "or", "^": "xor"}
_COMPARISONS = {"==": "equal", "!=": "not_equal", ">": "greater", ">=": "greater_equal"}
_DIVIDE = Divide()
_GREATER = Greater()


def graph_of(*operands: object) -> Topology:
    return next(operand.graph for operand in operands if isinstance(operand, Node))


def is_real(operand: object) -> bool:
    given = operand if isinstance(operand, Node) else as_numbers(operand, "an operand")
    return bool(given.dtype.kind == "f")


def varies(operand: object) -> bool:
    return isinstance(operand, Node) and operand.value is None


def counts(*operands: object) -> bool:
    """Whether arithmetic on these is in integers. Constants alone serve as reals."""
    nodes = [operand for operand in operands if isinstance(operand, Node)]
    return any(map(varies, nodes)) and not any(map(is_real, [*nodes, *operands]))


def as_node(graph: Topology, operand: object) -> Node:
    if isinstance(operand, Node):
        return owned(graph, operand, "an operand")
    return new_constant(graph, operand, "an operand")


def as_reals(graph: Topology, operand: object) -> Node:
    if not isinstance(operand, Node):
        return new_constant(graph, operand, "an operand", graph.dtype)
    if is_real(owned(graph, operand, "an operand")):
        return operand
    if operand.value is not None:
        return new_constant(graph, operand.value, "an operand", graph.dtype)
    return Cast(graph.dtype.name)(operand)


def _of_reals(function: Function, *operands: object) -> Node:
    """Converts only the nodes: the function takes arrays as constants, and names the bad ones."""
    result: Node = function(*(as_reals(x.graph, x) if isinstance(x, Node) else x for x in operands))
    return result


def _is_number(operand: object) -> bool:
    return isinstance(operand, numbers.Real) and not math.isnan(operand)


def as_truths(graph: Topology, operand: object) -> Node:
    node = as_node(graph, operand)
    return node if node.dtype == BOOL else compare("!=", node, 0)


def alike(*operands: object) -> list[Node]:
    """Nodes that are all real, or else all integers and booleans."""
    convert = as_reals if any(map(is_real, operands)) else as_node
    return [convert(graph_of(*operands), operand) for operand in operands]


def astype(node: Node, dtype: Any) -> Node:
    wanted: DType = np.dtype(dtype)
    if wanted.kind == "f" and wanted.itemsize in (4, 8):
        return as_reals(node.graph, node)
    if wanted == BOOL:
        return as_truths(node.graph, node)
    if wanted != INT64:
        raise ValueError(f"astype: expected {node.graph.dtype}, int64 or bool, got {wanted}")
    if is_real(node):
        return Cast("int64")(node)
    return node if node.dtype == INT64 else IntegerArithmetic("add")(node, 0)


def arithmetic(symbol: str, a: object, b: object) -> Node:
    of_reals, of_integers, of_truths = _ARITHMETIC[symbol]
    if of_reals is not None and not counts(a, b):
        return _of_reals(of_reals, a, b)
    if is_real(a) or is_real(b):
        raise TypeError(f"{symbol}: expected integers, got reals; convert with astype('int64')")
    nodes = alike(a, b)
    name = of_truths if all(node.dtype == BOOL for node in nodes) else of_integers
    if name is None:
        raise TypeError("booleans cannot be subtracted; use ^, or astype('int64')")
    return IntegerArithmetic(name)(nodes[0], nodes[1])


def extreme(name: str, a: Any, b: Any) -> Node:
    """A "maximum" or "minimum". With a number it is a function of one cell, which fuses."""
    node, other = (a, b) if isinstance(a, Node) else (b, a)
    if counts(a, b) or not _is_number(other):
        return arithmetic(name, a, b)
    bound = {"low" if name == "maximum" else "high": float(other)}
    return _of_reals(Clip(**bound, tie=0.5), node)


def divide(a: object, b: object) -> Node:
    return _of_reals(_DIVIDE, a, b)


def power(base: object, exponent: Any) -> Node:
    graph = graph_of(base, exponent)
    if counts(base, exponent):
        node = astype(as_node(graph, base), INT64)
        times = as_integer(exponent, "the exponent of integers", 0, 63)
        return functools.reduce(Node.__mul__, [node] * times) if times else node * 0 + 1
    if isinstance(exponent, Node) or np.ndim(exponent):
        return Pow()(as_reals(graph, base), as_reals(graph, exponent))
    return Power(exponent)(as_reals(graph, base))


def negate(node: Node) -> Node:
    if node.dtype == BOOL and varies(node):
        raise TypeError("booleans cannot be negated; use ~")
    return 0 - node if counts(node) else Negation()(node)


def absolute(node: Node) -> Node:
    if not counts(node):
        return Abs()(node)
    return node if node.dtype == BOOL else arithmetic("maximum", node, -node)


def clip(
    a: object, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Node:
    graph = graph_of(a, a_min, a_max, min, max)
    low = min if a_min is None else a_min
    high = max if a_max is None else a_max
    bounds = [bound for bound in (low, high) if bound is not None]
    if all(map(_is_number, bounds)) and not counts(a, *bounds):
        function = Clip(None if low is None else float(low), None if high is None else float(high))
        return function(as_reals(graph, a))
    node = as_node(graph, a)
    if low is not None:
        node = arithmetic("maximum", node, low)
    return node if high is None else arithmetic("minimum", node, high)


def compare(symbol: str, a: object, b: object) -> Node:
    """Booleans, whatever the operands."""
    left, right = alike(a, b)
    return Compare(_COMPARISONS[symbol])(left, right)


def exceeds(a: object, b: object) -> Node:
    """The operator >, which gives a real 1 or 0 unless it compares integers."""
    return compare(">", a, b) if counts(a, b) else _of_reals(_GREATER, a, b)


def logic(symbol: str, a: object, b: object) -> Node:
    """Bitwise on integers. A real, such as a result of >, is true where it is not zero."""
    graph = graph_of(a, b)
    left, right = (as_truths(graph, x) if is_real(x) else as_node(graph, x) for x in (a, b))
    return IntegerArithmetic(_LOGIC[symbol])(left, right)


def logic_of_truths(symbol: str, a: object, b: object) -> Node:
    graph = graph_of(a, b)
    return logic(symbol, as_truths(graph, a), as_truths(graph, b))


def invert(node: Node) -> Node:
    return logic("^", node, -1) if node.dtype == INT64 else compare("==", node, 0)


def choose(condition: object, a: object, b: object) -> Node:
    """NumPy's where."""
    graph = graph_of(condition, a, b)
    if type(condition) is bool:
        raise TypeError("condition: expected a node or an array, got a bool; for ==, use np.equal")
    if is_real(a) or is_real(b):
        return Where()(as_node(graph, condition), as_reals(graph, a), as_reals(graph, b))
    return IntegerWhere()(as_truths(graph, condition), as_node(graph, a), as_node(graph, b))


def where(condition: Any, a: Any, b: Any) -> Any:
    """`a` where the condition is not zero and `b` elsewhere, broadcasting; on nodes or arrays.

    The result is real, unless it chooses among integer or boolean nodes that are not constants.
    """
    if not any(isinstance(operand, Node) for operand in (condition, a, b)):
        return Where()(condition, a, b)
    graph = graph_of(condition, a, b)
    if counts(a, b):
        return choose(condition, a, b)
    return choose(condition, as_reals(graph, a), as_reals(graph, b))
