"""Static embeddings: a vector for each token, whatever its neighbours."""

from __future__ import annotations

from ..._ir.node import Node
from ..config import Config
from .base import Architecture, HeadLayout
from .blocks import Blocks
from .readout import Readout

TABLE = "embedding.weight"
UNCUT = 1 << 20  # more tokens than a text within the limit of characters has


class Static(Architecture, model_type="static"):
    """Its config is ours, since neither library that writes it has one that says enough."""

    title = "Static"
    prefix = ""
    table = TABLE
    defaults = {"max_length": UNCUT}
    wraps_texts = False

    def configure(self, config: Config) -> None:
        self.vocabulary = config.integer("vocab_size")
        self.width = self.inner = config.integer("hidden_size")
        self.longest = config.integer("max_length")
        self.is_model2vec = config.flag("model2vec")  # which leaves unknown tokens out
        self.depth = 0
        self.padding = 0

    def encode(self, b: Blocks) -> Node:
        return b.embedding("embedding", self.vocabulary, self.width, b.inputs.ids)

    def text_head(self) -> HeadLayout:
        return HeadLayout(Readout(("mean",)), 0)

    def word_head(self) -> HeadLayout:
        return HeadLayout(Readout(), 0)
