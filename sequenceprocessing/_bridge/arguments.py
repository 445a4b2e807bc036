"""The checks of plain arguments."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Collection
from typing import Any, TypeVar

import numpy as np

from .arrays import (
    LARGEST,
)

T = TypeVar("T")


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


def as_label(value: Any, name: str) -> Any:
    """The label as Python's own type, also if it came from NumPy."""
    if isinstance(value, (np.str_, np.integer, np.bool_)):
        return value.item()
    if not isinstance(value, (str, int)):
        raise TypeError(f"{name}: expected a string, an integer or a boolean, got {value!r:.40}")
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
