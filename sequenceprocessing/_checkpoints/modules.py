"""The files of sentence-transformers: its modules, its length limit and its prompts."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._bridge.arguments import as_choice, as_flag, as_instance, as_integer
from .._runtime.weights import Deferred
from .architectures.readout import Dense, Normalize, Readout, Step
from .config import refuse_options
from .folder import Folder
from .weights import read_weights

MODULES = "modules.json"
ENCODER_OPTIONS = "sentence_bert_config.json"
MODEL_OPTIONS = "config_sentence_transformers.json"

# Older files have a flag for each mode.
POOLING_FLAGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
_ON_VECTORS = dict.fromkeys(("module_input_name", "module_output_name"), "sentence_embedding")
_ENCODER_ONLY: Mapping[str, Any] = {
    "processing_kwargs": {},
    "tokenizer_name_or_path": None,
    "query_length": None,
    "document_length": None,
}


class Usage(NamedTuple):
    """How an embedder is meant to be called."""

    prompts: Mapping[str, str]
    default_prompt: str | None = None  # a name among them
    pools_prompt: bool = True
    width: int | None = None  # to cut vectors to

    @classmethod
    def checked(cls, prompts: Any, default_prompt: Any, pools_prompt: Any, width: Any) -> Usage:
        for name, text in as_instance(prompts, "prompts", dict).items():
            as_instance(text, f"the prompt {name!r}", str)
        if default_prompt is not None:
            as_choice(default_prompt, "default_prompt_name", prompts)
        if width is not None:
            as_integer(width, "truncate_dim", 1)
        return cls(prompts, default_prompt, as_flag(pools_prompt, "include_prompt"), width)


class Modules:
    """Without modules.json, a checkpoint is an encoder with mean pooling."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        listed = [(own["type"], own["path"]) for own in folder.json(MODULES, [])]
        for kind, _ in listed:
            if not kind.startswith("sentence_transformers."):
                raise ValueError(f"{MODULES}: the module {kind!r} is not supported")
        modules: list[tuple[str, str]] = [(kind.rpartition(".")[2], path) for kind, path in listed]
        first, self.encoder_path = modules[0] if modules else ("Transformer", "")
        as_choice(first, f"{MODULES}: the first module", ("Transformer",))

        name = posixpath.join(self.encoder_path, ENCODER_OPTIONS)
        options = folder.json(name, {}) if modules else {}
        refuse_options(name, options, _ENCODER_ONLY)
        self.limit = options.get("max_seq_length")
        self.lowers = bool(options.get("do_lower_case"))

        model = folder.json(MODEL_OPTIONS, {}) if modules else {}
        self.tensors: dict[str, Deferred] = {}
        self._pools_prompt = True
        self.readout = self._readout(modules[1:]) if modules[1:] else Readout(("mean",))
        self.usage = Usage.checked(
            {name: text or "" for name, text in (model.get("prompts") or {}).items()},
            model.get("default_prompt_name"),
            self._pools_prompt,
            model.get("truncate_dim"),
        )

    def _readout(self, modules: list[tuple[str, str]]) -> Readout:
        kind, path = modules[0]
        as_choice(kind, f"{MODULES}: the second module", ("Pooling",))
        options = self._folder.json(posixpath.join(path, "config.json"))
        self._pools_prompt = options.get("include_prompt", True)
        flagged = [mode for mode, flag in POOLING_FLAGS.items() if options.get(flag)]
        modes = options.get("pooling_mode") or flagged or "mean"
        steps = [self._step(number, *module) for number, module in enumerate(modules[1:], 2)]
        return Readout.pooled([modes] if isinstance(modes, str) else modes, steps)

    def _step(self, number: int, kind: str, path: str) -> Step:
        as_choice(kind, f"{MODULES}: module {number}", ("Dense", "Normalize"))
        file = posixpath.join(path, "config.json")
        options = self._folder.json(file, {} if kind == "Normalize" else None)
        refuse_options(file, options, {**_ON_VECTORS, "use_residual": False})
        if kind == "Normalize":
            return Normalize()
        name = f"{number}_Dense"
        for own, tensor in read_weights(self._folder, path, "linear.").items():
            self.tensors[f"{name}.{own}"] = tensor
        activation = options.get("activation_function", "Tanh")
        if activation.startswith("torch.nn."):
            activation = activation.rpartition(".")[2]
        return Dense.checked(name, options["out_features"], activation, options.get("bias", True))
