"""What Tagger, Classifier and Regressor share: settings, and learning from a corpus."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Callable, TypeVar

from ..._bridge.arguments import as_flag
from ..._bridge.arrays import Array
from ..._files.container import Path
from ..._text.labels import as_labels
from ..._text.sentences import Corpus, Sentence
from ..._text.splitting import Splitter
from ..data.checking import as_sample_weights
from ..network.network import Network
from ..network.parts import Fields, Form
from ..settings import OF_SCRATCH, Settings, as_name
from ..tasks.supervised import Supervised
from ..training.accumulation import Team
from ..training.fit import fit
from ..training.history import Epoch
from .estimator import Estimator
from .model import backbone_for

Self = TypeVar("Self", bound="Learner[Any]")
T = TypeVar("T", bound=Supervised)


class Learner(Estimator[T]):
    _learnt = (*Estimator._learnt, "_trained_with", "column_", "feature_columns_")
    _trained_with: Settings  # which `set_params` leaves alone
    _team: Team | None = None  # lent by `fit_on`
    column_: Any = None  # of the training file, that held the labels
    feature_columns_: Sequence[int | str] = ()  # likewise, from which `train` took words' features

    def _earlier(self, warm_start: bool) -> Network | None:
        if not as_flag(warm_start, "warm_start") or self._network is None:
            return None
        for name in ("pretrained", "crf", *OF_SCRATCH):
            before = getattr(self._trained_with, name)
            if before != getattr(self._settings, name):
                raise ValueError(f"warm_start: the present weights are for {name}={before!r}")
        return self._network

    def fit(
        self: Self,
        corpus: Any,
        y: Any = None,
        *,
        dev: Any = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        warm_start: bool = False,
        progress: bool = True,
        sample_weight: Any = None,
        callback: Callable[[Epoch], object] | None = None,
        checkpoint: Path | None = None,
        precision: str | None = None,
        unlabelled: Any = None,
    ) -> Self:
        """Trains on a corpus, or on sentences and their labels `y`, and returns the model.

        With `dev`, which is a corpus, a pair (X, y) or a share to hold out, the epoch that scores
        best is kept, and probabilities are calibrated. `epochs` and `batch_size` override the
        settings. `warm_start` goes on from the present weights, adding any new words and labels.
        `sample_weight` has a weight for each sentence. `callback` gets each epoch's record, and may
        return True to stop. `checkpoint` is a file to write after each epoch, from which the same
        call resumes. `precision` is that of training's products: "float32", or "bfloat16" where the
        CPU has it. If training fails or is interrupted, the model stays as it was.

        A classifier with a frozen encoder also learns from `unlabelled` texts.
        """
        from ..teaching.pool import Unlabelled  # which a model need not load to answer

        overrides = {"epochs": epochs, "batch_size": batch_size}
        settings = self._settings.replace(**{k: v for k, v in overrides.items() if v is not None})
        if dev is None and isinstance(y, Sequence) and y and isinstance(y[0], Sentence):
            dev, y = y, None  # fit(corpus, dev)
        earlier = self._earlier(warm_start)
        task = self._new_task(settings.checked())
        if earlier:
            task.restore(earlier.fields())
        network, history = fit(
            task,
            backbone_for(settings),
            earlier,
            corpus,
            y,
            dev=dev,
            sample_weight=sample_weight,
            callback=callback,
            checkpoint=checkpoint,
            precision=precision,
            progress=progress,
            team=self._team,
            pool=None if unlabelled is None else Unlabelled(task, unlabelled),
        )
        self._take(network)
        self.history_ = history
        column = corpus.column if isinstance(corpus, Corpus) else None
        self.feature_columns_ = self.feature_columns_ if earlier else ()
        self.column_ = self.column_ if earlier and column is None else column
        return self

    def _evaluate(self, corpus: Any, y: Any, sample_weight: Any) -> Any:
        network = self._fitted()
        data = self._task().read(corpus, y, "corpus")
        count = len(data.gold)
        weights = None if sample_weight is None else as_sample_weights(sample_weight, count)
        return self._task().evaluate(network, data, weights)

    @property
    def reads_pairs_(self) -> bool:
        """Whether it was trained on pairs of texts; or is a checkpoint, which may have been."""
        return self._task().form is not Form.TEXTS

    @property
    def max_length_(self) -> int:
        """How many tokens a pretrained encoder reads at once."""
        return self._subwords().limit

    @property
    def splitter_(self) -> Splitter:
        """Its `words(text)` splits a text as the training corpus was split."""
        return self._task().splitter

    @classmethod
    def from_pretrained(
        cls: type[Self],
        name: str | os.PathLike[str],
        *,
        revision: str | None = None,
        precision: str = "float32",
        max_length: int | None = None,
    ) -> Self:
        """A finished model, head and labels included, from the Hugging Face hub or a folder."""
        return cls._finished(name, revision=revision, precision=precision, max_length=max_length)

    @classmethod
    def _finished(cls: type[Self], name: Path, **settings: Any) -> Self:
        model = object.__new__(cls)
        Estimator.__init__(model, pretrained=as_name(name, "name"), **settings)
        model._open(model._settings)
        return model

    def save_pretrained(self, folder: Path) -> None:
        """Writes a folder that transformers loads. The encoder must be a pretrained one."""
        self._export(folder)

    def onnx_inputs(self, sentences: Any) -> dict[str, Array]:
        """The arrays that the file of `to_onnx` takes, for a batch such as `predict` takes."""
        from .onnx import inputs_for

        return inputs_for(self._fitted(), self._task().items(sentences))

    def _take(self, network: Network) -> None:
        super()._take(network)
        own = network.task.settings
        self._configure(self._given.replace(precision=own.precision, max_length=own.max_length))
        self._trained_with = self._settings

    def _describe(self) -> Fields:
        fields: Fields = {"settings": self._trained_with.to_json()}
        if self.column_ is not None:
            fields["column"] = self.column_
        if self.feature_columns_:
            fields["feature_columns"] = list(self.feature_columns_)
        return fields

    def _recall(self, fields: Fields) -> Settings:
        self._configure(Settings.from_json(fields["settings"]))
        self.column_ = fields.get("column")
        self.feature_columns_ = as_labels(fields.get("feature_columns", []), "feature_columns")
        return self._settings


def fit_on(team: Team, model: Self, corpus: Any, **options: Any) -> Self:
    """`model.fit` on a team. It goes through the model, whose class may have its own `fit`."""
    model._team = team
    try:
        return model.fit(corpus, **options)
    finally:
        del model._team
