"""A vector for each text."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, Callable

import numpy as np

from .._bridge.arguments import as_flag, as_instance, as_integer, as_real
from .._bridge.arrays import Array, as_array
from .._files.container import Path
from .._functions.neural.losses import cross_entropy
from .._functions.sequence.positions import Positions
from .._functions.structure.rearrange import Concat
from .._ir.node import Node
from .._pretrained.checkpoint import Description
from .._pretrained.readout import unit_rows
from .._runtime.graph import Graph
from .._runtime.weights import Deferred
from .history import Epoch
from .named import Named
from .network import Network
from .parts import Head
from .pretrained_encoder import PretrainedEncoder, description_of, needs_ones
from .subwords import Pieces, Texts
from .texts import as_items, each_text, each_tuple

SHARPNESS = 20.0  # cosines are multiplied by this before the softmax over a batch


class Vectors(Head):
    """Its outputs are the checkpoint's own "vector", and the same as "unit" and as "raw".

    Its loss takes each `group` of rows as an anchor, its positive and any hard negatives.
    """

    answer = ("vector",)
    divisible = False

    def __init__(self, description: Description, group: int) -> None:
        assert description.readout is not None
        self._normalizes = description.readout.normalizes
        self._width = description.usage.width
        self._group = group

    def build(self, g: Graph, x: Node, lengths: Node) -> dict[str, Node]:
        def cut(vectors: Node) -> Node:
            return vectors if self._width is None else vectors[:, : self._width]

        vector = cut(unit_rows(x) if self._normalizes else x)
        return {"vector": vector, "unit": unit_rows(cut(x)), "raw": cut(x)}

    def loss(
        self, g: Graph, outputs: Mapping[str, Node], lengths: Node, targets: Collection[str]
    ) -> Node:
        width = int(outputs["unit"].shape[1] or 0)
        groups = outputs["unit"].reshape(-1, self._group, width)
        anchors = groups[:, 0]
        candidates = Concat(0)(*[groups[:, member] for member in range(1, self._group)])
        loss: Node = cross_entropy(anchors @ candidates.T * SHARPNESS, Positions()(anchors))
        return loss


class Embedder(Named):
    """Turns texts into vectors. Threads may share one, and it can be pickled.

    embedder = Embedder("sentence-transformers/all-MiniLM-L6-v2")
    embedder.encode(["a quiet room", "a noisy street"])
    """

    _kind = "embedder"

    def _assemble(
        self,
        description: Description,
        tensors: Mapping[str, Deferred],
        group: int = 2,
        seed: int = 0,
    ) -> Network:
        if description.readout is None:
            raise ValueError("an embedder needs pooling")
        featurizer = Texts(description, *needs_ones(description))
        encoder = PretrainedEncoder(featurizer, tensors, raw=True)
        return Network(featurizer, encoder, Vectors(description, group), seed)

    @property
    def width(self) -> int:
        """The length of a vector."""
        return int(self._fitted().outputs["vector"].shape[1] or 0)

    @property
    def prompts(self) -> dict[str, str]:
        """The checkpoint's prompts, by name."""
        return dict(description_of(self._fitted()).usage.prompts)

    def _prefix(self, prompt: str | None) -> str:
        usage = description_of(self._fitted()).usage
        prompt = usage.default_prompt if prompt is None else as_instance(prompt, "prompt", str)
        prefix = usage.prompts.get(prompt, prompt) if prompt else ""
        if prefix and not usage.pools_prompt:
            raise ValueError(f"{self.name}: a prompt with include_prompt=False is not supported")
        return prefix

    def encode(self, texts: Any, normalize: bool | None = None, prompt: str | None = None) -> Array:
        """A float32 (texts, width) array, from any iterable of texts. One string gives (width,).

        `normalize` gives vectors of length 1, and by default the checkpoint decides. `prompt` goes
        before each text: it is the name of one of `prompts`, or else the text to put there.
        """
        network = self._fitted()
        prefix = self._prefix(prompt)
        output = "vector"
        if normalize is not None:
            output = "unit" if as_flag(normalize, "normalize") else "raw"
        if isinstance(texts, str):
            inputs = network.featurizer.featurize((prefix + texts,))
            vector: Array = network.program((output,)).run(inputs)[0][0]
            return vector
        cells = bytearray()  # it grows in place, where joining the batches would hold them twice
        prompted = (prefix + text for text in each_text(texts, "texts"))
        for _, (vectors,) in network.run(prompted, output):
            cells += vectors.data
        return np.frombuffer(cells, np.float32).reshape(-1, self.width)

    def similarity(self, a: Any, b: Any) -> Array:
        """The cosine of each of `a` with each of `b`, which are texts or their vectors.

        As with `@`, a side that is one text or one vector has no axis in the result.
        """
        cosines: Array = self._directions(a, "a") @ self._directions(b, "b").T
        return cosines

    def _directions(self, values: Any, name: str) -> Array:
        if not isinstance(values, (str, np.ndarray)):
            values = list(as_items(values, name, "texts or their vectors"))
        if isinstance(values, str) or not len(values) or isinstance(values[0], str):
            return self.encode(values, normalize=True)
        vectors = as_array(values, name, np.dtype(np.float32))
        if vectors.ndim > 2 or vectors.shape[-1] != self.width:
            raise ValueError(f"{name}: expected vectors of width {self.width}, got {vectors.shape}")
        lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
        directions: Array = vectors / np.maximum(lengths, np.float32(1e-12))
        return directions

    def fit(
        self,
        pairs: Any,
        *,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        seed: int = 0,
        callback: Callable[[Epoch], object] | None = None,
        checkpoint: Path | None = None,
        progress: bool = True,
    ) -> Embedder:
        """Draws each pair's texts together, and away from the second texts of the rest of a batch.

        Any texts after the second are hard negatives. If training is interrupted, the model stays
        as it was. `checkpoint` is a file that is written each epoch, and from which a run resumes.
        """
        from .training import train
        from .tuning import contrastive

        earlier = self._fitted()
        description = description_of(earlier)
        rows = list(each_tuple(pairs, "pairs"))
        if len(rows) < 2:
            raise ValueError(f"pairs: expected at least 2, to tell apart, got {len(rows)}")
        group = max(len(rows[0]), 2)
        for index, row in enumerate(rows):
            if len(row) != group:
                raise ValueError(f"pairs[{index}]: expected {group} texts, got {len(row)}")
        recipe = contrastive(description.config)
        if epochs is not None:
            recipe = recipe._replace(epochs=as_integer(epochs, "epochs", 1))
        if batch_size is not None:
            least = 2 if group == 2 else 1  # or an anchor would have no negative
            recipe = recipe._replace(batch_size=as_integer(batch_size, "batch_size", least))
        if learning_rate is not None:
            recipe = recipe._replace(learning_rate=as_real(learning_rate, "learning_rate", 0))

        prefix = self._prefix(None)
        network = self._assemble(description, earlier.tensors(), group, as_integer(seed, "seed", 0))
        encode = network.featurizer.encode
        examples = [Pieces.joined(encode([prefix + text for text in row])) for row in rows]
        self.history_ = train(
            network,
            examples,
            {},
            recipe,
            callback=callback,
            checkpoint=checkpoint,
            progress=progress,
        )
        self._serve(network, earlier.precision)
        return self

    def save_pretrained(self, folder: Path) -> None:
        """Writes a folder that sentence-transformers and transformers load."""
        from .._pretrained.export import write_with_modules

        network = self._fitted()
        write_with_modules(folder, description_of(network), network.tensors())
