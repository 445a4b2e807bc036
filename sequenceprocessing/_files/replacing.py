"""Replacing a file in one durable step."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO, Union

Path = Union[str, "os.PathLike[str]"]


def _inherit_access(file: BinaryIO, earlier: os.stat_result) -> None:
    """Only root can give a file away, and others can choose only among their own groups."""
    with contextlib.suppress(PermissionError):
        os.fchown(file.fileno(), -1, earlier.st_gid)
        os.fchown(file.fileno(), earlier.st_uid, -1)
    os.fchmod(file.fileno(), stat.S_IMODE(earlier.st_mode))


def sync_folder(folder: str) -> None:
    """Some folders may be written but not read, and some file systems sync none."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


@contextlib.contextmanager
def _beside(path: Path) -> Iterator[tuple[BinaryIO, str]]:
    """A new file beside the one that `path` leads to, and that one's name. Errors name `path`."""
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.tmp")
    try:
        earlier = None
        with contextlib.suppress(FileNotFoundError):
            earlier = os.stat(target)
        if os.fspath(path).endswith(os.sep) or (earlier and not stat.S_ISREG(earlier.st_mode)):
            raise OSError(errno.EINVAL, "Not a regular file")
        if earlier and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        # Whoever opens a file keeps that access, so it must never be wider than the earlier one's.
        mode = 0o600 if earlier else 0o666
        with open(temporary, "x+b", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if earlier:
                _inherit_access(file, earlier)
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
        os.replace(file.name, target)
        sync_folder(os.path.dirname(target))
