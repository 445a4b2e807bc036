"""Writing a folder that transformers, sentence-transformers and their relatives load."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from .._files import container
from .._files.folders import replacing_files
from .._files.replacing import replacing
from .._files.tensors import write_tensors
from .._runtime.weights import Deferred
from . import modules, static, tokenizer
from .architectures.readout import Dense, LayerNorm, Normalize, Step
from .architectures.static import TABLE, UNCUT, Static
from .checkpoint import Description
from .config import BARE, CONFIG, TEXTS, TOKENS
from .folder import WEIGHTS
from .tokenizer_classes import class_options

Tensors = dict[str, Deferred]

# What a config says of its former head, its former home or its tensors' types.
_STALE_KEYS = {
    *("id2label", "label2id", "num_labels", "_num_labels", "problem_type", "finetuning_task"),
    *("_name_or_path", "dtype", "torch_dtype", "tokenizer_class", "frozen_classifier"),
}
# What an earlier export may have left, and some reader would obey.
_STALE_FILES = [
    *(modules.MODEL_OPTIONS, *modules.ENCODER_OPTIONS, tokenizer.OPTIONS, *tokenizer.OLDER_FILES),
    *("adapter_config.json", "chat_template.jinja"),
]
_PYTORCH = {"format": "pt"}


def write_checkpoint(
    folder: container.Path,
    description: Description,
    tensors: Mapping[str, Deferred],
    labels: Sequence[object] = (),
    **settings: Any,
) -> None:
    """With one of transformers' heads if it has that form, and otherwise as modules."""
    architecture = description.architecture
    readout = description.readout
    layout = _StaticLayout() if isinstance(architecture, Static) else _Layout()
    ending = BARE
    if labels:
        settings["id2label"] = dict(enumerate(map(str, labels)))
        settings["label2id"] = {str(label): number for number, label in enumerate(labels)}
        if not readout.poolings:
            ending = TOKENS
        elif readout == architecture.text_head().readout:
            ending = TEXTS
        else:
            readout = readout.then(Dense("classifier", len(labels)))
            settings["frozen_classifier"] = True

    if ending not in (BARE, *architecture.exported_heads) or (labels and not layout.has_labels):
        raise ValueError(f"transformers has no {architecture.title}{ending}; use save")

    stale = [*_STALE_FILES, *(f"{i}_Normalize/{CONFIG}" for i in range(len(readout.steps) + 2))]
    with replacing_files(Path(folder), layout.keys, stale) as root:
        rest = dict(tensors)
        if ending == BARE:
            _write_modules(root, layout, description._replace(readout=readout), rest)
        else:
            rest = {
                name
                if name.startswith(architecture.unprefixed)
                else architecture.prefix + name: own
                for name, own in rest.items()
            }
        layout.write_encoder(root, description, rest, ending, settings)


def _write_modules(root: Path, layout: _Layout, description: Description, tensors: Tensors) -> None:
    """In the older layout, which every version reads. It takes its own out of `tensors`."""
    readout = description.readout
    usage = description.usage
    width = description.architecture.width
    listed = layout.write_first_modules(root, description)
    for step, inputs in zip(readout.steps, readout.widths(width)):
        kind = type(step).__name__
        listed.append((kind, f"{len(listed)}_{kind}"))
        _write_step(root / listed[-1][1], step, inputs, tensors)

    options = {
        "prompts": usage.prompts,
        "default_prompt_name": usage.default_prompt,
        "truncate_dim": usage.width,
        "similarity_fn_name": usage.similarity,
    }
    _write_json(root / modules.MODEL_OPTIONS, options)
    entries = [
        {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for i, (kind, path) in enumerate(listed)
    ]
    _write_json(root / modules.MODULES, entries)


def _write_step(root: Path, step: Step, inputs: int, tensors: Tensors) -> None:
    if isinstance(step, Normalize):
        return
    if isinstance(step, LayerNorm):
        module = "norm"
        options: dict[str, Any] = {"dimension": inputs}
    else:
        module = "linear"
        home = "linear" if step.activation == "Identity" else "activation"
        options = {
            "in_features": inputs,
            "out_features": step.width,
            "bias": step.bias,
            # text-embeddings-inference knows a class only by its whole path.
            "activation_function": f"torch.nn.modules.{home}.{step.activation}",
        }
    _write_json(root / CONFIG, options)
    parts = ("weight", "bias") if step.bias else ("weight",)
    own = {f"{module}.{part}": tensors.pop(f"{step.name}.{part}") for part in parts}
    write_tensors(root / WEIGHTS, own, _PYTORCH)


class _Layout:
    """How an encoder lies in its folder: as transformers has it."""

    keys = (modules.MODULES, CONFIG)  # no reader accepts the folder without the last
    has_labels = True

    def write_first_modules(self, root: Path, description: Description) -> list[tuple[str, str]]:
        """Those that give a vector for each text. It returns their kinds and their folders."""
        poolings = description.readout.poolings
        flags = {flag: mode in poolings for mode, flag in modules.POOLING_FLAGS.items()}
        in_order = tuple(mode for mode in modules.POOLING_FLAGS if mode in poolings)
        pooling = {
            "word_embedding_dimension": description.architecture.width,
            **(flags if in_order == poolings else {"pooling_mode": poolings}),
            "include_prompt": description.usage.pools_prompt,
        }
        _write_json(root / "1_Pooling" / CONFIG, pooling)
        _write_json(root / modules.ENCODER_OPTIONS[0], {"max_seq_length": description.limit})
        return [("Transformer", ""), ("Pooling", "1_Pooling")]

    def write_encoder(
        self, root: Path, description: Description, tensors: Tensors, ending: str, settings: Any
    ) -> None:
        architecture = description.architecture
        write_tensors(root / WEIGHTS, tensors, _PYTORCH)
        kept = {
            key: own for key, own in architecture.config.given.items() if key not in _STALE_KEYS
        }
        _write_json(
            root / CONFIG, {**kept, **settings, "architectures": [architecture.title + ending]}
        )

        _write_json(root / tokenizer.WHOLE, json.loads(description.tokenizer.to_str()))
        types = ["token_type_ids"] if description.types_pairs else []
        options = {
            **class_options(description.tokenizer, description.special),
            "model_input_names": ["input_ids", *types, "attention_mask"],
            "model_max_length": description.limit,
            "truncation_side": description.cut_side,
            "split_special_tokens": description.tokenizer.encode_special_tokens,
            **description.special,
        }
        _write_json(root / tokenizer.OPTIONS, options)


class _StaticLayout(_Layout):
    """As the library that it came from has it, since the two read a text differently."""

    keys = (CONFIG, modules.MODULES)
    has_labels = False

    def write_first_modules(self, root: Path, description: Description) -> list[tuple[str, str]]:
        return [(static.MODULE, "")]

    def write_encoder(
        self, root: Path, description: Description, tensors: Tensors, ending: str, settings: Any
    ) -> None:
        model = cast(Static, description.architecture)
        limit = None if description.limit == UNCUT else description.limit
        side = description.cut_side.title()
        cut = {"direction": side, "max_length": limit, "strategy": "LongestFirst", "stride": 0}
        whole = json.loads(description.tokenizer.to_str())
        _write_json(root / tokenizer.WHOLE, {**whole, "truncation": cut if limit else None})
        name = static.MODEL2VEC if model.is_model2vec else TABLE
        write_tensors(root / WEIGHTS, {name: tensors[TABLE]}, _PYTORCH)
        if model.is_model2vec:
            options = {"normalize": description.readout.normalizes, "max_length": limit}
            _write_json(root / CONFIG, {"model_type": "model2vec", **options})


def _write_json(path: Path, contents: object) -> None:
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as file:
        file.write(json.dumps(contents, indent=2).encode())
