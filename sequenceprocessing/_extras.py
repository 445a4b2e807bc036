"""The optional packages."""

from __future__ import annotations

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Imports a module that `extra` installs, or says how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        hint = f"pip install 'sequenceprocessing[{extra}]'"
        raise ImportError(f"this needs {module}: {hint}") from error
