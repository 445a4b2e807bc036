"""The files of sentence-transformers: its modules, its length limit and its prompts."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from .._bridge.arguments import as_choice, as_flag, as_instance, as_integer
from .._feedback import warn
from .._runtime.weights import Deferred
from . import static
from .architectures.readout import Dense, LayerNorm, Normalize, Readout, Step
from .config import CONFIG, refuse_options
from .folder import Folder
from .weights import read_weights

MODULES = "modules.json"
MODEL_OPTIONS = "config_sentence_transformers.json"
# The first of these that a checkpoint has holds. All but the first are old.
ENCODER_OPTIONS = [
    f"sentence_{name}_config.json"
    for name in ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
]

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
    **dict.fromkeys(("tokenizer_name_or_path", "query_length", "document_length")),
    "query_expansion": None,
}
# For each task that we compute: which output of transformers it takes, and its name after that.
_OUTPUTS = {
    "feature-extraction": ("last_hidden_state", "token_embeddings"),
    "sequence-classification": ("logits", "scores"),
}
_OLDER_KEYS = {
    "model_args": "model_kwargs",
    "tokenizer_args": "processor_kwargs",
    "tokenizer_kwargs": "processor_kwargs",
    "config_args": "config_kwargs",
}
# Arguments of transformers' models that change no answer in float32.
_HOW_TO_RUN = {"attn_implementation", "device_map", "dtype", "torch_dtype", "trust_remote_code"}

# Every key that we know, by file.
_OF_ENCODER = {
    *("max_seq_length", "do_lower_case", "transformer_task", "modality_config"),
    *("module_output_name", "unpad_inputs", "backend", *_ENCODER_ONLY, *_OLDER_KEYS.values()),
}
_OF_MODEL = {
    *("prompts", "default_prompt_name", "truncate_dim", "similarity_fn_name", "activation_fn"),
    *("model_type", "__version__", "keep_in_fp32_modules"),
}
_OF_POOLING = {
    *("word_embedding_dimension", "embedding_dimension", "pooling_mode", "include_prompt"),
    *POOLING_FLAGS.values(),
}
_OF_STEPS = {
    "Dense": {"in_features", "out_features", "bias", "activation_function", "use_residual"},
    "LayerNorm": {"dimension"},
    "Normalize": set(),
}


class Usage(NamedTuple):
    """How an embedder is meant to be called."""

    prompts: Mapping[str, str]
    default_prompt: str | None = None  # a name among them
    pools_prompt: bool = True
    width: int | None = None  # to cut vectors to
    similarity: str = "cosine"

    @classmethod
    def checked(
        cls,
        prompts: Any,
        default_prompt: Any,
        pools_prompt: Any,
        width: Any,
        similarity: Any = "cosine",
    ) -> Usage:
        for name, text in as_instance(prompts, "prompts", dict).items():
            as_instance(text, f"the prompt {name!r}", str)
        prompts = {"query": "", "document": "", **prompts}
        if default_prompt is not None:
            as_choice(default_prompt, "default_prompt_name", prompts)
        if width is not None:
            as_integer(width, "truncate_dim", 1)
        as_instance(similarity, "similarity_fn_name", str)
        pools_prompt = as_flag(pools_prompt, "include_prompt")
        return cls(prompts, default_prompt, pools_prompt, width, similarity)


class Modules:
    """Without modules.json, a checkpoint is an encoder with mean pooling.

    `config` and `tokenizer` hold the settings with which it overrides the encoder's own files.
    """

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        listed = [(own["type"], own["path"]) for own in folder.json(MODULES, [])]
        listed = listed or _of_model2vec(folder)
        for kind, _ in listed:
            if not kind.startswith("sentence_transformers."):
                raise ValueError(f"{MODULES}: the module {kind!r} is not supported")
        modules = [(kind.rpartition(".")[2], _within(path)) for kind, path in listed]
        first, self.encoder_path = modules[0] if modules else ("Transformer", "")
        as_choice(first, f"{MODULES}: the first module", ("Transformer", static.MODULE))
        self.is_static = first == static.MODULE

        self.config: dict[str, Any] = {}
        self.tokenizer: dict[str, Any] = {}
        self.lowers = False
        self.tensors: dict[str, Deferred] = {}
        self._pools_prompt = True
        if modules and not self.is_static:
            self._read_encoder()
        poolings = self._poolings(*modules[1]) if modules[1:] and not self.is_static else ["mean"]
        steps = list(enumerate(modules))[1 if self.is_static else 2 :]
        self.readout = Readout.pooled(poolings, [self._step(i, *own) for i, own in steps])

        has_options = bool(modules) and (not self.is_static or MODEL_OPTIONS in folder)
        model = self._options([MODEL_OPTIONS], _OF_MODEL) if has_options else {}
        if model.get("model_type") not in (None, "SentenceTransformer", "CrossEncoder"):
            raise ValueError(f"{MODEL_OPTIONS}: a {model['model_type']} is not supported")
        if model.get("activation_fn"):  # a cross-encoder's, which it also reads from here
            self.config["sentence_transformers"] = {"activation_fn": model["activation_fn"]}
        self.usage = Usage.checked(
            {name: text or "" for name, text in (model.get("prompts") or {}).items()},
            model.get("default_prompt_name"),
            self._pools_prompt,
            model.get("truncate_dim"),
            model.get("similarity_fn_name") or "cosine",
        )

    def _options(self, names: list[str], known: Collection[str]) -> dict[str, Any]:
        """The contents of the first of some files that is there, or none."""
        name = next((name for name in names if name in self._folder), names[0])
        self._folder.expect(name)
        options: dict[str, Any] = self._folder.json(name, {})
        options.update(
            {new: options.pop(old) for old, new in _OLDER_KEYS.items() if old in options}
        )
        for key in sorted(options.keys() - known):
            warn(f"{self._folder.root}: {name}: {key!r} is unknown to us, and is ignored")
        return options

    def _read_encoder(self) -> None:
        names = [posixpath.join(self.encoder_path, name) for name in ENCODER_OPTIONS]
        options = self._options(names, _OF_ENCODER)
        label = names[0]
        task = options.get("transformer_task", "feature-extraction")
        output, renamed = _OUTPUTS[as_choice(task, f"{label}: transformer_task", _OUTPUTS)]
        plain = {"text": {"method": "forward", "method_output_name": output}}
        only = {**_ENCODER_ONLY, "modality_config": plain, "module_output_name": renamed}
        refuse_options(label, options, only)
        of_model = options.get("model_kwargs") or {}
        refuse_options(
            f"{label}: model_kwargs", of_model, dict.fromkeys(of_model.keys() - _HOW_TO_RUN)
        )

        self.config.update(options.get("config_kwargs") or {})
        if options.get("max_seq_length"):
            self.tokenizer["model_max_length"] = options["max_seq_length"]
        self.tokenizer.update(options.get("processor_kwargs") or {})
        self.lowers = bool(options.get("do_lower_case"))

    def _poolings(self, kind: str, path: str) -> list[str]:
        as_choice(kind, f"{MODULES}: the second module", ("Pooling",))
        file = posixpath.join(path, CONFIG)
        self._folder.path(file)
        options = self._options([file], _OF_POOLING)
        self._pools_prompt = options.get("include_prompt", True)
        flagged = [mode for mode, flag in POOLING_FLAGS.items() if options.get(flag)]
        modes = options.get("pooling_mode") or flagged or "mean"
        return [modes] if isinstance(modes, str) else list(modes)

    def _step(self, number: int, kind: str, path: str) -> Step:
        as_choice(kind, f"{MODULES}: module {number}", _OF_STEPS)
        file = posixpath.join(path, CONFIG)
        is_there = kind != "Normalize" or file in self._folder
        options = self._options([file], {*_OF_STEPS[kind], *_ON_VECTORS}) if is_there else {}
        refuse_options(file, options, {**_ON_VECTORS, "use_residual": False})
        if kind == "Normalize":
            return Normalize()
        name = f"{number}_{kind}"
        for own, tensor in read_weights(self._folder, path).items():
            self.tensors[f"{name}.{own.rpartition('.')[2]}"] = tensor
        if kind == "LayerNorm":
            return LayerNorm(name)
        activation = options.get("activation_function", "Tanh")
        if activation.startswith("torch.nn."):
            activation = activation.rpartition(".")[2]
        return Dense.checked(name, options["out_features"], activation, options.get("bias", True))


def _of_model2vec(folder: Folder) -> list[tuple[str, str]]:
    """The modules that its older folders do not list."""
    config = folder.json(CONFIG, {})
    kinds = [static.MODULE, *(["Normalize"] if config.get("normalize") else [])]
    listed = [(f"sentence_transformers.{kind}", kind.removeprefix(static.MODULE)) for kind in kinds]
    kind = config.get("model_type", "model2vec" if "normalize" in config else None)
    return listed if kind == "model2vec" else []


def _within(path: str) -> str:
    return "" if path == "." else path
