"""config.json: checked settings, and what its head is for."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from .._bridge.arguments import as_choice, as_flag, as_instance, as_integer, as_real

CONFIG = "config.json"

# How the names of transformers' classes end.
BARE = "Model"
TOKENS = "ForTokenClassification"
TEXTS = "ForSequenceClassification"


def refuse_options(file: str, given: Mapping[str, Any], only: Mapping[str, Any]) -> None:
    """`only` has options that would change the answers, with the one value that we compute."""
    for option, supported in only.items():
        if given.get(option) not in (None, supported):
            raise ValueError(f"{file}: {option}={given[option]!r} is not supported")


class Config:
    """A setting that is missing or null has its default. `keys` has any other name for it."""

    def __init__(
        self,
        given: dict[str, Any],
        defaults: Mapping[str, Any],
        keys: Mapping[str, str] | None = None,
    ) -> None:
        self.given = given
        self._defaults = defaults
        self._keys = keys or {}

    def _setting(self, name: str) -> tuple[Any, str]:
        key = self._keys.get(name, name)
        value = self.given.get(key)
        return self._defaults.get(name) if value is None else value, f"config.json: {key}"

    def integer(self, key: str, least: int = 1, otherwise: int | None = None) -> int:
        value, label = self._setting(key)
        return as_integer(otherwise if value is None else value, label, least)

    def real(self, key: str) -> float:
        return as_real(*self._setting(key), 0)

    def share(self, key: str, otherwise: float | None = None) -> float:
        value, label = self._setting(key)
        return as_real(otherwise if value is None else value, label, 0, 1)

    def flag(self, key: str) -> bool:
        return as_flag(*self._setting(key))

    def choice(self, key: str, choices: Collection[str]) -> str:
        return as_choice(*self._setting(key), choices)

    def words(self, key: str, choices: Collection[str]) -> list[str]:
        """A list, or a text with a bar between them."""
        value, label = self._setting(key)
        if isinstance(value, str):
            value = [word.strip() for word in value.lower().split("|") if word.strip()]
        return [as_choice(word, label, choices) for word in as_instance(value or [], label, list)]

    @property
    def classes(self) -> list[str]:
        """Those of transformers that wrote it."""
        return [str(name) for name in self.given.get("architectures") or ()]

    @property
    def labels(self) -> list[str]:
        names = self.given.get("id2label")
        if names is None:
            count = as_integer(self.given.get("num_labels", 2), "num_labels", 1, 1 << 20)
            return [f"LABEL_{number}" for number in range(count)]
        numbers = [str(number) for number in range(len(as_instance(names, "id2label", dict)))]
        if set(names) != set(numbers):
            raise ValueError("config.json: id2label does not number its labels from 0")
        return [names[number] for number in numbers]

    @property
    def problem(self) -> str | None:
        """What a head for texts solves. As in transformers, one label means regression."""
        return self.given.get("problem_type") or ("regression" if len(self.labels) == 1 else None)

    @property
    def is_frozen_classifier(self) -> bool:
        """Whether we wrote it, as modules of sentence-transformers that end in a classifier."""
        return bool(self.given.get("frozen_classifier"))
