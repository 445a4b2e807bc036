"""What a container holds, and how much it may."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..lines import Line
from ..sentences import MAX_FILE, CorpusError

# Text packs to a tenth of its size or so, and a bomb to a thousandth.
_MOST_EXPANSION = 200
_ALWAYS_ALLOWED = 2**23  # bytes


class Contents(NamedTuple):
    lines: Iterator[Line]
    format: str | None  # of the lines, if that is known
    name: str = ""  # of the container, if it changes how they look
    delimiter: str | None = None
    label_names: Mapping[str, Sequence[str]] = {}  # by column


class Limit(NamedTuple):
    """On the size of a file once it is unpacked. `whole` is whether it is all kept in memory."""

    source: str
    whole: bool

    def check(self, packed: int, unpacked: int) -> None:
        if unpacked > max(_MOST_EXPANSION * packed, _ALWAYS_ALLOWED):
            raise CorpusError(
                f"{self.source}: it unpacks past the limit of {_MOST_EXPANSION} times its size; "
                "if that is meant, save it as a plain file"
            )
        if self.whole and unpacked > MAX_FILE:
            raise CorpusError(f"{self.source}: it unpacks past the limit of {MAX_FILE:,} bytes")


def seekable(stream: Any, source: str) -> tuple[Any, int]:
    """A stream whose end can be read first, as a pipe's cannot, and its size."""
    if not stream.seekable():
        stream = io.BytesIO(stream.read(MAX_FILE + 1))
        if stream.seek(0, io.SEEK_END) > MAX_FILE:
            raise CorpusError(f"{source}: past the limit of {MAX_FILE:,} bytes for a pipe")
    return stream, stream.seek(0, io.SEEK_END)


@contextlib.contextmanager
def decoding(source: str, kind: str) -> Iterator[None]:
    """Libraries meet a damaged file with errors of many types, none of which names it."""
    try:
        yield
    except (CorpusError, MemoryError):
        raise
    except Exception as error:
        raise CorpusError(f"{source}: damaged, cut short or not {kind}: {error}") from None
