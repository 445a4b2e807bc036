"""The one file format: safetensors, with a version, JSON fields and a checksum."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection, Iterator, Mapping
from os import fspath
from typing import Any, BinaryIO

import numpy as np

from .._bridge.arguments import as_choice
from .._bridge.arrays import FLOAT32, Array
from .._runtime.weights import Deferred
from .replacing import Path, check_writable, replacing
from .tensors import BLOCK_BYTES, Form, TensorFile, Tensors, Writer, blocks, narrowed, read_into

__all__ = ["PRECISIONS", "VERSION", "Path", "check_writable", "contents", "opened", "read", "write"]

FORMAT = "sequenceprocessing"
VERSION = 3  # the newest
PRECISIONS = ("float32", "bfloat16", "float16", "int8")

# From version 2, these begin the names of the container's own tensors.
SCALES = "@scales/"  # a float32 for each row of an int8 matrix
FIELD = "@field/"  # the JSON of a field that would crowd the header, which safetensors limits
LONG_FIELD = 1 << 16


def _checksum(
    file: BinaryIO,
    metadata: Mapping[str, str],
    forms: Mapping[str, Form],
    starts: Mapping[str, int],
) -> str:
    import hashlib

    digest = hashlib.sha256(json.dumps([metadata, forms], sort_keys=True).encode())
    buffer = np.empty(BLOCK_BYTES, np.uint8)
    for name in sorted(forms):
        end = starts[name] + forms[name].nbytes
        for offset in range(starts[name], end, BLOCK_BYTES):
            block = buffer[: end - offset]
            read_into(file, offset, block)
            digest.update(block.data)
    return digest.hexdigest()


def _quantised(rows: Array, name: str) -> tuple[Array, Array]:
    """Cells from -127 to 127, and the scale of each row."""
    scales = np.abs(rows).max(axis=1) / np.float32(127)
    if not np.isfinite(scales).all():
        raise ValueError(f"precision: int8 holds only finite numbers, and {name!r} has others")
    cells = np.rint(rows / np.where(scales > 0, scales, 1)[:, None])
    return cells.clip(-127, 127).astype(np.int8), scales


def _write_cells(writer: Writer, name: str, tensor: Array | Deferred, precision: str) -> None:
    for block in blocks(tensor):
        if precision == "int8":
            block, scales = _quantised(block, name)
            writer.append(SCALES + name, scales)
        elif precision != "float32":
            block = narrowed(block, precision, name)
        writer.append(name, block)


def write(
    path: Path,
    kind: str,
    fields: Mapping[str, Any],
    tensors: Tensors,
    *,
    precision: str = "float32",
    exact: Collection[str] = (),
    version: int = 1,
) -> None:
    """Replaces the file in one step, so that a failure or a kill leaves the earlier one whole.

    Each float32 matrix that `exact` does not name is stored at `precision`. `version` is the oldest
    whose readers understand the fields; a reduced precision raises it to 2.
    """
    if as_choice(precision, "precision", PRECISIONS) != "float32":
        version = max(version, 2)
    metadata = {name: json.dumps(value, sort_keys=True) for name, value in fields.items()}
    tensors = dict(tensors)
    if version >= 2:
        for name in [name for name, text in metadata.items() if len(text) > LONG_FIELD]:
            tensors[FIELD + name] = np.frombuffer(metadata.pop(name).encode(), np.uint8)
    metadata.update(format=FORMAT, format_version=str(version), kind=kind)

    forms = {name: Form(tensor.dtype.name, tensor.shape) for name, tensor in tensors.items()}
    precisions = {
        name: precision
        for name, form in forms.items()
        if form.dtype == "float32" and len(form.shape) == 2 and form.nbytes and name not in exact
    }
    for name in precisions:
        forms[name] = Form(precision, forms[name].shape)
        if precision == "int8":
            forms[SCALES + name] = Form("float32", forms[name].shape[:1])

    with replacing(path) as file:
        writer = Writer(file, forms, {**metadata, "checksum": "0" * 64})
        for name, tensor in tensors.items():
            _write_cells(writer, name, tensor, precisions.get(name, "float32"))
        file.flush()
        checksum = _checksum(file, metadata, forms, writer.starts)
        writer.write_header({**metadata, "checksum": checksum})


def _verify(source: TensorFile) -> None:
    metadata = dict(source.metadata)
    if metadata.get("format") != FORMAT:
        raise ValueError("a safetensors file, but not one that sequenceprocessing wrote")
    version = metadata.get("format_version", "")
    if version not in map(str, range(1, VERSION + 1)):
        if version.isdecimal() and int(version[:9]) > VERSION:
            advice = "is newer than this release reads; upgrade sequenceprocessing"
        else:
            advice = "is unknown"
        raise ValueError(f"format version {version[:20]!r} {advice}")
    checksum = metadata.pop("checksum", None)
    if checksum != _checksum(source.file, metadata, source.forms, source.starts):
        raise ValueError("the checksum does not match, so the file has been altered or damaged")


def _scales_of(source: TensorFile, name: str) -> str | None:
    if SCALES + name not in source.forms:
        return None
    shape = source.forms[name].shape
    if len(shape) != 2 or source.forms[SCALES + name] != Form(FLOAT32.name, shape[:1]):
        raise ValueError(f"{name!r}: expected a matrix, and a float32 scale for each of its rows")
    return SCALES + name


def contents(source: TensorFile) -> tuple[dict[str, Any], dict[str, Deferred]]:
    """The fields and the tensors."""
    fields = {
        name: json.loads(text)
        for name, text in source.metadata.items()
        if name not in ("format", "format_version", "kind", "checksum")
    }
    tensors = {}
    for name in sorted(source.forms):
        if name.startswith(FIELD):
            fields[name[len(FIELD) :]] = json.loads(source.tensor(name).fetch().tobytes())
        elif not name.startswith(SCALES):
            tensors[name] = source.tensor(name, _scales_of(source, name))
    return fields, tensors


def _one(kind: str) -> str:
    return f"{'an' if kind.startswith(tuple('aeiou')) else 'a'} {kind}"


@contextlib.contextmanager
def opened(path: Path, *kinds: str) -> Iterator[TensorFile]:
    """Gives a file that has been checked whole. Whatever the block finds wrong names the file."""
    name = fspath(path)
    try:
        with TensorFile(path) as source:
            _verify(source)
            kind = source.metadata["kind"]
            if kind not in kinds:
                raise ValueError(f"expected {' or '.join(map(_one, kinds))}, got {_one(kind)}")
            yield source
    except KeyError as error:
        raise ValueError(f"{name}: the entry {error} is missing") from None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{name}: {error}") from None


@contextlib.contextmanager
def read(path: Path, *kinds: str) -> Iterator[tuple[str, dict[str, Any], dict[str, Deferred]]]:
    """As `opened`, but gives the file's kind, fields and tensors.

    The tensors can be fetched only inside the block, and those that were stored at a reduced
    precision come as float32.
    """
    with opened(path, *kinds) as source:
        yield (source.metadata["kind"], *contents(source))
