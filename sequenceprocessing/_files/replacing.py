"""Replacing a file in one durable step."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO, Union

from .._platform import system

Path = Union[str, "os.PathLike[str]"]


@contextlib.contextmanager
def _beside(path: Path) -> Iterator[tuple[BinaryIO, str]]:
    """A new file beside the one that `path` leads to, and that one's name. Errors name `path`."""
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.tmp")
    try:
        earlier = None
        with contextlib.suppress(FileNotFoundError):
            earlier = os.stat(target)
        if not os.path.basename(path) or (earlier and not stat.S_ISREG(earlier.st_mode)):
            raise OSError(errno.EINVAL, "Not a regular file")
        if earlier and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        # Whoever opens a file keeps that access, so it must never be wider than the earlier one's.
        mode = 0o600 if earlier else 0o666
        with open(temporary, "x+b", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if earlier:
                system.inherit_access(file, target)
            yield file, target
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)


def check_writable(path: Path) -> None:
    """Fails now, if `replacing` would fail later to make its file."""
    with _beside(path) as (file, _):
        file.write(b"\0")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, with its owner and mode, when the block succeeds.

    A failure, a kill or a power cut leaves either the earlier file or the new one, whole.
    """
    with _beside(path) as (file, target):
        yield file
        file.flush()
        os.fsync(file.fileno())
        file.close()
        system.replace(file.name, target)
        system.sync_folder(os.path.dirname(target))
