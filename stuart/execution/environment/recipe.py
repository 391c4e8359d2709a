"""What to tell uv, so that it installs a project as the project's own tools would."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from stuart.execution.environment import poetry
from stuart.execution.environment.declared import (
    MAIN_FILES,
    PYPROJECT,
    TEST_FILES,
    TEST_GROUPS,
    locked,
    requirement_on,
    strings_in,
)
from stuart.execution.environment.hook_tools import PROGRAMS, hook_tools
from stuart.execution.environment.interpreter import canonical
from stuart.execution.environment.metadata import CannotBuild, ini, reader_of, table, toml_of
from stuart.execution.programs import persons_program
from stuart.records.tree import Tree

if TYPE_CHECKING:
    from stuart.settings import Settings

_MANIFESTS = (PYPROJECT, "setup.py", "Pipfile.lock", "requirements.txt")
_NOT_THE_PROJECT = re.compile(r"(^|/)(\.|docs?/|examples?/|samples?/|tests?/|benchmarks?/|vendor)")
_FOR_TESTS = {f"the {kind} {name}" for kind in ("extra", "group") for name in TEST_GROUPS}
_MAX_NESTING = 2
# Their editable installs need the build folder, or keep the extensions apart from the code.
_INSTALLED_AS_COPY = ("mesonpy", "scikit_build_core")


@dataclass(frozen=True)
class Part:
    """One source of requirements: arguments for `uv sync` or `uv pip install`, or plain lines."""

    name: str
    sync: tuple[str, ...] = ()
    pip: tuple[str, ...] = ()
    lines: tuple[str, ...] = ()


DEFAULT_GROUPS = Part("the default groups")


@dataclass
class Recipe:
    """`required` parts must install. Those `for_tests` may be left out, with a notice.

    `synced` is the folder of a project that `uv sync` installs, and `pylock` a standard lock file.
    `constraints` are the pins of any other lock.
    """

    required: list[Part] = field(default_factory=list)
    for_tests: list[Part] = field(default_factory=list)
    synced: str | None = None
    pylock: str | None = None
    constraints: list[str] = field(default_factory=list)


def project_folders(tree: Tree) -> list[str]:
    """The root, or where that declares nothing, the nearest folders that do."""
    document = toml_of(reader_of(tree), PYPROJECT)
    tools = table(document, "tool")
    states = "project" in document or "poetry" in tools or "workspace" in table(tools, "uv")
    if states or any(path in tree for path in (*_MANIFESTS[1:], *MAIN_FILES)):
        return ["."]
    nested = {
        posixpath.dirname(path)
        for path in tree.stamps
        if path.endswith(_MANIFESTS) and posixpath.basename(path) in _MANIFESTS
        if 0 < path.count("/") <= _MAX_NESTING and not _NOT_THE_PROJECT.search(path)
    }
    return [".", *sorted(folder for folder in nested if posixpath.dirname(folder) not in nested)]


def recipe_for(tree: Tree, settings: "Settings", release: str) -> Recipe:
    """`release` is the version of the Python to install for."""
    recipe = Recipe()
    folders = [_Folder(tree, folder, settings) for folder in project_folders(tree)]
    uv_folders = [folder for folder in folders if folder.is_uv_project]
    for folder in folders:
        folder.add_to(recipe, release, synced=uv_folders == [folder])
    offered = {part.name for part in (*recipe.required, *recipe.for_tests)}
    for kind, names in (("extra", settings.extras), ("group", settings.groups)):
        for name in names:
            if _title(kind, name) not in offered:
                remedy = f"If you set it, run `stuart config --local {kind}s ''`."
                raise CannotBuild(f"The project has no {kind} {name!r}.", remedy)
    recipe.for_tests += _tools_of_settings(tree, settings)
    if settings.packages:
        recipe.required.append(Part("the packages setting", lines=settings.packages))
    return recipe


def _tools_of_settings(tree: Tree, settings: "Settings") -> Iterator[Part]:
    """The tools of `format` and `checks`, at the version that the lock or pre-commit would run."""
    used = {command.partition(" ")[0] for command in (settings.format or "", *settings.checks)}
    stated = {canonical(wanted.name) for wanted in map(requirement_on, settings.packages) if wanted}
    pins = {tool.program: tool.version for tool in hook_tools(tree)}
    for program in sorted(used & PROGRAMS - stated):
        version = max(locked(reader_of(tree)).get(program, ()), default=pins.get(program))
        if version or not persons_program(program):
            yield Part(program, lines=(f"{program}=={version}" if version else program,))


class _Folder:
    """The files of one folder that may declare dependencies."""

    def __init__(self, tree: Tree, folder: str, settings: "Settings") -> None:
        self._tree, self._folder, self._settings = tree, folder, settings
        self._read = reader_of(tree)
        self._document = self._toml(PYPROJECT)

    @property
    def is_uv_project(self) -> bool:
        is_workspace = "workspace" in table(self._document, "tool", "uv")
        return is_workspace or (self._has("uv.lock") and self._has(PYPROJECT))

    def add_to(self, recipe: Recipe, release: str, *, synced: bool) -> None:
        groups = list(self._uv_parts() if synced else self._pip_parts())
        asked = {_title("extra", name) for name in self._settings.extras}
        asked |= {_title("group", name) for name in self._settings.groups}
        named = [part for part in groups if part.name in _FOR_TESTS]
        files = self._files(TEST_FILES)
        if synced:
            recipe.synced = self._folder
            recipe.for_tests.append(DEFAULT_GROUPS)
            # Beside a lock, a requirements file is usually an export of it.
            files = [] if named else files
        else:
            self._add_lock(recipe, release)
            recipe.required += self._main_parts()
            files += self._pipfile("develop")
        is_locked = synced or recipe.pylock or recipe.constraints
        tox_parts = [] if is_locked and (named or files) else self._tox(groups, bool(named))
        recipe.required += [part for part in groups if part.name in asked]
        recipe.for_tests += [
            part for part in dict.fromkeys([*named, *files, *tox_parts]) if part.name not in asked
        ]

    def _add_lock(self, recipe: Recipe, release: str) -> None:
        for name in ("poetry.lock", "pdm.lock", "uv.lock"):
            recipe.constraints += poetry.locked_pins(self._toml(name), release)
        if self._has("pylock.toml"):
            recipe.pylock = self._path("pylock.toml")

    def _main_parts(self) -> Iterator[Part]:
        if target := self._target():
            yield Part(PYPROJECT, pip=target)
        elif "project" in self._document or self._has("setup.py"):
            file = PYPROJECT if "project" in self._document else "setup.py"
            yield Part(file, pip=("-r", self._path(file)))
        sources = table(self._document, "tool", "poetry").get("source")
        urls = [table(source).get("url") for source in sources or ()]
        lines = [*self._poetry_lines("main"), *(f"--extra-index-url {url}" for url in urls if url)]
        yield Part("Poetry's dependencies", lines=tuple(lines))
        if not self._has("poetry.lock"):
            yield from self._files(MAIN_FILES)
        yield from self._pipfile("default")

    def _target(self, extra: str = "") -> tuple[str, ...]:
        """The arguments that build and install the project itself, if it is a package."""
        tools, system = table(self._document, "tool"), table(self._document, "build-system")
        is_named = "project" in self._document or "poetry" in tools or self._has("setup.cfg")
        is_opted_out = False in (
            table(tools, "poetry").get("package-mode"),
            table(tools, "uv").get("package"),
            table(tools, "pdm").get("distribution"),
            self._settings.build,
        )
        is_configured = system or tools.keys() & {"setuptools", "setuptools_scm"}
        is_script = "setup(" in self._read(self._path("setup.py"))
        if is_opted_out or not (is_script or (is_configured and is_named)):
            return ()
        path = f"./{self._folder}".removesuffix("/.") + (extra and f"[{extra}]")
        is_copied = str(system.get("build-backend")).startswith(_INSTALLED_AS_COPY)
        return (path,) if is_copied else ("-e", path)

    def _pip_parts(self) -> Iterator[Part]:
        for name in table(self._document, "dependency-groups"):
            yield Part(_title("group", name), pip=("--group", f"{self._path(PYPROJECT)}:{name}"))
        for name in poetry.dependency_tables(self._document).keys() - {"main"}:
            yield Part(_title("group", name), lines=tuple(self._poetry_lines(name)))
        if lines := strings_in(table(self._document, "tool", "uv").get("dev-dependencies")):
            yield Part(_title("group", "dev"), lines=tuple(lines))
        for name, lines in self._groups_of_other_tools():
            if lines := list(filter(requirement_on, lines)):
                yield Part(_title("group", name), lines=tuple(lines))
        stated = table(self._document, "project", "optional-dependencies")
        # Only a build knows the extras of other kinds of project. Uv ignores one that is missing.
        text = self._read(self._path("setup.py")) + self._read(self._path("setup.cfg"))
        text += str(table(self._document, "tool", "setuptools", "dynamic"))
        text += str(table(self._document, "tool", "poetry", "extras"))
        likely = [name for name in (*TEST_GROUPS, *self._settings.extras) if name in text]
        for name in stated or likely:
            if target := self._target(name):
                yield Part(_title("extra", name), pip=target)
            elif stated:
                yield Part(_title("extra", name), lines=tuple(self._extra_lines(name, set())))

    def _groups_of_other_tools(self) -> Iterator[tuple[str, list[str]]]:
        """PDM's older table, and Hatch's environments."""
        for name, lines in table(self._document, "tool", "pdm", "dev-dependencies").items():
            yield name, strings_in(lines)
        own_file = table(self._toml("hatch.toml"), "envs")
        for name, stated in (table(self._document, "tool", "hatch", "envs") | own_file).items():
            lines = [
                *strings_in(table(stated).get("dependencies")),
                *strings_in(table(stated).get("extra-dependencies")),
            ]
            yield {"hatch-test": "test", "default": "dev"}.get(name, name), lines

    def _extra_lines(self, extra: str, seen: set[str]) -> Iterator[str]:
        """An extra of a project that is not built, which may name the project's other extras."""
        project = table(self._document, "project")
        seen.add(extra)
        for line in strings_in(table(project, "optional-dependencies").get(extra)):
            wanted = requirement_on(line)
            if wanted and canonical(wanted.name) == canonical(str(project.get("name"))):
                for other in wanted.extras - seen:
                    yield from self._extra_lines(other, seen)
            else:
                yield line

    def _uv_parts(self) -> Iterator[Part]:
        members = strings_in(table(self._document, "tool", "uv", "workspace").get("members"))
        patterns = [re.escape(self._path(f"{member}/{PYPROJECT}")) for member in members]
        is_member = re.compile("|".join(patterns).replace(r"\*", "[^/]*")).fullmatch
        paths = filter(is_member, self._tree.stamps) if members else ()
        for document in (self._document, *(toml_of(self._read, path) for path in paths)):
            for name in table(document, "dependency-groups"):
                yield Part(_title("group", name), sync=("--group", name))
            for name in table(document, "project", "optional-dependencies"):
                yield Part(_title("extra", name), sync=("--extra", name))

    def _tox(self, groups: Sequence[Part], has_test_group: bool) -> list[Part]:
        """What every tox environment gets. Beside an extra for tests, the others are linters."""
        stated: dict[str, Any] = table(self._document, "tool", "tox", "env_run_base")
        stated = table(self._toml("tox.toml"), "env_run_base") or stated
        section = ini(self._read(self._path("tox.ini"))).get("testenv", {})
        stated = {key: value.splitlines() for key, value in section.items()} or stated
        lines = [line.strip() for line in strings_in(stated.get("deps"))]
        found = [Part("tox's deps", lines=tuple(filter(requirement_on, lines)))]
        paths = (re.sub(r"^-r\s*(\{toxinidir}/)?", "", line) for line in lines if line[:2] == "-r")
        found += self._files(list(paths))
        titles = {
            _title(kind, name.strip())
            for kind, key in (("extra", "extras"), ("group", "dependency_groups"))
            for line in strings_in(stated.get(key))
            for name in line.split(",")
        }
        is_plain = titles.isdisjoint(_FOR_TESTS)
        found += [
            part for part in groups if part.name in titles and (is_plain or not has_test_group)
        ]
        return [part for part in found if part.lines or part.pip or part.sync]

    def _pipfile(self, section: str) -> list[Part]:
        try:
            lock = json.loads(self._read(self._path("Pipfile.lock")) or "{}")
        except ValueError as error:
            problem = f"Pipfile.lock is not valid JSON: {error}."
            raise CannotBuild(problem, "Run `pipenv lock`.") from None
        lines = tuple(
            f"{name}{entry['version']} ; {entry.get('markers', '')}".removesuffix(" ; ")
            for name, entry in table(lock, section).items()
            if "version" in table(entry)
        )
        return [Part(f"Pipfile.lock's {section} packages", lines=lines)] if lines else []

    def _poetry_lines(self, group: str) -> Iterator[str]:
        entries = poetry.dependency_tables(self._document).get(group, {})
        for line in poetry.requirements(entries, self._toml("poetry.lock") if entries else {}):
            yield re.sub(r"^(-e )?\./", lambda start: f"{start[0]}{self._folder}/", line)

    def _files(self, names: Sequence[str]) -> list[Part]:
        paths = [self._path(name) for name in names if self._has(name)]
        return [Part(path, pip=("-r", f"./{path}")) for path in paths]

    def _toml(self, name: str) -> dict[str, Any]:
        return toml_of(self._read, self._path(name))

    def _has(self, name: str) -> bool:
        return self._path(name) in self._tree

    def _path(self, name: str) -> str:
        return posixpath.normpath(f"{self._folder}/{name}")


def _title(kind: str, name: str) -> str:
    return f"the {kind} {canonical(name)}"
