"""What NumPy's own functions do when they are given a node."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Callable

import numpy as np

from ..._ir.node import Node
from ..base import Function
from ..elementwise.activations import Logarithm, Tanh
from ..elementwise.elementary import Cos, Exp, Log1p, Sin
from ..starlang import SquareRoot
from . import promotion, reductions, shapes
from .promotion import arithmetic, compare, logic, logic_of_truths


def _of_reals(function: Function) -> Callable[[Node], Node]:
    return lambda x: function(promotion.as_reals(x.graph, x))


def _any(a: Node, axis: Any = None, *, keepdims: bool = False) -> Node:
    return reductions.reduce("sum", a.astype(bool), axis, keepdims=keepdims).astype(bool)


def _all(a: Node, axis: Any = None, *, keepdims: bool = False) -> Node:
    return ~_any(compare("==", a, 0), axis, keepdims=keepdims)


SUPPORTED: dict[object, Callable[..., Any]] = {
    np.exp: _of_reals(Exp()),
    np.log: _of_reals(Logarithm()),
    np.log1p: _of_reals(Log1p()),
    np.sqrt: _of_reals(SquareRoot(-0.0)),  # adding -0, unlike 0, changes no number
    np.sin: _of_reals(Sin()),
    np.cos: _of_reals(Cos()),
    np.tanh: _of_reals(Tanh()),
    np.absolute: promotion.absolute,
    np.negative: promotion.negate,
    np.square: lambda x: x**2,
    np.add: partial(arithmetic, "+"),
    np.subtract: partial(arithmetic, "-"),
    np.multiply: partial(arithmetic, "*"),
    np.floor_divide: partial(arithmetic, "//"),
    np.remainder: partial(arithmetic, "%"),
    np.maximum: partial(promotion.extreme, "maximum"),
    np.minimum: partial(promotion.extreme, "minimum"),
    np.divide: promotion.divide,
    np.power: promotion.power,
    np.matmul: shapes.matmul,
    np.clip: promotion.clip,
    np.where: promotion.choose,
    np.equal: partial(compare, "=="),
    np.not_equal: partial(compare, "!="),
    np.greater_equal: partial(compare, ">="),
    np.less_equal: lambda a, b: compare(">=", b, a),
    # NumPy sends `array > node` here too, so these must give what the operators give.
    np.greater: promotion.exceeds,
    np.less: lambda a, b: promotion.exceeds(b, a),
    np.bitwise_and: partial(logic, "&"),
    np.bitwise_or: partial(logic, "|"),
    np.bitwise_xor: partial(logic, "^"),
    np.invert: promotion.invert,
    np.logical_and: partial(logic_of_truths, "&"),
    np.logical_or: partial(logic_of_truths, "|"),
    np.logical_xor: partial(logic_of_truths, "^"),
    np.logical_not: lambda x: compare("==", x, 0),
    np.sum: partial(reductions.reduce, "sum"),
    np.mean: partial(reductions.reduce, "avg"),
    np.max: partial(reductions.reduce, "max"),
    np.amax: partial(reductions.reduce, "max"),
    np.min: partial(reductions.reduce, "min"),
    np.amin: partial(reductions.reduce, "min"),
    np.any: _any,
    np.all: _all,
    np.argmax: partial(reductions.locate, False),
    np.argmin: partial(reductions.locate, True),
    np.cumsum: reductions.cumsum,
    np.concatenate: shapes.concatenate,
    np.stack: shapes.stack,
    np.split: shapes.split,
    np.take_along_axis: shapes.take_along_axis,
    np.expand_dims: shapes.expand_dims,
    np.squeeze: shapes.squeeze,
    np.swapaxes: shapes.swapaxes,
    np.transpose: lambda a, axes=None: a.transpose(() if axes is None else axes),
    np.reshape: lambda a, shape: a.reshape(shape),
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
}


def apply(function: Any, method: str, arguments: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """`method` is "__call__", or a ufunc's own, such as "reduce"."""
    module = getattr(function, "__module__", None) or "numpy"
    name = f"{module}.{function.__name__}" + ("" if method == "__call__" else f".{method}")
    if function not in SUPPORTED or method != "__call__":
        raise TypeError(f"{name} does not work on nodes; write it as an sp.Function")
    if "out" in options:
        raise TypeError(f"{name}: a node cannot be written into an array, by `out` or by +=")
    try:
        inspect.signature(SUPPORTED[function]).bind(*arguments, **options)
    except TypeError as error:
        raise TypeError(f"{name}, on nodes: {error}") from None
    return SUPPORTED[function](*arguments, **options)
