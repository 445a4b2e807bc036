"""Any safetensors file, read and written a block of rows at a time.

The safetensors package checks a file for us. It moves no cells, because it would map the whole
file into memory to read, join every tensor to write, and has no bfloat16 for NumPy.
"""

from __future__ import annotations

import functools
import json
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO, Callable, NamedTuple, Union

import numpy as np

from .._bridge.arguments import as_choice
from .._bridge.arrays import FLOAT32, Array, DType
from .._platform import system
from .._runtime.weights import Deferred
from .replacing import Path, replacing

Tensors = Mapping[str, Union[Array, Deferred]]

BLOCK_BYTES = 1 << 18
_CODES = {
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
    "bfloat16": "BF16",
    "bool": "BOOL",
}
_NAMES = {code: name for name, code in _CODES.items()}


class Form(NamedTuple):
    """How a tensor is stored. `dtype` is NumPy's name for it, or "bfloat16"."""

    dtype: str
    shape: tuple[int, ...]

    @property
    def cell(self) -> DType:
        return np.dtype("uint16" if self.dtype == "bfloat16" else self.dtype)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.cell.itemsize


def to_bfloat16(values: Array) -> Array:
    """The upper half of each float32, rounded to the nearest, and to even on a tie."""
    bits = values.view(np.uint32)
    rounded = (bits + (0x7FFF + (bits >> 16 & 1))) >> 16
    return np.where(np.isnan(values), 0x7FC0, rounded).astype(np.uint16)


def narrowed(values: Array, precision: str, name: str) -> Array:
    """The cells that hold float32 values in "float16" or "bfloat16"."""
    if precision == "bfloat16":
        return to_bfloat16(values)
    with np.errstate(over="ignore", under="ignore"):
        halves = values.astype(np.float16)
    lost = values[np.isinf(halves) & np.isfinite(values)]
    if lost.size:
        raise ValueError(
            f"precision: float16 holds numbers up to 65504, and {name!r} has {lost[0]:g}; "
            "use bfloat16 or float32"
        )
    return halves


def _spans(shape: tuple[int, ...]) -> Iterator[tuple[int, int]]:
    """Cuts the first axis into blocks."""
    step = max(1, BLOCK_BYTES // (4 * max(1, math.prod(shape[1:]))))
    for start in range(0, shape[0] if math.prod(shape) else 0, step):
        yield start, min(start + step, shape[0])


def blocks(tensor: Array | Deferred) -> Iterator[Array]:
    """A tensor's rows in order, as small dense arrays of at least one axis."""
    for part in tensor.blocks() if isinstance(tensor, Deferred) else [tensor]:
        part = np.atleast_1d(part)
        for start, stop in _spans(part.shape):
            yield np.ascontiguousarray(part[start:stop], part.dtype.name)


def finite(name: str, tensor: Deferred) -> Deferred:
    """The same tensor, which refuses to give a cell that is NaN or infinite."""

    def checked(read: Callable[..., Array], *span: int) -> Array:
        cells = read(*span)
        if not (math.isfinite(cells.max(initial=0)) and math.isfinite(cells.min(initial=0))):
            raise ValueError(f"the tensor {name!r} holds a number that is NaN or infinite")
        return cells

    rows = tensor.rows and functools.partial(checked, tensor.rows)
    return Deferred(tensor.shape, tensor.dtype, functools.partial(checked, tensor.fetch), rows)


def lay_out(forms: Mapping[str, Form]) -> dict[str, int]:
    """Each tensor's offset from the header's end. The widest cells come first, to align all."""
    offsets = {}
    end = 0
    for name in sorted(forms, key=lambda name: (-forms[name].cell.itemsize, name)):
        offsets[name] = end
        end += forms[name].nbytes
    return offsets


class Writer:
    """Lays out a file, and then takes the cells of each tensor, in as many pieces as you like."""

    def __init__(self, file: BinaryIO, forms: Mapping[str, Form], metadata: Mapping[str, str]):
        self._file = file
        self._entries: dict[str, Any] = {}
        for name, offset in lay_out(forms).items():
            form = forms[name]
            self._entries[name] = {
                "dtype": _CODES[as_choice(form.dtype, f"dtype of {name!r}", _CODES)],
                "shape": form.shape,
                "data_offsets": [offset, offset + form.nbytes],
            }
        start = self.write_header(metadata)
        self.starts = {name: start + own["data_offsets"][0] for name, own in self._entries.items()}
        self._next = dict(self.starts)

    def write_header(self, metadata: Mapping[str, str]) -> int:
        """May be called again, with metadata of the same length. Returns the header's end."""
        entries = {**self._entries, "__metadata__": metadata} if metadata else self._entries
        header = json.dumps(entries, sort_keys=True, separators=(",", ":")).encode()
        header += b" " * (-len(header) % 8)
        self._file.seek(0)
        self._file.write(len(header).to_bytes(8, "little"))
        self._file.write(header)
        return self._file.tell()

    def append(self, name: str, cells: Array) -> None:
        self._file.seek(self._next[name])
        self._next[name] += self._file.write(cells.data)


def write_tensors(
    path: Path,
    tensors: Tensors,
    metadata: Mapping[str, str] | None = None,
    precision: str = "float32",
) -> None:
    """Writes a plain file in one step, with its float32 tensors stored at `precision`."""
    as_choice(precision, "precision", ("float32", "float16", "bfloat16"))
    forms = {
        name: Form(precision if tensor.dtype == FLOAT32 else tensor.dtype.name, tensor.shape)
        for name, tensor in tensors.items()
    }
    with replacing(path) as file:
        writer = Writer(file, forms, metadata or {})
        for name, form in forms.items():
            for block in blocks(tensors[name]):
                narrow = form.dtype != block.dtype.name
                writer.append(name, narrowed(block, precision, name) if narrow else block)


def read_into(file: BinaryIO, offset: int, cells: Array) -> None:
    """Fills a dense array. It leaves the file's position alone, so threads may share the file."""
    room = cells.reshape(-1).view(np.uint8).data
    while len(room):
        count = system.read_at(file, room, offset)
        if not count:
            raise ValueError("it was cut short while it was being read")
        room = room[count:]
        offset += count


def _check(path: Path) -> None:
    """safetensors compares every size with the file's own, and touches no cell to do so."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(os.fspath(path), framework="numpy"):
            pass
    except (SafetensorError, OSError) as error:
        raise ValueError(f"not a model file, or cut short or damaged ({error})") from None


class TensorFile:
    """An open file, to use in a `with` block. Its errors leave it to the caller to name the file.

    Replacing or deleting the file meanwhile does not change what is read.
    """

    def __init__(self, path: Path) -> None:
        if not os.path.isfile(path):
            os.stat(path)
            raise ValueError("not a regular file")
        self.file = open(path, "rb", opener=system.open_shared)  # noqa: SIM115
        try:
            _check(path)
            length = int.from_bytes(self.file.read(8), "little")
            entries = json.loads(self.file.read(length))
            self.metadata: dict[str, str] = entries.pop("__metadata__", None) or {}
            self.forms: dict[str, Form] = {}
            self.starts: dict[str, int] = {}
            for name, entry in entries.items():
                code = as_choice(entry["dtype"], f"dtype of {name!r}", _NAMES)
                self.forms[name] = Form(_NAMES[code], tuple(entry["shape"]))
                self.starts[name] = 8 + length + entry["data_offsets"][0]
        except BaseException:
            self.file.close()
            raise

    def __enter__(self) -> TensorFile:
        return self

    def __exit__(self, *_: object) -> None:
        self.file.close()

    def tensors(self) -> dict[str, Deferred]:
        """Each tensor, good until the file closes. float16 and bfloat16 come as float32."""
        return {name: self.tensor(name) for name in self.forms}

    def tensor(self, name: str, scales: str | None = None) -> Deferred:
        """With `scales`, the name of a vector, each row comes multiplied by its own, as float32."""
        form = self.forms[name]
        if scales is not None or form.dtype in ("float16", "bfloat16"):
            dtype = FLOAT32
            rows = functools.partial(self._widened, name, scales)
        else:
            dtype = form.cell
            rows = functools.partial(self._stored, name)
        if not form.shape:
            return Deferred((), dtype, lambda: rows(0, 1).reshape(()))
        return Deferred(form.shape, dtype, lambda: rows(0, form.shape[0]), rows)

    def _stored(self, name: str, start: int, stop: int) -> Array:
        form = self.forms[name]
        cells = np.empty((stop - start, *form.shape[1:]), form.cell)
        row_bytes = math.prod(form.shape[1:]) * cells.itemsize
        read_into(self.file, self.starts[name] + start * row_bytes, cells)
        return cells

    def _widened(self, name: str, scales: str | None, start: int, stop: int) -> Array:
        form = self.forms[name]
        values = np.empty((stop - start, *form.shape[1:]), FLOAT32)
        for first, last in _spans(values.shape):
            block = values[first:last]
            cells = self._stored(name, start + first, start + last)
            if form.dtype == "bfloat16":
                np.left_shift(cells, 16, out=block.view(np.uint32), dtype=np.uint32)
            else:
                block[...] = cells
            if scales is not None:
                block *= self._stored(scales, start + first, start + last)[:, None]
        return values
