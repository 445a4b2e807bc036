"""From texts to a sequence within a limit, in time and memory that follow what is kept."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

Tokenizer = Any  # of the tokenizers package. It is shared, so nothing here changes it
Offsets = Sequence[tuple[int, int]]

MOST_CHARACTERS = 1_000_000  # that are tokenized at once, which takes some 200 bytes each
MARGIN = 1024  # characters past a token, beyond which the text cannot change it
COMPARED = 100_000  # characters of each text of a pair, by which the longer is found


def tokenize(tokenizer: Tokenizer, text: str | list[str]) -> Any:
    """A text or its words, with no special token. A batch would start the tokenizer's threads."""
    try:
        return tokenizer.encode(text, None, not isinstance(text, str), False)
    except (TypeError, UnicodeError):
        raise ValueError(
            f"the text {text!r:.80} holds a lone surrogate, which is not Unicode text"
        ) from None


class Cut(NamedTuple):
    """Some of a text's tokens: all, or enough at the end that is kept."""

    ids: list[int]
    offsets: Offsets
    is_whole: bool


class Cutter(NamedTuple):
    tokenizer: Tokenizer
    room: int  # for the texts' own tokens
    keeps_end: bool

    def read(self, text: str) -> Cut:
        """Tokenizes more and more of a long text, until that fills the room."""
        size = min(8 * self.room + 2 * MARGIN, MOST_CHARACTERS)
        while size < len(text):
            start = len(text) - size if self.keeps_end else 0
            found = tokenize(self.tokenizer, text[start : start + size])
            if len(found) > self.room:
                offsets = found.offsets
                spare = offsets[-self.room][0] if self.keeps_end else size - offsets[self.room][1]
                if spare >= MARGIN:
                    return Cut(found.ids, [(start + a, start + b) for a, b in offsets], False)
            if size == MOST_CHARACTERS:
                raise ValueError(
                    f"the text {text[:40]!r} is past the limit: the tokens that the model reads "
                    f"must lie within {MOST_CHARACTERS:,} characters"
                )
            size = min(4 * size, MOST_CHARACTERS)
        found = tokenize(self.tokenizer, text)
        return Cut(found.ids, found.offsets, True)

    def _kept(self, cut: Cut, count: int) -> Cut:
        if len(cut.ids) <= count:
            return cut
        kept = slice(len(cut.ids) - count, None) if self.keeps_end else slice(count)
        return Cut(cut.ids[kept], cut.offsets[kept], False)

    def one(self, text: str) -> Cut:
        return self._kept(self.read(text), self.room)

    def pair(self, *texts: str) -> list[Cut]:
        """The longer loses tokens first, and of equals the first does, as in transformers."""
        cuts = list(map(self.read, texts))
        counts = [len(cut.ids) for cut in cuts]
        shorter = min(*counts, self.room // 2)
        if self.room % 2 and min(counts) > shorter and not all(cut.is_whole for cut in cuts):
            counts = list(map(self._estimate, texts))  # one token is left over, for the longer
        shares = [shorter, self.room - shorter]
        return list(map(self._kept, cuts, shares[::-1] if counts[0] > counts[1] else shares))

    def starts(self, text: str) -> list[int]:
        """Where each token begins."""
        return [start for start, _ in tokenize(self.tokenizer, text).offsets]

    def count(self, text: str) -> int:
        """All its tokens. A long text is read a piece at a time, with a margin on each side."""
        if len(text) <= COMPARED:
            return len(tokenize(self.tokenizer, text))
        total = 0
        for start in range(0, len(text) + 1, COMPARED):
            before = min(start, MARGIN)
            starts = self.starts(text[start - before : start + COMPARED + MARGIN])
            total += sum(before <= own < before + COMPARED for own in starts)
        return total

    def _estimate(self, text: str) -> int:
        start = text[:COMPARED]
        return len(tokenize(self.tokenizer, start)) * len(text) // len(start)


class Template(NamedTuple):
    """The special tokens before, between and after the texts of a sequence, and all their types."""

    special: list[list[int]]
    special_types: list[list[int]]
    text_types: list[int]

    @classmethod
    def of(cls, tokenizer: Tokenizer, *samples: str) -> Template:
        """As the tokenizer wraps so many texts."""
        runs = range(len(samples) + 1)
        template = cls([[] for _ in runs], [[] for _ in runs], [])
        found = tokenizer.encode(*samples)
        for token, kind, text in zip(found.ids, found.type_ids, found.sequence_ids):
            if text is None:
                template.special[len(template.text_types)].append(token)
                template.special_types[len(template.text_types)].append(kind)
            elif text == len(template.text_types):
                template.text_types.append(kind)
        if len(template.text_types) != len(samples) and template.size:
            raise ValueError(f"the tokenizer gives no token for {samples[0]!r}")
        return template

    @property
    def size(self) -> int:
        return sum(map(len, self.special))

    def filled(self, *texts: list[int]) -> tuple[list[int], list[int]]:
        """The ids of a whole sequence, and their types."""
        ids = list(self.special[0])
        types = list(self.special_types[0])
        for place, text in enumerate(texts, 1):
            ids += text + self.special[place]
            types += [self.text_types[place - 1]] * len(text) + self.special_types[place]
        return ids, types
