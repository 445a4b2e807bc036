"""A score for each pair of texts, read together."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..._bridge.arguments import as_instance, as_integer
from ..._bridge.arrays import Array
from ..._checkpoints.config import TEXTS
from ..._files.container import Path
from ..._text.sentences import Pair
from ..data.checking import each_text
from ..data.pairs import each_pair
from ..network.long import Reader, best
from ..network.network import Network
from ..pretrained.backbone import Pretrained
from ..settings import Settings
from ..tasks.ranking import Ranking
from .checkpoint_model import CheckpointModel


class Reranker(CheckpointModel[Ranking]):
    """Scores how well passages answer a query. Threads may share one, and it can be pickled.

    reranker = Reranker("cross-encoder/ms-marco-MiniLM-L6-v2")
    reranker.rank("capital of Norway", ["Oslo is Norway's capital.", "Bergen is wet."])

    Any other encoder becomes one through `fit`.
    """

    _task_type = Ranking

    def __init__(
        self,
        name: Path,
        *,
        revision: str | None = None,
        precision: str = "float32",
        max_length: int | None = None,
    ) -> None:
        """`name` is on the hub, or a folder. It reads `max_length` tokens of a pair."""
        self._open_name(name, revision, precision, max_length)

    def _open(self, settings: Settings) -> None:
        with Pretrained.opened(settings) as backbone:
            if backbone.architecture.has_head(TEXTS):
                self._take(backbone.finished(self._new_task(settings)))

    def _why_unfitted(self) -> str:
        return f"{self.name} is not a model {TEXTS}, so it has no head to score with; call fit"

    def _start(self, task: Ranking, prompts: Mapping[str, str]) -> Network | None:
        """A head with several labels gives way to a new one."""
        if prompts:
            raise ValueError("prompts: a reranker has none")
        if self._network is None or len(self._task().classes) > 1:
            return None
        task.restore(self._task().fields())
        return self._network

    def predict(self, pairs: Any, *, long: str = "cut") -> Array:
        """The logit of each (query, passage). A checkpoint with several labels gives a row each.

        A pair that is too long is "cut", with a warning; an "error"; or read in "windows", of which
        the best counts.
        """
        logits = self._logits(each_pair(pairs, "pairs"), "pairs", long)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def rank(
        self, query: str, passages: Any, top_k: int | None = None, *, long: str = "cut"
    ) -> list[tuple[int, float]]:
        """The index and the logit of each passage, or of the `top_k`, best first."""
        as_instance(query, "query", str)
        if top_k is not None:
            as_integer(top_k, "top_k", 0)
        pairs = ((query, passage) for passage in each_text(passages, "passages"))
        scores = self._scores(pairs, long, "passages")
        order = np.argsort(-scores, kind="stable")[:top_k]
        return list(zip(order.tolist(), scores[order].tolist()))

    def _scores(self, pairs: Iterable[Sequence[str]], long: str, name: str = "pairs") -> Array:
        labels = self._task().classes
        if len(labels) > 1:
            raise ValueError(f"rank needs one score a pair, but {self.name} gives one for {labels}")
        return self._logits(map(Pair._make, pairs), name, long)[:, 0]

    def _logits(self, pairs: Iterable[Pair], name: str, long: str) -> Array:
        return Reader(self._fitted(), "scores", name, long, best).rows(pairs)
