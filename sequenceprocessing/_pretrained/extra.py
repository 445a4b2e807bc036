"""The packages of the `pretrained` extra."""

from __future__ import annotations

import importlib
from typing import Any


def require(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"pretrained models need {error.name}: pip install 'sequenceprocessing[pretrained]'"
        ) from None
