"""A file for each architecture. A new one is found here with no other change."""

from __future__ import annotations

import importlib
import pkgutil
from typing import Any

from ..._bridge.arguments import as_choice, as_instance
from .base import BY_MODEL_TYPE, Architecture

__all__ = ["BY_MODEL_TYPE", "Architecture", "architecture_of"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f".{_module.name}", __name__)


def architecture_of(config: Any) -> Architecture:
    """From the contents of config.json."""
    given = as_instance(config, "config.json", dict).get("model_type")
    return BY_MODEL_TYPE[as_choice(given, "config.json: model_type", BY_MODEL_TYPE)](config)
