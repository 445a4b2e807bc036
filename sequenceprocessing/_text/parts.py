"""Parts of words: where spans show that a word is to be cut, as `20mg` and `민수가` are."""

from __future__ import annotations

import bisect
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from .characters import JOINER, LOWER, MARK, UPPER, folded, skeleton
from .schemes import Span

_LONGEST_AFFIX = 12
_RAREST = 50  # a rule may cut this many words for each that a span cuts
_KINDS = str.maketrans(
    {
        **dict.fromkeys(f"abcdefghijklmnopqrstuvwxyz{LOWER}{MARK}{JOINER}", "a"),
        **dict.fromkeys(f"ABCDEFGHIJKLMNOPQRSTUVWXYZ{UPPER}", "a"),
        **dict.fromkeys("0123456789", "0"),
    }
)


class MarkedWord(NamedTuple):
    """A word, and the places in it, from 0 to its length, at which spans start and end."""

    word: str
    starts: tuple[int, ...]
    ends: tuple[int, ...]

    def part(self, start: int, end: int) -> MarkedWord:
        return _marked(self.word[start:end], start, self.starts, self.ends)


class Parts(NamedTuple):
    """A word is cut at each border. Each part then loses its longest suffix, and prefix."""

    borders: Collection[str] = ()  # two kinds of character, such as "0a": a digit, then a letter
    prefixes: Collection[str] = ()
    suffixes: Collection[str] = ()

    def of(self, word: str) -> Iterator[tuple[int, int]]:
        """The start and the end of each part."""
        edges = [0, *(at for at, kinds in _borders(word) if kinds in self.borders), len(word)]
        for start, end in zip(edges, edges[1:]):
            part = word[start:end]
            stem = next((at for at, own in _suffixes(part) if own in self.suffixes), len(part))
            prefix = next((at for at, own in _prefixes(part[:stem]) if own in self.prefixes), 0)
            cuts = sorted({start, start + prefix, start + stem, end})
            yield from zip(cuts, cuts[1:])


def _borders(word: str) -> list[tuple[int, str]]:
    shape = skeleton(word)
    kinds = shape.translate(_KINDS)
    changes = (at for at in range(1, len(word)) if kinds[at - 1] != kinds[at])
    return [(at, kinds[at - 1 : at + 1]) for at in changes if _may_cut(shape, at)]


def _suffixes(word: str) -> list[tuple[int, str]]:
    """Each with the place at which it starts, the longest first."""
    shape = skeleton(word)
    places = range(max(len(word) - _LONGEST_AFFIX, 1), len(word))
    return [(at, folded(word[at:])) for at in places if _may_cut(shape, at)]


def _prefixes(word: str) -> list[tuple[int, str]]:
    """Each with the place at which it ends, the longest first."""
    shape = skeleton(word)
    places = range(min(len(word) - 1, _LONGEST_AFFIX), 0, -1)
    return [(at, folded(word[:at])) for at in places if _may_cut(shape, at)]


def _may_cut(shape: str, at: int) -> bool:
    return shape[at] not in (MARK, JOINER) and shape[at - 1] != JOINER


def marked_words(
    text: str, spans: Sequence[Span], places: Iterable[tuple[str, int, int]]
) -> Iterator[MarkedWord]:
    starts, ends = sorted(span.start for span in spans), sorted(span.end for span in spans)
    return (_marked(text[start:end], start, starts, ends) for _, start, end in places)


def _marked(word: str, offset: int, starts: Sequence[int], ends: Sequence[int]) -> MarkedWord:
    def within(edges: Sequence[int]) -> tuple[int, ...]:
        first = bisect.bisect_left(edges, offset)
        return tuple(at - offset for at in edges[first : bisect.bisect(edges, offset + len(word))])

    return MarkedWord(word, within(starts), within(ends))


def learn_parts(words: Counter[MarkedWord]) -> Parts:
    """The cuts that spans make by design, and not by a slip of the mouse."""
    borders = _Evidence()
    for (word, starts, ends), count in words.items():
        for at, kinds in _borders(word):
            borders.note(kinds, count, cut=at in starts or at in ends)
    at_borders = Parts(borders.usual())

    prefixes, suffixes = _Evidence(), _Evidence()
    for whole, count in words.items():
        for start, end in at_borders.of(whole.word):
            word, starts, ends = whole.part(start, end)
            for at, affix in _suffixes(word):
                suffixes.note(affix, count, cut=at in ends, kept=len(word) in ends)
            for at, affix in _prefixes(word):
                prefixes.note(affix, count, cut=at in starts and at not in ends, kept=0 in starts)
    return Parts(borders.usual(), prefixes.usual(), suffixes.usual())


class _Evidence:
    """How often each rule would apply, how often a span agrees, and how often one takes it all."""

    def __init__(self) -> None:
        self._met: Counter[str] = Counter()
        self._cut: Counter[str] = Counter()
        self._kept: Counter[str] = Counter()

    def note(self, rule: str, count: int, cut: bool, kept: bool = False) -> None:
        self._met[rule] += count
        if cut or kept:
            (self._cut if cut else self._kept)[rule] += count

    def usual(self) -> tuple[str, ...]:
        return tuple(
            rule
            for rule, count in sorted(self._cut.items())
            if _RAREST * count >= self._met[rule] and 2 * count >= self._kept[rule]
        )
