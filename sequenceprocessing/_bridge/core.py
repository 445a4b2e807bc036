"""Errors, shapes and the machine."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from sequenceprocessing._native import ffi, lib

from .arguments import as_integer
from .arrays import BOOL, FLOAT32, FLOAT64, INT64, Array, DType

__all__ = ["ffi", "lib"]

Dims = tuple[int, ...]  # negative sizes are UNKNOWN or symbols
Spec = tuple[DType, Dims]

UNKNOWN: int = lib.SIZE_UNKNOWN
DTYPES = (FLOAT32, FLOAT64, INT64)
ERRORS = {lib.STATUS_BAD_TYPE: TypeError, lib.STATUS_NO_MEMORY: MemoryError}

# `pending.error` carries an exception from a function written in Python past the C that called it.
pending = threading.local()


class DivergenceError(ValueError):
    """In training, a loss or its gradients stopped being finite."""


def fail() -> NoReturn:
    """Raises this thread's latest native failure."""
    error = pending.__dict__.pop("error", None)
    if error is not None:
        raise error
    message = ffi.string(lib.last_error()).decode(errors="replace")
    raise ERRORS.get(lib.last_status(), ValueError)(message)


def check(status: int) -> None:
    if status:
        fail()


def checked(pointer: Any) -> Any:
    return pointer if pointer else fail()


def constant(name: str) -> int:
    """The value of a C enumerator."""
    value: int = getattr(lib, name)
    return value


def shape_fields(spec: Spec) -> tuple[int, int, Dims]:
    dtype, dims = spec
    if len(dims) > lib.MAX_RANK:
        raise ValueError(f"expected at most {lib.MAX_RANK} axes, got {len(dims)}")
    return DTYPES.index(INT64 if dtype == BOOL else dtype), len(dims), dims


def new_shapes(specs: Iterable[Spec], count: int = 1) -> Any:
    """A C array of at least `count` shapes, which starts with these."""
    fields = [shape_fields(spec) for spec in specs]
    return ffi.new("Shape[]", fields + [()] * (count - len(fields)))


def read_shape(shape: Any) -> Spec:
    return DTYPES[shape.dtype], tuple(shape.size[0 : shape.rank])


def pointers(arrays: Sequence[Array | None]) -> list[Any]:
    return [ffi.NULL if array is None else ffi.from_buffer(array) for array in arrays]


def instruction_set() -> str:
    """The kernels in use: "baseline", "avx2" or "avx512"."""
    return str(ffi.string(checked(lib.instruction_set())), "ascii")


def get_num_threads() -> int:
    """How many threads a kernel may use."""
    return int(lib.get_num_threads())


def set_num_threads(n: int) -> None:
    """Sets how many threads a kernel may use. Results do not depend on it."""
    check(lib.set_num_threads(as_integer(n, "n", 1, lib.MAX_THREADS)))


instruction_set()  # refuses a SEQUENCEPROCESSING_ISA that this CPU lacks
