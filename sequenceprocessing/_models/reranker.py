"""A score for each pair of texts, read together."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._bridge.arguments import as_instance, as_integer
from .._bridge.arrays import Array
from .._files.container import Path
from .._pretrained.checkpoint import Description
from .._pretrained.config import TEXTS
from .._pretrained.export import write_with_head
from .._pretrained.readout import Readout
from .._runtime.weights import Deferred
from .heads import LabelHead
from .named import Named
from .network import Network
from .pretrained_encoder import PretrainedEncoder, description_of, load_linear
from .subwords import Pairs
from .texts import each_text, each_tuple


def _labels(description: Description) -> list[str]:
    config = description.config
    labels = config.labels(TEXTS)
    if labels is None:
        found = " or ".join(config.architectures)
        raise ValueError(f"expected a {config.family.title}{TEXTS}, got a {found}")
    return labels


def _each_pair(pairs: Any) -> Iterator[tuple[str, ...]]:
    for index, pair in enumerate(each_tuple(pairs, "pairs")):
        if len(pair) != 2:
            raise ValueError(f"pairs[{index}]: expected 2 texts, got {len(pair)}")
        yield pair


class Reranker(Named):
    """Scores how well passages answer a query. Threads may share one, and it can be pickled.

    reranker = Reranker("cross-encoder/ms-marco-MiniLM-L6-v2")
    reranker.rank("capital of Norway", ["Oslo is Norway's capital.", "Bergen is wet."])
    """

    _kind = "reranker"

    def _assemble(self, description: Description, tensors: Mapping[str, Deferred]) -> Network:
        if description.usage.default_prompt is not None:
            raise ValueError("a reranker with a default_prompt_name is not supported")
        description = description._replace(readout=Readout.of_classifier(description.config))
        featurizer = Pairs(description, "ones")
        name = description.config.family.classifier
        head = LabelHead(_labels(description), 0, name)
        network = Network(featurizer, PretrainedEncoder(featurizer, tensors), head)
        load_linear(network, name, tensors)
        return network

    def predict(self, pairs: Any) -> Array:
        """The logit of each (query, passage). A checkpoint with several labels gives a row each."""
        logits = self._fitted().gather(_each_pair(pairs), "scores")[0]
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def rank(self, query: str, passages: Any, top_k: int | None = None) -> list[tuple[int, float]]:
        """The index and the logit of each passage, or of the `top_k`, best first."""
        as_instance(query, "query", str)
        if top_k is not None:
            as_integer(top_k, "top_k", 0)
        labels = _labels(description_of(self._fitted()))
        if len(labels) > 1:
            raise ValueError(f"rank needs one score a pair, but {self.name} gives one for {labels}")
        scores = self.predict((query, passage) for passage in each_text(passages, "passages"))
        order = np.argsort(-scores, kind="stable")[:top_k]
        return list(zip(order.tolist(), scores[order].tolist()))

    def save_pretrained(self, folder: Path) -> None:
        """Writes a folder that transformers and sentence-transformers load."""
        network = self._fitted()
        description = description_of(network)
        write_with_head(folder, description, network.tensors(), TEXTS, _labels(description))
