"""Windows. `posix` says what each name is for."""

from __future__ import annotations

import sys

assert sys.platform == "win32"  # mypy reads no further on another system

import contextlib
import ctypes
import errno
import io
import mmap
import msvcrt
import os
import signal
import stat
import threading
import time
from ctypes.wintypes import DWORD, HANDLE, LPCWSTR, LPVOID
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    import socket  # slow to import, and only a server needs it

STOP_SIGNAL = signal.SIGBREAK

_GENERIC_READ, _SHARE_ALL, _OPEN_EXISTING, _ACCESS_LIST = 1 << 31, 7, 3, 4
_PAUSES = (0.01, 0.05, 0.2, 0.5)  # in seconds
_SEEKING = threading.Lock()

_security = ctypes.WinDLL("advapi32")
_create_file = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
_create_file.argtypes = (LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE)
_create_file.restype = ctypes.c_ssize_t


def hold_around_forks(lock: threading.RLock) -> None:
    """There are none."""


def open_shared(path: str | os.PathLike[str], flags: int) -> int:
    name = os.fsdecode(path)
    handle = _create_file(name, _GENERIC_READ, _SHARE_ALL, None, _OPEN_EXISTING, 0, None)
    if handle == -1:
        code = ctypes.get_last_error()
        raise OSError(None, ctypes.FormatError(code), name, code)
    return msvcrt.open_osfhandle(handle, flags)


def read_at(file: BinaryIO, room: memoryview, offset: int) -> int:
    with _SEEKING, io.FileIO(file.fileno(), closefd=False) as unbuffered:
        position = unbuffered.tell()
        try:
            unbuffered.seek(offset)
            return unbuffered.readinto(room)
        finally:
            unbuffered.seek(position)


def inherit_access(file: BinaryIO, earlier: str) -> None:
    """Where there is no access list to read, as on FAT, the new file keeps its folder's."""
    entries = ctypes.create_string_buffer(1 << 17)  # a list has at most 64 KB
    needed = ctypes.byref(DWORD())
    if _security.GetFileSecurityW(earlier, _ACCESS_LIST, entries, len(entries), needed):
        _security.SetFileSecurityW(file.name, _ACCESS_LIST, entries)


def _replace_open(source: str, target: str) -> None:
    """A file that is open cannot be renamed over, but its readers may let it step aside."""
    aside = source + ".old"
    os.rename(target, aside)
    try:
        os.rename(source, target)
    except BaseException:
        if not os.path.exists(target):
            os.rename(aside, target)
        raise
    with contextlib.suppress(OSError):
        os.unlink(aside)


def replace(source: str, target: str) -> None:
    """It tries several times, since virus scanners and indexers hold a new file for a moment."""
    for pause in _PAUSES:
        with contextlib.suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(pause)
        with contextlib.suppress(PermissionError, FileNotFoundError):
            return _replace_open(source, target)
    raise PermissionError(errno.EACCES, "It is open in another program, or protected", target)


def sync_folder(folder: str) -> None:
    """Windows has no such call. NTFS keeps a journal of names."""


def release_pages(mapping: mmap.mmap) -> None:
    """Windows has no such hint, and takes the pages back when it needs them."""


def is_broken_pipe(error: BaseException) -> bool:
    """The C runtime calls a write to a closed pipe an invalid argument."""
    if isinstance(error, OSError) and error.errno == errno.EINVAL and error.filename is None:
        return stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    return isinstance(error, BrokenPipeError)


def claim_port(listener: socket.socket) -> None:
    """Here SO_REUSEADDR would let a second server take the port of a running one."""
    import socket

    listener.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
