"""The folders from which a project's code is imported, as its settings files declare them."""

import ast
import configparser
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatch
from typing import NamedTuple

from stuart.records.lines import with_line_ends
from stuart.records.model import BOM, File

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "manage.py")
SETTINGS_FILES = (
    *PROJECT_FILES,
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini"),
)
# Folders of scripts, samples or tests, which the rest of a project does not import.
LOOSE_FOLDERS = {"tests", "test", "testing", "scripts", "examples", "docs", "benchmarks", "bin"}
_SCRIPT = re.compile(r"^(from|import) (setuptools|distutils)|DJANGO_SETTINGS_MODULE", re.MULTILINE)
# Where settings name a root itself, and where they name a package that lies in one.
_ROOT_KEYS = (
    *("tool/pytest/ini_options/pythonpath", "tool/pytest/pythonpath"),
    *("pytest/pythonpath", "tool:pytest/pythonpath"),
    *("tool/setuptools/packages/find/where", "options.packages.find/where"),
    *("tool/poetry/packages/from", "tool/pdm/build/package-dir", "tool/maturin/python-source"),
    *("tool/uv/build-backend/module-root", "tool/hatch/build/dev-mode-dirs"),
    *("tool/hatch/build/sources", "tool/hatch/build/targets/wheel/sources"),
)
_PACKAGE_KEYS = (
    *("tool/hatch/build/packages", "tool/hatch/build/targets/wheel/packages"),
    "tool/scikit-build/wheel/packages",
)
_MEMBER_KEYS = (
    *("tool/uv/workspace/members", "tool/uv/sources/*/path", "tool/rye/workspace/members"),
    *("tool/poetry/dependencies/*/path", "tool/poetry/group/*/dependencies/*/path"),
)


def module_stem(path: str) -> str:
    """`shop/cart` for `shop/cart.py`, and `shop` for `shop/__init__.py`."""
    return path.removesuffix(".py").removesuffix("/__init__")


class Root(NamedTuple):
    """A folder on the import path or, with `package`, the folder of that one package."""

    folder: str
    package: str = ""

    def stem_of(self, dotted: str) -> str | None:
        """The path, without `.py`, that a module's name stands for under this root."""
        if self.package and not f"{dotted}.".startswith(f"{self.package}."):
            return None
        inner = dotted.removeprefix(self.package).strip(".").replace(".", "/")
        return posixpath.join(self.folder, inner).rstrip("/")

    def name_of(self, path: str) -> str | None:
        """The name under which this root offers a module's file."""
        if self.folder and not path.startswith(f"{self.folder}/"):
            return None
        stem = module_stem(f"/{path.removeprefix(self.folder)}")
        return ".".join(filter(None, [self.package, *stem.split("/")])) or None


class ImportRoots:
    """The roots of the project at the top of a tree, and those of each project inside it."""

    def __init__(self, settings_files: Iterable[File]) -> None:
        self._by_project: dict[str, list[Root]] = {"": [Root("src"), Root("")]}
        members: list[str] = []
        for file in sorted(settings_files, key=lambda file: file.path):
            folder, name = posixpath.split(file.path)
            document = _document(name, file.text or "")
            roots = self._by_project.setdefault(folder, [])
            if _marks_project(name, file.text or ""):
                roots += [Root(_inside(folder, "src")), Root(folder)]
            roots += (
                root._replace(folder=_inside(folder, root.folder)) for root in _roots(document)
            )
            members += (_inside(folder, glob) for glob in _strings(document, _MEMBER_KEYS))
        self._shared = [
            root
            for project, roots in self._by_project.items()
            if LOOSE_FOLDERS.isdisjoint(project.split("/"))
            or any(fnmatch(project, glob) for glob in members)
            for root in roots
        ]

    def around(self, path: str) -> list[Root]:
        """The roots of the projects that hold a file, the innermost project's first."""
        found: list[Root] = []
        while path:
            path = posixpath.dirname(path)
            found += self._by_project.get(path, ())
        return list(dict.fromkeys(found or self._by_project[""]))

    def beside(self, path: str) -> list[Root]:
        """The roots of the other projects that a file may import from, as in a workspace."""
        own = self.around(path)
        return [root for root in dict.fromkeys(self._shared) if root not in own]

    def project_of(self, path: str) -> str:
        """The folder of the innermost project that holds a file."""
        while (path := posixpath.dirname(path)) and Root(path) not in self._by_project.get(
            path, ()
        ):
            pass
        return path


def _marks_project(name: str, text: str) -> bool:
    """A package may have a module of its own called `setup` or `manage`."""
    return name in PROJECT_FILES and (not name.endswith(".py") or bool(_SCRIPT.search(text)))


def _inside(folder: str, relative: str) -> str:
    path = posixpath.normpath(posixpath.join(folder, relative))
    return "" if path == "." else path


def _roots(document: Mapping[str, object]) -> Iterator[Root]:
    yield from map(Root, _strings(document, _ROOT_KEYS))
    for package in _strings(document, _PACKAGE_KEYS):
        yield Root(posixpath.dirname(package.rstrip("/")))
    for key in ("tool/setuptools/package-dir", "options/package_dir"):
        for table in _values(document, key.split("/")):
            for package, folder in table.items() if isinstance(table, dict) else ():
                if isinstance(package, str) and isinstance(folder, str):
                    yield Root(folder, package)


def _strings(document: Mapping[str, object], keys: Iterable[str]) -> Iterator[str]:
    for key in keys:
        for value in _values(document, key.split("/")):
            yield from value.split() if isinstance(value, str) else ()


def _values(value: object, steps: list[str]) -> Iterator[object]:
    """What lies at a path of keys. `*` is any key, and a list stands for each of its items."""
    if isinstance(value, list):
        for item in value:
            yield from _values(item, steps)
    elif not steps:
        yield value
    elif isinstance(value, dict):
        for inner in value.values() if steps[0] == "*" else [value.get(steps[0])]:
            yield from _values(inner, steps[1:])


def _document(name: str, text: str) -> Mapping[str, object]:
    """A settings file as tables. One that does not parse declares nothing: its tool reports it."""
    text = with_line_ends(text.removeprefix(BOM))
    try:
        if name.endswith(".toml"):
            return tomllib.loads(text)
        return _setup_script(text) if name.endswith(".py") else _ini_document(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, configparser.Error):
        return {}


def _setup_script(text: str) -> Mapping[str, object]:
    for node in ast.walk(ast.parse(text)) if "package_dir" in text else ():
        if isinstance(node, ast.keyword) and node.arg == "package_dir":
            return {"options": {"package_dir": ast.literal_eval(node.value)}}
    return {}


def _ini_document(text: str) -> Mapping[str, object]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    document: dict[str, dict[str, object]] = {title: dict(parser[title]) for title in parser}
    if lines := parser.get("options", "package_dir", fallback="").splitlines():
        pairs = (line.rpartition("=") for line in lines if line.strip())
        document["options"]["package_dir"] = {name.strip(): at.strip() for name, _, at in pairs}
    return document
