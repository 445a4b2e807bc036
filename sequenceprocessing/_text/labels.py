"""What may be a label: a string, an integer or a boolean."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Mapping, Set
from typing import Any

from .._bridge.arguments import as_label as as_label

Label = Any  # str, int or bool; left open, so that callers who use only strings need no casts
IGNORED = -100  # the label of a word that is neither trained on nor scored, as in PyTorch
_TYPES = {str, int, bool}


def as_labels(items: Any, name: str) -> list[Label]:
    """A list of labels from any ordered collection of them, but not from one string."""
    if type(items) is not list:
        if isinstance(items, (str, bytes, Set, Mapping)) or not isinstance(items, Iterable):
            raise TypeError(
                f"{name}: expected a list of strings or integers, "
                f"got {type(items).__name__} {items!r:.40}"
            )
        items = list(items)
    labels: list[Label] = items
    if set(map(type, labels)) <= _TYPES:
        return labels
    return [as_label(label, name) for label in labels]


def is_label_set(value: Any) -> bool:
    """Whether this is several labels for one text."""
    return isinstance(value, (list, tuple, Set))


def as_label_set(items: Any, name: str) -> list[Label]:
    """Each label once: those of a list in its order, and those of a set sorted."""
    if isinstance(items, Set):
        return in_order(as_labels(list(items), name))
    given = as_labels(items, name)
    labels = list(dict.fromkeys(given))
    if len(labels) < len(given) and set(labels) <= {0, 1}:
        raise ValueError(
            f"{name}: expected a list of labels, got a row of indicators, {given!r:.40}"
        )
    return labels


def in_order(labels: Iterable[Label]) -> list[Label]:
    """Sorted, with numbers before strings."""
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def composed(label: Label) -> Label:
    """The form in which labels are compared: NFC, for a string."""
    return unicodedata.normalize("NFC", label) if isinstance(label, str) else label
