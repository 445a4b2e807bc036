"""From words, or raw text, to tokens of which one stands for each word."""

from __future__ import annotations

import bisect
import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from ..._checkpoints.checkpoint import Description
from ..._checkpoints.cutting import MOST_CHARACTERS, tokenize
from ..._checkpoints.tokenizer_classes import lacks_prefix_space
from ..._text.characters import MARK, UNSPACED, skeleton
from ..._text.splitting import Passage
from .subwords import Subwords, Tokens

_HANGUL = re.compile("[\uac00-\ud7a3\u1100-\u1112]")  # what a syllable may start with


class Tokenized(str):
    """A word as the tokenizer read it in its text: its `ids`, of which `chief` stands for it."""

    ids: list[int]
    chief: int


def _is_fine(character: str) -> bool:
    """Whether in its script a word may end after any token."""
    return skeleton(character) == UNSPACED or _HANGUL.match(character) is not None


def _is_mark(character: str) -> bool:
    return skeleton(character) == MARK


def _is_inside(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN"


class Words(Subwords):
    """A sentence is as many overlapping windows as it needs."""

    gives_rows = True

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        tokenizer = description.tokenizer
        unknown = description.special.get("unk_token")
        stand_ins = [*self._template.special[-1], description.architecture.padding]
        self._unknown = stand_ins[0] if unknown is None else tokenizer.token_to_id(unknown)
        self._space = " " if lacks_prefix_space(tokenizer) else ""
        # Other tokenizers' words run from one space to the next, punctuation and all.
        self._knows_words = bool(getattr(tokenizer.model, "continuing_subword_prefix", None))

    def split(self, text: str) -> Passage:
        """The tokenizer's own words, which keep the tokens that they have in this text."""
        found = tokenize(self._tokenizer, text)
        passage = Passage([], [], [])
        groups: list[tuple[list[int], int]] = []
        blanks: list[int] = []  # tokens of no character, which wait for the next word
        last_word = None
        offsets = found.offsets
        followers = itertools.chain((start for start, _ in offsets[1:]), [len(text)])
        tokens = zip(found.ids, found.tokens, found.word_ids, offsets, followers)
        for token, piece, word, (start, end), following in tokens:
            covered = passage.ends[-1] if groups else 0
            is_spaced = piece.startswith("Ġ") and piece != "Ġ"
            if is_spaced and start > covered and not text[start - 1].isspace():
                start -= 1  # the offsets left out a space that the tokenizer itself had added
            start = end - len(text[start:end].lstrip())
            end = start + len(text[start:end].rstrip())
            continues = word == last_word
            last_word = word
            if start == end or (piece == "▁" and following <= start):
                blanks.append(token)
                continue
            if not groups or self._starts_word(text, covered, start, continues):
                # A word's first token is taught its label, even if that is only its space.
                chief = len(blanks) - bool(blanks and continues and not _is_fine(text[start]))
                groups.append(([], chief))
                passage.starts.append(start)
                passage.ends.append(end)
            groups[-1][0].extend([*blanks, token])
            blanks = []
            while end < following and _is_mark(text[end]):  # an accent that was stripped
                end += 1
            passage.ends[-1] = max(passage.ends[-1], end)
        if groups:
            groups[-1][0].extend(blanks)
        for (ids, chief), start, end in zip(groups, passage.starts, passage.ends):
            own = Tokenized(text[start:end])
            own.ids, own.chief = ids, chief
            passage.words.append(own)
        return passage

    def _starts_word(self, text: str, end: int, start: int, continues: bool) -> bool:
        """Of a token at `start`, after a word that has come as far as `end`."""
        if start < end or (start == end and _is_mark(text[start])):
            return False
        both = text[end - 1] + text[start]
        if not continues or any(map(_is_fine, both)):
            return True
        return not self._knows_words and (start > end or not all(map(_is_inside, both)))

    def fits(self, words: Sequence[Any]) -> bool:
        """Whether some of the words that `split` gave need only one window."""
        return sum(len(word.ids) for word in words) <= self._cutter.room

    def encode(self, items: Sequence[Any]) -> list[Tokens]:
        examples = []
        for words in items:
            ids: list[int] = []
            chiefs = []
            for pieces, chief in self._pieces(words):
                chiefs.append(len(ids) + chief)
                ids += pieces or [self._unknown]
            examples.append(self._windows(ids, chiefs))
        return examples

    def _pieces(self, words: Sequence[Any]) -> list[tuple[list[int], int]]:
        """Each word's tokens, of which there may be none, and which of them stands for it."""
        if words and isinstance(words[0], Tokenized):
            return [(word.ids, word.chief) for word in words]
        if sum(map(len, words)) > MOST_CHARACTERS:
            raise ValueError(f"a sentence is past the limit of {MOST_CHARACTERS:,} characters")
        found = tokenize(self._tokenizer, [word and self._space + word for word in words])
        pieces: list[tuple[list[int], int]] = [([], 0) for _ in words]
        for token, word in zip(found.ids, found.word_ids):
            pieces[word][0].append(token)
        return pieces

    def _windows(self, pieces: list[int], chiefs: list[int]) -> Tokens:
        """Windows share at least a quarter, and each answers for its half of what they share."""
        room = min(self._cutter.room, len(pieces))
        last = len(pieces) - room
        begins = [*range(0, last, max(room - room // 4, 1)), last]
        opening, closing = self._template.special
        ids: list[int] = []
        firsts: list[int] = []
        for begin, following in itertools.zip_longest(begins, begins[1:]):
            border = len(pieces) if following is None else (begin + room + following) // 2
            owned = chiefs[len(firsts) : bisect.bisect_left(chiefs, border)]
            firsts += [len(ids) + len(opening) + chief - begin for chief in owned]
            ids += opening + pieces[begin : begin + room] + closing
        return Tokens(ids, [room + self._template.size] * len(begins), rows=firsts)
