"""The cache of huggingface_hub, by its documented layout: its client takes long to import."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from .._extras import require
from .config import CONFIG
from .folder import INDEX, PICKLE, WEIGHTS, Folder
from .modules import MODULES
from .tokenizer import OPTIONS, VOCABULARIES, WHOLE


def _constant(name: str) -> Path:
    return Path(getattr(require("huggingface_hub.constants", "pretrained"), name))


class Snapshot(Folder):
    """What is cached of one commit. Another library may have fetched only some of its files."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self.commit = path.name
        self._repository = path.parent.parent
        owner = _constant("HF_ASSETS_CACHE") / "sequenceprocessing" / self._repository.name
        self._receipt = owner / self.commit

    def has_receipt(self) -> bool:
        """Whether we have read it before, and it still has the files that we needed."""
        try:
            *names, last = self._receipt.read_text("utf-8").splitlines()
        except (OSError, ValueError):
            return False
        return not last and all(name in self for name in names)

    def write_receipt(self, names: Iterable[str]) -> None:
        """The empty last line shows that the list was not cut short."""
        with contextlib.suppress(OSError):  # a cache may be read-only
            self._receipt.parent.mkdir(parents=True, exist_ok=True)
            self._receipt.write_text("\n".join([*names, "", ""]), "utf-8")

    def seems_whole(self) -> bool:
        weights = (WEIGHTS, PICKLE, WEIGHTS + INDEX, PICKLE + INDEX)
        kinds = [(CONFIG,), weights, (WHOLE, *VOCABULARIES)]
        return self.has_receipt() or all(any(name in self for name in own) for own in kinds)

    def _may_lack(self, name: str) -> bool:
        """Whether a file that is not here may be on the hub. No library picks .gitattributes."""
        with contextlib.suppress(OSError, ValueError, KeyError):  # older clients keep no list
            listed = json.loads((self._repository / "trees" / f"{self.commit}.json").read_bytes())
            return name in listed["files"] and name not in self
        is_absent = (self._repository / ".no_exist" / self.commit / name).exists()
        return not (name in self or is_absent or ".gitattributes" in self or self.has_receipt())

    def expect(self, name: str) -> None:
        if self._may_lack(name):
            raise ValueError(
                f"the hub cannot be reached, and the cached copy has no {name}, which may change "
                f"its answers; if the model has no such file, name the folder {self.root}"
            )

    def doubts(self) -> Iterator[str]:
        classes = self.json(CONFIG, {}).get("architectures") or ()
        if self._may_lack(MODULES) and not any(own.endswith("Classification") for own in classes):
            yield f"has no {MODULES}, so its pooling is taken to be the mean"
        if self._may_lack(OPTIONS):
            yield f"has no {OPTIONS}, so its tokenizer has the defaults of its class"


def snapshots(name: str, revision: str | None) -> tuple[Snapshot | None, list[Snapshot]]:
    """The one that a revision leads to. With no revision, also earlier ones, the newest first."""
    repository = _constant("HF_HUB_CACHE") / f"models--{name.replace('/', '--')}"
    refs = repository / "refs"
    commits = {
        path.relative_to(refs).as_posix(): path.read_text("utf-8").strip()
        for path in refs.rglob("*")
        if path.is_file()
    }
    wanted = commits.get(revision or "main", revision)
    found = sorted(repository.glob("snapshots/*"), key=lambda path: -path.stat().st_mtime)
    current = next((Snapshot(path) for path in found if path.name == wanted), None)
    unnamed = [Snapshot(path) for path in found if path.name not in commits.values()]
    return current, [] if revision else unnamed
