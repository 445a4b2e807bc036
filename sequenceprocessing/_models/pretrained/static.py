"""Texts for static embeddings. The model is one lookup, so the time is in the tokenizer."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from ..._bridge.arrays import INT64, Array
from ..._checkpoints.architectures.static import Static
from ..._checkpoints.checkpoint import Description
from ..._checkpoints.cutting import tokenize
from ..network.caching import WordCache
from .subwords import Subwords

SHORT = 10_000  # characters of a text that is looked up a word at a time


class StaticTexts(Subwords):
    """An example is an array of ids."""

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        tokenizer = description.tokenizer
        self._is_model2vec = cast(Static, description.architecture).is_model2vec
        self._cutter = self._cutter._replace(room=description.limit)
        model = tokenizer.model
        unknown = getattr(model, "unk_token", None) or description.special.get("unk_token")
        self.dropped = tokenizer.token_to_id(unknown) if unknown and self._is_model2vec else None
        self._of_word = WordCache(self._ids).__getitem__

    @functools.cached_property
    def _is_by_words(self) -> bool:
        """Whether a text's tokens are those of the parts between its spaces."""
        own = self._tokenizer
        kinds = [type(part).__name__ for part in (own.normalizer, own.pre_tokenizer)]
        added = own.get_added_tokens_decoder().values()
        is_bert = kinds == ["BertNormalizer", "BertPreTokenizer"]
        return is_bert and not any(
            character.isspace() for own in added for character in own.content
        )

    @functools.cached_property
    def _most_characters(self) -> int:
        """Model2Vec first cuts a text to what its limit would hold in tokens of median length."""
        return self.description.limit * int(np.median(list(map(len, self._tokenizer.get_vocab()))))

    def _ids(self, word: str) -> bytes:
        return np.array(tokenize(self._tokenizer, word).ids, INT64).tobytes()

    def encode(self, items: Sequence[Any]) -> list[Array]:
        limit = self.description.limit
        examples = []
        for item in items:
            text = item if isinstance(item, str) else " ".join(item)
            if self._is_model2vec and len(text) > limit:
                text = text[: self._most_characters]
            if self._is_by_words and len(text) < SHORT and not self._cutter.keeps_end:
                ids = np.frombuffer(b"".join(map(self._of_word, text.split(" "))), INT64)[:limit]
            else:
                ids = np.array(self._cutter.one(text).ids, INT64)
            examples.append(ids)
        return examples

    def join(self, examples: Sequence[Array]) -> Any:
        return _Group(examples)

    def collate(
        self, examples: Sequence[Any], rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        if examples and isinstance(examples[0], _Group):
            examples = [own for group in examples for own in group.texts]
        ids = np.concatenate([np.empty(0, INT64), *examples])
        lengths = np.fromiter(map(len, examples), INT64, len(examples))
        if self.dropped is not None and (unknown := ids == self.dropped).any():
            texts = np.repeat(np.arange(len(lengths)), lengths)
            lengths -= np.bincount(texts[unknown], minlength=len(lengths))
            ids = ids[~unknown]
        return {"ids": ids, "lengths": lengths}


class _Group:
    def __init__(self, texts: Sequence[Array]) -> None:
        self.texts = texts

    def __len__(self) -> int:
        return sum(map(len, self.texts))
