"""A checkpoint's tensors, under the names that a bare encoder has in transformers."""

from __future__ import annotations

import posixpath
import weakref
from collections.abc import Mapping

from .._files.tensors import TensorFile
from .._runtime.weights import Deferred
from .folder import PICKLES, SHARDS, WEIGHTS, Folder


def _shards(folder: Folder, within: str) -> list[str]:
    whole = posixpath.join(within, WEIGHTS)
    index = posixpath.join(within, SHARDS)
    if whole in folder:
        return [whole]
    if index in folder:
        names = set(folder.json(index)["weight_map"].values())
        return [posixpath.join(within, name) for name in sorted(names)]
    for name in (posixpath.join(within, pickle) for pickle in PICKLES):
        if name in folder:
            raise ValueError(
                f"it has no {whole}, only {name}: a pickle, which could run code; "
                "save it again with transformers"
            )
    raise ValueError(f"it has no {whole}")


def read_weights(folder: Folder, within: str, prefix: str = "") -> dict[str, Deferred]:
    """Reads no cell yet. A file stays open until its last tensor is dropped."""
    tensors = {}
    for shard in _shards(folder, within):
        path = folder.path(shard)
        try:
            opened = TensorFile(path)
        except ValueError as error:
            raise ValueError(f"{shard}: {error}") from None
        weakref.finalize(opened, opened.file.close)
        for name, tensor in opened.tensors().items():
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
    return tensor
