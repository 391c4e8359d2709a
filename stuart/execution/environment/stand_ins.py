"""The packages that are on Stuart's own interpreter only because Stuart needs them."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from stuart.execution.environment.interpreter import Interpreter, canonical
from stuart.execution.plain_files import text_of

# The gate's own tools.
_SHOWN = ("pytest", "mypy", "pyflakes")
_REQUIRED = re.compile(r"^Requires-Dist: ([\w.-]+)(?!.*\bextra\b).*", re.MULTILINE)


class _Distribution(NamedTuple):
    requires: list[str]
    modules: set[str]
    is_pytest_plugin: bool


def stuarts_modules(interpreter: Interpreter, declared: Iterable[str]) -> list[str]:
    """Top-level modules that tests must not find, unless the project has `declared` them."""
    installed = interpreter.distributions()

    def closure(names: Iterable[str]) -> set[str]:
        found, pending = set(), list(names)
        while pending:
            if (name := canonical(pending.pop())) in installed and name not in found:
                found.add(name)
                pending += _read(installed[name]).requires
        return found

    stuarts = closure(["stuart"])
    plugins = [name for name in stuarts if _read(installed[name]).is_pytest_plugin]
    shown = closure([*_SHOWN, *plugins, *declared, *(installed.keys() - stuarts)])
    hidden = {module for name in stuarts - shown for module in _read(installed[name]).modules}
    return sorted(hidden - {"stuart"})


def modules_of(interpreter: Interpreter, package: str) -> set[str]:
    """The top-level modules of a package. Empty if it is not installed."""
    metadata = interpreter.distributions().get(canonical(package))
    return _read(metadata).modules if metadata else set()


@cache
def _read(metadata: Path) -> _Distribution:
    required = _REQUIRED.findall(text_of(metadata / "METADATA").partition("\n\n")[0])
    modules = re.findall(r"^(\w+)(?:/__init__)?\.py,", text_of(metadata / "RECORD"), re.MULTILINE)
    is_pytest_plugin = "[pytest11]" in text_of(metadata / "entry_points.txt")
    return _Distribution(required, set(modules), is_pytest_plugin)
