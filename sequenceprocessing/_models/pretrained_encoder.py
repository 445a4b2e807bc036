"""A checkpoint's encoder, as a part of a model."""

from __future__ import annotations

from collections.abc import Mapping

from .._bridge import get_num_threads
from .._functions.structure.rearrange import take
from .._ir.node import Node, dims_of
from .._pretrained.checkpoint import Description
from .._pretrained.encoder import Transformer, encoder_shapes
from .._pretrained.weights import choose
from .._runtime.graph import Graph
from .._runtime.weights import Deferred
from .network import Network
from .parts import Encoder, Fields
from .subwords import Subwords

# For each thread at a time: enough to pay for reading the weights, few enough to stay in the cache.
RUN_TOKENS = 192
MOST_THREADS = 8  # that are given as many

_AXES = {
    **dict.fromkeys(("ids", "positions", "types"), "tokens"),
    **dict.fromkeys(("lengths", "ones"), "sequences"),
    "firsts": "rows",
    "words": "sentences",
}


def needs_ones(description: Description) -> list[str]:
    """The input with which the last layer computes the first token alone, if that is enough."""
    readout = description.readout
    return ["ones"] if readout is not None and readout.poolings == ("cls",) else []


class PretrainedEncoder(Encoder):
    """A vector for each word or, if the description has a readout, for each sequence.

    With `raw`, a last step that normalises is left to the head. It hands its tensors to the graph
    that it is built into, and keeps none.
    """

    def __init__(
        self,
        featurizer: Subwords,
        tensors: Mapping[str, Deferred],
        dropout: float | None = None,
        *,
        raw: bool = False,
    ) -> None:
        self.description = description = featurizer.description
        self._inputs = featurizer.inputs
        self._dropout = dropout
        self._raw = raw
        config = description.config
        if config.layers > len(tensors):
            raise ValueError(f"{config.layers} layers cannot be made of {len(tensors)} tensors")
        tokens = description.tokenizer.get_vocab_size(with_added_tokens=False)
        if tokens > config.words:
            raise ValueError(f"the tokenizer has {tokens} tokens, but vocab_size is {config.words}")
        shapes = encoder_shapes(config)
        if description.readout is not None:
            shapes |= description.readout.shapes(config.width)
        self._tensors = choose(tensors, shapes)

    @property
    def run_tokens(self) -> int:
        return RUN_TOKENS * min(get_num_threads(), MOST_THREADS)

    def fields(self) -> Fields:
        return {"checkpoint": self.description.to_json()}

    def build(self, g: Graph) -> tuple[Node, Node]:
        given = {
            name: g.input(name, (axis,), dtype="int64")
            for name, axis in _AXES.items()
            if name in self._inputs
        }
        parameters = {
            name: g.parameter(name, tensor, weight_decay=len(tensor.shape) > 1)
            for name, tensor in self._tensors.items()
        }
        self._tensors = {}

        lengths = given["lengths"]
        transformer = Transformer(self.description.config, parameters, self._dropout)
        x = transformer.embed(given["ids"], lengths, given.get("positions"), given.get("types"))
        readout = self.description.readout
        if readout is None:
            return take(transformer.layers(x, lengths), given["firsts"]), given["words"]
        if needs_ones(self.description):
            x = transformer.layers(x, lengths, given["ones"])
        else:
            x = readout.pool(transformer.layers(x, lengths), lengths)
        if self._raw:
            readout = readout.ending(normalized=False)
        return readout.finish(x, parameters), given.get("ones", lengths)


def description_of(network: Network) -> Description:
    assert isinstance(network.encoder, PretrainedEncoder)
    return network.encoder.description


def load_linear(network: Network, name: str, tensors: Mapping[str, Deferred]) -> None:
    """Fills the head's linear layer from a checkpoint."""
    own = network.graph.parameters
    shapes = {part: dims_of(own[part]) for part in (f"{name}.weight", f"{name}.bias")}
    network.load(choose(tensors, shapes), strict=False)
