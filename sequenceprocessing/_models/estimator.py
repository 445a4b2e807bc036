"""Settings, by scikit-learn's conventions but with no need of it."""

from __future__ import annotations

import copy
import importlib
import os
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from .model import Model
from .settings import Settings

Self = TypeVar("Self", bound="Estimator")


class Estimator(Model):
    _estimator_type: ClassVar[str | None] = None
    _learnt: ClassVar[tuple[str, ...]] = ("_network", "history_")  # what a clone leaves behind

    def __init__(
        self,
        encoder: str = "lstm",
        seed: int = 0,
        *,
        embedding_dim: int = 128,
        hidden_size: int | None = None,
        num_layers: int | None = None,
        num_heads: int = 4,
        dim_feedforward: int = 256,
        dropout: float | None = None,
        features: str = "characters",
        positions: str = "rotary",
        learning_rate: float | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        patience: int | None = None,
        outside: str | int | None = None,
        pretrained: str | os.PathLike[str] | None = None,
        revision: str | None = None,
        freeze: bool = False,
        precision: str = "float32",
        crf: bool | None = None,
        ngrams: bool | None = None,
        word_vectors: str | os.PathLike[str] | None = None,
    ) -> None:
        """`encoder` is "rnn", "gru" or "lstm", all bidirectional, "transformer", or "bag".

        Or `pretrained` names an encoder to fine-tune, which `freeze` leaves as it is.
        `features` says what joins each word: its hashed affixes and shape with "all", those and its
        "characters", or nothing with "word". `crf` gives a tagger learnt transitions between
        labels, and `ngrams` gives a classifier a bag of n-grams beside its encoder; both come with
        "characters". `word_vectors` is a text file of GloVe or fastText. `hidden_size`,
        `num_layers`, `dropout`, `learning_rate`, `epochs` and `batch_size` default to what suits
        the encoder.
        `class_weight` is "balanced", or weights by label. `patience` stops training when the dev
        score has not risen for so many epochs. `outside` is a tagger's label for words in no span,
        which makes a span of each run of another. `precision` is that of predictions.
        """
        given = locals()
        self._configure(Settings(*(given[name] for name in Settings._fields)))
        self.history_ = []

    def _configure(self, given: Settings) -> None:
        self._settings = given.checked()
        self._given = given  # in which a default still follows a change of the encoder

    def __getattr__(self, name: str) -> Any:
        if name in Settings._fields:
            return getattr(self._settings, name)
        return object.__getattribute__(self, name)  # for its error

    def __setattr__(self, name: str, value: object) -> None:
        if name in Settings._fields:
            kind = type(self).__name__
            raise AttributeError(f"{name} is fixed; pass it to {kind}() or to set_params")
        super().__setattr__(name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings, as arguments for the constructor."""
        return self._settings._asdict()

    def set_params(self: Self, **params: Any) -> Self:
        """Changes settings, all or none, for the next `fit`. Returns the model."""
        for name in params:
            if name not in Settings._fields:
                raise ValueError(
                    f"{type(self).__name__} has no setting {name!r}; "
                    f"it has {', '.join(Settings._fields)}"
                )
        self._configure(self._given._replace(**params))
        return self

    def __repr__(self) -> str:
        settings = self._settings
        chief = "encoder" if settings.pretrained is None else "pretrained"
        usual = Settings(encoder=settings.encoder, pretrained=settings.pretrained)
        if settings.pretrained is None:
            usual = usual._replace(**settings.suited())
        shown = [chief, *(k for k, a, b in zip(Settings._fields, settings, usual) if a != b)]
        arguments = (f"{name}={getattr(settings, name)!r}" for name in shown)
        return f"{type(self).__name__}({', '.join(arguments)})"

    def __sklearn_clone__(self: Self) -> Self:
        clone = object.__new__(type(self))
        kept = {name: value for name, value in vars(self).items() if name not in self._learnt}
        vars(clone).update(copy.deepcopy(kept), history_=[])
        return clone

    def __sklearn_is_fitted__(self) -> bool:
        return self._network is not None

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so it is there to import."""
        utils = importlib.import_module("sklearn.utils")
        return utils.Tags(
            estimator_type=self._estimator_type,
            target_tags=utils.TargetTags(required=True),
            classifier_tags=self._estimator_type and utils.ClassifierTags(multi_label=True),
            input_tags=utils.InputTags(one_d_array=True, two_d_array=False, string=True),
        )
