"""What runs inside each kernel: variables for a cell, and results as data."""

import importlib
import math
import os
import site
import sys
from typing import Any

# IPython's and pandas's objects, whose types are not at hand where this is checked.
Shell = Any
Frame = Any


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


def to_plain(value: object) -> object:
    """As JSON can hold it. Raises TypeError if it cannot."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dict):
        return {str(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    for method in ("isoformat", "tolist"):  # Times, and numpy's arrays and numbers.
        if hasattr(value, method):
            return to_plain(getattr(value, method)())
    raise TypeError


def as_json(value: object) -> object:
    if hasattr(value, "_repr_json_"):
        return value._repr_json_()
    try:
        return to_plain(value)
    except (TypeError, RecursionError):
        return None


def as_columns(frame: Frame) -> dict[str, object]:
    def plain_or_text(value: object) -> object:
        try:
            return to_plain(value)
        except TypeError:
            return str(value)

    filled = frame.astype(object).where(frame.notna(), None)
    return {"e2b/data": {str(name): [*map(plain_or_text, cells)] for name, cells in filled.items()}}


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
