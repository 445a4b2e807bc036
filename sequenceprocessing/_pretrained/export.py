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
from .checkpoint import Description
from .folder import WEIGHTS
from .readout import Dense

# What a config says of its former head, its former home or its tensors' types.
_STALE = {
    *("id2label", "label2id", "num_labels", "_num_labels", "problem_type", "finetuning_task"),
    *("_name_or_path", "dtype", "torch_dtype", "tokenizer_class", "frozen_classifier"),
}
_PYTORCH = {"format": "pt"}


def write_with_head(
    folder: container.Path,
    description: Description,
    tensors: Mapping[str, Deferred],
    head: str,
    labels: Sequence[object],
    **settings: Any,
) -> None:
    """For transformers. `head` is how the name of its class ends there."""
    root = _prepared(folder)
    family = description.config.family
    names = [str(label) for label in labels]
    settings["id2label"] = dict(enumerate(names))
    settings["label2id"] = {name: number for number, name in enumerate(names)}
    prefixed = {
        name if name.startswith(("classifier.", "pre_classifier.")) else family.prefix + name: own
        for name, own in tensors.items()
    }
    _write_encoder(root, description, prefixed, head, settings)
    (root / modules.MODULES).unlink(missing_ok=True)  # an earlier model's would be obeyed


def write_with_modules(
    folder: container.Path,
    description: Description,
    tensors: Mapping[str, Deferred],
    **settings: Any,
) -> None:
    """For sentence-transformers, in the older of its two layouts, which every version reads."""
    root = _prepared(folder)
    readout = description.readout
    assert readout is not None
    usage = description.usage
    width = description.config.width
    rest = dict(tensors)
    listed = [("Transformer", ""), ("Pooling", "1_Pooling")]

    flags = {flag: mode in readout.poolings for mode, flag in modules.POOLING_FLAGS.items()}
    in_order = tuple(mode for mode in modules.POOLING_FLAGS if mode in readout.poolings)
    modes = flags if in_order == readout.poolings else {"pooling_mode": readout.poolings}
    pooling = {"word_embedding_dimension": width, **modes, "include_prompt": usage.pools_prompt}
    _write_json(root / "1_Pooling" / "config.json", pooling)
    for step, inputs in zip(readout.steps, readout.widths(width)):
        kind = "Normalize" if step is None else "Dense"
        path = f"{len(listed)}_{kind}"
        listed.append((kind, path))
        if step is not None:
            _write_dense(root / path, step, inputs, rest)

    _write_encoder(root, description, rest, "Model", settings)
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


def _prepared(folder: container.Path) -> Path:
    root = Path(folder)
    root.mkdir(parents=True, exist_ok=True)
    return root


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
    config = description.config
    write_tensors(root / WEIGHTS, tensors, _PYTORCH)
    kept = {key: value for key, value in config.given.items() if key not in _STALE}
    architectures = [config.family.title + head]
    _write_json(root / "config.json", {**kept, **settings, "architectures": architectures})

    # Only this class takes the tokenizer as it is. The others would rebuild it from defaults.
    pieces = json.loads(description.tokenizer.to_str())
    _write_json(root / tokenizer.WHOLE, dict(pieces, truncation=None))
    types = ["token_type_ids"] if config.family.types_pairs else []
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
