"""Accuracy, spans and a report by label."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from ._text.sentences import as_strings

__all__ = ["LabelScore", "Scores", "Span", "is_bio", "score", "spans"]

_TAG = re.compile(r"O|[BIES](-.+)?|[LU]-.+")


class Span(NamedTuple):
    """The words from `start` up to, but not including, `end`."""

    label: str
    start: int
    end: int


def is_bio(labels: Iterable[str]) -> bool:
    """Whether every label is O or a tag such as B-LOC. IOBES and BILOU count too."""
    distinct = set(labels)
    return all(map(_TAG.fullmatch, distinct)) and (
        any(label[1:] for label in distinct) or {"B", "I"} <= distinct
    )


def _split(label: str) -> tuple[str, str]:
    """A tag's role, one of O, B, I, E and S, and its type."""
    return {"L": "E", "U": "S"}.get(label[0], label[0]), label[2:] or "_"


def spans(labels: Sequence[str], strict: bool = False) -> list[Span]:
    """By conlleval's rules an I that continues nothing opens a span; by strict ones it is none."""
    found: list[Span] = []
    is_open = False
    for i, label in enumerate(as_strings(labels, "labels")):
        if not _TAG.fullmatch(label):
            raise ValueError(f"labels: expected O or a tag such as B-LOC, got {label!r}")
        role, kind = _split(label)
        continues = role in "IE" and is_open and found[-1].label == kind
        opens = not continues and role in ("BS" if strict else "BSIE")
        if continues:
            found[-1] = found[-1]._replace(end=i + 1)
        elif opens:
            found.append(Span(kind, i, i + 1))
        is_open = (continues or opens) and role in "BI"
    return found


class LabelScore(NamedTuple):
    precision: float
    recall: float
    f1: float
    support: int  # in the gold labels


def _label_score(right: int, predicted: int, gold: int) -> LabelScore:
    return LabelScore(
        right / max(predicted, 1), right / max(gold, 1), 2 * right / max(predicted + gold, 1), gold
    )


class Scores(NamedTuple):
    """Fractions from 0 to 1. The span fields are None unless the labels are BIO-like.

    `by_label` is by type of span if they are, and otherwise by whole label. Print it for a report.
    """

    accuracy: float
    total: int  # labels compared
    span_precision: float | None
    span_recall: float | None
    span_f1: float | None
    span_rules: str | None  # "conlleval" or "strict"
    by_label: dict[str, LabelScore]

    def to_dict(self) -> dict[str, Any]:
        return {
            **self._asdict(),
            "by_label": {label: row._asdict() for label, row in self.by_label.items()},
        }

    def report(self) -> str:
        width = max(map(len, ["label", *self.by_label]))
        lines = [f"{'label':<{width}}  precision  recall      F1  support"]
        lines += [
            f"{label:<{width}}  {p:9.2%} {r:7.2%} {f1:7.2%}  {n:7}"
            for label, (p, r, f1, n) in self.by_label.items()
        ]
        lines += ["", f"accuracy {self.accuracy:.2%} of {self.total}"]
        if self.span_rules:
            lines.append(
                f"span F1 {self.span_f1:.2%} (precision {self.span_precision:.2%}, "
                f"recall {self.span_recall:.2%}) by {self.span_rules} rules"
            )
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.report()


def score(
    gold: Iterable[Sequence[str]],
    predicted: Iterable[Sequence[str]],
    *,
    strict: bool = False,
    bio: bool | None = None,
) -> Scores:
    """Compares lists of labels, one list for each sentence. `bio` overrides `is_bio` on them."""
    sides = [
        [as_strings(labels, name) for labels in side]
        for name, side in (("gold", gold), ("predicted", predicted))
    ]
    if list(map(len, sides[0])) != list(map(len, sides[1])):
        raise ValueError("gold and predicted: expected the same sentences, of the same lengths")
    if bio is None:
        bio = is_bio(label for side in sides for labels in side for label in labels)
    found: list[set[tuple[str, Hashable]]] = [
        {(label, (s, i)) for s, labels in enumerate(side) for i, label in enumerate(labels)}
        for side in sides
    ]
    total = len(found[0])
    accuracy = len(found[0] & found[1]) / max(total, 1)
    if bio:
        found = [
            {
                (span.label, (s, span))
                for s, labels in enumerate(side)
                for span in spans(labels, strict)
            }
            for side in sides
        ]
    groups = (found[0] & found[1], found[1], found[0])
    counts = [Counter(label for label, _ in group) for group in groups]
    by_label = {
        label: _label_score(*(count[label] for count in counts))
        for label in sorted(counts[1] + counts[2])
    }
    if not bio:
        return Scores(accuracy, total, None, None, None, None, by_label)
    precision, recall, f1, _ = _label_score(*map(len, groups))
    return Scores(
        accuracy, total, precision, recall, f1, "strict" if strict else "conlleval", by_label
    )
