"""The one intake path for arrays, and the checks of plain arguments."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Collection
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]
T = TypeVar("T")

FLOAT32: DType = np.dtype("float32")
FLOAT64: DType = np.dtype("float64")
INT64: DType = np.dtype("int64")
CLEAN = 0x101  # NumPy's flags for C order and alignment
LARGEST = 2**63 - 1


def as_array(value: object, name: str, dtype: DType | None = None) -> Array:
    """`value` as an aligned C-order array, copied only if it is not one already.

    With no `dtype`, float32 stays float32 and other numbers become float64.
    """
    if type(value) is np.ndarray and value.flags.num & CLEAN == CLEAN:
        found = value.dtype
        if found is dtype or (dtype is None and (found is FLOAT32 or found is FLOAT64)):
            return value
    array = as_numbers(value, name)
    kind = array.dtype.kind
    if dtype is None:
        dtype = FLOAT32 if kind == "f" and array.itemsize == 4 else FLOAT64
    elif dtype == INT64 and array.size:
        if kind == "f":
            raise TypeError(f"{name}: expected integers, got {array.dtype}")
        if kind == "u" and int(array.max()) > LARGEST:
            raise ValueError(f"{name}: {array.max()} does not fit in int64")
    return np.require(array, dtype, ["C", "A"])


def as_numbers(value: object, name: str) -> Array:
    """`value` as an array of real numbers, of any dtype and layout."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name}: expected an array, got rows of unequal length") from None
    if array.dtype.kind not in "fiub":
        found = f"dtype {array.dtype}" if array.ndim else type(value).__name__
        raise TypeError(f"{name}: expected an array of real numbers, got {found}")
    return array


def as_shaped(value: object, name: str, dtype: DType, shape: tuple[int, ...]) -> Array:
    array = as_array(value, name, dtype)
    if array.shape != shape:
        raise ValueError(f"{name}: expected shape {shape}, got {array.shape}")
    return array


def as_dtype(value: Any, allowed: Collection[DType]) -> DType:
    for dtype in allowed:
        if value is not None and dtype == value:
            return dtype
    raise ValueError(f"dtype: expected {' or '.join(map(str, allowed))}, got {value!r}")


def as_integer(value: Any, name: str, least: int = -LARGEST, most: int = LARGEST) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name}: expected an integer, got {value!r}")
    number = operator.index(value)
    if not least <= number <= most:
        bound = f"at least {least}" if number < least else f"at most {most}"
        raise ValueError(f"{name}: expected {bound}, got {number}")
    return number


def as_real(value: Any, name: str, least: float | None = None, most: float = math.inf) -> float:
    """Any real number; or, given `least`, a finite one in that range."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name}: expected a real number, got {value!r}")
    number = float(value)
    if least is not None and not (least <= number <= most and math.isfinite(number)):
        bound = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name}: expected a finite number {bound}, got {number}")
    return number


def as_flag(value: object, name: str) -> bool:
    if not isinstance(value, (numbers.Integral, np.bool_)):
        raise TypeError(f"{name}: expected True or False, got {value!r}")
    return bool(value)


def as_choice(value: object, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name}: expected one of {', '.join(map(repr, choices))}, got {value!r}")
    return value


def as_instance(value: object, name: str, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"{name}: expected a {kind.__name__}, got {type(value).__name__}")
    return value


def as_pair(value: Any, name: str, least: int) -> tuple[int, int]:
    pair = tuple(value) if isinstance(value, (tuple, list)) else (value, value)
    if len(pair) != 2:
        raise ValueError(f"{name}: expected a number or a pair, got {value!r}")
    return as_integer(pair[0], name, least), as_integer(pair[1], name, least)
