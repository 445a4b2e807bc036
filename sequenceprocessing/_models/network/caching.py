"""What featurizers remember of the words that they have looked up."""

from __future__ import annotations

from typing import Callable

CACHED_WORDS = 50_000


class WordCache(dict[str, bytes]):
    """The packed rows of recent words. A hit runs no Python."""

    def __init__(self, look_up: Callable[[str], bytes]) -> None:
        self.look_up = look_up

    def __missing__(self, word: str) -> bytes:
        packed = self.look_up(word)
        if len(self) >= CACHED_WORDS:
            self.clear()
        if len(word) <= 64:
            self[word] = packed
        return packed
