"""A config's rotary positions and local layers, as transformers 4 or 5 writes them."""

from __future__ import annotations

from typing import Callable

from ..._bridge.arguments import as_choice, as_instance, as_real
from ..config import Config, refuse_options

GLOBAL = "full_attention"
LOCAL = "sliding_attention"

# Dynamic scaling starts past max_position_embeddings, where texts are cut.
_UNSCALED = ("default", "dynamic")


def rotary_base(config: Config, key: str, layer_type: str = GLOBAL) -> float:
    """Of the layers of that type. `key` held it before there were `rope_parameters`."""
    refuse_options("config.json", config.given, {"partial_rotary_factor": 1})
    base = config.real(key)
    for name in ("rope_parameters", "rope_scaling"):
        label = f"config.json: {name}"
        own = as_instance(config.given.get(name) or {}, label, dict)
        own = as_instance(own.get(layer_type) or own, label, dict)
        as_choice(
            own.get("rope_type", own.get("type", "default")), f"{label}: rope_type", _UNSCALED
        )
        refuse_options(label, own, {"partial_rotary_factor": 1})
        base = as_real(own.get("rope_theta", base), f"{label}: rope_theta", 0)
    return base


def local_layers(config: Config, depth: int, usual: Callable[[int], bool]) -> Callable[[int], bool]:
    """Whether the layer of each number has a window: as `layer_types` lists, or else as `usual`."""
    listed = config.given.get("layer_types")
    if listed is None:
        return usual
    label = "config.json: layer_types"
    if len(as_instance(listed, label, list)) != depth:
        raise ValueError(f"{label}: expected one for each of {depth} layers, got {len(listed)}")
    return [as_choice(own, label, (GLOBAL, LOCAL)) == LOCAL for own in listed].__getitem__
