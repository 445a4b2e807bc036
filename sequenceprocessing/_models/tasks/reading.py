"""The ways in which a tagger reads. A model's file names its own, so their meanings are fixed."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..._bridge.arrays import Array
from ..._feedback import warn
from ..._text.labels import Label, composed
from ..._text.regrouping import all_tags, holders, joined, relabelled
from ..._text.schemes import Scheme
from ..._text.splitting import LINE_END, Passage, Splitter
from ..data.dataset import Dataset
from ..network.parts import Examples, Fields

BLOCK = 8192  # characters that a tokenizer reads together; what the model sees at once is fewer
PARAGRAPH = 500  # characters, after which a text that is too long is cut at a sentence's end
LONGEST_RUN = 1_000_000  # characters with no space
_SPACE = re.compile(r"\s")
# Where a block may end, from the best place to the worst.
_BREAKS = [re.compile(own) for own in (r"\n\s*\n", r"[.!?]\s|[。！？]", r"\n", r"\s", r"\W")]


class Guess(NamedTuple):
    """For each word of a sentence: its label, that one's probability, and those of all classes."""

    labels: list[Label]
    confidences: list[float]
    rows: Array


class Regrouped(NamedTuple):
    """The words that were given, and the pieces that the model labels, placed in one text."""

    words: Passage
    pieces: Passage

    def blurred(self, labels: Sequence[Label], scheme: Scheme) -> Iterator[str]:
        """For each span that starts or ends inside a piece, that piece."""
        words, pieces = self
        for _, first, after in scheme.spans(labels):
            for edge in (words.starts[first], words.ends[after - 1]):
                at = bisect.bisect_left(pieces.starts, edge) - 1
                if at >= 0 and edge < pieces.ends[at]:
                    yield pieces.words[at]
                    break


class ByWords:
    """The words are those of the user or of the splitter, and the featurizer takes each alone."""

    name = "words"
    needs_splitter = True

    def fields(self) -> Fields:
        return {}

    def passages(
        self, featurizer: Any, splitter: Splitter, text: str, lines: bool
    ) -> Iterator[Passage]:
        """The items of a document."""
        return map(_composed, splitter.sentences(text, lines))

    def featurize(self, featurizer: Any, sentences: Sequence[Any]) -> list[Any]:
        examples: list[Any] = featurizer.encode(sentences)
        return examples

    def labels(
        self, examples: Sequence[Any], answers: list[Any], scheme: Scheme | None
    ) -> list[Any]:
        """The labels of the words that were given, from those of the examples' rows."""
        return answers

    def guess(self, example: Any, guess: Guess, scheme: Scheme | None) -> Guess:
        """Likewise, with probabilities."""
        return guess

    def lessons(self, featurizer: Any, data: Dataset, scheme: Scheme | None) -> Examples:
        """The other way: examples, with the labels of their rows."""
        return Examples(featurizer.encode(data.items), data.gold)

    def further_tags(self, data: Dataset, classes: Sequence[Label], scheme: Scheme) -> set[Label]:
        """Those that `lessons` may need, though no word has them."""
        return set()


class ByPieces(ByWords):
    """The same, but a script with no spaces is joined up again, and cut by the tokenizer."""

    name = "pieces"

    def fields(self) -> Fields:
        return {"reading": self.name}

    def passages(
        self, featurizer: Any, splitter: Splitter, text: str, lines: bool
    ) -> Iterator[Passage]:
        _check_runs(text)
        for passage in splitter.sentences(text, lines):
            if (both := _regrouped(featurizer, passage.words)) is None:
                yield _composed(passage)
                continue
            words, pieces = both
            shifts = [own - place for own, place in zip(passage.starts, words.starts)]
            starts = [at + shifts[bisect.bisect_right(words.ends, at)] for at in pieces.starts]
            ends = [at + shifts[bisect.bisect_left(words.ends, at)] for at in pieces.ends]
            yield Passage(pieces.words, starts, ends)

    def featurize(self, featurizer: Any, sentences: Sequence[Any]) -> list[Any]:
        cuts = [_regrouped(featurizer, words) for words in sentences]
        examples: list[Any] = featurizer.encode(
            [both.pieces.words if both else words for both, words in zip(cuts, sentences)]
        )
        for example, both in zip(examples, cuts):
            example.regrouped = both
        return examples

    def labels(
        self, examples: Sequence[Any], answers: list[Any], scheme: Scheme | None
    ) -> list[Any]:
        cuts = (getattr(own, "regrouped", None) for own in examples)  # frozen ones are arrays
        return [
            relabelled(own, both.pieces, both.words, scheme) if both else own
            for both, own in zip(cuts, answers)
        ]

    def guess(self, example: Any, guess: Guess, scheme: Scheme | None) -> Guess:
        """A word has the probabilities of the piece in which it starts."""
        if (both := example.regrouped) is None:
            return guess
        rows = holders(both.pieces, both.words)
        labels = relabelled(guess.labels, both.pieces, both.words, scheme)
        return Guess(labels, [guess.confidences[i] for i in rows], guess.rows[rows])

    def lessons(self, featurizer: Any, data: Dataset, scheme: Scheme | None) -> Examples:
        items = list(data.items)
        gold = list(data.gold)
        blurred: list[str] = []
        for place, words in enumerate(data.items):
            if both := _regrouped(featurizer, words):
                items[place] = both.pieces.words
                gold[place] = relabelled(gold[place], both.words, both.pieces, scheme)
                blurred += both.blurred(data.gold[place], scheme) if scheme else ()
        if blurred:
            warn(
                f"{len(blurred):,} of the spans start or end inside one of the tokenizer's pieces, "
                f"such as {blurred[0]!r}, so the model cannot give them exactly"
            )
        return Examples(featurizer.encode(items), gold)

    def further_tags(self, data: Dataset, classes: Sequence[Label], scheme: Scheme) -> set[Label]:
        return all_tags(classes, scheme) if any(map(joined, data.items)) else set()


class ByTokenizer(ByPieces):
    """Raw text goes to the tokenizer as it is, as it does in the checkpoint's own library.

    What does not fit one window is read a few sentences at a time. Most taggers were trained on
    single sentences, and go astray late in a full window.
    """

    name = "text"
    needs_splitter = False

    def passages(
        self, featurizer: Any, splitter: Splitter, text: str, lines: bool
    ) -> Iterator[Passage]:
        _check_runs(text)
        for block in _blocks(featurizer, text, lines):
            cuts = [0]
            if not featurizer.fits(block.words):
                origin = block.starts[0]
                for sentence in splitter.sentences(text[origin : block.ends[-1]]):
                    start = origin + sentence.starts[0]
                    if block.starts[cuts[-1]] + PARAGRAPH <= start <= block.starts[-1]:
                        cuts.append(bisect.bisect_left(block.starts, start))
            for part in map(slice, cuts, [*cuts[1:], None]):
                yield Passage(block.words[part], block.starts[part], block.ends[part])


READINGS = {kind.name: kind() for kind in (ByWords, ByPieces, ByTokenizer)}


def _composed(passage: Passage) -> Passage:
    return passage._replace(words=list(map(composed, passage.words)))


def _regrouped(featurizer: Any, words: Sequence[str]) -> Regrouped | None:
    """None if the model is to label the words themselves."""
    if sum(map(len, words)) > LONGEST_RUN or (found := joined(words)) is None:
        return None
    text, placed = found
    pieces = featurizer.split(text)
    return Regrouped(placed, pieces) if pieces.words else None


def _blocks(featurizer: Any, text: str, lines: bool) -> Iterator[Passage]:
    start = 0
    while start < len(text):
        end = _end_of_block(text, start, lines)
        block = text[start:end]
        words, starts, ends = featurizer.split(block.rstrip("\r\n") if lines else block)
        if words:
            yield Passage(words, [start + at for at in starts], [start + at for at in ends])
        start = end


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
