"""A project's name, version and entry points, read from its files without running its build."""

import codecs
import configparser
import re
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from stuart.errors import StuartError
from stuart.execution.environment.interpreter import canonical
from stuart.records.model import BOM
from stuart.records.tree import Tree

Reader = Callable[[str], str]
"""A project file's text by path; empty if there is none."""

_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,99}", re.ASCII)
_VERSION = re.compile(r"\d[\w.+!]{0,99}", re.ASCII)
_CALLABLE = re.compile(r"[\w.]+(:[\w.]+)?")


class CannotBuild(StuartError):
    """There is no environment for a tree, and none can be made."""


def reader_of(tree: Tree) -> Reader:
    def read(path: str) -> str:
        file = tree.get(path)
        if file and file.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            # What `pip freeze > requirements.txt` leaves in PowerShell.
            return file.data.decode("utf-16", "replace")
        return (file and file.text or "").removeprefix(BOM)

    return read


def table(document: object, *keys: str) -> dict[str, Any]:
    """A nested table; empty if it is missing or is something else."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def pyproject(read: Reader) -> dict[str, Any]:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(read("pyproject.toml"))
    return {}


def toml_of(read: Reader, path: str) -> dict[str, Any]:
    """A file's table, empty if there is no such file. Raises if it does not parse."""
    try:
        return tomllib.loads(read(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CannotBuild(f"{path} is not valid TOML: {error}.", "Correct that line.") from None


def ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error):
        parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


@dataclass(frozen=True)
class ProjectMetadata:
    name: str
    version: str
    entry_points: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def dist_info(self) -> dict[str, str]:
        """The `.dist-info` files that let `importlib.metadata` find the project, by path."""
        folder = f"{canonical(self.name).replace('-', '_')}-{self.version}.dist-info"
        groups = (
            f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in points.items())
            for group, points in self.entry_points.items()
        )
        header = f"Metadata-Version: 2.1\nName: {self.name}\nVersion: {self.version}\n"
        return {f"{folder}/METADATA": header, f"{folder}/entry_points.txt": "\n".join(groups)}

    def scripts(self) -> dict[str, str]:
        """A line of Python for each of the project's commands."""
        lines = {}
        for name, target in self.entry_points.get("console_scripts", {}).items():
            module, _, function = target.partition(":")
            call = f"sys.argv[0] = {name!r}; sys.exit(m.{function}())"
            lines[name] = f"import sys, {module} as m; {call}"
        return lines


def identity(read: Reader) -> ProjectMetadata | None:
    """The name, version and entry points, if the project has a name."""
    document, config = pyproject(read), ini(read("setup.cfg"))
    project = table(document, "project")
    sources = [
        project,
        table(document, "tool", "poetry"),
        {key.lower(): value for key, value in _pairs(r"^(Name|Version): (\S+)", read("PKG-INFO"))},
        table(config, "metadata"),
        dict(_pairs(r"""\b(name|version)\s*=\s*["']([^"']+)["']\s*[,)]""", read("setup.py"))),
    ]
    name, version = (
        next((source[key] for source in sources if _fits(pattern, source.get(key))), None)
        for key, pattern in (("name", _NAME), ("version", _VERSION))
    )
    groups = {
        group: dict(_pairs(r"^\s*(\S+)\s*=\s*(\S+)", lines))
        for group, lines in table(config, "options.entry_points").items()
    }
    groups |= table(project, "entry-points")
    if scripts := table(project, "scripts") or table(document, "tool", "poetry", "scripts"):
        groups["console_scripts"] = scripts
    entry_points = {
        group: {
            label: target
            for label, target in table(groups, group).items()
            if _fits(_NAME, label) and _fits(_CALLABLE, target)
        }
        for group in groups
        if _fits(_NAME, group)
    }
    return ProjectMetadata(name, version or "0.0.0", entry_points) if name else None


def _pairs(pattern: str, text: str) -> list[tuple[str, str]]:
    """The matches in reverse order, so that the first wins when they are put in a dict."""
    return re.findall(pattern, text, re.MULTILINE)[::-1]


def _fits(pattern: re.Pattern[str], value: object) -> bool:
    return isinstance(value, str) and bool(pattern.fullmatch(value))
