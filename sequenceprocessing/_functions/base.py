"""Function, which users may subclass, and the bases of the built-in functions."""

from __future__ import annotations

import inspect
import itertools
import math
from collections.abc import Sequence
from typing import Any, Callable, ClassVar, NamedTuple, overload

import numpy as np

from .._bridge import UNKNOWN, Dims, Handle, PythonHandle, constant
from .._bridge.arguments import as_flag, as_integer
from .._bridge.arrays import (
    BOOL,
    CLEAN,
    FLOAT32,
    FLOAT64,
    INT64,
    Array,
    as_array,
    as_numbers,
    as_shaped,
)
from .._ir.node import CONSTANT, Node, kind_of, new_constant, new_edge, owned

# What an input may hold.
REAL = "real"
INTEGER = "integer"
ANY = "any"

MAX_RANK = constant("MAX_RANK")
PER_ROW_HINT = (
    "RemoveBias() flattens its input to one row; for a batch, use RemoveBias(per_row=True)"
)
MAX_OPERANDS = constant("MAX_OPERANDS")


class Packing(NamedTuple):
    """How a function wants one of its inputs packed."""

    input: int
    transpose: bool
    bias_row: bool = False


class Function:
    """A differentiable function. Call it on arrays for a result, or on nodes to add an edge.

    Subclass it to write one in Python:

        class Cube(sp.Function):
            def calculate(self, x):
                return x**3

            def gradient(self, x, backward):
                return 3 * x**2 * backward

    With several inputs, the methods are `calculate(a, b)`, `output_shape(a_shape, b_shape)` and
    `gradient(a, b, backward)`, which returns a tuple with an array, or None, for each input.
    """

    def calculate(self, x: Any, out: Array | None = None) -> Any:
        """The function's value."""
        raise NotImplementedError(f"{type(self).__name__} must define calculate(x)")

    def gradient(self, x: Any, backward: Any, value: Any = None) -> Any:
        """The true gradient at the input `x`. Passing the output as `value` saves work."""
        raise NotImplementedError(f"{type(self).__name__} must define gradient(x, backward)")

    def derivative(self, value: Any, backward: Any) -> Array:
        """Java's formula. Its first argument is the function's output."""
        raise NoDerivativeError(
            f"{type(self).__name__} has no derivative from its output; use gradient(x, backward)"
        )

    def output_shape(self, shape: tuple[int, ...], *others: tuple[int, ...]) -> Sequence[int]:
        """The shape of the result, for inputs of these. By default it is that of the first."""
        return shape

    @overload
    def __call__(self, x: Node, /, *others: Any) -> Node: ...
    @overload
    def __call__(self, /, *inputs: Any, **options: Any) -> Any: ...
    def __call__(self, /, *inputs: Any, **options: Any) -> Any:
        for operand in inputs:
            if isinstance(operand, Node):
                return self.add_edge(inputs, **options)
        if isinstance(self, Native) or len(inputs) != 1 or options.keys() - {"out"}:
            return self.calculate(*inputs, **options)
        # A function written in Python gets the intake that the built-in ones have.
        x = as_array(inputs[0], "x")
        out = options.get("out")
        y = self.calculate(x)
        if out is not None:
            _is_direct(out, x, np.shape(y))
            out[...] = y
        return y if out is None else out

    def add_edge(self, nodes: Sequence[Any], is_biased: bool = False) -> Any:
        """Applies the function to a list of nodes, and returns the new node.

        Arrays among them become constants. A function of several outputs returns a tuple.
        """
        is_biased = as_flag(is_biased, "is_biased")
        outputs = self._connect(nodes)
        if is_biased:
            outputs[0] = AppendBias()(outputs[0])
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _connect(self, operands: Sequence[Any]) -> list[Node]:
        name = type(self).__name__
        if not isinstance(operands, (list, tuple)):
            raise TypeError(f"{name}: expected a list of nodes, got {type(operands).__name__}")
        graph = next((operand.graph for operand in operands if isinstance(operand, Node)), None)
        if graph is None:
            raise TypeError(f"{name}: expected at least one node")
        nodes = []
        for position, operand in enumerate(operands):
            dtype = {REAL: graph.dtype, INTEGER: INT64, ANY: None}[self._accepts(position)]
            if not isinstance(operand, Node):
                operand = new_constant(graph, operand, f"{name}'s input {position}", dtype)
            elif kind_of(operand) == CONSTANT and dtype is graph.dtype and operand.dtype != dtype:
                operand = new_constant(graph, owned(graph, operand, name).value, name, dtype)
            nodes.append(owned(graph, operand, name))
        handle = self._native()
        if isinstance(handle, PythonHandle) and any(node.dtype == BOOL for node in nodes):
            raise TypeError(f"{name}: a Python function takes no booleans; convert with astype")
        try:
            return new_edge(graph, self, handle, nodes, self._gives_truths(nodes))
        except ValueError as error:
            if any(map(is_flattened, nodes)):
                raise ValueError(f"{error}. {PER_ROW_HINT}") from None
            raise

    def _accepts(self, position: int) -> str:
        return REAL if position == 0 or isinstance(self, Native) else ANY

    def _gives_truths(self, inputs: Sequence[Node]) -> bool:
        """Whether its integer results, from these inputs, are booleans."""
        return False

    def _native(self) -> Handle:
        has_derivative = type(self).derivative not in (Function.derivative, Unary.derivative)
        java_slope = self.derivative if has_derivative else None
        return PythonHandle(
            type(self).__name__,
            _arity(self.calculate),
            self._output_dims,
            self.calculate,
            self.gradient,
            java_slope,
        )

    def _output_dims(self, inputs: list[Dims]) -> Dims:
        """Runs `output_shape` on symbols, by trying two numbers for each of them."""
        symbols = list(dict.fromkeys(size for dims in inputs for size in dims if size < 0))

        def ask(values: Sequence[int]) -> Dims:
            chosen = dict(zip(symbols, values))
            shapes = [tuple(chosen.get(size, size) for size in dims) for dims in inputs]
            name = f"{type(self).__name__}.output_shape"
            return tuple(as_integer(size, name, 0) for size in self.output_shape(*shapes))

        if not symbols:
            return ask([])
        trials = [_stand_ins(len(symbols), trial) for trial in range(2)]
        known = dict(zip(zip(*trials), symbols))
        return tuple(a if a == b else known.get((a, b), UNKNOWN) for a, b in zip(*map(ask, trials)))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _stand_ins(count: int, trial: int) -> list[int]:
    """Sizes to try for symbols: highly divisible, and unrelated to one another."""
    primes = (
        n for n in itertools.count(101, 50) if all(n % d for d in range(2, math.isqrt(n) + 1))
    )
    return [5040 * prime for prime in itertools.islice(primes, trial, 2 * count, 2)]


def _arity(calculate: Callable[..., object]) -> tuple[int, int]:
    """The least and the most inputs of a Python function. An argument with a default is none."""
    parameters = inspect.signature(calculate).parameters.values()
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    least = max(sum(p.kind in positional and p.default is p.empty for p in parameters), 1)
    return least, MAX_OPERANDS if any(p.kind == p.VAR_POSITIONAL for p in parameters) else least


class NoDerivativeError(ValueError, NotImplementedError):
    """The output of this function does not determine its slope."""


class Native(Function):
    """A built-in function. Its settings are attributes, fixed once it is made."""

    # C's sp_create_<constructor> makes it, by default from the settings in order.
    _constructor: ClassVar[str]
    _quiet_settings: ClassVar[tuple[tuple[str, object], ...]] = ()  # defaults that repr leaves out
    _pointwise: ClassVar[bool] = False
    _stateful: ClassVar[bool] = False
    _handle: Handle
    _settings: tuple[str, ...]

    def __init__(self, **settings: Any) -> None:
        self.__dict__.update(settings, _settings=tuple(settings))
        self.__dict__["_handle"] = self._create()

    def _create(self) -> Handle:
        return Handle(self._constructor, *(getattr(self, name) for name in self._settings))

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.__dict__.get("_settings", ()) and not isinstance(
            getattr(type(self), name, None), property
        ):
            raise AttributeError(f"{type(self).__name__}.{name} is fixed; make a new function")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_handle"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__dict__["_handle"] = self._create()

    def __repr__(self) -> str:
        settings = ", ".join(
            f"{name}={value!r}"
            for name, value in settings_of(self).items()
            if (name, value) not in self._quiet_settings
        )
        return f"{type(self).__name__}({settings})"

    def _overridden(self) -> bool:
        """Whether a subclass has replaced the mathematics, making this a Python function."""
        kind = type(self)
        return not kind.calculate.__module__ == kind.gradient.__module__ == __name__

    def _native(self) -> Handle:
        return super()._native() if self._overridden() else self._handle

    def _key(self) -> object:
        """Equal for functions that give equal results, or None: never merge or fold it."""
        return None if self._stateful or self._overridden() else (type(self), repr(self))

    def _flattens(self, node: Node) -> bool:
        return False

    def _packs(self, inputs: Sequence[Node], gradient: bool) -> list[Packing]:
        return []


def is_flattened(node: Node) -> bool:
    """Whether RemoveBias() made this one row from a batch: a likely cause of a shape error."""
    return isinstance(node.function, Native) and node.function._flattens(node)


class Unary(Native):
    """A built-in function of one input."""

    _has_derivative: ClassVar[bool] = True

    def calculate(self, x: Any, out: Array | None = None) -> Array:
        if out is None and (y := self._handle.calculate_clean(x)) is not None:
            return y
        x = as_array(x, "x")
        shape = _all_axes(x.shape, self._handle.layout((x.dtype, _batched(x.shape)))[1])
        if out is None:
            out = np.empty(shape, x.dtype)
        elif not _is_direct(out, x, shape):
            out[...] = Unary.calculate(self, x)
            return out
        self._handle.calculate_one(_fewer_axes(x), out)
        return out

    def gradient(self, x: Any, backward: Any, value: Any = None) -> Array:
        x = as_array(x, "x")
        shape = tuple(Unary.output_shape(self, x.shape))
        backward = _fewer_axes(as_shaped(backward, "backward", x.dtype, shape))
        if value is not None:
            value = _fewer_axes(as_shaped(value, "value", x.dtype, shape))
        return self._handle.gradient([_fewer_axes(x)], [backward], value)[0].reshape(x.shape)

    def derivative(self, value: Any, backward: Any) -> Array:
        if not self._has_derivative:
            return super().derivative(value, backward)
        y = as_array(value, "value")
        g = as_shaped(backward, "backward", y.dtype, y.shape)
        result = self._handle.derivative(_fewer_axes(y), _fewer_axes(g))
        return result.reshape(_all_axes(y.shape, result.shape))

    def output_shape(self, shape: tuple[int, ...], *others: tuple[int, ...]) -> Sequence[int]:
        dims = tuple(as_integer(size, "shape", 0) for size in shape)
        return _all_axes(dims, self._handle.layout((FLOAT32, _batched(dims)))[1])


def _is_direct(out: object, x: Array, shape: Dims) -> bool:
    """Refuses a bad `out`, and says whether a kernel can write straight into a good one."""
    if not isinstance(out, np.ndarray) or out.dtype.newbyteorder("=") != x.dtype:
        found = getattr(out, "dtype", type(out).__name__)
        raise TypeError(f"out: expected a {x.dtype} array, got {found}")
    if out.shape != shape:
        raise ValueError(f"out: expected shape {shape}, got {out.shape}")
    repeats = out.size and any(n > 1 and not step for n, step in zip(shape, out.strides))
    if repeats or not out.flags.writeable:
        raise ValueError("out: expected a writeable array whose cells are distinct")
    clean = out.dtype == x.dtype and out.flags.num & CLEAN == CLEAN
    return bool(clean) and not np.may_share_memory(x, out)


def _batched(shape: Dims) -> Dims:
    """NumPy holds more axes than a tensor does, so those before the last two count as one."""
    return shape if len(shape) <= MAX_RANK else (int(np.prod(shape[:-2])), *shape[-2:])


def _fewer_axes(array: Array) -> Array:
    return array.reshape(_batched(array.shape))


def _all_axes(given: Dims, result: Dims) -> Dims:
    return given[:-2] + result[1:] if len(given) > MAX_RANK and len(result) == 3 else result


class Nary(Native):
    """A built-in function of any number of inputs and outputs.

    On arrays, `f.calculate(a, b)` gives its value and `f.gradient(a, b, backward)` a tuple with the
    gradient of each input.
    """

    def calculate(self, *inputs: Any, out: Array | None = None) -> Any:
        if out is not None:
            raise TypeError(f"{type(self).__name__} takes no `out`")
        outputs = self._handle.calculate(self._arrays(inputs))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def gradient(self, *arguments: Any, backward: Any = None) -> Any:
        inputs = arguments
        if backward is None and arguments:
            inputs = arguments[:-1]
            backward = arguments[-1]
        arrays = self._arrays(inputs)
        several = len(self._handle.infer([(a.dtype, a.shape) for a in arrays])[0]) > 1
        gradients = self._handle.gradient(arrays, backward if several else [backward])
        return gradients[0] if len(gradients) == 1 else tuple(gradients)

    def _arrays(self, inputs: Sequence[object]) -> list[Array]:
        """The real inputs share one precision: float32 if all but Python's scalars have it."""
        names = [f"{type(self).__name__}'s input {position}" for position in range(len(inputs))]
        arrays = [as_numbers(given, name) for given, name in zip(inputs, names)]
        whole = [
            self._accepts(i) == INTEGER or (self._accepts(i) == ANY and array.dtype.kind != "f")
            for i, array in enumerate(arrays)
        ]
        precisions = {
            array.dtype.newbyteorder("=")
            for given, array, integral in zip(inputs, arrays, whole)
            if not integral and type(given) not in (int, float)
        }
        real = FLOAT32 if precisions == {FLOAT32} else FLOAT64
        return [
            as_array(a, name, INT64 if integral else real)
            for a, name, integral in zip(arrays, names, whole)
        ]


class Plain(Unary):
    """A function of one input, with no settings."""

    def __new__(cls, *arguments: object, **options: object) -> Any:
        if (arguments or options) and cls.__init__ is Plain.__init__:
            raise TypeError(f"{cls.__name__} has no settings; apply it as {cls.__name__}()(x)")
        return super().__new__(cls)

    def __init__(self) -> None:
        super().__init__()


class AppendBias(Plain):
    """Appends a 1 to each row: what `is_biased` does."""

    _constructor = "append_bias"
    _has_derivative = False


def is_pointwise(function: object) -> bool:
    """Whether it is a built-in function of one cell, which can run inside another."""
    return isinstance(function, Native) and function._pointwise and function._key() is not None


def handle_of(function: Function) -> Handle:
    """What runs it."""
    return function._native()


def identity_of(function: object) -> object:
    """Equal for functions that give equal results, or None: never merge or fold it."""
    return function._key() if isinstance(function, Native) else None


def settings_of(function: Function) -> dict[str, Any]:
    """The arguments of its constructor, if it is built in."""
    return {name: getattr(function, name) for name in getattr(function, "_settings", ())}


def with_settings(function: Function, **changes: Any) -> Any:
    """A built-in function like this one, with some settings changed."""
    return type(function)(**{**settings_of(function), **changes})


def packs_of(function: object, inputs: Sequence[Node], gradient: bool) -> list[Packing]:
    """The packed weights that may follow its inputs."""
    return function._packs(inputs, gradient) if isinstance(function, Native) else []


def pointwise_classes() -> tuple[type, ...]:
    """Every built-in function of one cell."""
    found: list[type[Native]] = [Native]
    for kind in found:
        found += kind.__subclasses__()
    return tuple(kind for kind in found if kind._pointwise)
