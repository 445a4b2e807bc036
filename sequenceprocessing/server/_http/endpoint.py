"""What happens to every request: the key, the body, the client's leaving, errors and metrics.

These are bare ASGI callables, since a short text takes the model only a few hundred microseconds.
"""

from __future__ import annotations

import asyncio
import functools
import hmac
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Callable

import msgspec
import numpy as np
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from .._core import refusals
from .._core.call import Call
from .._core.refusals import Refusal
from .._core.service import Service
from .._dialects.dialect import Dialect, Route

JSON = "application/json"
PATIENCE = 0.05  # seconds, before which it costs more to watch for a client's leaving than it saves
LARGE = 16384  # bytes of a request, or its tokens, whose answer is worth writing on another thread
MOST_PLACES = 256  # in a header, which proxies limit to a few kilobytes


class Unauthorized(Refusal):
    pass


STATUSES = {
    refusals.Invalid: 400,
    Unauthorized: 401,
    refusals.Unknown: 404,
    refusals.TooLarge: 413,
    refusals.Busy: 429,
    refusals.Abandoned: 499,  # only metrics see it
    refusals.Failed: 500,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_PLACED = re.compile(r"(.*) - at `\$\.?(.*)`", re.DOTALL)


def _plain(value: np.ndarray[Any, Any]) -> Any:
    """Arrays become lists one at a time. As this is Python, other threads get a turn too."""
    return value.tolist()


encode = msgspec.json.Encoder(enc_hook=_plain).encode


def error_response(
    dialect: Dialect, status: int, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    body = encode(dialect.error(status, message))
    return Response(body, status, headers or _HEADERS.get(status), JSON)


def _header(scope: Scope, name: bytes) -> bytes:
    for own, value in scope["headers"]:
        if own == name:
            return bytes(value)
    return b""


class Endpoint(ABC):
    """Checks the key, if it is given one; words errors in a dialect; and keeps the time."""

    def __init__(self, service: Service, dialect: Dialect, path: str, key: bytes | None) -> None:
        self._service = service
        self._dialect = dialect
        self._key = key
        self._timer = functools.cache(functools.partial(service.metrics.requests.labels, path))

    @abstractmethod
    async def respond(self, scope: Scope, receive: Receive) -> Response: ...

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()
        try:
            if self._key is not None:
                _check_key(scope, self._key)
            response = await self.respond(scope, receive)
        except Refusal as refusal:
            response = error_response(self._dialect, STATUSES[type(refusal)], str(refusal))
        except Exception as error:
            response = error_response(self._dialect, 500, str(refusals.failure(error)))
        await response(scope, receive, send)
        self._timer(response.status_code).observe(time.perf_counter() - start)


def _check_key(scope: Scope, key: bytes) -> None:
    scheme, _, given = _header(scope, b"authorization").partition(b" ")
    if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), key):
        raise Unauthorized("expected this server's key, in the header `Authorization: Bearer KEY`")


class Resource(Endpoint):
    """What asks no model."""

    def __init__(self, make: Callable[[], Response], *arguments: Any) -> None:
        super().__init__(*arguments)
        self._make = make

    async def respond(self, scope: Scope, receive: Receive) -> Response:
        return self._make()


class Operation(Endpoint):
    """A dialect's route, from JSON to JSON."""

    def __init__(self, route: Route, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._answer = route.answer
        self._decoder = route.request and msgspec.json.Decoder(route.request)

    async def respond(self, scope: Scope, receive: Receive) -> Response:
        call = Call(self._service)
        if self._decoder is None:
            answer = await self._answer(call, **scope["path_params"])
            return Response(encode(answer), media_type=JSON)
        size, body = await self._body(scope, receive)
        with _Watch(call, receive):
            answer = await self._answer(call, body, **scope["path_params"])
        is_large = max(size, call.tokens) > LARGE
        content = await asyncio.to_thread(encode, answer) if is_large else encode(answer)
        return Response(content, headers=_of_cuts(call.cut) if call.cut else None, media_type=JSON)

    async def _body(self, scope: Scope, receive: Receive) -> tuple[int, Any]:
        content = await _read(scope, receive, self._service.limits.max_body_bytes)
        try:
            return len(content), self._decoder.decode(content)
        except msgspec.ValidationError as error:
            placed = _PLACED.fullmatch(str(error))
            cause, field = placed.groups() if placed else (str(error), "")
            raise refusals.Invalid(f"{field or 'body'}: {cause:.200}") from None
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise refusals.Invalid(f"body: expected JSON in UTF-8; {error}") from None


async def _read(scope: Scope, receive: Receive, limit: int) -> bytearray:
    """A body that says it is too large is refused unread, and any other as soon as it is."""
    stated = _header(scope, b"content-length")
    content = bytearray()
    size = int(stated) if stated.isdigit() else 0
    while size <= limit:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise refusals.Abandoned
        content += message.get("body", b"")
        size = len(content)
        if size <= limit and not message.get("more_body"):
            return content
    raise refusals.TooLarge(f"body: it is past the limit of {limit:,} bytes")


def _of_cuts(places: list[int]) -> dict[str, str]:
    return {
        "X-Truncated-Count": str(len(places)),
        "X-Truncated-Inputs": ",".join(map(str, places[:MOST_PLACES])),
    }


class _Watch:
    """While it is entered, a client's leaving abandons its call."""

    def __init__(self, call: Call, receive: Receive) -> None:
        self._call = call
        self._receive = receive

    def __enter__(self) -> None:
        self._pending: Any = asyncio.get_running_loop().call_later(PATIENCE, self._start)

    def __exit__(self, *_: object) -> None:
        self._pending.cancel()
        self._pending = None

    def _start(self) -> None:
        self._pending = asyncio.create_task(self._wait())

    async def _wait(self) -> None:
        if (await self._receive())["type"] == "http.disconnect":
            self._call.abandon()
