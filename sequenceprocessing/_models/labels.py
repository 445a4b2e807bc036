"""Labels: strings, integers or booleans, which come back as they were given."""

from __future__ import annotations

import numbers
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Union

import numpy as np

from .._bridge.arrays import Array

Label = Union[str, int, bool]
Gold = list[list[Any]]  # for each item, the label of each word, or the labels of the whole


def as_label(value: object) -> Label:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, (bool, np.bool_)):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    raise TypeError(f"expected a string, an integer or a boolean as a label, got {value!r:.40}")


def as_labels(values: Any, name: str) -> list[Any]:
    """A list of labels from any ordered collection of them, but not from one string."""
    if type(values) is not list:
        unordered = isinstance(values, (set, frozenset, Mapping))
        if unordered or isinstance(values, (str, bytes)) or not isinstance(values, Iterable):
            raise TypeError(
                f"{name}: expected a list of strings, integers or booleans, "
                f"got {type(values).__name__} {values!r:.40}"
            )
        values = list(values)
    try:
        "".join(values)  # the quickest check for the usual case
    except TypeError:
        return list(map(as_label, values))
    return values  # type: ignore[no-any-return]


def name_of(label: Label) -> str:
    """What labels are matched by: 1 is a file's "1", and an accent may be composed or not."""
    return unicodedata.normalize("NFC", str(label))


def names_of(gold: Gold) -> list[list[str]]:
    name = {label: name_of(label) for label in set().union(*gold)}.__getitem__
    return [list(map(name, own)) for own in gold]


def classes_of(gold: Gold, earlier: Sequence[Label] = ()) -> list[Label]:
    """The `earlier` classes, and then the new ones in order."""
    samples = {type(label): label for own in gold for label in own}
    kinds = {type(label): label for label in map(as_label, samples.values())}
    if len(kinds) > 1:
        examples = " and ".join(map(repr, kinds.values()))
        raise TypeError(f"labels: expected all to be of one type, got {examples}")
    new: dict[str, Label] = {}
    for label in sorted(map(as_label, set().union(*gold))):
        new.setdefault(name_of(label), label)
    known = set(map(name_of, earlier))
    return [*earlier, *(label for name, label in new.items() if name not in known)]


def numbered(gold: Gold, classes: Sequence[Label]) -> list[Array]:
    """The same labels, as their places among `classes`."""
    places = {name_of(label): place for place, label in enumerate(classes)}
    place = {label: places[name_of(label)] for label in set().union(*gold)}.__getitem__
    return [np.fromiter(map(place, own), np.int64, len(own)) for own in gold]
