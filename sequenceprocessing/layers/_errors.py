"""Makes a layer's errors speak of the layer and its arguments, and not of the functions inside."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Mapping
from typing import Any, Callable, TypeVar, cast

from .._functions.base import PER_ROW_HINT, is_flattened
from .._ir.node import Node, assume_size, kind_of

Method = TypeVar("Method", bound=Callable[..., Any])

# What C adds to a shape rule's complaint: every operand's shape, with no names.
_NATIVE_SHAPES = re.compile(r"; got (\([\d?, ]*\)(, )?)+(\.\.\.)?")
_OPEN_SIZE = re.compile(r"\?(?=[,)])")


def _described(name: str, node: Node) -> str:
    source = f" ({kind_of(node)} {node.name!r})" if node.name else ""
    dtype = "" if node.dtype.kind == "f" else f"{node.dtype} "
    return f"{name}{source} of {dtype}shape {node.shape}"


def _check_widths(widths: Mapping[str, int], nodes: Mapping[str, Node]) -> None:
    for name, node in nodes.items():
        if name not in widths:
            continue
        if node.ndim and not isinstance(node.shape[-1], int):
            assume_size(node, -1, widths[name])
        elif node.shape[-1:] != (widths[name],):
            hint = f". {PER_ROW_HINT}" if is_flattened(node) else ""
            raise ValueError(f"expected {name} to have a last axis of {widths[name]}{hint}")


def explained(method: Method) -> Method:
    """Checks the nodes that a layer's method gets against the layer's `_widths`, by their names.

    Whatever is then refused, the error names the layer, and each node with its named sizes.
    """
    signature = inspect.signature(method)

    @functools.wraps(method)
    def checked(layer: Any, *arguments: Any, **options: Any) -> Any:
        given = signature.bind_partial(layer, *arguments, **options).arguments
        nodes = {name: value for name, value in given.items() if isinstance(value, Node)}
        try:
            _check_widths(layer._widths, nodes)
            return method(layer, *arguments, **options)
        except (ValueError, TypeError) as error:
            if hasattr(error, "layer"):  # a layer inside this one has explained it
                raise
            complaint = _OPEN_SIZE.sub("None", _NATIVE_SHAPES.sub("", str(error)))
            message = f"{type(layer).__name__} {layer.name!r}: {complaint}"
            if nodes:
                message += f"; given {', '.join(map(_described, nodes, nodes.values()))}"
            error.args = (message,)
            vars(error)["layer"] = layer.name
            raise

    return cast(Method, checked)
