"""The page on which to try the models: one response, which may load nothing from elsewhere."""

from __future__ import annotations

import base64
import functools
import hashlib
from importlib import resources

from starlette.responses import HTMLResponse


def _read(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text("utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


@functools.cache
def _assembled() -> tuple[str, str]:
    """The HTML, and a policy under which only its own script and style run."""
    style, script = _read("page.css"), _read("page.js")
    html = _read("page.html").replace("<style></style>", f"<style>{style}</style>")
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    )
    return html.replace("<script></script>", f"<script>{script}</script>"), policy


def page() -> HTMLResponse:
    html, policy = _assembled()
    return HTMLResponse(html, headers={"Content-Security-Policy": policy})
