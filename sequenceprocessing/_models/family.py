"""A family of models chooses the parts for a task, and knows how they are best trained."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from .._files.container import Path
from .classes import Task
from .network import Network
from .parts import Fields, Recipe
from .settings import Settings

__all__ = ["Family", "Task"]


class Family(ABC):
    reads_text = False  # a classifier's texts reach the featurizer whole, not split into words

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @property
    def reads_features(self) -> bool:
        """Whether words may come with features."""
        return False

    @abstractmethod
    def create(self, task: Task, items: Sequence[Any], earlier: Network | None) -> Network:
        """A network to train on `items`. Whatever `earlier` knew must come first in its tables."""

    @abstractmethod
    def restore(self, task: Task, fields: Fields, tensors: Mapping[str, Any]) -> Network:
        """The network that wrote `fields`. The caller loads the tensors."""

    @abstractmethod
    def recipe(self, task: Task, examples: Sequence[Any]) -> Recipe:
        """How to train, where the user has not said."""

    def finished(self, kind: str) -> Network:
        """A network that someone else trained, head and all."""
        raise ValueError("name: expected a repository on the Hugging Face hub, or a folder")

    def export(self, network: Network, folder: Path) -> None:
        """Writes what transformers loads."""
        raise ValueError("save_pretrained needs a model with a pretrained encoder; use save")
