"""The record of a training run, and the choice of its best epoch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..._bridge.arguments import as_real


class Epoch(NamedTuple):
    """The speed belongs to a machine and not to a model, so it is neither saved nor compared."""

    loss: float
    dev_score: float | None
    words_per_second: float | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and self[:2] == other[:2]

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self[:2])


def to_json(history: Sequence[Epoch]) -> list[dict[str, Any]]:
    return [{"loss": epoch.loss, "dev_score": epoch.dev_score} for epoch in history]


def from_json(records: Any) -> list[Epoch]:
    history = []
    for record in records:
        score = record["dev_score"]
        loss = as_real(record["loss"], "loss")
        history.append(Epoch(loss, None if score is None else as_real(score, "dev_score")))
    return history


def best_epochs(history: Sequence[Epoch]) -> list[int]:
    """The places of the epochs that share the best dev score; none without dev data."""
    scores = [epoch.dev_score for epoch in history if epoch.dev_score is not None]
    best = max(scores, default=None)
    return [place for place, score in enumerate(scores) if score == best]


def summary(history: Sequence[Epoch]) -> str:
    last = history[-1]
    dev = "" if last.dev_score is None else f", dev {last.dev_score:.2%}"
    return f"epoch {len(history)}, loss {last.loss:.4f}{dev}"
