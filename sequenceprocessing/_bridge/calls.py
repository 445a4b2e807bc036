"""The short way into C for clean arrays. calls.c defines it, and adds the binders here."""

from __future__ import annotations

import sys
from typing import Any, Callable

import numpy as np

from .arrays import Array
from .core import DTYPES, ffi, lib

bind_calculate: Callable[[int, object], Callable[[object], Array | None]]
bind_run: Callable[[int, object, tuple[str, ...], tuple[str, ...]], Callable[[object], Any]]

_NUMPY = (np.ndarray, np.empty, *DTYPES)
lib.python_install_calls(id(sys.modules[__name__]), id(_NUMPY))


def address_of(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))
