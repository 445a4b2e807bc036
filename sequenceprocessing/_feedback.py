"""What the user hears while we work: warnings, and progress."""

from __future__ import annotations

import contextlib
import inspect
import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

_OURS = (os.path.dirname(__file__) + os.sep, contextlib.__file__)


class TruncationWarning(UserWarning):
    """Some texts were longer than the model reads. `places` has their indices."""

    places: Sequence[int] = ()


def warn(message: str | Warning, category: type[Warning] = UserWarning) -> None:
    """A warning at the line that called the library, however deep we are by now."""
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_OURS):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


@contextlib.contextmanager
def progress_bar(shown: bool, total: int, **options: Any) -> Iterator[Any]:
    """A bar with the time left, on standard error if that is a terminal; or None."""
    if not shown:
        yield None
        return
    from tqdm import tqdm

    with tqdm(total=total, disable=None, **options) as bar:
        yield bar
