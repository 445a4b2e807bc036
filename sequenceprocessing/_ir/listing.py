"""Nodes as text, as Graphviz DOT, and with their times."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .node import BUNDLE, PORT, Node, kind_of, number_of


def _what(node: Node) -> str:
    if node.function is not None:
        return repr(node.function)
    if kind_of(node) == PORT:
        return f"output {number_of(node)}"
    if node.value is not None and node.value.size == 1:
        return f"constant {node.value.item():g}"
    return kind_of(node) if node.name is None else f"{kind_of(node)} {node.name!r}"


def _shape(node: Node) -> str:
    return "" if kind_of(node) == BUNDLE else str(node.shape)


def listing(nodes: Sequence[Node]) -> list[str]:
    """A line for each node: its number, its shape and where it comes from."""
    number = {node: f"%{i}" for i, node in enumerate(nodes)}
    shapes = [_shape(node) for node in nodes]
    left = len(f"%{len(nodes)}")
    middle = max(map(len, shapes), default=0)
    return [
        f"  {number[node]:<{left}} {shape:<{middle}}  "
        + " ".join([_what(node), *(number[operand] for operand in node.inputs)])
        for node, shape in zip(nodes, shapes)
    ]


def _quoted(*lines: str) -> str:
    def escaped(line: str) -> str:
        return line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")

    return '"' + "\\n".join(escaped(line) for line in "\n".join(lines).splitlines()) + '"'


def dot(nodes: Sequence[Node], outputs: Iterable[Node] = ()) -> str:
    number = {node: f"n{i}" for i, node in enumerate(nodes)}
    marked = set(outputs)
    lines = ["digraph {"]
    for node in nodes:
        form = ("box" if node.function else "ellipse") + (
            ", peripheries=2" if node in marked else ""
        )
        lines.append(
            f"  {number[node]} [label={_quoted(_what(node), _shape(node))}, shape={form}];"
        )
        lines += [f"  {number[operand]} -> {number[node]};" for operand in node.inputs]
    return "\n".join([*lines, "}", ""])


class Timing(NamedTuple):
    """The seconds that one operation takes in a run."""

    operation: str
    shape: tuple[object, ...]
    forward: float
    backward: float


class Profile(list[Timing]):
    """A Timing for each operation, in the order that they run. It prints slowest first."""

    def __str__(self) -> str:
        total = sum(row.forward + row.backward for row in self) or 1.0
        lines = [" share  forward µs  backward µs  operation"]
        for name, shape, forward, backward in sorted(
            self, key=lambda row: -row.forward - row.backward
        ):
            lines.append(
                f"{(forward + backward) / total:6.1%}  {forward * 1e6:10.1f}  "
                f"{backward * 1e6:11.1f}  {name} {shape}"
            )
        return "\n".join(lines)
