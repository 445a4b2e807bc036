"""What we must know of a `model_type`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from ..._ir.node import Node
from ..config import TEXTS, TOKENS, Config, refuse_options
from .blocks import Blocks
from .readout import Readout

BY_MODEL_TYPE: dict[str, type[Architecture]] = {}

_ONLY = {
    "is_decoder": False,
    "add_cross_attention": False,
    "pruned_heads": {},
    "quantization_config": None,
    "auto_map": None,  # the model is code in the repository, which we never run
}


class HeadLayout(NamedTuple):
    """One of transformers' heads: its last linear layer is `name`, and `readout` comes before."""

    readout: Readout
    dropout: float  # before that layer
    name: str = "classifier"
    bias: bool = True
    is_pretrained: bool = False  # a bare checkpoint may have the readout's tensors, fit for use


class Architecture(ABC):
    """A subclass with a `model_type` is found by it. An instance holds a checkpoint's settings."""

    title: ClassVar[str]  # how the names of its classes start in transformers
    prefix: ClassVar[str]  # of the encoder's tensors, in a checkpoint with a head
    unprefixed: ClassVar[tuple[str, ...]] = ("classifier.",)  # how the head's own tensors start
    defaults: ClassVar[Mapping[str, Any]]  # of config.json
    only: ClassVar[Mapping[str, Any]] = {}  # as in `refuse_options`
    wraps_texts: ClassVar[bool] = True  # it was trained with special tokens around each text
    exported_heads: ClassVar[tuple[str, ...]] = (TOKENS, TEXTS)  # those that transformers has
    types_pairs: bool = False  # the second text of a pair has its own token type
    counts_from_padding: ClassVar[bool] = False  # positions start at the padding's id plus 1
    table: ClassVar[str] = "embeddings.word_embeddings.weight"  # with a row for each token
    depth_keys: ClassVar[tuple[str, ...]] = ("num_hidden_layers",)  # in config.json

    # `configure` sets these.
    vocabulary: int
    width: int
    inner: int  # the width of the feed-forward layers
    depth: int
    longest: int  # how many tokens a sequence may have
    padding: int  # the id of that token

    def __init_subclass__(cls, model_type: str | None = None) -> None:
        if model_type is not None:
            BY_MODEL_TYPE[model_type] = cls

    def __init__(self, given: dict[str, Any]) -> None:
        refuse_options("config.json", given, {**_ONLY, **self.only})
        self.config = Config(given, self.defaults)
        self.configure(self.config)

    @abstractmethod
    def configure(self, config: Config) -> None: ...

    def read_sizes(self, config: Config) -> None:
        """Those that most transformers keep under the same keys."""
        self.vocabulary = config.integer("vocab_size")
        self.width = config.integer("hidden_size")
        self.inner = config.integer("intermediate_size")
        self.depth = config.integer("num_hidden_layers")
        self.heads = config.integer("num_attention_heads")
        self.longest = config.integer("max_position_embeddings")

    @abstractmethod
    def encode(self, b: Blocks) -> Node:
        """A vector for each token of `b.inputs`, or for each that its last layer `kept`."""

    @abstractmethod
    def text_head(self) -> HeadLayout: ...

    @abstractmethod
    def word_head(self) -> HeadLayout: ...

    def kept_layers(self, depth: int) -> Sequence[int]:
        """Those for a shorter model: by default the first, as a layer's place may set its kind."""
        return range(depth)

    def shortened(self, depth: int) -> Architecture:
        """The same, with only so many layers."""
        given = {**self.config.given, **dict.fromkeys(self.depth_keys, depth)}
        if given.get("layer_types"):
            given["layer_types"] = given["layer_types"][:depth]
        return type(self)(given)

    def has_head(self, ending: str) -> bool:
        """Whether it was saved by the class of that ending. One that does not say may have been."""
        return not self.config.classes or self.title + ending in self.config.classes
