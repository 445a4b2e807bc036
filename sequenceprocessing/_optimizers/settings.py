"""The checks of an optimizer's settings, and of the groups of parameters that have their own."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Callable

from .._bridge.arguments import as_flag, as_real
from .._ir.node import Node
from .._runtime.weights import Weights

Settings = dict[str, Any]

# These apply to a step as a whole.
_SHARED = ("max_grad_norm", "lr_decay")


def _size(value: object, name: str) -> float:
    return as_real(value, name, 0)


def _betas(value: Any, name: str) -> tuple[float, float]:
    betas = [as_real(beta, name, 0, 1) for beta in value]
    if len(betas) != 2 or max(betas) == 1:
        raise ValueError(f"{name}: expected two numbers below 1, got {value!r}")
    return betas[0], betas[1]


def _limit(value: object, name: str) -> float | None:
    if value is not None and not as_real(value, name) > 0:
        raise ValueError(f"{name}: expected a positive number or None, got {value!r}")
    return None if value is None or value == math.inf else as_real(value, name)


CHECKS: dict[str, Callable[[Any, str], Any]] = {
    **dict.fromkeys(("lr", "lr_decay", "weight_decay", "momentum", "dampening", "eps"), _size),
    **dict.fromkeys(("nesterov", "amsgrad", "maximize", "sparse"), as_flag),
    "betas": _betas,
    "max_grad_norm": _limit,
}


def check_nesterov(settings: Mapping[str, Any]) -> None:
    if settings.get("nesterov") and (not settings["momentum"] or settings["dampening"]):
        raise ValueError("nesterov: it needs a momentum and no dampening")


def checked_groups(groups: Any, weights: Weights, names: Collection[str]) -> list[Settings]:
    """Copies, whose "params" are lists of names. `names` are the optimizer's settings."""
    if isinstance(groups, (str, Mapping)) or not isinstance(groups, Iterable):
        raise TypeError(f"groups: expected a list of dicts, got {type(groups).__name__}")
    known = [name for name in names if name not in _SHARED]
    taken: set[str] = set()
    checked = []
    for number, group in enumerate(groups):
        label = f"groups[{number}]"
        if not isinstance(group, Mapping):
            raise TypeError(f"{label}: expected a dict, got {type(group).__name__}")
        if "params" not in group:
            raise ValueError(f"{label}: expected 'params', the names of its parameters")
        for name in group.keys() - {"params", *known}:
            raise ValueError(f"{label}: expected settings among {', '.join(known)}, got {name!r}")
        members = _members(group["params"], weights)
        for name in members & taken:
            raise ValueError(f"{label}: parameter {name!r} is in an earlier group too")
        taken |= members
        own = {
            name: CHECKS[name](group[name], f"{label}: {name}") for name in known if name in group
        }
        checked.append({"params": sorted(members), **own})
    return checked


def _members(params: Any, weights: Weights) -> frozenset[str]:
    """From a name or a node, several of either, or a layer's `parameters`."""
    if isinstance(params, Mapping):
        params = [value if isinstance(value, Node) else name for name, value in params.items()]
    return weights.names([params] if isinstance(params, (str, Node)) else params)
