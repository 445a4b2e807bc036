"""The index of a saved program: writing it, and handing a file to the loader in csrc/Files."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .arrays import INT64, Array
from .core import Spec, check, checked, ffi, lib, shape_fields
from .function import Handle, PythonHandle
from .program import PRECISIONS, Executable, Parameters

MAGIC = int.from_bytes(b"SPROGRAM", "little")
VERSION = 1
COUNT, EXTENT, CHECKSUM, HEAD_WORDS = range(2, 6)  # places in the index
FUNCTION, INPUT, PARAMETER, CONSTANT, PACKED, EDGE, SHAPE, OUTPUT = range(8)  # kinds of record

# Lowering asks for this wherever the loader's own precision is to go. It is 1, or true.
CHOSEN_ON_LOAD = "bfloat16"


def _bytes(data: bytes) -> list[int]:
    words: list[int] = np.frombuffer(data + bytes(8 - len(data) % 8), INT64).tolist()
    return [len(data), *words]


def _shape(spec: Spec) -> list[int]:
    dtype, rank, dims = shape_fields(spec)
    return [dtype, rank, *dims]


class Recorder:
    """Takes the calls that a NativeGraph does, and writes each down. Its nodes are numbers."""

    def __init__(self, parameters: Parameters) -> None:
        self.words = [MAGIC, VERSION, 0, 0, 0]
        self.tensors: list[int | Array] = []  # each a parameter's index, or a constant
        self._specs = parameters.specs
        self._offset_places: list[int] = []  # in `words`, for each tensor
        self._parameters: dict[int, int] = {}
        self._functions: dict[Handle, int] = {}
        self._node_count = 0

    def _record(self, words: Sequence[int], nodes: int = 1) -> int:
        self.words += words
        self._node_count += nodes
        return self._node_count - nodes

    def _tensor(self, kind: int, spec: Spec, tensor: int | Array) -> int:
        node = self._record([kind, *_shape(spec), 0])
        self._offset_places.append(len(self.words) - 1)
        self.tensors.append(tensor)
        return node

    def input(self, name: str, spec: Spec) -> int:
        return self._record([INPUT, *_bytes(name.encode(errors="replace")), *_shape(spec)])

    def parameter(self, index: int) -> int:
        self._parameters[index] = len(self._parameters)
        return self._tensor(PARAMETER, self._specs[index], index)

    def packed(
        self, indices: Sequence[int], transpose: bool, bias_row: bool, precision: str
    ) -> int:
        numbers = [self._parameters[index] for index in indices]
        packing = [transpose, bias_row, PRECISIONS[precision]]
        return self._record([PACKED, len(numbers), *numbers, *packing])

    def constant(self, array: Array) -> int:
        return self._tensor(CONSTANT, (array.dtype, array.shape), array)

    def edge(self, handle: Handle, inputs: list[int], key: int) -> int:
        """`key` serves only dropout, which a saved program does not run."""
        words = [EDGE, self._function(handle), len(inputs), *inputs]
        return self._record(words, lib.function_output_count(handle.pointer))

    @staticmethod
    def sibling(node: int, index: int) -> int:
        return node + index

    def declare(self, node: int, spec: Spec) -> None:
        self.words += [SHAPE, node, *_shape(spec)]

    def output(self, node: int) -> None:
        self.words += [OUTPUT, node]

    def index(self, offsets: Sequence[int], extent: int) -> Array:
        """All but the checksum, given each tensor's offset. It is refused here if C would."""
        index = np.array(self.words, INT64)
        index[COUNT] = len(index)
        index[EXTENT] = extent
        index[self._offset_places] = offsets
        check(lib.sp_check_saved_index(ffi.from_buffer("int64_t[]", index), len(index)))
        return index

    def _function(self, handle: Handle) -> int:
        """Its number. The functions that it borrows are recorded before it."""
        if isinstance(handle, PythonHandle):
            raise ValueError(
                f"{handle.name} is written in Python, and a saved program holds only built-in "
                "functions"
            )
        if handle not in self._functions:
            types = ffi.typeof(getattr(lib, handle.constructor)).args
            arguments = self._flattened(types, handle.arguments)
            self.words += [FUNCTION, *_bytes(handle.constructor.encode()), *arguments]
            self._functions[handle] = len(self._functions)
        return self._functions[handle]

    def _flattened(self, types: Sequence[Any], values: Sequence[Any]) -> list[int]:
        """As in C, values that are left out at the end are zeros."""
        values = [*values, *[0] * (len(types) - len(values))]
        return [word for pair in zip(types, values) for word in self._words(*pair)]

    def _words(self, ctype: Any, value: Any) -> list[int]:
        """A constructor's argument, by the type that its header declares."""
        if ctype.kind == "struct":
            if isinstance(value, Mapping):
                value = [value[name] for name, _ in ctype.fields]
            return self._flattened([field.type for _, field in ctype.fields], value)
        if ctype.kind == "array":
            return self._flattened([ctype.item] * ctype.length, value)
        if ctype.kind != "pointer":
            code = {"double": "d", "uint64_t": "Q"}.get(ctype.cname, "q")
            return list(struct.unpack("q", struct.pack(code, value)))
        if ctype.item is ffi.typeof("Function"):
            return [-1 if value is None else self._function(value)]
        if ffi.sizeof(ctype.item) == 1:
            return _bytes(b"" if value is None else bytes(value))
        if isinstance(value, np.ndarray):
            return [len(value), *value.view(INT64).tolist()]
        return [len(value), *self._flattened([ctype.item] * len(value), value)]


def load_program(descriptor: int, precision: str) -> tuple[Executable, list[bytes], int]:
    """The program in an open file, the names of its inputs, and how many outputs it has."""
    created = checked(lib.sp_load_program_from_descriptor(descriptor, PRECISIONS[precision]))
    saved = ffi.gc(created, lib.sp_free_saved)
    inputs = range(lib.sp_saved_input_count(saved))
    names = [ffi.string(lib.sp_saved_input_name(saved, i)) for i in inputs]
    outputs = lib.sp_saved_output_count(saved)
    return Executable(lib.sp_saved_program(saved), saved, outputs), names, outputs
