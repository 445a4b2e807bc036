"""config.json: the encoder's sizes, and what its head is for. Other options are refused."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from .._bridge.arguments import as_choice, as_instance, as_integer, as_real
from .._functions.elementwise.activations import GELU, ReLU, SiLU, Tanh
from .families import FAMILIES

TOKENS = "ForTokenClassification"
TEXTS = "ForSequenceClassification"

ACTIVATIONS: Mapping[str, Any] = {
    **dict.fromkeys(("gelu", "gelu_python"), GELU),
    **dict.fromkeys(("gelu_new", "gelu_fast", "gelu_pytorch_tanh"), partial(GELU, "tanh")),
    **dict.fromkeys(("silu", "swish"), SiLU),
    "relu": ReLU,
    "tanh": Tanh,
}

_DEFAULTS = {
    "vocab_size": 30522,
    "hidden_size": 768,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "intermediate_size": 3072,
    "hidden_act": "gelu",
    "hidden_dropout_prob": 0.1,
    "attention_probs_dropout_prob": 0.1,
    "max_position_embeddings": 512,
    "type_vocab_size": 2,
    "layer_norm_eps": 1e-12,
    "pad_token_id": 0,
}

# Options that would change the answers, with the one value that we compute.
_ONLY = {
    "position_embedding_type": "absolute",
    "is_decoder": False,
    "add_cross_attention": False,
    "pruned_heads": {},
    "quantization_config": None,
    "auto_map": None,  # the model is code in the repository, which we never run
    "relative_attention_num_buckets": 32,
}


def refuse_options(file: str, given: Mapping[str, Any], only: Mapping[str, Any]) -> None:
    for option, supported in only.items():
        if given.get(option) not in (None, supported):
            raise ValueError(f"{file}: {option}={given[option]!r} is not supported")


class Config:
    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = as_instance(given, "config.json", dict)
        kind = as_choice(given.get("model_type"), "config.json: model_type", FAMILIES)
        refuse_options("config.json", given, _ONLY)
        self.family = FAMILIES[kind]
        self.architectures = [str(name) for name in given.get("architectures") or ()]

        self.words = as_integer(*self._setting("vocab_size"), 1)
        self.width = as_integer(*self._setting("hidden_size"), 1)
        self.layers = as_integer(*self._setting("num_hidden_layers"), 1)
        self.heads = as_integer(*self._setting("num_attention_heads"), 1)
        self.inner = as_integer(*self._setting("intermediate_size"), 1)
        self.positions = as_integer(*self._setting("max_position_embeddings"), 1)
        self.types = as_integer(*self._setting("type_vocab_size"), int(self.family.has_types))
        self.padding = as_integer(*self._setting("pad_token_id"), 0)
        self.activation = as_choice(*self._setting("hidden_act"), ACTIVATIONS)
        self.epsilon = as_real(*self._setting("layer_norm_eps"), 0)
        self.dropout = as_real(*self._setting("hidden_dropout_prob"), 0, 1)
        self.attention_dropout = as_real(*self._setting("attention_probs_dropout_prob"), 0, 1)
        if self.width % self.heads:
            raise ValueError(f"config.json: {self.width} does not divide into {self.heads} heads")

    def _setting(self, name: str) -> tuple[Any, str]:
        """The value of one of BERT's settings, and its label for an error."""
        key = self.family.keys.get(name, name)
        value = self.given.get(key)
        if value is None:
            value = self.family.defaults.get(name, _DEFAULTS[name])
        return value, f"config.json: {key}"

    @property
    def longest(self) -> int:
        """How many tokens have a position."""
        return self.positions - (self.padding + 1 if self.family.counts_from_padding else 0)

    @property
    def gives_score(self) -> bool:
        """Whether a head for texts is one of regression, as transformers decides it."""
        problem = self.given.get("problem_type")
        return problem == "regression" or (problem is None and len(self.labels(TEXTS) or ()) == 1)

    @property
    def is_frozen_classifier(self) -> bool:
        """Whether we wrote it, as modules of sentence-transformers that end in a classifier."""
        return bool(self.given.get("frozen_classifier"))

    def labels(self, head: str) -> list[str] | None:
        """The labels of a finished head of that kind, or None if the checkpoint has none."""
        if self.architectures and self.family.title + head not in self.architectures:
            return None
        names = self.given.get("id2label")
        if names is None:
            count = as_integer(self.given.get("num_labels", 2), "num_labels", 1, 1 << 20)
            return [f"LABEL_{number}" for number in range(count)]
        numbers = [str(number) for number in range(len(names))]
        if not isinstance(names, dict) or set(names) != set(numbers):
            raise ValueError("config.json: id2label does not number its labels from 0")
        return [names[number] for number in numbers]
