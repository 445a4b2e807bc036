"""DeBERTa's spm.model: a unigram model of SentencePiece, as a message of Protocol Buffers."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# The numbers of fields: of the model, of a piece, of its training and of its normaliser.
_PIECE, _TRAINING, _NORMALIZER = 1, 2, 3
_TEXT, _SCORE, _KIND = 1, 2, 3
_ALGORITHM = 3
_RULES = 2

_UNIGRAM = 1
_UNKNOWN = 2  # a kind of piece
_FIXED_SIZES = {1: 8, 5: 4}  # by the types of field
_DAMAGED = "it is damaged, or is not a model of SentencePiece"


def _integer(message: bytes, start: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for count, byte in enumerate(message[start : start + 10]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, start + count + 1
    raise ValueError(_DAMAGED)


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """Each one's number, and its integer or its bytes."""
    place = 0
    while place < len(message):
        tag, place = _integer(message, place)
        number, kind = divmod(tag, 8)
        if kind in _FIXED_SIZES:
            value = _FIXED_SIZES[kind]
        else:
            value, place = _integer(message, place)
        if kind == 0:
            yield number, value
        elif kind in (2, *_FIXED_SIZES) and place + value <= len(message):
            yield number, message[place : place + value]
            place += value
        else:
            raise ValueError(_DAMAGED)


def read_sentencepiece(package: Any, path: str) -> Any:
    """A tokenizer of the tokenizers `package`, which its class is still to set up."""
    fields = list(_fields(Path(path).read_bytes()))
    pieces = [dict(_fields(value)) for number, value in fields if number == _PIECE]
    training, normalizer = (
        dict(_fields(dict(fields).get(n, b""))) for n in (_TRAINING, _NORMALIZER)
    )
    kinds = [piece.get(_KIND) for piece in pieces]
    if _UNKNOWN not in kinds or not normalizer:
        raise ValueError(_DAMAGED)
    if training.get(_ALGORITHM, _UNIGRAM) != _UNIGRAM:
        raise ValueError("only a unigram model is supported")
    vocabulary = [
        (piece[_TEXT].decode(), struct.unpack("<f", piece.get(_SCORE, bytes(4)))[0])
        for piece in pieces
    ]
    tokenizer = package.Tokenizer(package.models.Unigram(vocabulary, kinds.index(_UNKNOWN)))

    if normalizer.get(_RULES):
        tokenizer.normalizer = package.normalizers.Precompiled(normalizer[_RULES])
    tokenizer.decoder = package.decoders.Metaspace()
    tokenizer.add_special_tokens(["[MASK]"])  # which comes after the pieces
    return tokenizer
