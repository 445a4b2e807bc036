"""An application behind uvicorn, until a signal stops it."""

from __future__ import annotations

import gc
import ipaddress
import signal
import socket

import uvicorn
from starlette.types import ASGIApp

from ..._platform import system

BACKLOG = 2048


def bound(host: str, port: int) -> socket.socket:
    """It does not listen yet, so a port that is taken shows before the models load."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )[0]
        listener = socket.socket(family, kind, protocol)
        system.claim_port(listener)
        try:
            listener.bind(address)
        except OSError:
            listener.close()
            raise
    except OSError as error:
        raise OSError(f"cannot listen on port {port} of {host}: {error.strerror}") from None
    return listener


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def listening(app: ASGIApp, listener: socket.socket, grace: int) -> uvicorn.Server:
    """From here on clients are accepted, and SIGTERM or Ctrl-C gives them `grace` seconds."""
    config = uvicorn.Config(
        app,
        backlog=BACKLOG,
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # past most proxies' own, so that it is they who close
        timeout_graceful_shutdown=grace,
    )
    server = uvicorn.Server(config)
    # When it has stopped, uvicorn raises the signal again for the handler that it found.
    for number in (signal.SIGINT, system.STOP_SIGNAL):
        signal.signal(number, server.handle_exit)
    gc.freeze()  # the models' objects last for ever, and each full collection would visit them
    listener.listen(BACKLOG)
    return server
