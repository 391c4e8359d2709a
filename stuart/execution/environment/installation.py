"""Where an environment has the project installed."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from stuart.execution.environment.interpreter import (
    Interpreter,
    InterpreterKind,
    canonical,
    distributions_in,
)
from stuart.execution.environment.metadata import identity, table
from stuart.execution.plain_files import text_of
from stuart.execution.sandbox.mounts import Mount, links_along, read_only, real_home
from stuart.layout import Layout

_STUARTS_CHECKOUT = Path(__file__).resolve().parents[3]
_FINDER_MAPPING = re.compile(r"^MAPPING\b.*", re.MULTILINE)


@dataclass(frozen=True)
class Installation:
    """`place` is where the draft is mounted: the editable install, or else the rendered tree.

    `copies` are the project's top-level packages and modules in site-packages. `folders` are where
    its build outputs may be. `neighbours` are mounts for other packages that are installed
    editable. `roots` are the tree's folders that editable installs import from.
    """

    place: Path
    is_installed: bool
    copies: tuple[Path, ...]
    folders: tuple[Path, ...]
    neighbours: tuple[Mount, ...]
    roots: tuple[str, ...]


def locate(
    layout: Layout, interpreter: Interpreter, *, trusted: bool, built_at: Path | None = None
) -> Installation:
    """Find the project's install. Unless `trusted`, a folder that it names is never read."""
    folders = [folder.resolve() for folder in (layout.tree, layout.origin) if folder]
    folders = [folders[0], *filter(_can_hold_a_project, folders[1:])]
    project = identity(lambda path: text_of(layout.tree / path))
    names = {canonical(project.name)} if project else _top_level_names(layout.tree)
    editable = dict(_editable_paths(interpreter))
    places = [root for root in folders if any(path.is_relative_to(root) for path in editable)]
    is_installed = bool(places)
    copies: list[Path] = []
    for name, metadata in interpreter.distributions().items():
        source, is_editable = source_of(metadata)
        is_from_here = source and any(
            map(source.is_relative_to, filter(None, [*folders, built_at]))
        )
        # On Stuart's interpreter, a package of the project's name is one that Stuart needs.
        if not is_from_here and (name not in names or interpreter.kind is InterpreterKind.OWN):
            continue
        is_installed = True
        if not is_editable:
            copies += _copies(metadata)
        elif is_from_here or not source:
            continue
        elif _can_hold_a_project(source) and source != layout.root.resolve():
            places.append(source)
            if trusted:
                folders.append(source)
    place = built_at or (places[0] if places else folders[0])
    ours = [place, *folders, _STUARTS_CHECKOUT]
    others = [path for path in editable if trusted and not any(map(path.is_relative_to, ours))]
    neighbours = tuple(mount for path in others for mount in _importable(path))
    folders = list(dict.fromkeys(folders))
    inside = [root for root in editable.values() if root.is_relative_to(place)]
    roots = tuple(root.relative_to(place).as_posix() for root in inside)
    return Installation(place, is_installed, tuple(copies), tuple(folders), neighbours, roots)


def is_installed_from(interpreter: Interpreter, folders: list[Path]) -> bool:
    sites = tuple((site, site.stat().st_mtime_ns) for site in interpreter.sites if site.is_dir())
    return not _sources_in(sites).isdisjoint(folder.resolve() for folder in folders)


@lru_cache(1)
def _sources_in(sites: tuple[tuple[Path, int], ...]) -> set[Path | None]:
    """Asked before every command. An install changes the time of its folder."""
    installed = distributions_in([site for site, _ in sites]).values()
    return {source_of(metadata)[0] for metadata in installed} - {_STUARTS_CHECKOUT}


def _can_hold_a_project(folder: Path) -> bool:
    is_system = folder.parts[1:2] in [("proc",), ("dev",), ("etc",)] or folder == Path("/usr")
    is_shared = real_home().is_relative_to(folder) or folder == Path("/tmp")
    return os.path.isdir(folder) and not is_system and not is_shared


def _top_level_names(folder: Path) -> set[str]:
    patterns = ("*/__init__.py", "src/*/__init__.py")
    return {canonical(path.parent.name) for pattern in patterns for path in folder.glob(pattern)}


def _editable_paths(interpreter: Interpreter) -> Iterator[tuple[Path, Path]]:
    """What path files and import hooks add outside site-packages, each with its import root."""
    for entry in interpreter.entries():
        path = Path(entry.path)
        if entry.name.endswith((".pth", ".egg-link")):
            lines = [line.rstrip() for line in text_of(path).splitlines()]
            named = [line for line in lines if line and not line.startswith(("#", "import"))]
        elif entry.name.startswith("__editable__") and entry.name.endswith("_finder.py"):
            named = re.findall(r": '(/[^']+)'", "".join(_FINDER_MAPPING.findall(text_of(path))))
            named = [f"{name}.py" if os.path.isfile(f"{name}.py") else name for name in named]
        else:
            continue
        found = (Path(os.path.realpath(path.parent / name)) for name in named if "\0" not in name)
        for target in found:
            if not target.is_relative_to(path.parent):
                yield target, target.parent if path.suffix == ".py" else target


def source_of(metadata: Path) -> tuple[Path | None, bool]:
    """The folder that a distribution was installed from, and whether it is editable."""
    if metadata.suffix == ".egg-link":
        lines = text_of(metadata).replace("\0", "").splitlines()[:2]
        return Path(os.path.realpath(metadata.parent.joinpath(*lines))), True
    with suppress(ValueError):
        direct_url = table(json.loads(text_of(metadata / "direct_url.json")))
        if "dir_info" in direct_url:
            folder = os.path.realpath(unquote(urlsplit(str(direct_url.get("url"))).path))
            return Path(folder), table(direct_url, "dir_info").get("editable") is True
    return None, False


def _copies(metadata: Path) -> set[Path]:
    """A distribution's outermost packages and modules, but no namespace, which others share."""
    paths = {line.partition(",")[0] for line in text_of(metadata / "RECORD").splitlines()}
    copies = set()
    for path in paths:
        parts = path.removesuffix(".py").split("/")
        if path.endswith(".py") and all(map(str.isidentifier, parts)):
            folders = ("/".join(parts[:depth]) for depth in range(1, len(parts)))
            copy = next((folder for folder in folders if f"{folder}/__init__.py" in paths), path)
            copies.add(metadata.parent / copy)
    return {copy for copy in copies if copy.exists() and copy.resolve() == copy}


def _importable(path: Path) -> Iterator[Mount]:
    """Mounts for the code at an import path, without the rest of the checkout that holds it."""
    yield from links_along(path)
    if path.suffix == ".py" or path.name == "src" or os.path.exists(path / "__init__.py"):
        yield from read_only(path)
    elif _can_hold_a_project(path):
        packages = [marker.parent for marker in path.glob("*/__init__.py")]
        for child in [*packages, *path.glob("*.py")]:
            if child.stem not in ("tests", "test", "conftest", "setup"):
                yield from read_only(child)
