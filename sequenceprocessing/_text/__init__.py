"""Text: corpus files, label schemes, and splitting raw text into sentences and words.

A file is read in three steps. `detection` names its format from a sample of its lines. That
format's `decide` makes a `Layout` from the same sample, or raises. Its `read` then holds every
line to that layout, and guesses nothing more.
"""

from .formats.blocks import Block
from .layout import Layout, Request
from .reading import read_blocks, read_corpus
from .sentences import Corpus, CorpusError, Sentence
from .splitting import Entity

__all__ = [
    "Block",
    "Corpus",
    "CorpusError",
    "Entity",
    "Layout",
    "Request",
    "Sentence",
    "read_blocks",
    "read_corpus",
]
