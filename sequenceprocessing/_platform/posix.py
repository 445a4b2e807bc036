"""Linux and macOS."""

from __future__ import annotations

import sys

assert sys.platform != "win32"  # mypy reads no further on another system

import contextlib
import errno
import mmap
import os
import signal
import stat
import threading
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    import socket  # slow to import, and only a server needs it

STOP_SIGNAL = signal.SIGTERM  # by which another program asks this one to stop


def hold_around_forks(lock: threading.RLock) -> None:
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )


def open_shared(path: str | os.PathLike[str], flags: int) -> int:
    """An opener for reading, which leaves others free to replace or delete the file."""
    return os.open(path, flags)


def read_at(file: BinaryIO, room: memoryview, offset: int) -> int:
    """Reads some bytes, and says how many. It keeps the position, so threads may share the file."""
    return os.preadv(file.fileno(), [room], offset)


def inherit_access(file: BinaryIO, earlier: str) -> None:
    """Gives a new file the owner and permissions of an earlier one, as far as this user may."""
    status = os.stat(earlier)
    # Only root can give a file away, and others can choose only among their own groups.
    with contextlib.suppress(PermissionError):
        os.fchown(file.fileno(), -1, status.st_gid)
        os.fchown(file.fileno(), status.st_uid, -1)
    os.fchmod(file.fileno(), stat.S_IMODE(status.st_mode))


def replace(source: str, target: str) -> None:
    """Renames a closed file over another, which `open_shared` may have open."""
    os.replace(source, target)


def sync_folder(folder: str) -> None:
    """Makes the renaming of its files durable."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Some folders may be written but not read, and some file systems sync none.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


def release_pages(mapping: mmap.mmap) -> None:
    """A hint that what was read of a shared mapping will not be needed soon."""
    mapping.madvise(mmap.MADV_DONTNEED)


def is_broken_pipe(error: BaseException) -> bool:
    """Whether a write failed because the reader of standard output has gone."""
    return isinstance(error, BrokenPipeError)


def claim_port(listener: socket.socket) -> None:
    """Lets a socket bind the port of a server that has just stopped, but of none that runs."""
    import socket

    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
