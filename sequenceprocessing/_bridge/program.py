"""Native parameters, graphs, programs and optimizer state."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Callable, NamedTuple

import numpy as np

from . import calls
from .arrays import Array, as_numbers, as_shaped
from .core import (
    Dims,
    DivergenceError,
    Spec,
    check,
    checked,
    fail,
    ffi,
    lib,
    new_shapes,
    pointers,
    read_shape,
)
from .function import Handle

PRECISIONS: dict[str, int] = {
    "float32": lib.SP_PRECISION_FULL,  # or float64, if that is the graph's
    "bfloat16": lib.SP_PRECISION_BFLOAT16,
    "float16": lib.SP_PRECISION_FLOAT16,
    "int8": lib.SP_PRECISION_INT8,
}


def precision_kernel(precision: str) -> str:
    """The instruction that multiplies by weights in this precision, on this CPU."""
    return str(ffi.string(checked(lib.sp_precision_kernel(PRECISIONS[precision]))), "ascii")


def multiplies_bfloat16() -> bool:
    return not precision_kernel("bfloat16").endswith("widened")


def _by_index(arrays: Mapping[int, Array]) -> tuple[int, Any]:
    """A count and a C list with each array at its index, and NULL elsewhere."""
    buffers = ffi.new("void*[]", max(arrays, default=-1) + 1)
    for index, array in arrays.items():
        buffers[index] = ffi.from_buffer(array)
    return len(buffers), buffers


class Parameters:
    """The weight store. A parameter's index is its place in the order of `append`."""

    def __init__(self, seed: int) -> None:
        self.pointer = ffi.gc(checked(lib.create_parameters(seed)), lib.free_parameters)
        self.specs: list[Spec] = []

    def append(self, array: Array, decays: bool) -> int:
        spec = (array.dtype, array.shape)
        cells = ffi.from_buffer(array)
        return self._added(
            lib.append_parameter(self.pointer, new_shapes([spec]), cells, decays), spec
        )

    def declare(self, spec: Spec, decays: bool) -> int:
        """A parameter of zeros, which takes no memory yet."""
        return self._added(lib.sp_declare_parameter(self.pointer, new_shapes([spec]), decays), spec)

    def _added(self, index: int, spec: Spec) -> int:
        if index < 0:
            fail()
        self.specs.insert(index, spec)
        return index

    def read_rows(self, index: int, start: int, stop: int) -> Array:
        dtype, dims = self.specs[index]
        rows = np.empty((stop - start, *dims[1:]), dtype)
        check(lib.sp_read_rows(self.pointer, index, start, len(rows), ffi.from_buffer(rows)))
        return rows

    def write_rows(self, index: int, start: int, rows: object, name: str, served: bool) -> None:
        """If the parameter is to be `served`, they may be rounded at once."""
        dtype, dims = self.specs[index]
        count = len(np.atleast_1d(as_numbers(rows, name)))
        clean = as_shaped(rows, name, dtype, (count, *dims[1:]) if dims else ())
        write = lib.sp_serve_rows if served else lib.sp_write_rows
        check(write(self.pointer, index, start, count, ffi.from_buffer(clean)))

    def hold(self) -> None:
        check(lib.sp_hold_parameters(self.pointer))

    def release(self) -> None:
        lib.sp_release_parameters(self.pointer)

    def keep_packed(self, index: int) -> None:
        check(lib.sp_keep_packed(self.pointer, index))

    def read(self, wanted: Sequence[int]) -> list[Array]:
        found = [np.empty(self.specs[i][1], self.specs[i][0]) for i in wanted]
        check(lib.read_parameters(self.pointer, *_by_index(dict(zip(wanted, found)))))
        return found

    def write(self, arrays: Mapping[int, Array]) -> None:
        check(lib.write_parameters(self.pointer, *_by_index(arrays)))

    def dropout_step(self) -> int:
        return int(lib.get_dropout_step(self.pointer))

    def set_dropout_state(self, seed: int, step: int) -> None:
        lib.set_dropout_state(self.pointer, seed, step)


class NativeGraph:
    """A C graph under construction. Its nodes are opaque."""

    def __init__(self, parameters: Parameters) -> None:
        created = checked(lib.create_computational_graph(parameters.pointer))
        self.pointer = ffi.gc(created, lib.free_computational_graph)
        self.handles: list[Handle] = []  # one for each edge

    def input(self, name: str, spec: Spec) -> Any:
        return checked(
            lib.add_input(self.pointer, name.encode(errors="replace"), new_shapes([spec]))
        )

    def parameter(self, index: int) -> Any:
        return checked(lib.use_parameter(self.pointer, index))

    def packed(
        self, indices: Sequence[int], transpose: bool, bias_row: bool, precision: str
    ) -> Any:
        packing = (transpose, bias_row, PRECISIONS[precision])
        return checked(lib.sp_use_packed(self.pointer, indices, len(indices), packing))

    def constant(self, array: Array) -> Any:
        shape = new_shapes([(array.dtype, array.shape)])
        tensor = checked(lib.wrap_buffer(ffi.from_buffer(array), array.size, 0, shape))
        try:
            return checked(lib.add_constant(self.pointer, tensor))
        finally:
            lib.free_tensor(tensor)

    def edge(self, handle: Handle, inputs: list[Any], key: int) -> Any:
        node = checked(lib.add_edge(self.pointer, handle.pointer, inputs, len(inputs)))
        self.handles.append(handle)
        check(lib.set_random_key(node, key))
        return node

    @staticmethod
    def sibling(node: Any, index: int) -> Any:
        return checked(lib.sibling_node(node, index))

    @staticmethod
    def declare(node: Any, spec: Spec) -> None:
        check(lib.declare_shape(node, new_shapes([spec])))

    def reduce_tables(self, precision: str) -> None:
        check(lib.sp_reduce_tables(self.pointer, PRECISIONS[precision]))

    def compile(self, outputs: list[Any], wrt: list[Any], **options: int) -> Executable:
        lists = [ffi.new("Computational_node_ptr[]", nodes) for nodes in (outputs, wrt)]
        settings = ffi.new("Program_options*", options)
        settings.outputs, settings.wrt = lists
        settings.output_count = len(outputs)
        settings.wrt_count = len(wrt)
        pointer = ffi.gc(checked(lib.compile_program(self.pointer, settings)), lib.free_program)
        return Executable(pointer, self.handles, len(outputs), len(wrt), settings.aux_count)


class Layout(NamedTuple):
    """A program's operands, for one set of input shapes."""

    shapes: Any
    outputs: list[Spec]
    gradients: list[Spec]
    footprint: tuple[int, int, int]  # arena, arena without reuse, cache


class Executable:
    """A C program. Its inputs are clean arrays of the right dtype, in the order they were added."""

    def __init__(
        self, pointer: Any, borrowed: object, outputs: int, gradients: int = 0, aux: int = 0
    ) -> None:
        """`borrowed` is what must outlive the program."""
        self.pointer = pointer
        self._borrowed = borrowed
        self._outputs = outputs
        self._gradients = gradients
        self._seeds = outputs - aux if gradients else 0
        self._layouts: dict[tuple[Dims, ...], Layout] = {}

    def shortcut(self, names: Iterable[str], others: Iterable[str]) -> Callable[[object], Any]:
        """A quick `run` of a dict with the inputs' `names` and any `others`.

        It gives the outputs; None if the dict needs more care; or False, and then call `fail`.
        """
        return calls.bind_run(calls.address_of(self.pointer), self, tuple(names), tuple(others))

    def measure(self, inputs: Sequence[Spec]) -> Layout:
        count = lib.program_operand_count(self.pointer)
        shapes, footprint = new_shapes(inputs, count), ffi.new("Footprint*")
        check(lib.measure_program(self.pointer, shapes, footprint))
        return Layout(
            shapes,
            [read_shape(shapes[len(inputs) + i]) for i in range(self._outputs)],
            [read_shape(shapes[i]) for i in range(count - self._gradients, count)],
            (footprint.arena, footprint.arena_without_reuse, footprint.cache),
        )

    def prepare(
        self, inputs: list[Array], backward: Sequence[object] | None
    ) -> tuple[Layout, list[Array], list[Array]]:
        """The layout, the outputs, and every operand but the gradients."""
        key = tuple([array.shape for array in inputs])
        layout = self._layouts.get(key)
        if layout is None:
            if len(self._layouts) >= 512:
                self._layouts.clear()
            layout = self._layouts[key] = self.measure([(a.dtype, a.shape) for a in inputs])
        outputs = [np.empty(dims, dtype) for dtype, dims in layout.outputs]
        operands = inputs + outputs
        for i, (dtype, dims) in enumerate(layout.outputs[: self._seeds]):
            given = None if backward is None else backward[i]
            operands.append(
                np.ones(dims, dtype) if given is None else as_shaped(given, "backward", dtype, dims)
            )
        return layout, outputs, operands

    def run(
        self,
        inputs: list[Array],
        backward: Sequence[object] | None = None,
        seconds: Array | None = None,
    ) -> tuple[list[Array], list[Array]]:
        """The outputs and the gradients. `seconds` has a row of two for each edge."""
        layout, outputs, operands = self.prepare(inputs, backward)
        gradients = [np.empty(dims, dtype) for dtype, dims in layout.gradients]
        clock = ffi.NULL if seconds is None else ffi.from_buffer("double[]", seconds)
        buffers = list(map(ffi.from_buffer, operands + gradients))
        if lib.execute_program(self.pointer, layout.shapes, buffers, clock):
            fail()
        return outputs, gradients


class OptimizerState:
    """Steps and moments.

    Each of `settings` has the fields of an Optimizer_settings. `group_of` says which of them each
    parameter has; if it is empty, they all have the first.
    """

    MOMENTS: int = lib.MAX_MOMENTS

    def __init__(self, parameters: Parameters) -> None:
        self.pointer = ffi.gc(checked(lib.create_optimizer(parameters.pointer)), lib.free_optimizer)

    def step(
        self,
        settings: Sequence[Mapping[str, float]],
        group_of: Sequence[int],
        executable: Executable,
        inputs: list[Array],
    ) -> list[Array]:
        layout, outputs, operands = executable.prepare(inputs, None)
        groups, *_alive = self._groups(settings, group_of)
        self._check(
            lib.sp_step_in_groups(
                self.pointer, groups, executable.pointer, layout.shapes, pointers(operands)
            )
        )
        return outputs

    def _check(self, status: int) -> None:
        try:
            check(status)
        except ValueError as error:
            if lib.sp_has_diverged(self.pointer):
                raise DivergenceError(*error.args) from None
            raise

    def apply(
        self,
        settings: Sequence[Mapping[str, float]],
        group_of: Sequence[int],
        gradients: Sequence[Array | None],
    ) -> None:
        groups, *_alive = self._groups(settings, group_of)
        self._check(
            lib.sp_apply_in_groups(self.pointer, groups, len(gradients), pointers(gradients))
        )

    @staticmethod
    def _groups(settings: Sequence[Mapping[str, float]], group_of: Sequence[int]) -> list[Any]:
        """An sp_Groups, and the arrays that it points to."""
        each = ffi.new("Optimizer_settings[]", settings)
        numbers = ffi.new("int[]", group_of)
        return [ffi.new("sp_Groups*", [len(each), each, len(numbers), numbers]), each, numbers]

    def read(self, moments: Sequence[Array | None]) -> list[int]:
        """Fills MOMENTS arrays for each parameter, and returns the steps of each."""
        steps = ffi.new("int64_t[]", len(moments) // self.MOMENTS)
        check(lib.read_optimizer_state(self.pointer, len(steps), steps, pointers(moments)))
        return list(steps)

    def write(self, steps: list[int], moments: Sequence[Array | None]) -> None:
        check(lib.write_optimizer_state(self.pointer, len(steps), steps, pointers(moments)))

    def exchange(self, index: int, moment: int, first: int, cells: Array, writing: bool) -> None:
        """Moves a clean array of the parameter's dtype to or from one moment's cells `first` on."""
        buffer = ffi.from_buffer(cells)
        check(
            lib.sp_exchange_moment(self.pointer, index, moment, first, cells.size, buffer, writing)
        )
