"""The native caches of a sequence that is run piece by piece."""

from __future__ import annotations

from typing import Any, Callable, TypeVar

from .core import check, checked, ffi, lib

T = TypeVar("T")


class NativeState:
    """A new, empty state, or a copy of `original`."""

    def __init__(self, original: NativeState | None = None) -> None:
        made = lib.sp_create_state() if original is None else lib.sp_copy_state(original.pointer)
        self.pointer: Any = ffi.gc(checked(made), lib.sp_free_state)

    def length(self) -> int:
        return int(lib.sp_state_length(self.pointer))

    def reset(self) -> None:
        check(lib.sp_reset_state(self.pointer))

    def lend(self, run: Callable[[], T], keep: bool) -> T:
        """Makes one run with the state, which gains the piece only if that succeeds and `keep`."""
        succeeded = False
        try:
            check(lib.sp_begin_piece(self.pointer))
            result = run()
            succeeded = True
        finally:
            lib.sp_end_piece(self.pointer, succeeded and keep)
        return result
