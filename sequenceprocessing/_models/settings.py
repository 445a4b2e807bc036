"""The settings of a Tagger or a Classifier. A model's file holds them, so their meanings are fixed.

A new setting needs a default that means what files without it meant.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Callable, NamedTuple, TypeVar

from .._bridge.arguments import as_choice, as_flag, as_instance, as_integer, as_real
from .._text.labels import Label, as_label
from .model import as_precision

ENCODERS = ("rnn", "gru", "lstm", "transformer", "bag")
FEATURES = ("characters", "all", "word")
T = TypeVar("T")


class Settings(NamedTuple):
    """None stands for what suits the encoder."""

    encoder: str = "lstm"
    seed: int = 0
    embedding_dim: int = 128
    hidden_size: int | None = None
    num_layers: int | None = None
    num_heads: int = 4
    dim_feedforward: int = 256
    dropout: float | None = None
    features: str = "characters"
    positions: str = "rotary"
    learning_rate: float | None = None
    epochs: int | None = None
    batch_size: int | None = None
    class_weight: str | Mapping[Label, float] | None = None
    patience: int | None = None
    outside: Label = None
    pretrained: str | None = None
    revision: str | None = None
    freeze: bool = False
    precision: str = "float32"
    crf: bool | None = None
    ngrams: bool | None = None
    word_vectors: str | None = None

    def checked(self) -> Settings:
        """The same settings as plain values, with the defaults of a new encoder filled in."""
        settings = Settings(*(_CHECKS[name](value, name) for name, value in self._asdict().items()))
        if settings.pretrained is not None:
            _refuse(settings, OF_NEW_ENCODERS, "a pretrained encoder has its own")
            return settings
        _refuse(settings, ("revision", "freeze"), "it needs pretrained=NAME")
        if settings.encoder == "bag":
            _refuse(settings, ("ngrams", "word_vectors"), "encoder='bag' is n-grams alone")
        transformer = settings.encoder == "transformer"
        width = settings.embedding_dim
        pairs = 2 * settings.num_heads if settings.positions == "rotary" else 2
        if transformer and (width % pairs or width % settings.num_heads):
            raise ValueError(
                f"embedding_dim: {width} does not divide into "
                f"{settings.num_heads} heads of an even width"
            )
        suited = settings.suited()
        return settings._replace(**{k: v for k, v in suited.items() if getattr(self, k) is None})

    def suited(self) -> dict[str, Any]:
        """The defaults that follow from the encoder and the features."""
        transformer = self.encoder == "transformer"
        spelled = self.features == "characters" and self.encoder in ("rnn", "gru", "lstm")
        slow = transformer or self.encoder == "rnn"
        return {
            "hidden_size": 96 if spelled else 128,
            "num_layers": 2 if transformer else 1,
            "dropout": 0.3 if transformer else 0.4 if spelled else 0.5,
            "learning_rate": 0.003 if slow else 0.005 if spelled else 0.01,
        }

    def to_json(self) -> dict[str, Any]:
        """Later settings are written only where they are set. Precision is the loader's choice."""
        fields = {
            name: value
            for name, value in self._replace(precision="float32")._asdict().items()
            if name in FIRST_SETTINGS or value != self._field_defaults[name]
        }
        if isinstance(self.class_weight, Mapping):  # JSON's keys could only be strings
            fields["class_weight"] = list(self.class_weight.items())
        return fields

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Settings:
        settings = cls(**{"features": "all", **fields})
        if settings.pretrained is not None:  # it has none, so the file holds defaults of its time
            settings = settings._replace(**{k: cls._field_defaults[k] for k in OF_NEW_ENCODERS})
        if isinstance(fields.get("class_weight"), list):
            return settings._replace(class_weight=dict(fields["class_weight"]))
        return settings


FIRST_SETTINGS = Settings._fields[: Settings._fields.index("epochs")]  # those of version 1


def half(embedding_dim: int) -> int:
    """The width of a bag, of word vectors, and of a word's row beside its characters."""
    return (embedding_dim + 1) // 2


def _refuse(settings: Settings, names: tuple[str, ...], reason: str) -> None:
    for name in names:
        value = getattr(settings, name)
        if value != Settings._field_defaults[name]:
            raise ValueError(f"{name}: {reason}, so {value!r} would have no effect")


def _optional(check: Callable[[Any, str], T]) -> Callable[[Any, str], T | None]:
    return lambda value, name: None if value is None else check(value, name)


def _count(value: object, name: str) -> int:
    return as_integer(value, name, 1)


def _name_or_folder(value: Any, name: str) -> str:
    return as_instance(os.fspath(value) if isinstance(value, os.PathLike) else value, name, str)


def _class_weight(value: Any, name: str) -> str | dict[Label, float]:
    if isinstance(value, Mapping):
        return {as_label(k, name): as_real(v, f"{name} of {k!r}", 0) for k, v in value.items()}
    if not isinstance(value, str):
        raise TypeError(f"{name}: expected 'balanced' or a dict of weights by label, got {value!r}")
    return as_choice(value, name, ("balanced",))


_SIZES = ("embedding_dim", "num_heads", "dim_feedforward")
_OPTIONAL_COUNTS = ("hidden_size", "num_layers", "epochs", "batch_size", "patience")
OF_NEW_ENCODERS = (
    "encoder",
    *_SIZES,
    "hidden_size",
    "num_layers",
    "features",
    "positions",
    "ngrams",
    "word_vectors",
)
_CHECKS: dict[str, Callable[[Any, str], Any]] = {
    **dict.fromkeys(_SIZES, _count),
    **dict.fromkeys(_OPTIONAL_COUNTS, _optional(_count)),
    "encoder": lambda value, name: as_choice(value, name, ENCODERS),
    "seed": lambda value, name: as_integer(value, name, 0),
    "dropout": _optional(lambda value, name: as_real(value, name, 0, 0.99)),
    "features": lambda value, name: as_choice(value, name, FEATURES),
    "positions": lambda value, name: as_choice(value, name, ("rotary", "sinusoidal")),
    "learning_rate": _optional(lambda value, name: as_real(value, name, 0)),
    "class_weight": _optional(_class_weight),
    "outside": _optional(as_label),
    "pretrained": _optional(_name_or_folder),
    "revision": _optional(lambda value, name: as_instance(value, name, str)),
    "freeze": as_flag,
    "crf": _optional(as_flag),
    "ngrams": _optional(as_flag),
    "word_vectors": _optional(_name_or_folder),
    "precision": as_precision,
}
