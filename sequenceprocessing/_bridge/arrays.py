"""The one intake path for arrays."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]

FLOAT32: DType = np.dtype("float32")
FLOAT64: DType = np.dtype("float64")
INT64: DType = np.dtype("int64")
BOOL: DType = np.dtype("bool")  # of nodes; C holds each cell as an int64 1 or 0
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
        array = np.asarray(_widened(value))
    except ValueError:
        raise ValueError(f"{name}: expected an array, got rows of unequal length") from None
    if array.dtype.kind not in "fiub":
        found = f"dtype {array.dtype}" if array.ndim else type(value).__name__
        raise TypeError(f"{name}: expected an array of real numbers, got {found}")
    return array


def _widened(value: Any) -> Any:
    """NumPy has no bfloat16, so PyTorch's and ml_dtypes' are made float32, which is exact."""
    dtype = getattr(value, "dtype", None)
    if dtype is None or getattr(dtype, "kind", "V") != "V" or not str(dtype).endswith("bfloat16"):
        return value
    return value.float() if hasattr(value, "float") else value.astype(FLOAT32)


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
