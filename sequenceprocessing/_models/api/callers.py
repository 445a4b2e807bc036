"""Where scikit-learn takes for granted what our own users must not, we ask who is calling."""

import traceback


def is_called_by(*modules: str) -> bool:
    """Whether any of our callers is in one of these modules or packages."""
    frames = (frame for frame, _ in traceback.walk_stack(None))
    return any(frame.f_globals.get("__name__", "").startswith(modules) for frame in frames)
