"""What runs inside each kernel: variables for a cell, and results as data."""

import importlib
import json
import math
import os
import site
import sys
from typing import Any

# IPython's and pandas's objects, whose types are not at hand where this is checked.
Shell = Any
Frame = Any

# Past this a result has its text and HTML alone. With its data, it could be too large to send.
LARGEST_DATA = 32 << 20
SIZE_OF_A_VALUE = 32


class Variables:
    """They come in a request's metadata, so no value is ever a part of code or of a traceback."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._of_sandbox: dict[str, str] = {}
        self._hidden: dict[str, str | None] = {}

    def before_cell(self) -> None:
        wanted = self._shell.get_parent().get("metadata", {}).pop("variables", None)
        if wanted is None:  # One cell runs another.
            return
        self.after_cell()  # An interrupt may have cut the last one short.
        # Only the news, for a cell may have changed the others.
        os.environ.update(wanted["sandbox"].items() - self._of_sandbox.items())
        self._of_sandbox = wanted["sandbox"]
        self._hidden = {name: os.environ.get(name) for name in wanted["cell"]}
        os.environ.update(wanted["cell"])

    def after_cell(self) -> None:
        for name, value in self._hidden.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        self._hidden = {}


class TooLargeError(Exception):
    pass


class Conversion:
    """One result, as JSON can hold it. Room is taken before a part is copied."""

    def __init__(self) -> None:
        self._room = LARGEST_DATA

    def take(self, *, values: int = 0, size: int = 0) -> None:
        self._room -= values * SIZE_OF_A_VALUE + size
        if self._room < 0:
            raise TooLargeError

    def plain(self, value: object) -> object:
        """Raises TypeError if JSON has no form for it."""
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, str):
            self.take(size=len(value))
            self.take(size=len(json.dumps(value)) - len(value))
            return value
        if isinstance(value, dict):
            self.take(values=len(value))
            return {self.plain(str(key)): self.plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            self.take(values=len(value))
            return [self.plain(item) for item in value]
        return self.plain(self._unwrapped(value))

    def plain_or_text(self, value: object) -> object:
        try:
            return self.plain(value)
        except TypeError:
            return self.plain(str(value))

    def _unwrapped(self, value: object) -> object:
        if hasattr(value, "isoformat"):
            return value.isoformat()
        if not hasattr(value, "tolist"):  # Numpy's arrays and numbers have it.
            raise TypeError
        if getattr(value, "size", 0) * SIZE_OF_A_VALUE > self._room:
            raise TooLargeError
        return value.tolist()


def as_json(value: object) -> object:
    if hasattr(value, "_repr_json_"):
        return value._repr_json_()
    try:
        return Conversion().plain(value)
    except (TypeError, RecursionError, TooLargeError):
        return None


def as_columns(frame: Frame) -> dict[str, object]:
    conversion = Conversion()
    try:
        conversion.take(values=frame.size)
        filled = frame.astype(object).where(frame.notna(), None)
        columns = {str(name): [*map(conversion.plain_or_text, x)] for name, x in filled.items()}
    except TooLargeError:
        return {}
    return {"e2b/data": columns}


def find_what_pip_installs() -> None:
    """Python passes over the user's own packages if their folder is missing when it starts."""
    folder = site.getusersitepackages()
    if site.ENABLE_USER_SITE and folder not in sys.path:
        os.makedirs(folder, exist_ok=True)
        sys.path.insert(min(map(sys.path.index, {*site.getsitepackages()} & {*sys.path})), folder)


def draw_something() -> None:
    pyplot = importlib.import_module("matplotlib.pyplot")
    pyplot.plot([0, 1])
    pyplot.show()


def load_ipython_extension(shell: Shell) -> None:
    variables = Variables(shell)
    shell.events.register("pre_execute", variables.before_cell)
    shell.events.register("post_execute", variables.after_cell)
    formats = shell.display_formatter
    for kind in (dict, list):
        formats.formatters["application/json"].for_type(kind, as_json)
    for module in ("pandas", "pandas.core.frame"):  # It moved in pandas 3.
        formats.mimebundle_formatter.for_type_by_name(module, "DataFrame", as_columns)
    find_what_pip_installs()
