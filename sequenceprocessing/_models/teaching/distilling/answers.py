"""A teacher's answers, which go to a file as they come and are read from there."""

from __future__ import annotations

import hashlib
import json
import os
import struct
import tempfile
import time
from collections.abc import Iterator, Sequence
from typing import IO, Any, Callable

import numpy as np

from ...._bridge.arrays import Array
from ...._feedback import progress_bar
from ...._files.replacing import Path, replacing
from ...network.network import Network

# The file is this header, and then rows of float32: a mark, a digest, and the items answered.
HEADER = struct.Struct("<24s32sQ")
MARK = b"sequenceprocessing rows\n"
CELL = np.dtype("<f4")
SECONDS = 1.0  # that one call of the teacher should take
MOST_ITEMS = 1024  # in such a call


class Lazy(Sequence[Array]):
    """The rows of each item, fetched when they are wanted."""

    def __init__(self, fetch: Callable[[int], Array], count: int) -> None:
        self._fetch = fetch
        self._places = range(count)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, place: Any) -> Any:
        return self._fetch(self._places[place])


class Answers(Lazy):
    """`rows` are those of all the items together."""

    def __init__(self, rows: Array, starts: Array) -> None:
        super().__init__(lambda i: rows[starts[i] : starts[i + 1]], len(starts) - 1)
        self.rows = rows


class Examiner:
    """Asks a teacher. With a `path`, answers are kept beside it, and never asked for again."""

    def __init__(self, teacher: Network, path: Path | None, progress: bool) -> None:
        self._path = path
        self._progress = progress
        self._digest = hashlib.sha256()
        if path is not None:
            described = json.dumps([teacher.precision, teacher.fields()], sort_keys=True)
            self._digest.update(described.encode())
            for _, tensor in sorted(teacher.tensors().items()):
                for block in tensor.blocks():
                    self._digest.update(block.tobytes())

    def answers(
        self,
        name: str,
        items: Sequence[Any],
        ask: Callable[[Sequence[Any]], Array],
        counts: Sequence[int],
        width: int,
    ) -> Answers:
        """`ask` gives so many rows of `width` for each item as `counts` says."""
        digest = self._digest.copy()
        for item in items if self._path is not None else ():
            digest.update(ascii(item).encode())
        starts = np.cumsum([0, *counts])
        offsets = HEADER.size + starts * width * CELL.itemsize
        with self._opened(name, digest.digest()) as file:
            done = _answered(file, digest.digest(), offsets)
            options = {"initial": done, "unit": name.removesuffix("s"), "desc": "asking"}
            with progress_bar(self._progress, len(items), **options) as bar:
                for start, stop in _paced(done, len(items)):
                    rows = np.ascontiguousarray(ask(items[start:stop]), CELL)
                    if not np.isfinite(rows).all():
                        raise ValueError("teacher: its answers are not all finite numbers")
                    self._write(file, int(offsets[start]), rows.tobytes())
                    self._write(file, 0, HEADER.pack(MARK, digest.digest(), stop))
                    if bar is not None:
                        bar.update(stop - start)
            mapped = np.memmap(file, CELL, "r", HEADER.size, (int(starts[-1]), width))
        return Answers(np.asarray(mapped), starts)

    def _opened(self, name: str, digest: bytes) -> IO[bytes]:
        empty = HEADER.pack(MARK, digest, 0)
        if self._path is None:
            file = tempfile.TemporaryFile()  # noqa: SIM115
            self._write(file, 0, empty)
            return file
        path = f"{os.fspath(self._path)}.{name}"
        if not os.path.exists(path):
            with replacing(path) as new:
                new.write(empty)
        return open(path, "r+b")

    def _write(self, file: IO[bytes], offset: int, contents: bytes) -> None:
        """Rows reach the disk before the header that counts them does."""
        file.seek(offset)
        file.write(contents)
        file.flush()
        if self._path is not None:
            os.fsync(file.fileno())


def _answered(file: IO[bytes], digest: bytes, offsets: Array) -> int:
    """How many items the file holds whole."""
    file.seek(0)
    mark, found, count = HEADER.unpack(file.read(HEADER.size).ljust(HEADER.size))
    if (mark, found) != (MARK, digest):
        raise ValueError(
            f"{file.name}: it holds no answers of this teacher, at this precision, to these texts; "
            "remove it, or name another checkpoint"
        )
    return int(min(count, np.searchsorted(offsets, file.seek(0, os.SEEK_END), "right") - 1))


def _paced(start: int, end: int) -> Iterator[tuple[int, int]]:
    """Runs of items, which grow for as long as the caller is quick with them."""
    size = 8
    while start < end:
        began = time.perf_counter()
        yield start, min(start + size, end)
        start += size
        size = min(2 * size, MOST_ITEMS) if time.perf_counter() - began < SECONDS else -(-size // 2)
