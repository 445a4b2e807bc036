"""The files of a checkpoint, in a folder or on the hub."""

from __future__ import annotations

import json
import os
from pathlib import PureWindowsPath
from typing import Any

WEIGHTS = "model.safetensors"
PICKLE = "pytorch_model.bin"
INDEX = ".index.json"  # after either, for the list of its shards


class Folder:
    """Files by their names, which have forward slashes."""

    def __init__(self, root: str) -> None:
        self.root = root

    def __contains__(self, name: str) -> bool:
        return os.path.isfile(self._place(name))

    def _place(self, name: str) -> str:
        path = PureWindowsPath(name)  # it knows both separators, and drives
        if path.anchor or ".." in path.parts:
            raise ValueError(f"the file {name!r} lies outside the checkpoint")
        return os.path.join(self.root, name)

    def path(self, name: str) -> str:
        if name not in self:
            raise ValueError(f"it has no {name}")
        return self._place(name)

    def json(self, name: str, default: Any = None) -> Any:
        """A file's contents. Given a `default`, which also sets their type, it may be missing."""
        if default is not None and name not in self:
            return default
        with open(self.path(name), "rb") as file:
            try:
                contents = json.load(file)
            except ValueError as error:
                raise ValueError(f"{name} is not JSON ({error})") from None
        kind = dict if default is None else type(default)
        if not isinstance(contents, kind):
            raise ValueError(f"{name}: expected a {kind.__name__}, got {type(contents).__name__}")
        return contents

    def expect(self, name: str) -> None:
        """Fails if a file is missing here that the checkpoint may well have."""

    def finish(self) -> None:
        """Says that every file that is needed has been asked for."""
