"""Label schemes: how labels mark spans, for metrics, for decoding and for teaching.

Every tag has one of five roles, whatever letter its scheme gives it: B begins a span, I is inside
one, E ends one, S is a span of a single word, and O is outside.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Callable, NamedTuple

import numpy as np

from .._bridge.arrays import Array
from .labels import IGNORED, Label

Tag = tuple[str, Label]  # a role, and the type of its span

_TAG = re.compile(r"[BIESM]|[BIESMLU][-_].+", re.DOTALL)
_VERSION1_TAG = re.compile(r"O|[BIES](-.+)?|[LU]-.+")
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}
_OUTSIDE: Tag = ("O", None)
_MEANT_AS_O = frozenset({"O", "0", "o", "-", "_", ""})


class Span(NamedTuple):
    """The words, or characters, from `start` up to, but not including, `end`."""

    label: str
    start: int
    end: int


# Of the role before a boundary, the role after it, and whether their types are the same.
_Test = Callable[[str, str, bool], bool]


class _Rules(NamedTuple):
    letters: str  # that are taught for the first, an inner and the last word, and for a lone one
    opens: _Test  # by strict rules, which are seqeval's
    closes: _Test


def _both_ends(letters: str) -> _Rules:
    return _Rules(letters, opens=lambda a, b, same: b in "BS", closes=lambda a, b, same: a in "ES")


SCHEMES = {
    "BIO": _Rules("BIIB", opens=lambda a, b, same: b == "B", closes=lambda a, b, same: True),
    "IOB1": _Rules(
        "BIIB",
        opens=lambda a, b, same: b == "I" or (b == "B" and same),
        closes=lambda a, b, same: same or a + b != "BB",
    ),
    "IOE1": _Rules(
        "",
        opens=lambda a, b, same: b == "I" or (a + b == "EE" and same),
        closes=lambda a, b, same: a == "I" or same,
    ),
    "IOE2": _Rules("IIEE", opens=lambda a, b, same: b in "IE", closes=lambda a, b, same: a == "E"),
    "IOBES": _both_ends("BIES"),
    "BMES": _both_ends("BMES"),
    "BILOU": _both_ends("BILU"),
    "plain": _Rules("", opens=lambda a, b, same: b == "I", closes=lambda a, b, same: True),
}


def is_tag(label: Label) -> bool:
    """Whether a label is such as B-LOC, B_LOC or a bare B."""
    return isinstance(label, str) and _TAG.fullmatch(label) is not None


def _counted(labels: Sequence[Label]) -> Sequence[Label]:
    return [label for label in labels if label != IGNORED] if IGNORED in labels else labels


def _continues(before: Tag, tag: Tag) -> bool:
    return before[0] in "BI" and tag[0] in "IE" and before[1] == tag[1]


class Scheme(NamedTuple):
    """One of `SCHEMES`, and the label of words in no span. `Scheme(*scheme)` survives JSON.

    In the "plain" scheme a label is a type, and each run of it a span. In the others, a label that
    is neither a tag nor `outside` is a stray, and is in no span.
    """

    name: str = "BIO"
    outside: Label = "O"

    @classmethod
    def of_classes(cls, classes: Iterable[Label], outside: Label = None) -> Scheme | None:
        """As far as a set of labels shows: IOB1 passes for BIO, and IOE2 for IOE1.

        None if they mark no spans, as parts of speech do not.
        """
        return _family(Counter(set(classes) - {IGNORED}), outside)

    @classmethod
    def of_sentences(
        cls, sentences: Iterable[Sequence[Label]], outside: Label = None
    ) -> Scheme | None:
        """The scheme that most of these labels follow, so that a slip does not change it."""
        flat: list[Label] = [None]
        for labels in sentences:
            flat += _counted(labels)
            flat.append(None)
        if cls.of_classes(set(flat) - {None}, outside) is None:
            return None
        pairs = Counter(zip(flat, flat[1:]))
        counts: Counter[Label] = Counter()
        for (label, _), count in pairs.items():
            counts[label] += count
        del counts[None]
        scheme = _family(counts, outside)
        if scheme is None or scheme.name not in ("BIO", "IOE1"):
            return scheme
        # IOB1 and IOE1 spend their B or E only where two spans of a type touch.
        mark = "B" if scheme.name == "BIO" else "E"
        unmarked = needless = marked = 0
        for pair, count in pairs.items():
            neighbour, own = map(scheme.tag, pair if mark == "B" else pair[::-1])
            touches = neighbour[1] == own[1]
            unmarked += count * (own[0] == "I" and not touches)
            needless += count * (own[0] == mark and not touches)
            marked += count * (own[0] == mark)
        sparing = unmarked > marked or (unmarked and not needless)
        names = ("IOB1", "BIO") if mark == "B" else ("IOE1", "IOE2")
        return scheme._replace(name=names[0] if sparing else names[1])

    def tag(self, label: Label) -> Tag:
        """A label's role and type. None stands for the edge of the sentence."""
        if label is None or label == self.outside:
            return _OUTSIDE
        if self.name == "plain":
            return "I", label
        return (_ROLES[label[0]], label[2:] or "_") if is_tag(label) else _OUTSIDE

    def is_stray(self, label: Label) -> bool:
        return self.name != "plain" and label not in (self.outside, IGNORED) and not is_tag(label)

    def means_outside(self, label: Label) -> bool:
        """Whether a label is `outside`, or a slip for it, such as a zero."""
        return bool(label == self.outside or (self.name != "plain" and label in _MEANT_AS_O))

    def first_strays(self, sentences: Iterable[Sequence[Label]]) -> dict[Label, tuple[int, int]]:
        """Each stray label, with the sentence and the word at which it first comes."""
        found = {}
        seen: set[Label] = set()
        for number, labels in enumerate(sentences):
            if not seen.issuperset(labels):
                for word, label in enumerate(labels):
                    if label not in seen and self.is_stray(label):
                        found[label] = (number, word)
                    seen.add(label)
        return found

    def spans(self, labels: Sequence[Label], strict: bool = False) -> list[Span]:
        """By conlleval's rules every tag is in a span; by strict ones, only a well-formed one.

        A word that is `IGNORED` neither starts a span nor ends one.
        """
        if IGNORED in labels:
            places = [i for i, label in enumerate(labels) if label != IGNORED]
            spans = self.spans(_counted(labels), strict)
            return [
                Span(kind, places[first], places[after - 1] + 1) for kind, first, after in spans
            ]
        rules = SCHEMES[self.name]
        found = []
        start = None
        before = _OUTSIDE
        for i, label in enumerate(itertools.chain(labels, [None])):
            tag = self.tag(label)
            boundary = (before[0], tag[0], before[1] == tag[1])
            if start is None or not _continues(before, tag):
                if start is not None and (not strict or rules.closes(*boundary)):
                    found.append(Span(before[1], start, i))
                opens = tag[0] != "O" and (not strict or rules.opens(*boundary))
                start = i if opens else None
            before = tag
        return found

    def teachable(self, labels: Sequence[Label]) -> list[Label]:
        """The same spans in labels that `allowed` admits: IOB1 turns BIO, and slips are mended."""
        if IGNORED in labels:
            others = iter(self.teachable(_counted(labels)))
            return [label if label == IGNORED else next(others) for label in labels]
        taught = [self.outside if self.means_outside(label) else label for label in labels]
        if SCHEMES[self.name].letters:
            for _, start, end in self.spans(labels):
                for i, letter in enumerate(self._letters(end - start), start):
                    taught[i] = letter + labels[i][1:]
        return taught

    def tags(self, like: str, length: int) -> list[str]:
        """For a span of so many words, of the type of the tag `like`."""
        return [letter + like[1:] for letter in self._letters(length)[:length]]

    def _letters(self, length: int) -> str:
        first, inner, last, lone = list(SCHEMES[self.name].letters or "IIEE")
        return lone if length == 1 else first + inner * (length - 2) + last

    def allowed(self, classes: Sequence[Label]) -> Array:
        """Which class may follow which, as booleans `[before, after]`.

        The extra, last row and column are the edges of the sentence. All is allowed if the classes
        lack a tag without which some span could not be written.
        """
        tags = [self.tag(label) for label in [*classes, None]]
        marks = {_ROLES[letter] for letter in SCHEMES[self.name].letters} & {"B", "E"}
        needed = {(mark, kind) for role, kind in tags if role in "BIE" for mark in marks}
        allowed = np.ones((len(tags), len(tags)), bool)
        if not marks or not needed <= set(tags):
            return allowed
        numbers: dict[Label, int] = {}
        kinds = np.array([numbers.setdefault(kind, len(numbers)) for _, kind in tags])
        unfinished = np.array([role in "BI" for role, _ in tags])[:, None]
        continuing = np.array([role in "IE" for role, _ in tags])
        continues = unfinished & continuing & (kinds[:, None] == kinds)
        if "B" in marks:
            allowed &= continues | ~continuing
        if "E" in marks:
            allowed &= continues | ~unfinished
        return allowed


def _family(counts: Counter[Label], outside: Label) -> Scheme | None:
    tags = {label for label in counts if label != outside and is_tag(label)}
    others = set(counts) - tags
    if not _mark_spans(tags, others - {outside}):
        return None if outside is None else Scheme("plain", outside)
    if outside is None:
        outside = others.pop() if len(others) == 1 else "O"
    letters: Counter[str] = Counter()
    for label in tags:
        letters[label[0]] += counts[label]
    lone = letters["S"] + letters["U"]
    begun = lone + letters["B"]
    ended = lone + letters["E"] + letters["L"]
    if 5 * ended <= begun or not ended:
        return Scheme("BIO", outside)
    if 5 * begun <= ended:
        return Scheme("IOE1", outside)
    if letters["L"] + letters["U"] > letters["E"] + letters["S"]:
        return Scheme("BILOU", outside)
    return Scheme("BMES" if letters["M"] > letters["I"] else "IOBES", outside)


def _mark_spans(tags: set[str], others: set[Label]) -> bool:
    """Whether these are tags by design, and not a few labels of another kind that look so."""
    if not all(isinstance(label, str) for label in others):
        return False
    if were_tags_in_version1(tags | others):
        return True
    typed = {label[0] for label in tags if label[1:]}
    telling = typed & {"B", "I"} or {"B", "I"} <= tags or {"B", "E"} <= tags
    return bool(telling) and len(others - _MEANT_AS_O) < len(tags) + ("O" in others)


def were_tags_in_version1(classes: Collection[str]) -> bool:
    """Whether a model file of version 1 with these classes decodes under `Scheme.allowed`."""
    return all(map(_VERSION1_TAG.fullmatch, classes)) and (
        any(label[1:] for label in classes) or {"B", "I"} <= set(classes)
    )
