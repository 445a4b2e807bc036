"""From texts, pairs of texts or words to a checkpoint's subword tokens."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._bridge.arrays import Array
from .._pretrained.checkpoint import Description
from .._pretrained.tokenizer import is_byte_level
from .parts import Featurizer


class Pieces:
    """An item's tokens, as one sequence or several."""

    __slots__ = ("ids", "lengths", "marks")

    def __init__(self, ids: list[int], lengths: list[int], marks: Sequence[int] = ()) -> None:
        self.ids = ids
        self.lengths = lengths
        self.marks = marks  # a pair's token types, or the place of each word's first piece

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def joined(cls, parts: Sequence[Pieces]) -> Pieces:
        """Texts that are to stay in one batch."""
        ids = [token for part in parts for token in part.ids]
        return cls(ids, [len(part) for part in parts])


def _packed(lists: list[Any]) -> Array:
    cells = lists[0] if len(lists) == 1 else list(itertools.chain.from_iterable(lists))
    return np.array(cells, np.int64)


class Subwords(Featurizer):
    """Gives "ids" and "lengths", and the other `inputs` that its kind and the family call for."""

    def __init__(self, description: Description, *inputs: str) -> None:
        self.description = description
        offset = description.config.family.counts_from_padding
        self.inputs = {"ids", "lengths", *inputs, *(["positions"] if offset else [])}
        self._tokenizer = description.tokenizer

    def _tokenize(self, *texts: Any, **options: bool) -> Any:
        """A text at a time: the tokenizer's batches would start threads of its own."""
        try:
            return self._tokenizer.encode(*texts, **options)
        except (TypeError, UnicodeError):
            raise ValueError(
                f"the text {texts!r:.80} holds a lone surrogate, which is not Unicode text"
            ) from None

    def collate(
        self, examples: Sequence[Pieces], rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        ids = _packed([example.ids for example in examples])
        lengths = _packed([example.lengths for example in examples])
        batch = {"ids": ids, "lengths": lengths}
        if "positions" in self.inputs:
            batch["positions"] = _positions(ids, lengths, self.description.config.padding)
        if "ones" in self.inputs:
            batch["ones"] = np.ones(len(lengths), np.int64)
        if "types" in self.inputs:
            batch["types"] = _packed([example.marks for example in examples])
        return batch


def _positions(ids: Array, lengths: Array, padding: int) -> Array:
    """RoBERTa's: from padding + 1 in each sequence, not counting a padding token in the text."""
    real = ids != padding
    counts = np.cumsum(real)
    before = (counts - real)[np.cumsum(lengths) - lengths]
    positions: Array = (counts - np.repeat(before, lengths)) * real + padding
    return positions


class Texts(Subwords):
    """A text, or a list of words, is one sequence, cut at the limit."""

    def __init__(self, description: Description, *inputs: str) -> None:
        super().__init__(description, *inputs)
        self._tokenizer.enable_truncation(description.limit, direction=description.cut_side)

    def encode(self, items: Sequence[Any]) -> list[Pieces]:
        examples = []
        for item in items:
            ids = self._tokenize(item if isinstance(item, str) else " ".join(item)).ids
            examples.append(Pieces(ids, [len(ids)]))
        return examples


class Pairs(Texts):
    """Two texts are one sequence. The longer is cut first."""

    def __init__(self, description: Description, *inputs: str) -> None:
        types = ["types"] if description.config.family.types_pairs else []
        super().__init__(description, *inputs, *types)

    def encode(self, items: Sequence[Any]) -> list[Pieces]:
        encodings = (self._tokenize(first, second) for first, second in items)
        return [Pieces(own.ids, [len(own)], own.type_ids) for own in encodings]


class Words(Subwords):
    """A sentence is as many overlapping windows as it needs. A word is its first piece."""

    def __init__(self, description: Description) -> None:
        super().__init__(description, "firsts", "words")
        tokenizer = self._tokenizer
        tokenizer.no_truncation()
        if is_byte_level(tokenizer):
            tokenizer.pre_tokenizer.add_prefix_space = True
        ends = tokenizer.encode("").ids
        if len(ends) != 2:
            raise ValueError(f"the tokenizer: expected 2 tokens around a text, got {len(ends)}")
        self._opening, self._closing = ends
        unknown = description.special.get("unk_token")
        self._unknown = self._closing if unknown is None else tokenizer.token_to_id(unknown)

    def encode(self, items: Sequence[Any]) -> list[Pieces]:
        return [self._windows(*self._pieces(words)) for words in items]

    def _pieces(self, words: Sequence[str]) -> tuple[list[int], list[int]]:
        """The pieces, and where each word starts. A word that has none is the unknown token."""
        encoding = self._tokenize(list(words), is_pretokenized=True, add_special_tokens=False)
        own: list[list[int]] = [[] for _ in words]
        for token, word in zip(encoding.ids, encoding.word_ids):
            own[word].append(token)
        ids: list[int] = []
        starts = []
        for pieces in own:
            starts.append(len(ids))
            ids += pieces or [self._unknown]
        return ids, starts

    def _windows(self, pieces: list[int], starts: list[int]) -> Pieces:
        """Windows share at least a quarter, and each answers for its half of what they share."""
        room = min(self.description.limit - 2, len(pieces))
        last = len(pieces) - room
        begins = [*range(0, last, max(room - room // 4, 1)), last]
        ids: list[int] = []
        firsts: list[int] = []
        for begin, following in itertools.zip_longest(begins, begins[1:]):
            border = len(pieces) if following is None else (begin + room + following) // 2
            owned = starts[len(firsts) : bisect.bisect_left(starts, border)]
            firsts += [len(ids) + 1 + start - begin for start in owned]
            ids += [self._opening, *pieces[begin : begin + room], self._closing]
        return Pieces(ids, [room + 2] * len(begins), firsts)

    def collate(
        self, examples: Sequence[Pieces], rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        batch = super().collate(examples)
        batch["words"] = np.array([len(example.marks) for example in examples], np.int64)
        batch["firsts"] = _packed([example.marks for example in examples])
        if len(examples) > 1:
            sizes = np.array([len(example) for example in examples])
            batch["firsts"] += np.repeat(np.cumsum(sizes) - sizes, batch["words"])
        return batch
