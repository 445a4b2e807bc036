"""What Embedder and Reranker share: each is a checkpoint, used as it stands."""

from __future__ import annotations

from ..._bridge.arguments import as_instance
from ..._files.container import Path
from ..network.parts import Fields
from ..pretrained.encoder import description_of
from ..settings import Settings, as_name
from .model import Model, T


class CheckpointModel(Model[T]):
    def _open_name(self, name: Path, revision: str | None, precision: str) -> None:
        self.name = as_name(name, "name")
        self._open(Settings(pretrained=self.name, revision=revision, precision=precision).checked())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @property
    def max_length(self) -> int:
        """How many tokens of a text, or of a pair, count."""
        return description_of(self._fitted()).limit

    def _describe(self) -> Fields:
        return {"name": self.name}

    def _recall(self, fields: Fields) -> Settings:
        self.name = as_instance(fields["name"], "name", str)
        return Settings(pretrained=self.name)
