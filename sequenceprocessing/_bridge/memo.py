"""A cache from words to integers that C reads, so that a word that it knows runs no Python."""

from __future__ import annotations

import threading
from array import array
from collections.abc import Sequence
from typing import Callable

import numpy as np

from .arrays import INT64, Array
from .core import ffi, lib

SLOTS = 1 << 17
MOST_WORDS = SLOTS // 2
MOST_CELLS = 1 << 21  # of the records


class Memo:
    """`compute` gives a word's integers. Threads may share one."""

    def __init__(self, compute: Callable[[str], Sequence[int]]) -> None:
        self._compute = compute
        self._growth = 1  # the most integers that a word has had for each byte, with its space
        self._lock = threading.Lock()
        self._forget()

    def _forget(self) -> None:
        self._slots = ffi.new("int32_t[]", SLOTS)
        self._records = array("i", [0])
        self._words = 0

    def of_words(self, text: bytes) -> Array | None:
        """The integers of each part of the UTF-8 between spaces; or None, if it is in use."""
        if not self._lock.acquire(blocking=False):  # a fork may have left it so for good
            return None
        try:
            return self._recall(text + b" ")
        finally:
            self._lock.release()

    def _recall(self, text: bytes) -> Array:
        values = np.empty(0, INT64)
        cursor = ffi.new("int64_t[4]")
        while True:
            if len(values) < self._growth * len(text):
                before, values = values, np.empty(self._growth * len(text), INT64)
                values[: len(before)] = before
            records = ffi.cast("int32_t*", self._records.buffer_info()[0])
            room = ffi.from_buffer("int64_t[]", values)
            if lib.python_recall(text, len(text), self._slots, SLOTS - 1, records, room, cursor):
                return values[: cursor[1]]
            if self._words == MOST_WORDS or len(self._records) > MOST_CELLS:
                self._forget()
            else:
                self._learn(text[cursor[0] : cursor[2]], cursor[3])

    def _learn(self, word: bytes, slot: int) -> None:
        found = self._compute(word.decode(errors="surrogatepass"))
        self._growth = max(self._growth, -(-len(found) // (len(word) + 1)))
        place = len(self._records)
        self._records.extend([len(word), len(found), *found])
        self._records.frombytes(word + bytes(-len(word) % 4))
        self._words += 1
        self._slots[slot] = place
