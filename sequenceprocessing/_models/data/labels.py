"""A model's classes: strings, integers or booleans, which come back as they were given."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..._bridge.arrays import Array
from ..._feedback import warn
from ..._text.labels import IGNORED, Label, composed
from ..._text.schemes import Scheme, were_tags_in_version1
from .dataset import Dataset, Gold


class Classes(list[Label]):
    """A list, which also does the little that scikit-learn asks of an array of classes."""

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def tolist(self) -> list[Label]:
        return list(self)

    def __eq__(self, other: object) -> Any:
        return np.array(self) == other if np.isscalar(other) else list(self) == other

    def __getitem__(self, index: Any) -> Any:
        return np.array(self)[index] if np.ndim(index) else super().__getitem__(index)


def implied_scheme(classes: Sequence[Label]) -> Scheme | None:
    """That of a file which names none, as no file of version 1 does."""
    if not all(isinstance(label, str) for label in classes) or not were_tags_in_version1(classes):
        return None
    return Scheme("IOBES" if any(label[0] in "ESLU" for label in classes) else "BIO")


def name_of(label: Label) -> str:
    """What labels are matched by: 1 is a file's "1", and an accent may be composed or not."""
    name: str = composed(str(label))
    return name


def classes_of(gold: Gold, earlier: Sequence[Label] = ()) -> list[Label]:
    """The `earlier` classes, and then the new ones in order.

    -100 is no class, unless it is one of just two integers: there would be nothing else to learn.
    """
    labels: set[Label] = set(earlier).union(*gold)
    if IGNORED in labels and list(map(type, labels)) != [int, int]:
        gold = [[label for label in own if label != IGNORED] for own in gold]
    if len(set(map(type, itertools.chain.from_iterable(gold)))) > 1:
        examples = {type(label): repr(label) for own in gold for label in own}.values()
        raise TypeError(f"labels: expected all to be of one type, got {' and '.join(examples)}")
    known = set(map(name_of, earlier))
    new: dict[str, Label] = {}
    for label in sorted(set().union(*gold)):
        new.setdefault(name_of(label), label)
    return [*earlier, *(label for name, label in new.items() if name not in known)]


def respelled(gold: Gold, classes: Iterable[Label]) -> Gold:
    """The same labels, with each that matches a class written as that class is."""
    by_name = {name_of(label): label for label in classes}
    spelling = {label: by_name.get(name_of(label), label) for label in set().union(*gold)}
    if all(label == spelled for label, spelled in spelling.items()):
        return gold
    return [[spelling[label] for label in own] for own in gold]


def numbered(gold: Gold, classes: Sequence[Label]) -> list[Array]:
    """The same labels, as their places among `classes`."""
    place = {IGNORED: IGNORED, **{label: i for i, label in enumerate(classes)}}.__getitem__
    return [np.fromiter(map(place, own), np.int64, len(own)) for own in gold]


def spelled_outside(outside: Label, labels: Iterable[Label]) -> Label:
    """The setting, written as `labels` write it: a command line's "0" may be the integer."""
    if outside is None:
        return None
    for label in labels:
        if name_of(label) == name_of(outside):
            return label
    raise ValueError(f"outside: no word has the label {outside!r}")


def review_tags(data: Dataset, outside: Label) -> None:
    """Warns of words' labels that seem meant to mark spans, and will not."""
    labels: set[Label] = set().union(*data.gold) - {IGNORED}
    scheme = Scheme.of_classes(labels, spelled_outside(outside, labels))
    unmarked = scheme is None and "O" in labels and len(labels) > 1
    if unmarked and 2 * sum(own.count("O") for own in data.gold) > sum(map(len, data.gold)):
        warn(
            "most labels are 'O', but none is a tag such as B-LOC; "
            "for spans, give outside='O' (--outside O)"
        )
    if scheme is None or data.path is not None:  # a file's reader has warned, with the line
        return
    for label, (sentence, word) in scheme.first_strays(data.gold).items():
        taken = repr(scheme.outside) if scheme.means_outside(label) else "a label of no span"
        warn(
            f"sentence {sentence + 1}, word {word + 1}: the label {label!r} is not a tag such "
            f"as B-LOC, and is taken as {taken}"
        )


def taught(gold: Gold, scheme: Scheme) -> Gold:
    """The same spans, well formed.

    That depends only on neighbours, so labels whose every pair was sound elsewhere need no look.
    """
    sound: set[tuple[Any, Any]] = set()
    found = []
    for labels in gold:
        if IGNORED in labels or not sound.issuperset(zip([None, *labels], [*labels, None])):
            labels = scheme.teachable(labels)
            sound.update(zip([None, *labels], [*labels, None]))
        found.append(labels)
    return found
