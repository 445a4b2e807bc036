"""Characters by kind, so that patterns can be written in ASCII and hold for every script."""

from __future__ import annotations

import re
import unicodedata

# What stands for each kind in a skeleton. ASCII stands for itself.
LOWER, UPPER, MARK, JOINER = "é", "É", "\u0301", "\u200d"
UNSPACED, EMOJI, FLAG, OTHER = "字", "☺", "⚐", "¤"
STOP = "。"  # ends a sentence with no space after it

_QUOTES = {"‘": "'", "’": "'", "“": '"', "”": '"'}
STRAIGHT = str.maketrans(_QUOTES)
# Spaces, control characters, and invisible ones that are no part of a word.
CHUNK = re.compile(r"[^\s\x00-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]+")

_UNSPACED_SCRIPTS = re.compile(
    "CJK|IDEOGRAPHIC|HIRAGANA|(HALFWIDTH )?KATAKANA|THAI|LAO|KHMER|MYANMAR|TIBETAN"
)
_SAME_AS = {
    **_QUOTES,
    **dict.fromkeys("‐‑", "-"),
    **dict.fromkeys("。｡！？।॥؟۔።။។", STOP),
    JOINER: JOINER,
}


def _kind(character: str) -> str:
    if character.isascii():
        return character
    if character in _SAME_AS:
        return _SAME_AS[character]
    category = unicodedata.category(character)
    if category[0] == "M" or category == "Cf" or "\U0001f3fb" <= character <= "\U0001f3ff":
        return MARK  # the last are skin tones
    if category == "Nd":
        return "0"
    if category[0] in "LN":
        if _UNSPACED_SCRIPTS.match(unicodedata.name(character, "")):
            return UNSPACED
        return UPPER if character.isupper() else LOWER
    if "\U0001f1e6" <= character <= "\U0001f1ff":
        return FLAG
    # The range also holds emoji that are newer than this Python.
    return EMOJI if category == "So" or "\U0001f000" <= character <= "\U0001faff" else OTHER


class _Kinds(dict[int, str]):
    def __missing__(self, code: int) -> str:
        kind = self[code] = _kind(chr(code))
        return kind


_KINDS = _Kinds()


def skeleton(text: str) -> str:
    """A string as long as `text`, with each character replaced by what stands for its kind."""
    return text if text.isascii() else text.translate(_KINDS)


def folded(word: str) -> str:
    """The form in which a word is looked up."""
    if word.isascii():
        return word.lower()
    return unicodedata.normalize("NFC", word).lower().translate(STRAIGHT)
