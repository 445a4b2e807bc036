"""`sequenceprocessing serve`."""

from __future__ import annotations

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from .._bridge.arguments import as_integer
from .._extras import require
from ..server import create_app
from ..server._core.limits import Limits
from .inputs import add_model, add_outside, model_of
from .long import add_long
from .output import PROGRAM, complain

KEY = "SEQUENCEPROCESSING_API_KEY"
_LIMITS = {
    "max_body_bytes": "of a request",
    "max_inputs": "texts or pairs in a request",
    "max_queued_tokens": "that may wait for each model",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser, nargs="+")
    add_outside(parser)
    add_long(parser)
    parser.epilog = "Write NAME=MODEL to choose the name by which requests ask for a model."
    parser.add_argument("--host", default="127.0.0.1", help="by default, %(default)s")
    parser.add_argument("--port", type=int, default=8080, help="%(default)s; or 0, for a free one")
    parser.add_argument("--api-key", metavar="KEY", help=f"that requests must bring; or set {KEY}")
    group = parser.add_argument_group("limits")
    for name, meaning in _LIMITS.items():
        group.add_argument(
            "--" + name.replace("_", "-"),
            type=int,
            metavar="N",
            default=getattr(Limits(), name),
            help=f"{meaning}; by default, %(default)s",
        )
    group.add_argument(
        "--grace",
        type=int,
        metavar="SECONDS",
        default=120,
        help="for the last requests, once it is told to stop; by default, %(default)s",
    )


def _by_name(given: Sequence[str]) -> dict[str, str]:
    """A file or a folder goes by its last part, so that clients do not learn its path."""
    sources: dict[str, str] = {}
    for argument in given:
        name, equals, source = argument.partition("=")
        if os.path.exists(argument):
            source, path = argument, Path(os.path.abspath(argument))
            name = path.name if path.is_dir() else path.stem
        elif not equals:
            source = argument
        if not (name and source):
            raise ValueError(f"expected MODEL or NAME=MODEL, got {argument!r}")
        if name in sources:
            raise ValueError(f"two models are called {name!r}; name one with NAME=MODEL")
        sources[name] = source
    return sources


def run(arguments: argparse.Namespace) -> None:
    """Answer over HTTP, as OpenAI, Cohere and Hugging Face do, with a page to try the models."""
    for module in ("uvicorn", "starlette", "msgspec", "prometheus_client"):
        require(module, "serve")
    from ..server._http import running
    from ..server._http.application import as_key

    sources = _by_name(arguments.model)
    limits = Limits(*(getattr(arguments, name) for name in Limits._fields)).checked()
    grace = as_integer(arguments.grace, "--grace", 0)
    key = os.environ.get(KEY) if arguments.api_key is None else arguments.api_key
    as_key(key)
    options = {
        name: getattr(arguments, name)
        for name in ("precision", "revision", "max_length", "outside")
    }
    with running.bound(arguments.host, as_integer(arguments.port, "--port", 0, 65535)) as listener:
        if key is None and not running.is_loopback(listener):
            complain("warning", f"anyone who can reach this port may use it; set {KEY}")
        models = {name: model_of(source, (), **options) for name, source in sources.items()}
        logging.basicConfig(format=f"{PROGRAM}: %(message)s")
        app = create_app(models, api_key=key, **limits._asdict())
        server = running.listening(app, listener, grace)
        shown = ", ".join(f"{name} ({model.kind})" for name, model in models.items())
        print(f"serving {shown} at {running.url_of(listener)}", file=sys.stderr, flush=True)
        server.run([listener])
