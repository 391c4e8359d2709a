"""Finding the environment that a person already has for a project."""

import base64
import hashlib
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import platformdirs

from stuart.errors import StuartError
from stuart.execution.environment.installation import is_installed_from
from stuart.execution.environment.interpreter import Interpreter, InterpreterKind
from stuart.execution.plain_files import text_of
from stuart.layout import Layout
from stuart.records.model import digest_of

_IN_PROJECT = (".venv", "venv", "env", ".env")


def stated_environment(layout: Layout, setting: str | None) -> Interpreter | None:
    """The one that the `python` setting names, or that lies in the project."""
    if setting:
        path = os.path.expanduser(setting)
        named = [root / path for root in (layout.root, *layout.twins)]
        found = next(filter(os.path.exists, named), named[0])
        found = found if os.sep in path else Path(shutil.which(path) or os.devnull)
        if os.path.isdir(found):
            found = found / "bin" / "python"
        if not os.path.isfile(found):
            raise StuartError(f"There is no interpreter {setting}.", "Correct the python setting.")
        return Interpreter.at(found, InterpreterKind.SETTING)
    groups = (_folders(layout), layout.twins)
    places = (folder / name for group in groups for name in _IN_PROJECT for folder in group)
    return next(_environments(places, InterpreterKind.PROJECT), None)


def outside_environments(layout: Layout) -> Iterator[Interpreter]:
    """Those outside the project, the likeliest first. Stuart's counts if it holds the project."""
    active = [os.environ.get("VIRTUAL_ENV")]
    # Conda activates its base environment in every shell.
    if os.environ.get("CONDA_DEFAULT_ENV") != "base":
        active.append(os.environ.get("CONDA_PREFIX"))
    others = (Path(path) for path in active if path and Path(path).resolve() != _own_prefix())
    yield from _environments(others, InterpreterKind.ACTIVE)
    for folder in (*_folders(layout), *layout.twins):
        yield from _environments(_made_by_poetry(folder), InterpreterKind.POETRY)
        yield from _environments(_named_in(folder), InterpreterKind.NAMED)
    if is_installed_from(Interpreter.own(), _folders(layout)):
        yield replace(Interpreter.own(), kind=InterpreterKind.ACTIVE)


def without_a_build(layout: Layout, setting: str | None) -> Interpreter:
    """The interpreter until `install` has run. The first release left its packages elsewhere."""
    key = digest_of(os.fsencode(layout.root.resolve()))[:16]
    earlier = platformdirs.user_cache_path("stuart") / "environments" / key
    if stated := stated_environment(layout, setting):
        additions = Path(f"{earlier}-{digest_of(os.fsencode(stated.python.resolve()))[:8]}")
        return replace(stated, additions=additions.resolve()) if additions.is_dir() else stated
    managed = next(_environments([earlier], InterpreterKind.MANAGED), None)
    return managed or next(outside_environments(layout), Interpreter.own())


def is_trusted(layout: Layout, interpreter: Interpreter) -> bool:
    """Whether the user chose the interpreter, rather than a project that may be a stranger's."""
    if interpreter.kind is not InterpreterKind.SETTING:
        return interpreter.kind in (
            InterpreterKind.ACTIVE,
            InterpreterKind.POETRY,
            InterpreterKind.OWN,
        )
    from stuart.settings import is_users_choice

    return is_users_choice(layout, "python")


def pyenv_versions() -> Path:
    return Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv", "versions")


def _own_prefix() -> Path:
    return Path(sys.prefix).resolve()


def _folders(layout: Layout) -> list[Path]:
    return [folder for folder in dict.fromkeys([layout.root, layout.tree, layout.origin]) if folder]


def _environments(places: Iterable[Path], kind: InterpreterKind) -> Iterator[Interpreter]:
    pythons = (place / "bin" / "python" for place in places)
    return (Interpreter.at(python, kind) for python in pythons if os.path.isfile(python))


def _made_by_poetry(folder: Path) -> list[Path]:
    """Poetry names an environment by a hash of the project's path. The newest comes first."""
    cache = os.environ.get("POETRY_CACHE_DIR") or platformdirs.user_cache_path("pypoetry")
    home = Path(os.environ.get("POETRY_VIRTUALENVS_PATH") or Path(cache, "virtualenvs"))
    key = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(folder.resolve())).digest())
    found = home.glob(f"*-{key.decode()[:8]}-py*")
    return sorted(found, key=lambda path: -path.stat().st_mtime)


def _named_in(folder: Path) -> Iterator[Path]:
    """A conda environment by its name in `environment.yml`, or pyenv's by `.python-version`."""
    text = text_of(folder / "environment.yml") or text_of(folder / "environment.yaml")
    if named := re.search(r"""^name:\s*["']?([\w.-]+)""", text, re.MULTILINE):
        known = map(Path, text_of(Path.home() / ".conda" / "environments.txt").splitlines())
        yield from (path for path in known if path.name == named[1])
    if named := re.fullmatch(r"\w[\w.-]*", text_of(folder / ".python-version").strip()):
        place = pyenv_versions() / named[0]
        if os.path.isfile(place / "pyvenv.cfg"):
            yield place
