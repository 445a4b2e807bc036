"""Native Functions, and Python functions dressed as native ones."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any, Callable

import numpy as np

from . import calls
from .arrays import Array, as_shaped
from .core import (
    Dims,
    Spec,
    check,
    checked,
    ffi,
    lib,
    new_shapes,
    pending,
    pointers,
    read_shape,
)


class Handle:
    """Owns one native Function, and keeps alive those that it borrows."""

    __slots__ = ("_borrowed", "_layouts", "arguments", "calculate_clean", "constructor", "pointer")

    def __init__(self, kind: str, *arguments: object) -> None:
        """Calls sp_create_<kind>, or the older create_<kind>.

        Lists and dicts become arrays and structs, and Handles pointers.
        """
        self._borrowed: list[Any] = []
        newer = f"sp_create_{kind}"
        # The call that would make it again, which is what a saved program holds.
        self.constructor = newer if hasattr(lib, newer) else f"create_{kind}"
        self.arguments = arguments
        created = checked(getattr(lib, self.constructor)(*map(self._convert, arguments)))
        self.pointer = ffi.gc(ffi.cast("Function*", created), lib.free_function)
        owner = (self.pointer, self._borrowed)
        # The result of one clean array, or None if it needs more care.
        self.calculate_clean = calls.bind_calculate(calls.address_of(self.pointer), owner)
        self._layouts: dict[Spec, tuple[Any, Dims]] = {}

    def _convert(self, argument: object) -> Any:
        if isinstance(argument, Handle):
            self._borrowed.append(argument)
            return argument.pointer
        if isinstance(argument, (list, tuple)):
            return [self._convert(item) for item in argument]
        if isinstance(argument, dict):
            return {key: self._convert(item) for key, item in argument.items()}
        if isinstance(argument, np.ndarray):
            return ffi.from_buffer("bool[]" if argument.dtype == bool else "double[]", argument)
        return ffi.NULL if argument is None else argument

    def set_turn(self, turn: bool) -> None:
        lib.set_turn(ffi.cast("Switch_ptr", self.pointer), turn)
        self.arguments = (turn,)

    def infer(self, inputs: Sequence[Spec]) -> tuple[list[Spec], list[int]]:
        """The outputs' shapes, and the sizes that the rule assumed equal, two by two."""
        count = len(inputs)
        total = count + lib.function_output_count(self.pointer)
        shapes = new_shapes(inputs, total)
        room = 4 * lib.MAX_RANK * count
        assumed = ffi.new("int64_t[]", room)
        signature = ffi.new("Signature*", [count, shapes, False, shapes + count])
        signature.assumed, signature.assumed_capacity = assumed, room
        check(lib.infer_signature(self.pointer, signature))
        outputs = [read_shape(shapes[i]) for i in range(count, total)]
        return outputs, ffi.unpack(assumed, signature.assumed_count)

    def layout(self, spec: Spec) -> tuple[Any, Dims]:
        """For a function of one input: both C shapes, and the output's sizes."""
        found = self._layouts.get(spec)
        if found is None:
            if len(self._layouts) >= 256:
                self._layouts.clear()
            output = self.infer([spec])[0][0]
            found = self._layouts[spec] = new_shapes([spec, output]), output[1]
        return found

    def calculate_one(self, x: Array, out: Array) -> None:
        """`out` is clean, does not overlap `x`, and has the result's size."""
        check(
            lib.calculate_one(self.pointer, self.layout((x.dtype, x.shape))[0], *pointers([x, out]))
        )

    def _operands(self, inputs: Sequence[Array]) -> tuple[Any, list[Spec]]:
        specs: list[Spec] = [(array.dtype, array.shape) for array in inputs]
        outputs = self.infer(specs)[0]
        return new_shapes(specs + outputs), outputs

    def calculate(self, inputs: Sequence[Array]) -> list[Array]:
        shapes, specs = self._operands(inputs)
        outputs = [np.empty(dims, dtype) for dtype, dims in specs]
        check(lib.calculate_into(self.pointer, len(inputs), shapes, pointers([*inputs, *outputs])))
        return outputs

    def gradient(
        self, inputs: Sequence[Array], backward: Sequence[object], value: object = None
    ) -> list[Array]:
        shapes, specs = self._operands(inputs)
        if len(backward) != len(specs):
            raise ValueError(f"backward: expected {len(specs)} arrays, got {len(backward)}")
        seeds = [as_shaped(given, "backward", *spec) for given, spec in zip(backward, specs)]
        values = [None] * len(specs) if value is None else [as_shaped(value, "value", *specs[0])]
        gradients = [np.empty_like(array) for array in inputs]
        buffers = pointers([*inputs, *values, *seeds, *gradients])
        check(lib.gradient_into(self.pointer, len(inputs), shapes, buffers, False))
        return gradients

    def derivative(self, y: Array, backward: Array) -> Array:
        shapes = new_shapes([(y.dtype, y.shape)] * 2)
        check(lib.derivative_shape(self.pointer, shapes))
        result = np.empty(read_shape(shapes[0])[1], y.dtype)
        check(
            lib.gradient_into(self.pointer, 1, shapes, pointers([None, y, backward, result]), True)
        )
        return result


class PythonHandle(Handle):
    """An Operation whose slots call Python. The callables get copies, which they may keep."""

    __slots__ = ("__weakref__", "java_slope", "name", "shape_rule", "slope", "value")

    def __init__(
        self,
        name: str,
        arity: tuple[int, int],
        shape_rule: Callable[[list[Dims]], Dims],
        value: Callable[..., object],
        slope: Callable[..., Any],
        java_slope: Callable[[Array, Array], object] | None,
    ) -> None:
        """`arity` is the least and the most inputs. Among several, some may be int64."""
        self.name = name
        self.shape_rule = shape_rule
        self.value = value
        self.slope = slope
        self.java_slope = java_slope
        text = ffi.new("char[]", name.encode())
        fields = {
            "name": text,
            "min_inputs": arity[0],
            "max_inputs": arity[1],
            "types": lib.TYPES_REAL if arity[1] == 1 else lib.TYPES_MIXED,
            "shape": lib.python_shape,
            "forward": lib.python_forward,
            "gradient": lib.python_gradient,
        }
        operation = ffi.new("Operation*", fields)
        self.pointer = ffi.new("Function*", {"operation": operation})
        self._borrowed = [text, operation]
        self._layouts = {}
        _python_handles[calls.address_of(self.pointer)] = self


_EVERY_INPUT = 2**64 - 1
_python_handles: weakref.WeakValueDictionary[int, PythonHandle] = weakref.WeakValueDictionary()


def _slot(body: Callable[[PythonHandle, Any], None]) -> Callable[[Any, Any], int]:
    """Makes `body` the C callback of its name. An exception fails the run, and `fail` raises it."""

    def callback(function: Any, argument: Any) -> int:
        body(_python_handles[calls.address_of(function)], argument)
        return 0

    def keep(_kind: object, error: BaseException, traceback: Any) -> None:
        pending.error = error.with_traceback(traceback)

    ffi.def_extern(name=body.__name__, error=lib.STATUS_FUNCTION_FAILED, onerror=keep)(callback)
    return callback


def _cells(tensor: Any) -> Array:
    dtype, dims = read_shape(tensor.shape)
    memory = ffi.buffer(tensor.data, lib.shape_bytes(ffi.addressof(tensor.shape)))
    return np.frombuffer(memory, dtype).reshape(dims)


def _returned(result: object, name: str, tensor: Any) -> Array:
    return as_shaped(result, name, *read_shape(tensor.shape))


def _copied_inputs(call: Any) -> list[Array]:
    return [_cells(call.inputs[i]).copy() for i in range(call.input_count)]


def _by_java(handle: PythonHandle, asked: Any) -> bool:
    """Of a signature or a call. Java's formula is for one input."""
    return bool(asked.java and handle.java_slope is not None and asked.input_count == 1)


@_slot
def python_shape(handle: PythonHandle, signature: Any) -> None:
    specs = [read_shape(signature.inputs[i]) for i in range(signature.input_count)]
    reals = [dtype for dtype, _ in specs if dtype.kind == "f"]
    if not reals:
        raise TypeError(f"{handle.name}: expected at least one real input, got only integers")
    shapes = new_shapes([(reals[0], handle.shape_rule([dims for _, dims in specs]))])
    signature.outputs[0] = shapes[0]
    signature.reads_outputs = _by_java(handle, signature)
    signature.reads = 0 if signature.reads_outputs else _EVERY_INPUT


@_slot
def python_forward(handle: PythonHandle, call: Any) -> None:
    result = handle.value(*_copied_inputs(call))
    result = _returned(result, f"the result of {handle.name}.calculate", call.outputs[0])
    _cells(call.outputs[0])[...] = result


@_slot
def python_gradient(handle: PythonHandle, call: Any) -> None:
    count = call.input_count
    backward = _cells(call.backward[0]).copy()
    if handle.java_slope is not None and _by_java(handle, call):
        label = f"the result of {handle.name}.derivative"
        found: Any = handle.java_slope(_cells(call.outputs[0]).copy(), backward)
    else:
        label = f"the result of {handle.name}.gradient"
        found = handle.slope(*_copied_inputs(call), backward)
    if count == 1:
        _emit(call.gradients[0], found, label)
        return
    if not isinstance(found, (tuple, list)) or len(found) != count:
        raise ValueError(
            f"{label}: expected a tuple of {count} arrays or Nones, one for each input"
        )
    for i, result in enumerate(found):
        target = call.gradients[i]
        if target.mode != lib.GRADIENT_SKIP:
            given = np.zeros_like(_cells(target.tensor)) if result is None else result
            _emit(target, given, f"{label}, for input {i}")


def _emit(target: Any, result: object, name: str) -> None:
    cells = _returned(result, name, target.tensor)
    if target.mode == lib.GRADIENT_ACCUMULATE:
        cells = cells + _cells(target.tensor)
    _cells(target.tensor)[...] = cells
