"""From a name to a checkpoint's files: a folder, the cache, or else the hub."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from .._extras import require
from .._feedback import warn
from .cache import Snapshot, snapshots
from .folder import Folder

REPOSITORY = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
PATIENCE = 5  # seconds for the hub to answer, if the cache has a copy that could stand in
LONGEST_WAIT = 90  # if it has none, since the client sets no limit


def locate(name: str, revision: str | None) -> Folder:
    """A folder of that name, or else a repository. One that we have read needs no network."""
    folder = os.path.expanduser(name)
    if os.path.isdir(folder):
        if revision is not None:
            raise ValueError("revision: it applies to a repository, and this is a folder")
        return Folder(folder)
    if os.path.exists(folder):
        raise ValueError("expected a folder or a repository, got a file; `load` reads model files")
    if not REPOSITORY.fullmatch(name):
        raise FileNotFoundError(errno.ENOENT, "No such folder", name)

    current, older = snapshots(name, revision)
    if current is not None and current.has_receipt():
        return Folder(current.root)
    usable = [own for own in (current, *older) if own is not None and own.seems_whole()]
    try:
        return Repository(name, revision, current, PATIENCE if usable else LONGEST_WAIT)
    except OSError:
        if not usable:
            raise
    copy = usable[0]
    if copy is not current:
        warn(f"{name}: the hub cannot be reached, so this is the cached commit {copy.commit}")
    for doubt in copy.doubts():
        warn(f"{name}: the hub cannot be reached, and the cached copy {doubt}")
    return copy


class Repository(Folder):
    """Downloads each file when it is first read, unless the `cached` snapshot has it."""

    def __init__(
        self, name: str, revision: str | None, cached: Snapshot | None, patience: float
    ) -> None:
        super().__init__(name)
        self._revision = revision
        self._cached = cached
        self._hub = require("huggingface_hub", "pretrained")
        self._fetched: dict[str, str] = {}
        with self._explained():
            self._files = set(self._listed().result(patience))

    @property
    def _commit(self) -> str | None:
        """Files of two commits must never be mixed."""
        return self._revision if self._cached is None else self._cached.commit

    def _listed(self) -> Future[Any]:
        """On a thread, since the client may wait and try again for minutes."""
        files: Future[Any] = Future()

        def ask() -> None:
            try:
                files.set_result(self._hub.list_repo_files(self.root, revision=self._commit))
            except BaseException as error:
                files.set_exception(error)

        threading.Thread(target=ask, daemon=True).start()
        return files

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def _place(self, name: str) -> str:
        if self._cached is not None and name in self._cached:
            self._fetched[name] = self._cached.path(name)
        elif name not in self._fetched:
            with self._explained():
                path = self._hub.hf_hub_download(self.root, name, revision=self._commit)
            self._fetched[name] = path
        return self._fetched[name]

    def finish(self) -> None:
        if snapshot := self._cached or snapshots(self.root, self._revision)[0]:
            snapshot.write_receipt(self._fetched)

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
                if status != 404:
                    advice += "; if it is gated or private, ask for access and set HF_TOKEN"
                raise FileNotFoundError(
                    f"{what}: not a folder, and the hub has no such model that you may read "
                    f"(HTTP {status}){advice}"
                ) from None
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise OSError(
                f"{what}: not a folder or in the cache, and it cannot be downloaded ({cause})"
            ) from None
