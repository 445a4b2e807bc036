"""A checkpoint's encoder, as a part of a model."""

from __future__ import annotations

from collections.abc import Mapping

from ..._bridge import get_num_threads
from ..._checkpoints.architectures.blocks import Blocks
from ..._checkpoints.architectures.readout import Readout
from ..._checkpoints.checkpoint import Description
from ..._functions.structure.rearrange import take
from ..._ir.node import Node, dims_of
from ..._runtime.graph import Graph
from ..._runtime.program import weights_of
from ..._runtime.weights import Deferred
from ..network.network import Network
from ..network.parts import Encoder, Fields
from .subwords import Subwords

# For each thread at a time: enough to pay for reading the weights, few enough to stay in the cache.
RUN_TOKENS = 192
LOOKUP_TOKENS = 16384  # for static embeddings, where a text may count its characters
MOST_THREADS = 8  # that are given as many


class PretrainedEncoder(Encoder):
    """The architecture, and then `readout`. It hands its tensors to a graph, and keeps none."""

    version = 3

    def __init__(
        self,
        featurizer: Subwords,
        readout: Readout,
        tensors: Mapping[str, Deferred],
        dropout: float | None,
        frozen_layers: int | None,
        trains: bool,
    ) -> None:
        self.description = description = featurizer.description
        self._featurizer = featurizer
        self._readout = readout
        self._tensors = tensors
        self._dropout = dropout
        self._frozen_layers = frozen_layers
        self._trains = trains
        tokens = description.tokenizer.get_vocab_size(with_added_tokens=False)
        if tokens > (rows := description.architecture.vocabulary):
            raise ValueError(f"the tokenizer has {tokens} tokens, but vocab_size is {rows}")

    @property
    def run_tokens(self) -> int:
        is_lookup = not self.description.architecture.depth
        return LOOKUP_TOKENS if is_lookup else RUN_TOKENS * min(get_num_threads(), MOST_THREADS)

    def fields(self) -> Fields:
        return {"checkpoint": self.description.to_json()}

    def build(self, g: Graph) -> tuple[Node, Node]:
        b = self._blocks(g)
        if self._trains:  # a seed's dropout follows the places of nodes, with parameters first
            self._apply(rehearsal := self._blocks(Graph(), self._frozen_layers))
            for name, node in rehearsal.graph.parameters.items():
                b.parameter(name, *dims_of(node))
            g.freeze(*weights_of(rehearsal.graph).frozen)
            if self._frozen_layers is not None and not weights_of(g).frozen:
                depth = self.description.architecture.depth
                raise ValueError(
                    f"frozen_layers={self._frozen_layers}: the encoder has {depth} layers"
                    + ("" if depth else "; use freeze=True")
                )
        self._tensors = {}
        return self._apply(b)

    def _blocks(self, g: Graph, frozen_layers: int | None = None) -> Blocks:
        return Blocks(g, self._tensors, self._featurizer.declare(g), self._dropout, frozen_layers)

    def build_whole(self, g: Graph, tensors: Mapping[str, Deferred]) -> tuple[Node, Node, Node]:
        """Every token's vector, and then what `build` gives. It takes token types if any can."""
        inputs = self._featurizer.declare(g)._replace(ones=None)
        if self.description.types_pairs and inputs.types is None:
            inputs = inputs._replace(types=g.input("types", inputs.ids.shape, dtype="int64"))
        b = Blocks(g, tensors, inputs, None)
        tokens = self.description.architecture.encode(b)
        return (tokens, *self._read_out(b, tokens))

    def _apply(self, b: Blocks) -> tuple[Node, Node]:
        return self._read_out(b, self.description.architecture.encode(b))

    def _read_out(self, b: Blocks, x: Node) -> tuple[Node, Node]:
        readout = self._readout
        inputs = b.inputs
        lengths = b.lengths(x)
        if inputs.words is not None:
            x, lengths = take(x, inputs.firsts), inputs.words
        if readout.poolings and lengths is not inputs.ones:
            x = readout.pool(b, x, lengths)
            lengths = lengths * 0 + 1 if inputs.ones is None else inputs.ones
        return readout.finish(b, x), lengths


def description_of(network: Network) -> Description:
    if not isinstance(network.encoder, PretrainedEncoder):
        raise ValueError("this needs a model with a pretrained encoder; use save")
    return network.encoder.description
