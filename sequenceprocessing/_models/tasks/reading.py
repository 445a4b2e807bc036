"""The ways in which a tagger reads. A model's file names its own, so their meanings are fixed."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ..._text.labels import composed
from ..._text.regrouping import joined
from ..._text.splitting import LINE_END, Passage, Splitter

BLOCK = 8192  # characters that a tokenizer reads together; what the model sees at once is fewer
LONGEST_RUN = 1_000_000  # characters with no space
_SPACE = re.compile(r"\s")
# Where a block may end, from the best place to the worst.
_BREAKS = [re.compile(own) for own in (r"\n\s*\n", r"[.!?]\s|[。！？]", r"\n", r"\s", r"\W")]


class ByWords:
    """The words are those of the user or of the splitter, and the featurizer takes each alone."""

    name = "words"

    def regrouped(self, featurizer: Any, words: Sequence[str]) -> tuple[Passage, Passage] | None:
        """If the model is to label other words than these: both, with their places in one text."""
        return None

    def passages(
        self, featurizer: Any, splitter: Splitter, text: str, lines: bool
    ) -> Iterator[Passage]:
        """The items of a document."""
        for passage in splitter.sentences(text, lines):
            yield passage._replace(words=list(map(composed, passage.words)))


class ByPieces(ByWords):
    """The same, but a script with no spaces is joined up again, and cut by the tokenizer."""

    name = "pieces"

    def regrouped(self, featurizer: Any, words: Sequence[str]) -> tuple[Passage, Passage] | None:
        if sum(map(len, words)) > LONGEST_RUN or (found := joined(words)) is None:
            return None
        pieces = featurizer.split(found[0])
        return (found[1], pieces) if pieces.words else None

    def passages(
        self, featurizer: Any, splitter: Splitter, text: str, lines: bool
    ) -> Iterator[Passage]:
        _check_runs(text)
        for passage in splitter.sentences(text, lines):
            if (both := self.regrouped(featurizer, passage.words)) is None:
                yield passage._replace(words=list(map(composed, passage.words)))
                continue
            words, pieces = both
            shifts = [own - place for own, place in zip(passage.starts, words.starts)]
            starts = [at + shifts[bisect.bisect_right(words.ends, at)] for at in pieces.starts]
            ends = [at + shifts[bisect.bisect_left(words.ends, at)] for at in pieces.ends]
            yield Passage(pieces.words, starts, ends)


class ByTokenizer(ByPieces):
    """Raw text goes to the tokenizer as it is, as it does in the checkpoint's own library."""

    name = "text"

    def passages(
        self, featurizer: Any, splitter: Splitter, text: str, lines: bool
    ) -> Iterator[Passage]:
        _check_runs(text)
        start = 0
        while start < len(text):
            end = _end_of_block(text, start, lines)
            words, starts, ends = featurizer.split(
                text[start:end].rstrip("\r\n") if lines else text[start:end]
            )
            if words:
                yield Passage(words, [start + at for at in starts], [start + at for at in ends])
            start = end


READINGS = {kind.name: kind() for kind in (ByWords, ByPieces, ByTokenizer)}


def _end_of_block(text: str, start: int, lines: bool) -> int:
    stop = start + BLOCK
    if lines and (found := LINE_END.search(text, start, stop)):
        return found.end()
    if stop >= len(text):
        return len(text)
    ends = (
        [own.end() for own in kind.finditer(text, start + BLOCK // 2, stop)] for kind in _BREAKS
    )
    return next(filter(None, ends), [stop])[-1]


def _check_runs(text: str) -> None:
    """Such a text is no prose, and a pretrained encoder would take hours over it."""
    for start in range(0, len(text) - LONGEST_RUN, LONGEST_RUN):
        if not _SPACE.search(text, start, start + LONGEST_RUN + 1):
            raise ValueError(
                f"a text is past the limit of {LONGEST_RUN:,} characters with no space"
            )
