"""What Embedder and Reranker share: each is a checkpoint, used as it stands."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from .._bridge.arguments import as_instance
from .._files.container import Path
from .._pretrained.checkpoint import Description, as_name, read_checkpoint
from .._runtime.weights import Deferred
from .model import Model, as_precision
from .network import Network
from .parts import Fields
from .pretrained_encoder import description_of


class Named(Model):
    def __init__(
        self, name: Path, *, revision: str | None = None, precision: str = "float32"
    ) -> None:
        """`name` is a repository on the Hugging Face hub, or a folder."""
        self.name = as_name(name, "name")
        as_precision(precision)
        with read_checkpoint(self.name, revision) as (description, tensors):
            self._serve(self._assemble(description, tensors), precision)

    @abstractmethod
    def _assemble(self, description: Description, tensors: Mapping[str, Deferred]) -> Network: ...

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @property
    def max_length(self) -> int:
        """How many tokens of a text, or of a pair, count."""
        return description_of(self._fitted()).limit

    def _describe(self) -> Fields:
        return {"name": self.name}

    def _rebuild(self, fields: Fields, tensors: Mapping[str, Any]) -> Network:
        self.name = as_instance(fields["name"], "name", str)
        return self._assemble(Description.from_json(fields["checkpoint"]), tensors)
