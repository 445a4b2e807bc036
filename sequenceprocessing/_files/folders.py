"""Replacing several files of a folder, so that no reader takes a mix of old and new for whole."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from .._platform import system

STAGE = ".sequenceprocessing-partial"


@contextlib.contextmanager
def replacing_files(root: Path, keys: Sequence[str], stale: Iterable[str]) -> Iterator[Path]:
    """A folder whose files move into `root` when the block succeeds. Others there are left alone.

    No reader may accept `root` without the last of `keys`. They go first and come back last, so a
    kill leaves the old files, the new ones, or a folder that is refused. `stale` files are removed.
    """
    stage = root / STAGE
    shutil.rmtree(stage, ignore_errors=True)  # what a killed process left
    stage.mkdir(parents=True)
    try:
        yield stage
        names = [path.relative_to(stage).as_posix() for path in stage.rglob("*") if path.is_file()]
        names.sort(key=lambda name: keys.index(name) if name in keys else -1)
        for name in names:
            if (root / name).is_dir():
                raise IsADirectoryError(f"{root / name}: expected a file or nothing, got a folder")
            (root / name).parent.mkdir(exist_ok=True)
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(root / name, stage / name)
        gone = [*reversed(keys), *(name for name in stale if name not in names)]
        try:
            _swap(root, gone, names, keys)
        except KeyboardInterrupt:  # it takes a moment, and would leave neither model
            _swap(root, gone, names, keys)
            raise
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def _swap(root: Path, gone: list[str], names: list[str], keys: Sequence[str]) -> None:
    """Goes on from wherever an earlier call stopped."""
    waiting = [name for name in names if (root / STAGE / name).exists()]
    for name in gone:
        if name in waiting or name not in names:
            (root / name).unlink(missing_ok=True)
    system.sync_folder(str(root))
    for name in waiting:
        if name in keys:
            for folder in {(root / own).parent for own in names}:
                system.sync_folder(str(folder))
        system.replace(str(root / STAGE / name), str(root / name))
    system.sync_folder(str(root))
