"""Exact search by cosine, in memory that does not grow with the vectors."""

from __future__ import annotations

import mmap
from typing import Any

import numpy as np

from ..._bridge.arrays import FLOAT32, Array, as_array
from ..._functions.neural.matmul import Matmul
from ..._platform import system

BLOCK_CELLS = 1 << 21  # of the vectors that are held at a time
MOST_ROWS = 8192  # of a block
MOST_QUERIES = 512  # that meet a block at a time
LAST = (1 << 32) - 1  # the greatest index
_NONE = np.iinfo(np.int64).min


def directions(vectors: Any, name: str, start: int = 0) -> Array:
    """Rows of length 1, or of zeros. `start` is the first one's index in an error."""
    rows = as_array(vectors, name, FLOAT32)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    if not (finite := np.isfinite(lengths)).all():
        raise ValueError(f"{name}[{start + finite.argmin()}]: expected a vector of finite length")
    unit: Array = rows / np.maximum(lengths, np.float32(1e-12))[:, None]
    return unit


def nearest(queries: Array, vectors: Array, count: int) -> tuple[Array, Array]:
    """For each query's direction, the `count` best indices and their cosines, best first.

    A cosine and its index are kept in one integer, which orders equal cosines by their indices.
    """
    if len(vectors) > LAST:
        raise ValueError(f"vectors: past the limit of {LAST:,}")
    count = min(count, len(vectors))
    kept = np.full((len(queries), count), _NONE)
    floors = np.full(len(queries), -np.inf, FLOAT32)  # the cosine that a newcomer must beat
    step = max(min(BLOCK_CELLS // max(vectors.shape[1], 1), MOST_ROWS), 1)
    product = Matmul(transpose_b=True)
    for start in range(0, len(vectors) if kept.size else 0, step):
        block = directions(vectors[start : start + step], "vectors", start)
        _release(vectors)
        for first in range(0, len(queries), MOST_QUERIES):
            some = slice(first, first + MOST_QUERIES)
            cosines = product(queries[some], block)
            hopeful = np.flatnonzero(cosines.max(1) > floors[some])
            keys = np.hstack([kept[some][hopeful], _keys(cosines[hopeful], start)])
            keys.partition(-count)
            kept[some][hopeful] = keys[:, -count:]
            if start + len(block) >= count:
                floors[some][hopeful] = _cosines(keys[:, -count])
    kept = np.sort(kept)[:, ::-1]
    return LAST - (kept & LAST), _cosines(kept)


def _in_order(bits: Array) -> Array:
    """Turns the bits of floats into integers of the same order, and back."""
    turned: Array = bits ^ (bits >> 31 & 0x7FFFFFFF)
    return turned


def _keys(cosines: Array, start: int) -> Array:
    keys = _in_order((cosines + 0).view(np.int32)).astype(np.int64)  # adding makes -0 into 0
    keys <<= 32
    keys |= LAST - np.arange(start, start + cosines.shape[1])
    return keys


def _cosines(keys: Array) -> Array:
    return _in_order((keys >> 32).astype(np.int32)).view(FLOAT32)


def _release(vectors: Array) -> None:
    """Gives back the pages of a mapped file. A private mapping would lose its changes."""
    if not isinstance(vectors, np.memmap) or vectors.mode in ("c", None):
        return
    owner: Any = vectors
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap):
        system.release_pages(owner)
