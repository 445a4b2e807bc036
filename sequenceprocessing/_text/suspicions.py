"""Labels that a model could learn, but that are seldom meant as they stand."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from .labels import IGNORED, Label
from .layout import option

_NUMBER = re.compile(r"[-+]?([0-9]{1,18}([.,][0-9]+)?|\.[0-9]+)([eE][-+][0-9]{1,2})?")
_SEPARATOR = re.compile(r" *([,;|#]) *")
_NO_NUMBER = re.compile(r"(?i)nan|-?inf|n/?a|null|none|-|#[A-Z/0]+[!?]|#N/A")

Suspicion = tuple[Label, str]  # the first label to show it, and a warning


def suspicious_labels(labels: Iterable[Label], *, of_words: bool) -> list[Suspicion]:
    """What is odd about these labels, which are those of words or else of whole texts."""
    distinct = [own for own in dict.fromkeys(labels) if own != IGNORED]
    numbers = {label: as_number(label) for label in distinct}
    if None in numbers.values():
        return [] if of_words else [*_joined(distinct), *_missing(numbers)]
    values = {label: value for label, value in numbers.items() if value is not None}
    return list(_unnamed(distinct) if of_words else _no_classes(values))


def as_number(label: Label) -> float | None:
    """The value of a number, also of one that a table holds as text."""
    if isinstance(label, bool) or not _NUMBER.fullmatch(str(label)):
        return None
    return float(str(label).replace(",", "."))


def _unnamed(labels: list[Label]) -> Iterator[Suspicion]:
    for label in labels[:1]:
        advice = f"use their names, which read_corpus takes as {option('label_names')}"
        yield label, f"the tags are numbers, such as {label!r}, so they mark no spans; {advice}"


def first_rating(labels: Iterable[Label]) -> Label | None:
    """The first with a fraction, if all are numbers. A file may hold them for a regressor."""
    numbers = {label: as_number(label) for label in dict.fromkeys(labels)}
    fractions = (label for label, value in numbers.items() if value and value % 1)
    return None if None in numbers.values() else next(fractions, None)


def _no_classes(values: dict[Label, float]) -> Iterator[Suspicion]:
    if first_rating(values) is not None:
        return
    seen: dict[float, Label] = {}
    for label, value in values.items():
        if "." in f"{label}{seen.setdefault(value, label)}" and seen[value] != label:
            yield label, f"the label {label!r} is kept apart from {seen[value]!r}; write them alike"
    negative = [value for value in seen if value < 0]
    if negative in ([-1], [IGNORED]) and (len(seen) == 1 or {0, 1} <= seen.keys()):
        label = seen[negative[0]]
        advice = "if it stands for no label, as in many data sets, leave those texts out"
        yield label, f"the label {label!r} is taken as a class; {advice}"


def _missing(numbers: dict[Label, float | None]) -> Iterator[Suspicion]:
    """What a spreadsheet or pandas leaves among numbers, in place of one."""
    others = [label for label, value in numbers.items() if value is None]
    if len(others) < len(numbers) and all(_NO_NUMBER.fullmatch(str(own)) for own in others):
        advice = "if it stands for no label, leave those texts out"
        yield others[0], f"the label {others[0]!r} is taken as a class among numbers; {advice}"


def _joined(labels: list[Label]) -> Iterator[Suspicion]:
    """The first label that is made of other labels."""
    known = set(labels)
    for label in labels:
        pieces = _SEPARATOR.split(str(label))
        if len(pieces) > 1 and all(pieces) and not known.isdisjoint(pieces[::2]):
            advice = f"give a list, or to read_corpus {option('label_separator')} {pieces[1]!r}"
            yield label, f"{label!r} is taken as one label; for several, {advice}"
            return
