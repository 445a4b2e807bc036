"""gzip, as a stream."""

from __future__ import annotations

import gzip
import io
from typing import Any, cast

from .contents import Limit, decoding


class _Counted:
    """A stream that knows how much has been read of it, as a pipe does not."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.count = 0

    def read(self, size: int) -> bytes:
        data: bytes = self._stream.read(size)
        self.count += len(data)
        return data


class _Decompressed(io.RawIOBase):
    def __init__(self, stream: Any, limit: Limit) -> None:
        self._packed = _Counted(stream)
        self._file = gzip.GzipFile(fileobj=cast(Any, self._packed), mode="rb")
        self._limit = limit

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with decoding(self._limit.source, "gzip"):
            count = self._file.readinto(buffer)
        self._limit.check(self._packed.count, self._file.tell())
        return count


def decompressed(stream: Any, limit: Limit) -> Any:
    return io.BufferedReader(_Decompressed(stream, limit))
