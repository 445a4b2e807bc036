"""From a name to a checkpoint's files. A model that is in the cache never touches the network."""

from __future__ import annotations

import contextlib
import errno
import os
import re
from collections.abc import Iterator
from pathlib import Path

from .._extras import require
from .._feedback import warn
from .folder import Folder

REPOSITORY = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


def locate(name: str, revision: str | None) -> Folder:
    """A folder of that name, or else a repository on the hub."""
    folder = os.path.expanduser(name)
    if os.path.isdir(folder):
        if revision is not None:
            raise ValueError("revision: it applies to a repository, and this is a folder")
        return Folder(folder)
    if os.path.exists(folder):
        raise ValueError("expected a folder or a repository, got a file; `load` reads model files")
    if not REPOSITORY.fullmatch(name):
        raise FileNotFoundError(errno.ENOENT, "No such folder", name)

    snapshot = _snapshot(name, revision)
    if snapshot is not None and _is_complete(snapshot):
        return Folder(str(snapshot))
    try:
        return Repository(name, revision)
    except OSError:
        if snapshot is None or not (snapshot / "config.json").is_file():
            raise
    if _may_lack_pooling(snapshot):
        warn(
            f"{name}: the hub cannot be reached, and the cached copy has no modules.json, "
            "so its pooling is taken to be the mean"
        )
    return Folder(str(snapshot))


def _snapshot(name: str, revision: str | None) -> Path | None:
    """Follows the cache's documented layout: importing the client takes longer than a load."""
    cache = Path(require("huggingface_hub.constants", "pretrained").HF_HUB_CACHE)
    repository = cache / f"models--{name.replace('/', '--')}"
    commit = revision or "main"
    with contextlib.suppress(OSError):
        commit = (repository / "refs" / commit).read_text().strip()
    snapshot = repository / "snapshots" / commit
    return snapshot if snapshot.is_dir() else None


def _receipt(snapshot: Path) -> Path:
    """Lists the files that we need. Another library may have cached only some of them."""
    assets = Path(require("huggingface_hub.constants", "pretrained").HF_ASSETS_CACHE)
    return assets / "sequenceprocessing" / snapshot.parent.parent.name / snapshot.name


def _is_complete(snapshot: Path) -> bool:
    try:
        names = _receipt(snapshot).read_text("utf-8").splitlines()
    except OSError:
        return False
    return names[-1:] == [""] and all((snapshot / name).is_file() for name in names[:-1])


def _may_lack_pooling(snapshot: Path) -> bool:
    """Whether it has no head, and nobody has asked the hub for its modules.json."""
    absent = snapshot.parent.parent / ".no_exist" / snapshot.name
    if any((folder / "modules.json").exists() for folder in (snapshot, absent)):
        return False
    architectures = Folder(str(snapshot)).json("config.json").get("architectures") or ()
    return not any(name.endswith("Classification") for name in architectures)


class Repository(Folder):
    """Downloads each file when it is first read, so only those that are needed."""

    def __init__(self, name: str, revision: str | None) -> None:
        super().__init__(name)
        self._revision = revision
        self._hub = require("huggingface_hub", "pretrained")
        self._fetched: dict[str, str] = {}
        with self._explained():
            self._files = set(self._hub.list_repo_files(name, revision=revision))

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def _place(self, name: str) -> str:
        if name not in self._fetched:
            with self._explained():
                path = self._hub.hf_hub_download(self.root, name, revision=self._revision)
            self._fetched[name] = path
        return self._fetched[name]

    def finish(self) -> None:
        snapshot = _snapshot(self.root, self._revision)
        if snapshot is not None:
            receipt = _receipt(snapshot)
            with contextlib.suppress(OSError):  # a cache may be read-only
                receipt.parent.mkdir(parents=True, exist_ok=True)
                # The empty last line shows that the list was not cut short.
                receipt.write_text("\n".join([*self._fetched, "", ""]), "utf-8")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        """One line for whatever the client raises, which differs with its version."""
        try:
            yield
        except Exception as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            what = self.root if self._revision is None else f"{self.root} at {self._revision!r}"
            if status in (401, 403, 404):
                advice = "" if "/" in self.root else "; give its owner too, as in owner/model"
                raise FileNotFoundError(
                    f"{what}: not a folder, and the hub has no such model that you may read "
                    f"(HTTP {status}){advice}"
                ) from None
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise OSError(
                f"{what}: not a folder or in the cache, and it cannot be downloaded ({cause})"
            ) from None
