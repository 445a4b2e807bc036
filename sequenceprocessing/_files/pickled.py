"""The tensors of a `pytorch_model.bin`, read with no PyTorch and with nothing in the file ever run.

A pickle describes each tensor as a view of a storage, which is a run of cells. The storages are the
other entries of a zip or, before PyTorch 1.6, follow the pickle in one stream.
"""

from __future__ import annotations

import io
import math
import os
import struct
import weakref
import zipfile
import zlib
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from .._bridge.arrays import Array
from .._platform import system
from .._runtime.weights import Deferred
from .replacing import Path
from .tensors import Form, TensorFile, read_into
from .unpickler import unpickle

MOST_INDEX_BYTES = 1 << 24  # of the pickles, and of a zip's directory
MOST_TENSORS = 20_000
MOST_AXES = 32
MOST_CELLS = 1 << 48

_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_STREAM_VERSION = 1001
_ENTRY_SIGNATURE = b"PK\3\4"
_ENTRY_HEADER = struct.Struct("<4s22xHH")  # then a name and extra bytes, of these lengths
_DTYPES = {
    "Double": "float64",
    "Float": "float32",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "Bool": "bool",
}


def read_pickled(path: Path) -> dict[str, Deferred]:
    """Each tensor, with float16 and bfloat16 as float32. The file stays open while any is kept.

    A file that is not a dict of plain tensors gets a ValueError, which leaves it to the caller to
    name the file.
    """
    if not os.path.isfile(path):
        os.stat(path)
        raise ValueError("not a regular file")
    file = _Sparing(path, opener=system.open_shared)
    try:
        zipped = file.read(len(_ENTRY_SIGNATURE)) == _ENTRY_SIGNATURE
        views, starts = _index_zip(file) if zipped else _index_stream(file)
        source = _Source(file, views, starts)
        return {
            name: source.tensor(name) if view.is_contiguous else _strided(source.tensor(name), view)
            for name, view in views.items()
        }
    except BaseException:
        file.close()
        raise


@dataclass(frozen=True)
class _Storage:
    key: str
    form: Form  # of one axis

    def check_bytes(self, found: int) -> None:
        if found != self.form.nbytes:
            fault = "short" if found < self.form.nbytes else "large"
            raise ValueError(
                f"storage {self.key!r:.80} is too {fault}: "
                f"expected {self.form.nbytes:,} bytes, got {found:,}"
            )


@dataclass(frozen=True)
class _View:
    """A tensor. The offset and the strides count cells of its storage."""

    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def span(self) -> int:
        """The cells from its first to its last."""
        steps = sum((size - 1) * stride for size, stride in zip(self.shape, self.strides))
        return steps + 1 if all(self.shape) else 0

    @property
    def is_contiguous(self) -> bool:
        return not self.span or all(
            size == 1 or stride == math.prod(self.shape[axis + 1 :])
            for axis, (size, stride) in enumerate(zip(self.shape, self.strides))
        )

    def check(self, name: str) -> None:
        (held,) = self.storage.form.shape
        tensor = f"tensor {name!r:.200} of shape {self.shape}"
        if math.prod(filter(None, self.shape)) > MOST_CELLS:
            raise ValueError(f"{tensor} is absurdly large")
        if self.span and self.offset + self.span > held:
            raise ValueError(f"{tensor} reaches past its storage, which is too short at {held:,}")
        if math.prod(self.shape) > held:
            raise ValueError(f"{tensor} repeats cells, and has more than its storage's {held:,}")


class _Source(TensorFile):
    """The cells of each contiguous tensor; of any other, the span that holds them."""

    def __init__(self, file: Any, views: dict[str, _View], starts: dict[str, int]) -> None:
        self.file = file
        self.forms = {}
        self.starts = {}
        for name, view in views.items():
            stored = view.storage.form
            self.forms[name] = Form(
                stored.dtype, view.shape if view.is_contiguous else (view.span,)
            )
            self.starts[name] = starts[view.storage.key] + view.offset * stored.cell.itemsize
        weakref.finalize(self, file.close)


def _strided(span: Deferred, view: _View) -> Deferred:
    def fetch() -> Array:
        cells = span.fetch()
        steps = [stride * cells.itemsize for stride in view.strides]
        return np.lib.stride_tricks.as_strided(cells, view.shape, steps).copy()

    return Deferred(view.shape, span.dtype, fetch)


def _are_counts(numbers: Any) -> bool:
    fits = type(numbers) is tuple and len(numbers) <= MOST_AXES
    return fits and all(type(n) is int and 0 <= n <= MOST_CELLS for n in numbers)


def _storage(identity: Any) -> _Storage:
    """Of ("storage", its type, key, device, count), to which the single stream adds a None."""
    whole = type(identity) is tuple and len(identity) >= 5 and identity[5:] in [(), (None,)]
    if not whole or identity[0] != "storage":
        raise ValueError("its pickle refers to something that is not a whole storage")
    _, kind, key, _, count = identity[:5]
    if type(kind) is not Form or type(key) is not str or not _are_counts((count,)):
        raise ValueError("its pickle has a storage with no type or key, or of an absurd size")
    return _Storage(key, Form(kind.dtype, (count,)))


def _tensor(arguments: tuple[Any, ...]) -> _View:
    """After the first four come `requires_grad`, hooks, and flags that would change the values."""
    if len(arguments) not in (4, 6, 7) or type(arguments[0]) is not _Storage or any(arguments[6:]):
        raise ValueError("its pickle has a tensor that is not a plain view of a storage")
    storage, offset, shape, strides = arguments[:4]
    if not all(map(_are_counts, [(offset,), shape, strides])) or len(shape) != len(strides):
        raise ValueError("its pickle has a tensor with an absurd offset, shape or strides")
    return _View(storage, offset, shape, strides)


def _parameter(arguments: tuple[Any, ...]) -> _View:
    if not arguments or type(arguments[0]) is not _View:
        raise ValueError("its pickle has a parameter that is not a tensor")
    return arguments[0]


_KNOWN = {
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": _parameter,
    **{
        f"{module}.{kind}Storage": Form(dtype, ())
        for module in ("torch", "torch.cuda")
        for kind, dtype in _DTYPES.items()
    },
}


def _next_pickle(stream: BinaryIO) -> Any:
    return unpickle(stream, _KNOWN, _storage)


def _views(state: Any) -> dict[str, _View]:
    if type(state) is not dict:
        raise ValueError(f"expected a dict of tensors, got {_kind(state)}")
    if len(state) > MOST_TENSORS:
        raise ValueError(f"it has over {MOST_TENSORS:,} tensors")
    for name, view in state.items():
        if type(view) is not _View:
            raise ValueError(f"expected a dict of tensors, but {name!r:.200} is {_kind(view)}")
        view.check(name)
    return state


def _kind(value: object) -> str:
    return "a tensor" if type(value) is _View else f"a value of type {type(value).__name__}"


def _check_byte_order(is_little: bool) -> None:
    if not is_little:
        raise ValueError("its cells are not little-endian")


def _size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def _read(file: BinaryIO, start: int, count: int) -> bytes:
    if not 0 <= start <= _size(file) - count:
        raise ValueError("it is cut short or damaged: it points past its own end")
    content = np.empty(count, np.uint8)
    read_into(file, start, content)
    return content.tobytes()


def _index_stream(file: BinaryIO) -> tuple[dict[str, _View], dict[str, int]]:
    """The tensors, and where each storage starts: after five pickles, and its own count."""
    head = _read(file, 0, min(_size(file), MOST_INDEX_BYTES))
    if _MAGIC_NUMBER.to_bytes(10, "little") not in head[:32]:
        raise ValueError("not a file of PyTorch's: it is neither a zip nor the older single stream")
    stream = io.BytesIO(head)
    _, version, system, state, keys = (_next_pickle(stream) for _ in range(5))
    if version != _STREAM_VERSION or type(system) is not dict:
        raise ValueError("its header is damaged, or of an unknown version")
    _check_byte_order(system.get("little_endian") is True)
    views = _views(state)
    storages = {view.storage.key: view.storage for view in views.values()}
    listed = type(keys) is list and all(type(key) is str for key in keys)
    if not listed or sorted(keys) != sorted(storages):
        raise ValueError("its list of storages is not that of its tensors")
    starts, sizes = {}, {}
    end = stream.tell()
    for key in keys:
        count = int.from_bytes(_read(file, end, 8), "little")
        starts[key] = end + 8
        sizes[key] = min(count * storages[key].form.cell.itemsize, _size(file) - starts[key])
        storages[key].check_bytes(sizes[key])
        end = starts[key] + sizes[key]
    for view in views.values():
        view.storage.check_bytes(sizes[view.storage.key])
    if end != _size(file):
        raise ValueError(f"its last storage is too large, by {_size(file) - end:,} bytes")
    return views, starts


class _Sparing(io.FileIO):
    """zipfile reads a directory in one piece, and makes an object of each entry."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > MOST_INDEX_BYTES:
            raise ValueError(f"its directory has over {MOST_INDEX_BYTES:,} bytes")
        return super().read(size)


class _Zip:
    """Entries that are stored as they are, by their names within the one top folder."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        try:
            with zipfile.ZipFile(file) as archive:
                self.entries = {e.filename.partition("/")[2]: e for e in archive.infolist()}
        except (
            zipfile.BadZipFile,
            NotImplementedError,
            OSError,
            OverflowError,
            ValueError,
        ) as error:
            raise ValueError(f"its zip is cut short or damaged ({error!s:.200})") from None

    def locate(self, name: str) -> tuple[int, int]:
        """Where an entry's bytes start, and their count."""
        entry = self.entries.get(name)
        if entry is None:
            raise ValueError(f"its zip has no entry {name!r:.80}")
        if entry.compress_type != zipfile.ZIP_STORED or entry.flag_bits & 1:
            raise ValueError(
                f"its entry {name!r:.80} is compressed or encrypted, which torch.save never does"
            )
        header = _read(self._file, entry.header_offset, _ENTRY_HEADER.size)
        signature, *lengths = _ENTRY_HEADER.unpack(header)
        start = entry.header_offset + len(header) + sum(lengths)
        whole = entry.compress_size == entry.file_size <= _size(self._file) - start
        if signature != _ENTRY_SIGNATURE or not whole:
            raise ValueError(f"its entry {name!r:.80} is cut short or damaged")
        return start, entry.file_size

    def read(self, name: str) -> bytes:
        start, count = self.locate(name)
        if count > MOST_INDEX_BYTES:
            raise ValueError(f"its entry {name!r} has over {MOST_INDEX_BYTES:,} bytes")
        content = _read(self._file, start, count)
        if self.entries[name].CRC not in (0, zlib.crc32(content)):  # PyTorch may be told to skip it
            raise ValueError(f"its entry {name!r} is damaged: the checksum differs")
        return content


def _index_zip(file: BinaryIO) -> tuple[dict[str, _View], dict[str, int]]:
    """The tensors, and where each storage starts."""
    archive = _Zip(file)
    _check_byte_order("byteorder" not in archive.entries or archive.read("byteorder") == b"little")
    views = _views(_next_pickle(io.BytesIO(archive.read("data.pkl"))))
    starts = {}
    for storage in dict.fromkeys(view.storage for view in views.values()):
        starts[storage.key], count = archive.locate(f"data/{storage.key}")
        storage.check_bytes(count)
    return views, starts
