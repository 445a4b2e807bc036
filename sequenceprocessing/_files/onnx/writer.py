"""ONNX graphs, written as expressions. This is the only user of the `onnx` package."""

from __future__ import annotations

import itertools
from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any, Callable

import numpy as np

from ..._bridge.arrays import BOOL, FLOAT32, INT64, Array, DType
from ..._extras import require
from ..._ir.sizes import Size
from ..._version import __version__
from ..replacing import Path, replacing

OPSET = 18
IR_VERSION = 8
MOST_BYTES = 2**31 - 2**24  # of tensors, since a protocol buffer must stay under 2 GiB
SMALL = 64  # cells, up to which equal constants are written once

# Other operators give the dtype of their first input.
_RESULTS = {
    **dict.fromkeys(("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"), BOOL),
    **dict.fromkeys(("ArgMax", "ArgMin", "NonZero", "Shape", "Size"), INT64),
}
# ONNX Runtime has these in float32 alone, so a float64 graph drops to that for them.
_SINGLE = {"AveragePool", "Conv", "Erf", "GRU", "LSTM", "RNN"}


def _operator(kind: str, reflected: bool = False) -> Callable[[Value, Any], Value]:
    def apply(self: Value, other: Any) -> Value:
        a = other if reflected else self
        b = self if reflected else other
        return self.writer.op(kind, a, b)

    return apply


class Value:
    """A tensor of the ONNX graph. Numbers and arrays beside it take its dtype.

    Those that stand for nodes have `dims`, where an open size is negative. Constants have `cells`.
    """

    __array_ufunc__ = None  # so that an array on the left leaves the operator to this class

    def __init__(self, writer: Writer, name: str, dtype: DType, cells: Array | None = None) -> None:
        self.writer = writer
        self.name = name
        self.dtype = dtype
        self.cells = cells
        self.dims: tuple[int, ...] | None = None if cells is None else cells.shape

    __add__ = _operator("Add")
    __radd__ = _operator("Add", reflected=True)
    __sub__ = _operator("Sub")
    __rsub__ = _operator("Sub", reflected=True)
    __mul__ = _operator("Mul")
    __rmul__ = _operator("Mul", reflected=True)
    __truediv__ = _operator("Div")
    __floordiv__ = _operator("Div")  # of integers that are not negative
    __matmul__ = _operator("MatMul")
    __gt__ = _operator("Greater")
    __ge__ = _operator("GreaterOrEqual")
    __lt__ = _operator("Less")
    __le__ = _operator("LessOrEqual")
    __and__ = _operator("And")
    __or__ = _operator("Or")
    equals = _operator("Equal")

    def __neg__(self) -> Value:
        return self.op("Neg")

    def __invert__(self) -> Value:
        return self.op("Not")

    def op(self, kind: str, *others: Any, **attributes: Any) -> Value:
        return self.writer.op(kind, self, *others, **attributes)

    @property
    def rank(self) -> int:
        assert self.dims is not None
        return len(self.dims)

    def size(self, axis: int) -> Any:
        """An int if it is known, and otherwise a scalar Value."""
        if self.dims is not None and self.dims[axis] >= 0:
            return self.dims[axis]
        return self.op("Shape").take(axis)

    def astype(self, dtype: DType) -> Value:
        return self if dtype == self.dtype else self.writer.cast(self, dtype)

    def like(self, cells: Any) -> Value:
        return self.writer.value(cells, self.dtype)

    def reshape(self, *sizes: Any) -> Value:
        return self.op("Reshape", self.writer.vector(sizes), allowzero=1)

    def expand(self, *sizes: Any) -> Value:
        return self.op("Expand", self.writer.vector(sizes))

    def unsqueeze(self, *axes: int) -> Value:
        return self.op("Unsqueeze", ints(self, axes)) if axes else self

    def transpose(self, *order: int) -> Value:
        """A weight is turned now, so that tools which quantise see a MatMul by a constant."""
        if list(order) == sorted(order):
            return self
        if self.cells is not None:
            name = f"{self.name}/axes {''.join(map(str, order))}"
            return Value(self.writer, name, self.dtype, self.cells.transpose(order))
        return self.op("Transpose", perm=order)

    def take(self, indices: Any, axis: int = 0) -> Value:
        return self.op("Gather", ints(self, indices), axis=axis)

    def cut(self, start: Any, stop: Any, axis: int = -1, step: int = 1) -> Value:
        return self.op("Slice", *(self.writer.vector([n]) for n in (start, stop, axis, step)))

    def reduce(self, kind: str, *axes: int, keep: bool = False) -> Value:
        """`kind` is "Sum", "Mean", "Max", "Min" or "Prod". With no axes, it reduces them all."""
        return self.op(f"Reduce{kind}", *([ints(self, axes)] if axes else []), keepdims=int(keep))


def ints(beside: Value, cells: Any) -> Value:
    return beside.writer.value(cells, INT64)


def where(condition: Value, a: Any, b: Any) -> Value:
    chosen = a if isinstance(a, Value) else b
    operands = [condition, chosen.like(a), chosen.like(b)]
    return condition.writer.node("Where", operands, [chosen.dtype])[0]


def concat(parts: Sequence[Value], axis: int) -> Value:
    writer = parts[0].writer
    known = [part.cells for part in parts if part.cells is not None]
    if len(known) == len(parts):
        return writer.value(np.concatenate(known, axis), parts[0].dtype)
    return writer.op("Concat", *parts, axis=axis)


class Writer:
    """Collects a model. It writes an operator once for the same inputs, and no unused constant."""

    def __init__(self) -> None:
        self._onnx = require("onnx", "onnx")
        self._numbers = itertools.count()
        self._inputs: list[Any] = []
        self._nodes: list[Any] = []
        self._written: ChainMap[object, list[Value]] = ChainMap()  # a map for each open loop
        self._small: dict[object, Value] = {}
        self._tensors: dict[str, Array] = {}

    def _fresh(self, kind: str, dtype: DType, cells: Array | None = None) -> Value:
        return Value(self, f"/{kind}/{next(self._numbers)}", dtype, cells)

    def _code(self, dtype: DType) -> int:
        return int(self._onnx.helper.np_dtype_to_tensor_dtype(dtype))

    def _declared(self, name: str, dtype: DType, shape: Sequence[Size] | None = None) -> Any:
        return self._onnx.helper.make_tensor_value_info(name, self._code(dtype), shape)

    def input(
        self, name: str, dtype: DType, shape: Sequence[Size], default: Array | None = None
    ) -> Value:
        self._inputs.append(self._declared(name, dtype, shape))
        if default is not None:
            self._tensors[name] = default
        return Value(self, name, dtype)

    def value(self, given: Any, dtype: DType) -> Value:
        """`given` if it is a Value, and otherwise a constant."""
        if isinstance(given, Value):
            return given
        cells = np.asarray(given, dtype)
        constant = self._fresh("constant", dtype, cells)
        if cells.size > SMALL:
            return constant
        return self._small.setdefault((dtype, cells.shape, cells.tobytes()), constant)

    def vector(self, sizes: Sequence[Any]) -> Value:
        """Of ints and scalar Values."""
        parts = [n.unsqueeze(0) if isinstance(n, Value) else self.value([n], INT64) for n in sizes]
        return concat(parts, 0) if parts else self.value([], INT64)

    def arange(self, stop: Any) -> Value:
        return self.op("Range", self.value(0, INT64), stop, 1)

    def cast(self, x: Value, dtype: DType) -> Value:
        return self.node("Cast", [x], [dtype], to=self._code(dtype))[0]

    def op(self, kind: str, *operands: Any, **attributes: Any) -> Value:
        """An operator of one output."""
        dtype = next(x.dtype for x in operands if isinstance(x, Value))
        inputs = [self.value(x, dtype) for x in operands]
        return self.node(kind, inputs, [_RESULTS.get(kind, dtype)], **attributes)[0]

    def node(
        self, kind: str, inputs: Sequence[Value | None], dtypes: Sequence[DType], **attributes: Any
    ) -> list[Value]:
        """An operator with an output for each of `dtypes`. None leaves out an optional input."""
        if kind in _SINGLE and dtypes[0] != FLOAT32:
            narrow = [x.astype(FLOAT32) if x and x.dtype.kind == "f" else x for x in inputs]
            results = self.node(kind, narrow, [FLOAT32] * len(dtypes), **attributes)
            return [y.astype(dtype) for y, dtype in zip(results, dtypes)]
        names = [self._used(x) if x else "" for x in inputs]
        key = kind, *names, repr(attributes)
        if key not in self._written:
            self._written[key] = [self._fresh(kind, dtype) for dtype in dtypes]
            outputs = [y.name for y in self._written[key]]
            make = self._onnx.helper.make_node
            self._nodes.append(make(kind, names, outputs, outputs[0], **attributes))
        return self._written[key]

    def _used(self, x: Value) -> str:
        if x.cells is not None:
            self._tensors[x.name] = x.cells
        return x.name

    def loop(
        self,
        count: Value,
        carries: Sequence[Value],
        body: Callable[[Value, list[Value]], list[Value]],
    ) -> list[Value]:
        """`body(i, carries)` gives the next carries and then some values, which are stacked."""
        outer = self._nodes
        self._nodes = []
        self._written = self._written.new_child()
        step = self._fresh("step", INT64)
        going = self._fresh("going", BOOL)
        inner = [self._fresh("carry", carry.dtype) for carry in carries]
        results = body(step, inner)
        outputs = [self._named(f"{step.name}/{i}", y) for i, y in enumerate([going, *results])]
        inputs = [self._declared(x.name, x.dtype, ()) for x in (step, going)]
        inputs += [self._declared(x.name, x.dtype) for x in inner]
        graph = self._onnx.helper.make_graph(self._nodes, step.name, inputs, outputs)
        self._nodes = outer
        self._written = self._written.parents
        operands = [count, self.value(True, BOOL), *carries]
        return self.node("Loop", operands, [y.dtype for y in results], body=graph)

    def _named(self, name: str, y: Value, shape: Sequence[Size] | None = None) -> Any:
        self._nodes.append(self._onnx.helper.make_node("Identity", [self._used(y)], [name]))
        return self._declared(name, y.dtype, shape)

    def save(
        self,
        path: Path,
        outputs: Mapping[str, tuple[Value, Sequence[Size]]],
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        """Writes the model, with a value and a shape for each output's name."""
        helper = self._onnx.helper
        results = [self._named(name, *output) for name, output in outputs.items()]
        if (size := sum(cells.nbytes for cells in self._tensors.values())) > MOST_BYTES:
            raise ValueError(f"an ONNX file holds under 2 GiB, but the weights take {size:,} bytes")
        model = helper.make_model(
            helper.make_graph(self._nodes, "sequenceprocessing", self._inputs, results),
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="sequenceprocessing",
            producer_version=__version__,
        )
        helper.set_model_props(model, dict(metadata or {}))
        for name, cells in self._tensors.items():
            model.graph.initializer.append(self._onnx.numpy_helper.from_array(cells, name))
        with replacing(path) as file:
            file.write(model.SerializeToString())
