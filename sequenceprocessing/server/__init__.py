"""Models behind HTTP, in the dialects that existing clients speak. It needs the `serve` extra.

    _http/ -> _dialects/ -> _core/ -> a model's inquiries

`_core/` chooses models and runs batches, and knows no HTTP. A dialect only translates.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._extras import require
from ._core.limits import Limits

if TYPE_CHECKING:
    from starlette.types import ASGIApp

__all__ = ["create_app"]

_USUAL = Limits()


def create_app(
    models: Mapping[str, Any],
    *,
    api_key: str | None = None,
    long: str = _USUAL.long,
    max_body_bytes: int = _USUAL.max_body_bytes,
    max_inputs: int = _USUAL.max_inputs,
    max_queued_tokens: int = _USUAL.max_queued_tokens,
) -> ASGIApp:
    """An ASGI application that serves trained models of any kind, by name.

    With an `api_key`, requests must bring it as a Bearer token. `long` is "cut", "error" or
    "windows", for a text that is longer than a model reads, where its request does not say.
    """
    for module in ("starlette", "msgspec", "prometheus_client"):
        require(module, "serve")
    from ._core.service import Service
    from ._http.application import application

    limits = Limits(long, max_body_bytes, max_inputs, max_queued_tokens)
    return application(Service(models, limits.checked()), api_key)
