"""Cutting a document into chunks that each fit a model, at the gentlest places."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterator, Sequence
from typing import Callable, NamedTuple

WIDEST = 200_000  # characters of a chunk, however few its tokens
_FILLED = re.compile(r"\S")
_SPACE = re.compile(r"\s")
_LINE_END = re.compile(r"[\n\r\v\x85\u2028]")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n|\r[^\S\r]*\r|[\f\u2029]")


class Chunk(NamedTuple):
    """`text` is the document from `start` up to, but not including, `end`."""

    text: str
    start: int
    end: int


def _matches(pattern: re.Pattern[str]) -> Callable[[str], list[int]]:
    return lambda text: [found.start() for found in pattern.finditer(text)]


def _sentence_ends(text: str) -> list[int]:
    from .splitting import SPLITTER  # which an embedder need not load to answer

    return [sentence.ends[-1] for sentence in SPLITTER.sentences(text)][:-1]


# Each gives the places where a text may be cut. A line may only be wrapped, so it comes third.
_BREAKS = (_matches(_BLANK_LINE), _sentence_ends, _matches(_LINE_END), _matches(_SPACE))


class Chunker(NamedTuple):
    """Its time is linear in a document's length, and it holds about a chunk."""

    token_starts: Callable[[str], Sequence[int]]  # where each token of a text begins
    fits: Callable[[str], bool]
    room: int  # about how many tokens do
    overlap: int  # the most tokens that a chunk shares with the one before

    def chunks(self, text: str) -> Iterator[Chunk]:
        """Together they hold all of it but the white space between them."""
        start = done = 0
        while unread := _FILLED.search(text, done):
            length = self._length(text, start, unread.end() - start) if start < done else 0
            if not length:
                start = unread.start()
                length = self._length(text, start, 1)
            if not length:
                raise ValueError(f"max_tokens: too few even for the character {text[start]!r}")
            chunk = Chunk(text[start : start + length], start, start + length)
            yield chunk
            start, done = start + self._unshared(chunk.text), chunk.end

    def _length(self, text: str, start: int, least: int) -> int:
        """Of the chunk from `start`; or 0, if `least` characters do not fit."""
        window, most = self._window(text, start)
        while most >= least:
            length = len(window[: self._gentlest(window, least, most)].rstrip())
            if self.fits(window[:length]):
                return length
            most = length - 1  # a word that was cut has other tokens
        return 0

    def _window(self, text: str, start: int) -> tuple[str, int]:
        """Enough text for two chunks, and how many of its characters the first may have."""
        size = 12 * self.room
        while True:
            window = text[start : start + min(size, WIDEST)]
            starts = self.token_starts(window)
            if len(starts) > 2 * self.room or len(window) < size:
                return window, starts[self.room] if len(starts) > self.room else len(window)
            size *= 2

    def _gentlest(self, window: str, least: int, most: int) -> int:
        """The last of the best kind of break, unless that leaves a scrap and saves nothing."""
        if most == len(window):
            return most
        for breaks in _BREAKS:
            places = breaks(window)
            index = bisect.bisect_right(places, most)
            if index and (place := places[index - 1]) >= least:
                ends = (own for own in places[index:] if window[place:own].strip())
                following = window[place : next(ends, None)].strip()
                if 2 * place >= most or self.fits(following):
                    return place
        return most

    def _unshared(self, chunk: str) -> int:
        """How many of its characters the next chunk leaves out. It starts at a word if it can."""
        starts = self.token_starts(chunk)[1:][-self.overlap :] if self.overlap else []
        filled = [own.start() for at in starts if at and (own := _FILLED.search(chunk, at))]
        words = [at for at in filled if chunk[at - 1].isspace()]
        return (words or filled or [len(chunk)])[0]
