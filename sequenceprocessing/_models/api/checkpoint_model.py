"""What Embedder and Reranker share: each is a checkpoint, which pairs of texts can tune."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Callable, TypeVar

from ..._bridge.arguments import as_instance
from ..._bridge.arrays import Array
from ..._files.container import Path
from ...metrics import Correlations, correlate
from ..data.pairs import read_pairs, scores_in
from ..network.network import Network
from ..network.parts import Fields
from ..pretrained.backbone import Pretrained
from ..pretrained.encoder import description_of
from ..settings import Settings, as_name
from ..training.history import Epoch
from .model import Model, T

Self = TypeVar("Self", bound="CheckpointModel[Any]")


def _is_row(row: Any) -> bool:
    return isinstance(row, (tuple, list)) and bool(row) and isinstance(row[0], str)


class CheckpointModel(Model[T]):
    def _open_name(
        self, name: Path, revision: str | None, precision: str, max_length: int | None
    ) -> None:
        self.name = as_name(name, "name")
        self._settings = Settings(
            pretrained=self.name, revision=revision, precision=precision, max_length=max_length
        ).checked()
        self._open(self._settings)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @property
    def max_length(self) -> int:
        """How many tokens of a text, or of a pair, count."""
        return description_of(self._fitted()).limit

    def fit(
        self: Self,
        pairs: Any,
        scores: Any = None,
        dev: Any = None,
        *,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        seed: int = 0,
        callback: Callable[[Epoch], object] | None = None,
        checkpoint: Path | None = None,
        progress: bool = True,
        frozen_layers: int | None = None,
        precision: str | None = None,
        patience: int | None = None,
        prompts: dict[str, str] | None = None,
    ) -> Self:
        """Tunes it on pairs, or on a corpus of them, and returns the model.

        With no scores, each pair is a good one, and any texts after its second are bad ones. `dev`
        is more such data, `(pairs, scores)`, or a share to hold out: the epoch that is best on it
        is kept. An embedder's `prompts` are a "query" one for each first text, and a "document"
        one for the rest. If training fails or is interrupted, the model stays as it was.
        """
        from ..training.fit import fit

        if self._is_only_a_step():
            return self
        settings = self._settings.replace(
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            seed=seed,
            frozen_layers=frozen_layers,
            patience=patience,
        )
        task = self._new_task(settings.checked())
        earlier = self._start(task, as_instance(prompts or {}, "prompts", dict))
        if isinstance(dev, Sequence) and dev and _is_row(dev[0]):
            dev = dev, None  # even if there are just two
        network, self.history_ = fit(
            task,
            Pretrained,
            earlier,
            pairs,
            scores,
            dev=dev,
            callback=callback,
            checkpoint=checkpoint,
            precision=precision,
            progress=progress,
        )
        self._take(network)
        return self

    def _is_only_a_step(self) -> bool:
        return False

    @abstractmethod
    def _start(self, task: T, prompts: Mapping[str, str]) -> Network | None:
        """Readies a task, and gives the network that it goes on from."""

    def evaluate(self, pairs: Any, scores: Any = None, *, long: str = "cut") -> Correlations:
        """How well its scores of pairs, or of a corpus of them, agree with the right ones."""
        data = read_pairs(pairs, scores, "pairs")
        if not any(data.gold):
            raise ValueError(f"{data.path or 'scores'}: expected a score for each pair")
        return correlate(scores_in(data.gold), self._scores(data.items, long))

    @abstractmethod
    def _scores(self, pairs: Sequence[Sequence[str]], long: str) -> Array: ...

    def save_pretrained(self, folder: Path) -> None:
        """Writes a folder that sentence-transformers and transformers load."""
        self._export(folder)

    def _take(self, network: Network) -> None:
        super()._take(network)
        self._settings = self._settings.replace(precision=network.precision)

    def _describe(self) -> Fields:
        return {"name": self.name}

    def _recall(self, fields: Fields) -> Settings:
        self.name = as_instance(fields["name"], "name", str)
        self._settings = Settings(pretrained=self.name)
        return self._settings
