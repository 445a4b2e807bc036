"""Texts for static embeddings. The model is one lookup, so the time is in the tokenizer."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from ..._bridge.arrays import INT64, Array
from ..._bridge.memo import Memo
from ..._checkpoints.architectures.static import Static
from ..._checkpoints.checkpoint import Description
from ..._checkpoints.cutting import tokenize
from .subwords import Subwords, as_text

SHORT = 10_000  # characters of a text that is looked up a word at a time
GROWTH = 3  # the most tokens that BERT's normalizer makes of a character, as of a Korean one
BORDER = "\0"  # a word that stands between the texts of a batch


class StaticTexts(Subwords):
    """An example is a text's ids; or the text itself, if its words can be looked up in a cache."""

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        tokenizer = description.tokenizer
        self._is_model2vec = cast(Static, description.architecture).is_model2vec
        self._cutter = self._cutter._replace(room=description.limit)
        model = tokenizer.model
        unknown = getattr(model, "unk_token", None) or description.special.get("unk_token")
        self.dropped = tokenizer.token_to_id(unknown) if unknown and self._is_model2vec else None
        self._memo = Memo(self._ids)

    @functools.cached_property
    def _is_by_words(self) -> bool:
        """Whether a text's tokens are those of the parts between its spaces."""
        own = self._tokenizer
        kinds = [type(part).__name__ for part in (own.normalizer, own.pre_tokenizer)]
        added = own.get_added_tokens_decoder().values()
        is_bert = kinds == ["BertNormalizer", "BertPreTokenizer"]
        return (
            is_bert
            and not self._cutter.keeps_end
            and not any(character.isspace() for own in added for character in own.content)
        )

    @functools.cached_property
    def _most_characters(self) -> int:
        """Model2Vec first cuts a text to what its limit would hold in tokens of median length."""
        return self.limit * int(np.median(list(map(len, self._tokenizer.get_vocab()))))

    def _ids(self, word: str) -> Sequence[int]:
        return [-1] if word == BORDER else tokenize(self._tokenizer, word).ids

    def encode(self, items: Sequence[Any]) -> list[Any]:
        """A text that is too short to need cutting stays a text. ASCII does not grow."""
        most = min(self.limit, SHORT) if self._is_by_words else -1
        uncut = min(self.limit // GROWTH, most)
        return [
            own
            if type(own) is str and (len(own) <= uncut or (len(own) <= most and own.isascii()))
            else self._read(own)
            for own in items
        ]

    def _read(self, item: Any) -> str | list[int]:
        start = text = as_text(item)
        if self._is_model2vec and len(text) > self.limit:
            start = text[: self._most_characters]
        ids, is_whole = self._tokens(start)
        if not is_whole or len(start) < len(text):
            return _Shortened(ids)
        return str(text) if self._is_by_words and len(text) <= SHORT else ids

    def _tokens(self, text: str) -> tuple[list[int], bool]:
        """Those within the limit, and whether they are all."""
        if self._is_by_words and len(text) <= SHORT and BORDER not in text:
            ids = self._memo.of_words(text.encode(errors="surrogatepass"))
            if ids is not None:
                return ids[: self.limit].tolist(), len(ids) <= self.limit
        cut = self._cutter.one(text)
        return cut.ids, cut.is_whole

    def cut_ones(self, examples: Sequence[Any]) -> list[int]:
        if set(map(type, examples)).isdisjoint((_Shortened, _Group)):
            return []
        texts = (getattr(own, "texts", [own]) for own in examples)
        return [place for place, own in enumerate(texts) if _Shortened in map(type, own)]

    def is_within(self, text: str, limit: int) -> bool:
        is_short = not self._is_model2vec or len(text) <= max(self._most_characters, self.limit)
        return is_short and super().is_within(text, limit)

    def join(self, examples: Sequence[Any]) -> Any:
        return _Group(examples)

    def collate(
        self, examples: Sequence[Any], rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        if examples and isinstance(examples[0], _Group):
            examples = [own for group in examples for own in group.texts]
        ids, lengths = self._at_once(examples) or self._in_turn(examples)
        if self.dropped is not None and (unknown := ids == self.dropped).any():
            texts = np.repeat(np.arange(len(lengths)), lengths)
            lengths -= np.bincount(texts[unknown], minlength=len(lengths))
            ids = ids[~unknown]
        return {"ids": ids, "lengths": lengths}

    def _at_once(self, examples: Sequence[Any]) -> tuple[Array, Array] | None:
        """A whole batch as one text, if it is all texts that hold no border."""
        if set(map(type, examples)) != {str}:
            return None
        text = f" {BORDER} ".join([*examples, ""])
        if (ids := self._memo.of_words(text.encode(errors="surrogatepass"))) is None:
            return None
        lengths = np.flatnonzero(ids < 0)
        lengths[1:] -= lengths[:-1] + 1
        return (ids[ids >= 0], lengths) if len(lengths) == len(examples) else None

    def _in_turn(self, examples: Sequence[Any]) -> tuple[Array, Array]:
        each = [self._tokens(own)[0] if isinstance(own, str) else own for own in examples]
        ids = np.fromiter(itertools.chain.from_iterable(each), INT64)
        return ids, np.fromiter(map(len, each), INT64, len(each))


class _Shortened(list[int]):
    """The ids of the part of a text that is read."""


class _Group:
    def __init__(self, texts: Sequence[Any]) -> None:
        self.texts = texts

    def __len__(self) -> int:
        return sum(map(len, self.texts))
