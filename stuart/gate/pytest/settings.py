"""The project's pytest settings, read from a tree without running anything."""

import configparser
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import filter as filter_, fnmatch
from functools import cached_property, lru_cache
from posixpath import basename, dirname, join, normpath, relpath
from typing import TYPE_CHECKING

from stuart.gate.pytest.unittest_suites import manage_script, unittest_names
from stuart.records.paths import folders_of
from stuart.records.tree import Tree

if TYPE_CHECKING:
    from stuart.settings import Settings

OWN_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini")
SHARED_FILES = ("pyproject.toml", "tox.ini", "setup.cfg")

_DJANGO = "DJANGO_SETTINGS_MODULE"
_USUAL_FILES = "test_*.py *_test.py"

Section = Mapping[str, object]


@dataclass(frozen=True)
class PytestSettings:
    """`files` are those that hold settings, in pytest's order; `section` is the first one's.

    Pytest is run from `folder`. A project with no settings may have `unittest` files that pytest
    would miss, and Django's `manage` script.
    """

    files: tuple[str, ...]
    section: Section
    arguments: tuple[str, ...]
    folder: str = ""
    unittest: tuple[str, ...] = ()
    manage: str = ""

    @classmethod
    def of(cls, tree: Tree, settings: "Settings") -> "PytestSettings":
        arguments, folder = settings.pytest_args, settings.test_folder
        usual = OWN_FILES + SHARED_FILES
        named = _values_of(arguments, "-c", "--config-file")[-1:]
        paths = [normpath(join(folder, path)) for path in named or usual]
        found = {path: section_of(tree, path) for path in [*paths, *(() if named else usual)]}
        sections = {path: section for path, section in found.items() if section is not None}
        if sections:
            return cls(tuple(sections), next(iter(sections.values())), arguments, folder)
        uses_pytest_django = bool(_values_of(arguments, "--ds"))
        manage = "" if uses_pytest_django else manage_script(tree, _DJANGO in settings.env)
        unittest = unittest_names(tree) | {"tests.py"} if manage else unittest_names(tree)
        return cls((), {}, arguments, folder, tuple(sorted(unittest)), manage)

    def implied_paths(self, tree: Tree) -> list[str]:
        """The `testpaths` of a `folder`. Pytest itself applies them only at the root."""
        if not self.folder or self._settings_folder != self.folder:
            return []
        places = {*tree.stamps, *folders_of(tree.stamps)}
        if not places.isdisjoint(self._named_paths):
            return []
        found = (place for pattern in self.testpaths for place in sorted(filter_(places, pattern)))
        return [f"./{relpath(place, self.folder)}" for place in found]

    @property
    def stand_in(self) -> str:
        """The text of a `pytest.ini` for a project that has no settings."""
        return f"[pytest]\npython_files = {' '.join((_USUAL_FILES, *self.unittest))}\n"

    @cached_property
    def options(self) -> list[str]:
        return [*_words(self.section.get("addopts", "")), *self.arguments]

    @cached_property
    def testpaths(self) -> list[str]:
        home = self._settings_folder if self.folder else ""
        paths = (normpath(join(home, path)) for path in self._listed("testpaths", ""))
        return [path for path in paths if path != "."]

    @property
    def _settings_folder(self) -> str:
        return dirname(self.files[0]) if self.files else ""

    @cached_property
    def _named_paths(self) -> list[str]:
        words = (word.partition("::")[0] for word in self.arguments if not word.startswith("-"))
        return [normpath(join(self.folder, word)) for word in words]

    @cached_property
    def plugins(self) -> list[str]:
        return _values_of(self.options, "-p")

    @cached_property
    def _patterns(self) -> dict[str, list[str]]:
        files = " ".join((_USUAL_FILES, *self.unittest))
        usual = {"files": files, "classes": "Test", "functions": "test"}
        return {key: self._listed(f"python_{key}", value) for key, value in usual.items()}

    @property
    def measures_coverage(self) -> bool:
        return any(word.partition("=")[0] == "--cov" for word in self.options)

    @property
    def collects_every_module(self) -> bool:
        return "*.py" in self._patterns["files"]

    def names_test_module(self, path: str) -> bool:
        patterns = ["test_*.py"] if self.collects_every_module else self._patterns["files"]
        return path.endswith(".py") and (_matches(path, patterns) or self._is_given(path))

    def _is_given(self, path: str) -> bool:
        """Pytest collects any file that it is given, which may be code with doctests."""
        if not any(fnmatch(path, given) for given in self._given_files):
            return False
        return "test" in basename(path) or "--doctest-modules" not in self.options

    @cached_property
    def _given_files(self) -> list[str]:
        ignored = {normpath(path) for path in _values_of(self.options, "--ignore", "--cov")}
        paths = (*self.testpaths, *self._named_paths)
        return [path for path in paths if path.endswith(".py") and path not in ignored]

    def names_test_class(self, name: str) -> bool:
        return _has_prefix_or_glob(name, self._patterns["classes"])

    def names_test_function(self, name: str) -> bool:
        return _has_prefix_or_glob(name, self._patterns["functions"])

    def collects_examples(self, path: str) -> bool:
        """Whether the doctest examples in a file are tests."""
        places = self._named_paths + self.testpaths if self.testpaths else ["*"]
        if not any(fnmatch(path, place) or fnmatch(path, f"{place}/*") for place in places):
            return False
        if path.endswith(".py"):
            return "--doctest-modules" in self.options
        return _matches(path, _values_of(self.options, "--doctest-glob") or ["test*.txt"])

    def _listed(self, key: str, default: str) -> list[str]:
        overrides = dict(pair.partition("=")[::2] for pair in _values_of(self.options, "-o"))
        return _words(overrides.get(key, self.section.get(key, default)))


def section_of(tree: Tree, path: str) -> Section | None:
    """pytest's part of a settings file, or None if pytest would ignore the file."""
    file = tree.get(path)
    return _section(basename(path), file.text or "") if file else None


@lru_cache(maxsize=32)
def _section(name: str, text: str) -> Section | None:
    try:
        section = _toml_section(name, text) if name.endswith(".toml") else _ini_section(name, text)
    except (tomllib.TOMLDecodeError, configparser.Error, AttributeError):
        # pytest is given the file, and says what is wrong with it.
        return {"unreadable": text} if "pytest" in name + text else None
    return {} if section is None and name in OWN_FILES else section


def _toml_section(name: str, text: str) -> Section | None:
    document = tomllib.loads(text)
    table = (document if name in OWN_FILES else document.get("tool", {})).get("pytest")
    if table is None:
        return None
    native = {key: value for key, value in table.items() if key != "ini_options"}
    return native | dict(table.get("ini_options", {}).items())


def _ini_section(name: str, text: str) -> Section | None:
    parser = configparser.ConfigParser(interpolation=None, strict=False, default_section="")
    parser.read_string(text.removeprefix("\ufeff"))
    title = "tool:pytest" if name.endswith(".cfg") else "pytest"
    return dict(parser[title]) if parser.has_section(title) else None


def _words(value: object) -> list[str]:
    if isinstance(value, list):
        return [str(word) for word in value]
    try:
        return shlex.split(str(value))
    except ValueError:
        return str(value).split()


def _values_of(words: Sequence[str], *options: str) -> list[str]:
    values = [after for word, after in zip(words, words[1:], strict=False) if word in options]
    joined = [word.partition("=") for word in words]
    return values + [value for option, _, value in joined if option in options and value]


def _has_prefix_or_glob(name: str, patterns: Sequence[str]) -> bool:
    return any(name.startswith(pattern) or fnmatch(name, pattern) for pattern in patterns)


def _matches(path: str, patterns: Sequence[str]) -> bool:
    return any(
        fnmatch(f"/{path}", f"*/{pattern}") if "/" in pattern else fnmatch(basename(path), pattern)
        for pattern in patterns
    )
