"""Corpus files: Starlang's <S> format, CoNLL columns, CoNLL-U and plain text."""

from .reading import read_blocks, read_corpus
from .sentences import Block, Corpus, CorpusError, Sentence

__all__ = ["Block", "Corpus", "CorpusError", "Sentence", "read_blocks", "read_corpus"]
