"""Writing a folder that transformers, or sentence-transformers, loads."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .._files import container
from .._files.replacing import replacing
from .._files.tensors import write_tensors
from .._runtime.weights import Deferred
from . import modules, tokenizer
from .architectures.readout import Dense
from .checkpoint import Description
from .config import BARE, TEXTS, TOKENS
from .folder import WEIGHTS

# What a config says of its former head, its former home or its tensors' types.
_STALE = {
    *("id2label", "label2id", "num_labels", "_num_labels", "problem_type", "finetuning_task"),
    *("_name_or_path", "dtype", "torch_dtype", "tokenizer_class", "frozen_classifier"),
}
_PYTORCH = {"format": "pt"}


def write_checkpoint(
    folder: container.Path,
    description: Description,
    tensors: Mapping[str, Deferred],
    labels: Sequence[object] = (),
    **settings: Any,
) -> None:
    """With one of transformers' heads if it has that form, and otherwise as modules."""
    root = Path(folder)
    root.mkdir(parents=True, exist_ok=True)
    architecture = description.architecture
    readout = description.readout
    if not labels:
        return _write_with_modules(root, description, tensors, settings)
    settings["id2label"] = dict(enumerate(map(str, labels)))
    settings["label2id"] = {str(label): number for number, label in enumerate(labels)}
    for ending, head in ((TOKENS, architecture.word_head()), (TEXTS, architecture.text_head())):
        if head.readout == readout:
            if ending not in architecture.exported_heads:
                raise ValueError(f"transformers has no {architecture.title}{ending}; use save")
            prefixed = {
                name
                if name.startswith(architecture.unprefixed)
                else architecture.prefix + name: own
                for name, own in tensors.items()
            }
            _write_encoder(root, description, prefixed, ending, settings)
            return (root / modules.MODULES).unlink(missing_ok=True)  # or it would be obeyed
    description = description._replace(readout=readout.then(Dense("classifier", len(labels))))
    _write_with_modules(root, description, tensors, {**settings, "frozen_classifier": True})


def _write_with_modules(
    root: Path, description: Description, tensors: Mapping[str, Deferred], settings: dict[str, Any]
) -> None:
    """For sentence-transformers, in the older of its two layouts, which every version reads."""
    readout = description.readout
    usage = description.usage
    width = description.architecture.width
    rest = dict(tensors)
    listed = [("Transformer", ""), ("Pooling", "1_Pooling")]

    flags = {flag: mode in readout.poolings for mode, flag in modules.POOLING_FLAGS.items()}
    in_order = tuple(mode for mode in modules.POOLING_FLAGS if mode in readout.poolings)
    modes = flags if in_order == readout.poolings else {"pooling_mode": readout.poolings}
    pooling = {"word_embedding_dimension": width, **modes, "include_prompt": usage.pools_prompt}
    _write_json(root / "1_Pooling" / "config.json", pooling)
    for step, inputs in zip(readout.steps, readout.widths(width)):
        kind = type(step).__name__
        path = f"{len(listed)}_{kind}"
        listed.append((kind, path))
        if isinstance(step, Dense):
            _write_dense(root / path, step, inputs, rest)

    _write_encoder(root, description, rest, BARE, settings)
    _write_json(root / modules.ENCODER_OPTIONS, {"max_seq_length": description.limit})
    options = {
        "prompts": usage.prompts,
        "default_prompt_name": usage.default_prompt,
        "truncate_dim": usage.width,
    }
    _write_json(root / modules.MODEL_OPTIONS, options)
    entries = [
        {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for i, (kind, path) in enumerate(listed)
    ]
    _write_json(root / modules.MODULES, entries)


def _write_dense(root: Path, step: Dense, inputs: int, tensors: dict[str, Deferred]) -> None:
    """Takes the layer's own out of `tensors`."""
    options = {
        "in_features": inputs,
        "out_features": step.width,
        "bias": step.bias,
        "activation_function": f"torch.nn.{step.activation}",
    }
    _write_json(root / "config.json", options)
    parts = ("weight", "bias") if step.bias else ("weight",)
    own = {f"linear.{part}": tensors.pop(f"{step.name}.{part}") for part in parts}
    write_tensors(root / WEIGHTS, own, _PYTORCH)


def _write_encoder(
    root: Path,
    description: Description,
    tensors: Mapping[str, Deferred],
    head: str,
    settings: Mapping[str, Any],
) -> None:
    architecture = description.architecture
    write_tensors(root / WEIGHTS, tensors, _PYTORCH)
    kept = {key: value for key, value in architecture.config.given.items() if key not in _STALE}
    architectures = [architecture.title + head]
    _write_json(root / "config.json", {**kept, **settings, "architectures": architectures})

    # Only this class takes the tokenizer as it is. The others would rebuild it from defaults.
    pieces = json.loads(description.tokenizer.to_str())
    _write_json(root / tokenizer.WHOLE, dict(pieces, truncation=None))
    types = ["token_type_ids"] if architecture.types_pairs else []
    options = {
        "tokenizer_class": tokenizer.AS_SAVED[0],
        "model_input_names": ["input_ids", *types, "attention_mask"],
        "model_max_length": description.limit,
        "truncation_side": description.cut_side,
        **description.special,
    }
    if tokenizer.is_byte_level(description.tokenizer):
        options["add_prefix_space"] = description.tokenizer.pre_tokenizer.add_prefix_space
    _write_json(root / tokenizer.OPTIONS, options)


def _write_json(path: Path, contents: object) -> None:
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as file:
        file.write(json.dumps(contents, indent=2).encode())
