"""Accuracy, spans, a report by label, and which labels are taken for which."""

from __future__ import annotations

import itertools
import math
import operator
import warnings
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from .._bridge.arguments import as_choice, as_real
from .._text.labels import IGNORED, Label, as_label, as_label_set, as_labels, composed, in_order
from .._text.schemes import SCHEMES, Scheme, Span, is_tag

_Sentences = list[list[Label]]
_Found = set[tuple[Label, int, Hashable]]  # labels or types of span, with a sentence and a place


def is_bio(labels: Iterable[Label]) -> bool:
    """Whether every label is O or a tag such as B-LOC, in any scheme."""
    distinct = set(labels)
    return Scheme.of_classes(distinct) is not None and all(map(is_tag, distinct - {"O"}))


def spans(
    labels: Sequence[Label],
    strict: bool = False,
    *,
    scheme: str | None = None,
    outside: Label = None,
) -> list[Span]:
    """By conlleval's rules an I that continues nothing opens a span; by strict ones it is none.

    `scheme` and `outside` are as for `score`. One sentence cannot show that it is in IOB1.
    """
    labels = as_labels(labels, "labels")
    outside = _as_outside(outside)
    found = _named(scheme, outside, Scheme.of_classes(labels, outside)) or Scheme()
    if outside is None:
        found = found._replace(outside="O")
    for label in labels:
        if found.is_stray(label) and not found.means_outside(label):
            raise ValueError(
                f"labels: expected {found.outside} or a tag such as B-LOC, got {label!r}; "
                "for plain types, give outside="
            )
    if found.name == "IOE1" and scheme is None:
        found = Scheme.of_sentences([labels], outside) or found
    return found.spans(labels, strict)


class LabelScore(NamedTuple):
    precision: float
    recall: float
    f1: float
    support: int  # in the gold labels


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _label_score(right: float, predicted: float, gold: float) -> LabelScore:
    f1 = _share(2 * right, predicted + gold)
    return LabelScore(_share(right, predicted), _share(right, gold), f1, round(gold))


class _Fields(NamedTuple):
    accuracy: float
    total: int  # labels compared
    span_precision: float | None
    span_recall: float | None
    span_f1: float | None
    span_rules: str | None  # "conlleval" or "strict"
    by_label: dict[Label, LabelScore]


class Scores(_Fields):
    """Fractions from 0 to 1. The span fields are None unless the labels mark spans.

    `by_label` is by type of span if they do, and otherwise by whole label; `macro_f1` is the mean
    of its F1s, and `micro_f1` pools its counts. `confusion[gold][predicted]` counts whole labels,
    unless a text may have several. These three are not among the tuple's items.
    Print it for a report.
    """

    confusion: dict[Label, Counter[Label]] | None = None
    micro_f1: float | None = None

    @property
    def macro_f1(self) -> float:
        return sum(row.f1 for row in self.by_label.values()) / max(len(self.by_label), 1)

    def to_dict(self) -> dict[str, Any]:
        return {
            **self._asdict(),
            "by_label": {label: row._asdict() for label, row in self.by_label.items()},
            "macro_f1": self.macro_f1,
            "micro_f1": self.micro_f1,
            "confusion": self.confusion and {gold: dict(n) for gold, n in self.confusion.items()},
        }

    def report(self) -> str:
        width = max(len(str(label)) for label in ["label", *self.by_label])
        lines = [f"{'label':<{width}}  precision  recall      F1  support"]
        lines += [
            f"{label!s:<{width}}  {p:9.2%} {r:7.2%} {f1:7.2%}  {n:7}"
            for label, (p, r, f1, n) in self.by_label.items()
        ]
        lines += ["", f"accuracy {self.accuracy:.2%} of {self.total}"]
        if self.span_rules:
            lines.append(
                f"span F1 {self.span_f1:.2%} (precision {self.span_precision:.2%}, "
                f"recall {self.span_recall:.2%}) by {self.span_rules} rules"
            )
        else:
            lines.append(f"macro F1 {self.macro_f1:.2%}")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.report()


def score(
    gold: Iterable[Sequence[Label]],
    predicted: Iterable[Sequence[Label]],
    *,
    strict: bool = False,
    bio: bool | None = None,
    scheme: str | None = None,
    outside: Label = None,
    multilabel: bool = False,
    sample_weight: Iterable[float] | None = None,
) -> Scores:
    """Compares lists of labels, one list for each sentence.

    The gold labels show whether spans are scored, and in which scheme. `bio` overrides the first,
    and `scheme` the second: "BIO", "IOB1", "IOE1", "IOE2", "IOBES", "BMES", "BILOU" or "plain".
    `outside` is the label of words in no span; given it, a run of a plain type such as ORG is one.
    With `multilabel`, each list is the set of a text's labels, and accuracy is of whole sets.
    `sample_weight` says how much each sentence counts, in all but `total` and `confusion`.
    A word whose gold label is -100 is left out.
    """
    truth = _as_sentences(gold, "gold", multilabel)
    answers = _as_sentences(predicted, "predicted", multilabel)
    weights = _as_weights(sample_weight, len(truth))
    _warn_of_types(truth, answers)
    if multilabel:
        return _score_sets(truth, answers, weights)
    if list(map(len, truth)) != list(map(len, answers)):
        raise ValueError("gold and predicted: expected the same sentences, of the same lengths")
    for number, labels in enumerate(truth):
        if IGNORED in labels:
            counted = [label != IGNORED for label in labels]
            truth[number] = list(itertools.compress(labels, counted))
            answers[number] = list(itertools.compress(answers[number], counted))

    pairs = Counter(zip(itertools.chain(*truth), itertools.chain(*answers)))
    total = sum(pairs.values())
    right = (sum(map(operator.eq, a, b)) for a, b in zip(truth, answers))
    accuracy = _share(_weighed(right, weights), _weighed(map(len, truth), weights))
    outside = _as_outside(outside)
    seen = _scheme_of(truth, answers, outside) if bio is None or bio else None
    found = _named(scheme, outside, seen)
    if bio is not None:
        found = (found or Scheme()) if bio else None
    if found is None:
        by_label, pooled = _compare(_placed(truth), _placed(answers), weights)
        scores = Scores(accuracy, total, None, None, None, None, by_label)
    else:
        expected = _spans_of(truth, found, strict) | _missed_strays(truth, answers, found)
        by_label, pooled = _compare(expected, _spans_of(answers, found, strict), weights)
        rules = "strict" if strict else "conlleval"
        scores = Scores(accuracy, total, *pooled[:3], rules, by_label)
    scores.micro_f1 = pooled.f1
    scores.confusion = {label: Counter() for label in in_order(set(itertools.chain(*pairs)))}
    for (a, b), count in pairs.most_common():
        scores.confusion[a][b] = count
    return scores


def _as_sentences(given: Iterable[Any], name: str, multilabel: bool) -> _Sentences:
    checked = as_label_set if multilabel else as_labels
    try:
        return [list(map(composed, checked(labels, name))) for labels in given]
    except TypeError as error:
        raise TypeError(f"{error}; give a list for each sentence, as in [labels]") from None


def _as_weights(given: Iterable[float] | None, count: int) -> list[float]:
    if given is None:
        return [1] * count
    weights = [as_real(weight, "sample_weight", 0) for weight in given]
    if len(weights) != count:
        raise ValueError(f"sample_weight: expected {count} weights, got {len(weights)}")
    return weights


def _warn_of_types(truth: _Sentences, answers: _Sentences) -> None:
    """A table's labels are strings, even where a model's are integers."""
    by_text = {str(label): label for label in set().union(*answers)}
    for label in set().union(*truth):
        if (other := by_text.get(str(label), label)) != label:
            message = f"the gold label {label!r} does not match the predicted {other!r}"
            warnings.warn(f"{message}; give both one type", stacklevel=3)
            return


def _weighed(counts: Iterable[float], weights: Sequence[float]) -> float:
    return sum(count * weight for count, weight in zip(counts, weights))


def _score_sets(truth: _Sentences, answers: _Sentences, weights: Sequence[float]) -> Scores:
    if len(truth) != len(answers):
        raise ValueError(f"predicted: expected {len(truth)} sets of labels, got {len(answers)}")
    by_label, pooled = _compare(
        {(label, text, None) for text, labels in enumerate(truth) for label in labels},
        {(label, text, None) for text, labels in enumerate(answers) for label in labels},
        weights,
    )
    right = _weighed((set(a) == set(b) for a, b in zip(truth, answers)), weights)
    scores = Scores(_share(right, sum(weights)), len(truth), None, None, None, None, by_label)
    scores.micro_f1 = pooled.f1
    return scores


def _as_outside(outside: Any) -> Label:
    return None if outside is None else composed(as_label(outside, "outside"))


def _named(name: str | None, outside: Label, seen: Scheme | None) -> Scheme | None:
    """The scheme that the caller names, or else the one that was seen."""
    if name is None:
        return seen
    if outside is None:
        outside = seen.outside if seen else "O"
    return Scheme(as_choice(name, "scheme", SCHEMES), outside)


def _scheme_of(truth: _Sentences, answers: _Sentences, outside: Label) -> Scheme | None:
    """Both sides say whether there are spans. The gold side says how they are marked, if it can."""
    joint = Scheme.of_sentences(truth + answers, outside)
    own = Scheme.of_sentences(truth, outside)
    if joint is None or own is None or "plain" in (joint.name, own.name):
        return joint
    return joint._replace(name=own.name)


def _placed(sentences: _Sentences) -> _Found:
    return {
        (label, number, place)
        for number, labels in enumerate(sentences)
        for place, label in enumerate(labels)
    }


def _spans_of(sentences: _Sentences, scheme: Scheme, strict: bool) -> _Found:
    return {
        (span.label, number, span)
        for number, labels in enumerate(sentences)
        for span in scheme.spans(labels, strict)
    }


def _missed_strays(truth: _Sentences, answers: _Sentences, scheme: Scheme) -> _Found:
    """A gold label that is no tag, and no slip for O, may be a span: it counts if it is missed."""
    return {
        (f"({label})", number, place)
        for number, sides in enumerate(zip(truth, answers))
        for place, (label, answer) in enumerate(zip(*sides))
        if label != answer and scheme.is_stray(label) and not scheme.means_outside(label)
    }


def _compare(
    gold: _Found, predicted: _Found, weights: Sequence[float]
) -> tuple[dict[Label, LabelScore], LabelScore]:
    """The score of each label, and of all together."""
    sums = [_sums(group, weights) for group in (gold & predicted, predicted, gold)]
    by_label = {
        label: _label_score(*(own.get(label, 0) for own in sums))
        for label in in_order(sums[1].keys() | sums[2].keys())
    }
    return by_label, _label_score(*(math.fsum(own.values()) for own in sums))


def _sums(found: _Found, weights: Sequence[float]) -> dict[Label, float]:
    """Summed exactly, so that the order of a set does not show."""
    terms = defaultdict(list)
    for label, number, _ in found:
        terms[label].append(weights[number])
    return {label: math.fsum(own) for label, own in terms.items()}
