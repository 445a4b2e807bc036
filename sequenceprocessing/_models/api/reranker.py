"""A score for each pair of texts, read together."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._bridge.arguments import as_instance, as_integer
from ..._bridge.arrays import Array
from ..._files.container import Path
from ..data.checking import each_text, each_tuple
from ..tasks.ranking import Ranking
from .checkpoint_model import CheckpointModel


class Reranker(CheckpointModel[Ranking]):
    """Scores how well passages answer a query. Threads may share one, and it can be pickled.

    reranker = Reranker("cross-encoder/ms-marco-MiniLM-L6-v2")
    reranker.rank("capital of Norway", ["Oslo is Norway's capital.", "Bergen is wet."])
    """

    _task_type = Ranking

    def __init__(
        self, name: Path, *, revision: str | None = None, precision: str = "float32"
    ) -> None:
        """`name` is a repository on the Hugging Face hub, or a folder."""
        self._open_name(name, revision, precision)

    def predict(self, pairs: Any) -> Array:
        """The logit of each (query, passage). A checkpoint with several labels gives a row each."""
        logits = self._fitted().gather(each_tuple(pairs, "pairs", 2), "scores")
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def rank(self, query: str, passages: Any, top_k: int | None = None) -> list[tuple[int, float]]:
        """The index and the logit of each passage, or of the `top_k`, best first."""
        as_instance(query, "query", str)
        if top_k is not None:
            as_integer(top_k, "top_k", 0)
        labels = self._task().classes
        if len(labels) > 1:
            raise ValueError(f"rank needs one score a pair, but {self.name} gives one for {labels}")
        scores = self.predict((query, passage) for passage in each_text(passages, "passages"))
        order = np.argsort(-scores, kind="stable")[:top_k]
        return list(zip(order.tolist(), scores[order].tolist()))

    def save_pretrained(self, folder: Path) -> None:
        """Writes a folder that transformers and sentence-transformers load."""
        self._export(folder)
