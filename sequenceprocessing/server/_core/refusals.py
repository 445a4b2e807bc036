"""Why a request gets no answer. Each message is for the client, and names the cause."""

import logging
import traceback

log = logging.getLogger("sequenceprocessing.server")


class Refusal(Exception):
    pass


class Invalid(Refusal):
    pass


class Unknown(Refusal):
    """It names what is not here."""


class TooLarge(Refusal):
    pass


class Busy(Refusal):
    """The same request may succeed later."""


class Abandoned(Refusal):
    """The client has gone."""


class Failed(Refusal):
    """The fault is ours."""


def failure(error: Exception) -> Failed:
    """Logs where it happened, but not the error's message, which may quote a user's text."""
    kind = type(error).__name__
    log.error("%s, at:\n%s", kind, "".join(traceback.format_tb(error.__traceback__)))
    return Failed(f"the server failed with {kind}; its log says where")
