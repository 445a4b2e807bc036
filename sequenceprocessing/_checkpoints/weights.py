"""A checkpoint's tensors, under the names that a bare encoder has in transformers."""

from __future__ import annotations

import posixpath
import weakref
from collections.abc import Mapping
from typing import Callable

from .._files.tensors import TensorFile, finite
from .._runtime.weights import Deferred
from .folder import INDEX, PICKLE, WEIGHTS, Folder


def _read_safetensors(path: str) -> dict[str, Deferred]:
    opened = TensorFile(path)
    weakref.finalize(opened, opened.file.close)
    return opened.tensors()


def _read_pickle(path: str) -> dict[str, Deferred]:
    from .._files.pickled import read_pickled

    return read_pickled(path)


_READERS = {WEIGHTS: _read_safetensors, PICKLE: _read_pickle}  # in the order of preference


def _shards(folder: Folder, within: str) -> tuple[list[str], Callable[[str], dict[str, Deferred]]]:
    for name, read in _READERS.items():
        whole = posixpath.join(within, name)
        if whole in folder:
            return [whole], read
        if whole + INDEX in folder:
            names = set(folder.json(whole + INDEX)["weight_map"].values())
            return [posixpath.join(within, own) for own in sorted(names)], read
    raise ValueError(f"it has no {posixpath.join(within, WEIGHTS)} or {PICKLE}")


def read_weights(folder: Folder, within: str, prefix: str = "") -> dict[str, Deferred]:
    """Reads no cell yet. A file stays open until its last tensor is dropped."""
    tensors = {}
    shards, read = _shards(folder, within)
    for shard in shards:
        path = folder.path(shard)
        try:
            found = read(path)
        except ValueError as error:
            raise ValueError(f"{shard}: {error}") from None
        for name, tensor in found.items():
            name = name.replace("LayerNorm.gamma", "LayerNorm.weight")
            name = name.replace("LayerNorm.beta", "LayerNorm.bias")
            tensors[name.removeprefix(prefix)] = tensor
    return tensors


def checked_tensor(tensors: Mapping[str, Deferred], name: str, shape: tuple[int, ...]) -> Deferred:
    if name not in tensors:
        raise ValueError(f"the tensor {name!r} is missing")
    tensor = tensors[name]
    if tuple(tensor.shape) != shape:
        raise ValueError(f"the tensor {name!r}: expected shape {shape}, got {tensor.shape}")
    if tensor.dtype.kind != "f":
        raise ValueError(f"the tensor {name!r}: expected real numbers, got {tensor.dtype}")
    return finite(name, tensor) if isinstance(tensor, Deferred) else tensor  # a pickle has arrays
