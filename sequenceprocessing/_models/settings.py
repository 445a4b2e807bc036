"""The one table of settings. Constructors, their checks, files and the command line follow it.

A model's file holds them, so a new setting needs a default that means what files without it meant.
"""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any, Callable, NamedTuple

from .._bridge.arguments import as_choice, as_flag, as_instance, as_integer, as_label, as_real
from .._files.container import PRECISIONS, Path


class Values(NamedTuple):
    """What a setting may be. `type` and `choices` say how it is typed on a command line."""

    check: Callable[[Any, str], Any]
    type: type = str
    choices: Collection[str] | None = None


class Setting(NamedTuple):
    default: Any  # if it is None, so may the value be
    values: Values
    help: str
    of_scratch: bool  # it shapes a new encoder, so a pretrained one refuses it


def _setting(default: Any, values: Values, help: str, of_scratch: bool = False) -> Any:
    entry = Setting(default, values, help, of_scratch)
    return dataclasses.field(default=default, metadata={"entry": entry})


def _one_of(*choices: str) -> Values:
    return Values(partial(as_choice, choices=choices), str, choices)


def as_name(value: Any, name: str) -> str:
    """Of a repository, a folder or a file."""
    return as_instance(os.fspath(value) if isinstance(value, os.PathLike) else value, name, str)


def _class_weight(value: Any, name: str) -> str | dict[Any, float]:
    if isinstance(value, Mapping):
        return {as_label(k, name): as_real(v, f"{name} of {k!r}", 0) for k, v in value.items()}
    if not isinstance(value, str):
        raise TypeError(f"{name}: expected 'balanced' or a dict of weights by label, got {value!r}")
    return as_choice(value, name, ("balanced",))


_shaping = partial(_setting, of_scratch=True)
_WHOLE = Values(partial(as_integer, least=0), int)
_COUNT = Values(partial(as_integer, least=1), int)
_FLAG = Values(as_flag, bool)
_NAME = Values(as_name)
ENCODERS = ("rnn", "gru", "lstm", "transformer", "bag")


@dataclasses.dataclass(frozen=True)
class Settings:
    """None stands for what suits the encoder."""

    encoder: str = _shaping("lstm", _one_of(*ENCODERS), "recurrent ones read in both directions")
    seed: int = _setting(0, _WHOLE, "one seed gives one model")
    embedding_dim: int = _shaping(128, _COUNT, "also a transformer's width")
    hidden_size: int | None = _shaping(None, _COUNT, "for each direction of a recurrent encoder")
    num_layers: int | None = _shaping(None, _COUNT, "of the encoder")
    num_heads: int = _shaping(4, _COUNT, "of a transformer")
    dim_feedforward: int = _shaping(256, _COUNT, "of a transformer")
    dropout: float | None = _setting(
        None, Values(partial(as_real, least=0, most=0.99), float), "the share that training hides"
    )
    features: str = _shaping(
        "characters",
        _one_of("characters", "all", "word"),
        "what joins a word: its characters, affixes and shape; the last two; or nothing",
    )
    positions: str = _shaping("rotary", _one_of("rotary", "sinusoidal"), "of a transformer")
    learning_rate: float | None = _setting(
        None, Values(partial(as_real, least=0), float), "at its peak"
    )
    epochs: int | None = _setting(None, _COUNT, "by default, fewer for more data")
    batch_size: int | None = _setting(None, _COUNT, "sentences in a step of training")
    class_weight: str | Mapping[Any, float] | None = _setting(
        None, Values(_class_weight, str, ["balanced"]), "weigh rare labels as much as common ones"
    )
    patience: int | None = _setting(None, _COUNT, "stop after so many epochs with no gain on dev")
    outside: str | int | None = _setting(
        None, Values(as_label), "the label of words in no span, where labels are plain types"
    )
    pretrained: Path | None = _setting(
        None, _NAME, "fine-tune this encoder, from the hub or a folder"
    )
    revision: str | None = _setting(None, _NAME, "of a name on the hub: a branch, tag or commit")
    freeze: bool = _setting(False, _FLAG, "train only the new head")
    precision: str = _setting("float32", _one_of(*PRECISIONS), "of predictions")
    crf: bool | None = _setting(None, _FLAG, "a tagger learns which label follows which")
    ngrams: bool | None = _shaping(None, _FLAG, "a classifier has a bag beside its encoder")
    word_vectors: Path | None = _shaping(None, _NAME, "a text file of GloVe or fastText")
    frozen_layers: int | None = _setting(
        None, _WHOLE, "leave the embeddings and so many of the first layers as they are"
    )
    max_length: int | None = _setting(
        None, _COUNT, "the tokens that a pretrained encoder reads at once, if not the checkpoint's"
    )
    subword_vectors: Path | None = _shaping(
        None, _NAME, "a checkpoint, from the hub or a folder, whose table of subwords helps"
    )

    def replace(self, **changes: Any) -> Settings:
        return dataclasses.replace(self, **changes)

    def checked(self) -> Settings:
        """The same settings as plain values, with the defaults of a new encoder filled in."""
        settings = Settings(**{name: checked(name, value) for name, value in vars(self).items()})
        if settings.pretrained is not None:
            settings.refuse(OF_SCRATCH, "a pretrained encoder has its own")
            if settings.freeze:
                settings.refuse(("frozen_layers",), "freeze=True leaves every layer as it is")
            return settings
        settings.refuse(OF_PRETRAINED, "it needs pretrained=NAME")
        if settings.encoder == "bag":
            settings.refuse(("ngrams", "word_vectors"), "encoder='bag' is n-grams alone")
        width = settings.embedding_dim
        pairs = 2 * settings.num_heads if settings.positions == "rotary" else 2
        if settings.encoder == "transformer" and (width % pairs or width % settings.num_heads):
            raise ValueError(
                f"embedding_dim: {width} does not divide into "
                f"{settings.num_heads} heads of an even width"
            )
        suited = settings.suited()
        return settings.replace(**{k: v for k, v in suited.items() if getattr(self, k) is None})

    def refuse(self, names: Iterable[str], reason: str) -> None:
        for name in names:
            if (value := getattr(self, name)) != TABLE[name].default:
                raise ValueError(f"{name}: {reason}, so {value!r} would have no effect")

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
            for name, value in vars(self.replace(precision="float32")).items()
            if name in OF_VERSION_1 or value != TABLE[name].default
        }
        if isinstance(self.class_weight, Mapping):  # JSON's keys could only be strings
            fields["class_weight"] = list(self.class_weight.items())
        return fields

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Settings:
        settings = cls(**{"features": "all", **fields})
        if settings.pretrained is not None:  # it has none, so the file holds defaults of its time
            settings = settings.replace(**{name: TABLE[name].default for name in OF_SCRATCH})
        if isinstance(fields.get("class_weight"), list):
            return settings.replace(class_weight=dict(fields["class_weight"]))
        return settings


TABLE: dict[str, Setting] = {f.name: f.metadata["entry"] for f in dataclasses.fields(Settings)}
OF_SCRATCH = [name for name, setting in TABLE.items() if setting.of_scratch]
OF_PRETRAINED = ("revision", "freeze", "frozen_layers", "max_length")
OF_VERSION_1 = set(list(TABLE)[: list(TABLE).index("epochs")])


def checked(name: str, value: Any) -> Any:
    setting = TABLE[name]
    return None if value is None is setting.default else setting.values.check(value, name)
