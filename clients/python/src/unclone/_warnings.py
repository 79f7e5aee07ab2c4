"""Showing the daemon's warnings at the line of the caller's that gave rise to them."""

import inspect
import warnings

from unclone.errors import UncloneWarning


def warn(text: str) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("unclone."):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, UncloneWarning, stacklevel=level)
