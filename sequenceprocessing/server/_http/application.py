"""Every route, joined in one application."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator
from typing import Any

import prometheus_client
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..._bridge.arguments import as_instance
from .._core.service import Service
from .._dialects import DIALECTS, native
from .._page import page
from .endpoint import JSON, Operation, Resource, encode, error_response
from .openapi import document


def as_key(api_key: str | None) -> bytes | None:
    """An empty one is most likely a variable that was never set, so it does not mean "no key"."""
    if api_key is None:
        return None
    if not as_instance(api_key, "api_key", str) or not all("!" <= own <= "~" for own in api_key):
        raise ValueError("api_key: expected at least one character, all of ASCII and none a space")
    return api_key.encode()


def application(service: Service, api_key: str | None) -> Starlette:
    key = as_key(api_key)

    def health() -> Response:
        status, word = (200, "ok") if service.engine.is_sound else (503, "failed")
        return Response(encode({"status": word}), status, media_type=JSON)

    def metrics() -> Response:
        content = prometheus_client.generate_latest(service.metrics.registry)
        return Response(content, media_type=prometheus_client.CONTENT_TYPE_LATEST)

    @functools.cache
    def schema() -> bytes:
        return encode(document(DIALECTS, has_key=key is not None))

    def resource(path: str, make: Any, needed: bytes | None) -> Route:
        return Route(path, Resource(make, service, native.dialect, path, needed), methods=["GET"])

    @contextlib.asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        await asyncio.to_thread(service.engine.close)

    routes = [
        Route(own.path, Operation(own, service, dialect, own.path, key), methods=[own.method])
        for dialect in DIALECTS
        for own in dialect.routes
    ]
    routes += [
        resource("/", page, None),
        resource("/health", health, None),
        resource("/metrics", metrics, key),
        resource("/openapi.json", lambda: Response(schema(), media_type=JSON), key),
    ]
    handlers: Any = {404: _no_route, 405: _no_route}
    return Starlette(routes=routes, exception_handlers=handlers, lifespan=lifespan)


async def _no_route(request: Request, error: Any) -> Response:
    message = f"there is no route {request.method} {request.scope['path']!r:.80}; see /openapi.json"
    return error_response(native.dialect, error.status_code, message, error.headers)
