"""The one file format: safetensors, with a version, JSON fields and a checksum."""

from __future__ import annotations

import contextlib
import errno
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO, Union

from .._bridge.arrays import Array

FORMAT, VERSION = "sequenceprocessing", 1
Path = Union[str, "os.PathLike[str]"]


def _checksum(metadata: Mapping[str, str], tensors: Mapping[str, Array]) -> str:
    import hashlib

    layout = {name: [array.dtype.name, array.shape] for name, array in tensors.items()}
    digest = hashlib.sha256(json.dumps([metadata, layout], sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()


@contextlib.contextmanager
def _beside(path: Path) -> Iterator[tuple[BinaryIO, str]]:
    """A new file beside the one that `path` leads to, and that one's name. Errors name `path`."""
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.tmp")
    try:
        if os.fspath(path).endswith(os.sep) or (
            os.path.exists(target) and not os.path.isfile(target)
        ):
            raise OSError(errno.EINVAL, "Not a regular file")
        if os.path.exists(target) and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        with contextlib.suppress(FileNotFoundError):
            os.stat(target)  # refuses a name that is too long
        with open(temporary, "xb") as file:
            yield file, target
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)


def check_writable(path: Path) -> None:
    with _beside(path) as (file, _):
        file.write(b"\0")


def write(path: Path, kind: str, fields: Mapping[str, Any], tensors: Mapping[str, Array]) -> None:
    """Replaces the file in one step, so that a failure or a kill leaves the earlier one whole."""
    from safetensors.numpy import save

    metadata = {name: json.dumps(value, sort_keys=True) for name, value in fields.items()}
    metadata.update(format=FORMAT, format_version=str(VERSION), kind=kind)
    data = memoryview(save(dict(tensors), {**metadata, "checksum": _checksum(metadata, tensors)}))
    # safetensors orders the metadata at random; sorted, one model gives one file.
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.dumps(
        json.loads(bytes(data[8:end])), sort_keys=True, separators=(",", ":")
    ).encode()
    header += b" " * (-len(header) % 8)
    with _beside(path) as (file, target):
        file.write(len(header).to_bytes(8, "little") + header)
        file.write(data[end:])
        file.flush()
        os.fsync(file.fileno())
        if os.path.exists(target):
            os.chmod(file.name, os.stat(target).st_mode)
        os.replace(file.name, target)


def _open(path: Path) -> tuple[dict[str, str], dict[str, Array]]:
    """safetensors checks every size against the file's own before it allocates."""
    from safetensors import SafetensorError, safe_open

    if not os.path.isfile(path):
        os.stat(path)
        raise ValueError("not a regular file")
    with open(path, "rb"):  # for Python's own error, if it cannot be read
        pass
    try:
        with safe_open(os.fspath(path), framework="numpy") as file:
            metadata = dict(file.metadata() or {})
            if metadata.get("format") != FORMAT:
                raise ValueError("a safetensors file, but not one that sequenceprocessing wrote")
            version = metadata.get("format_version", "")
            if version != str(VERSION):
                newer = version.isdecimal() and int(version[:9]) > VERSION
                advice = (
                    "is newer than this release reads; upgrade sequenceprocessing"
                    if newer
                    else "is unknown"
                )
                raise ValueError(f"format version {version[:20]!r} {advice}")
            return metadata, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError) as error:
        raise ValueError(f"not a model file, or cut short or damaged ({error})") from None


@contextlib.contextmanager
def read(path: Path, *kinds: str) -> Iterator[tuple[str, dict[str, Any], dict[str, Array]]]:
    """Gives a file's kind, fields and tensors. Whatever the block finds wrong names the file."""
    name = os.fspath(path)
    try:
        metadata, tensors = _open(path)
        if metadata.pop("checksum", None) != _checksum(metadata, tensors):
            raise ValueError("the checksum does not match, so the file has been altered or damaged")
        del metadata["format"], metadata["format_version"]
        kind = metadata.pop("kind")
        if kind not in kinds:
            raise ValueError(f"expected a {' or a '.join(kinds)}, got a {kind}")
        yield kind, {field: json.loads(text) for field, text in metadata.items()}, tensors
    except KeyError as error:
        raise ValueError(f"{name}: the entry {error} is missing") from None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{name}: {error}") from None
