"""The settings that a project's own files imply, which `adopt` writes down once."""

import json
import re
from collections.abc import Iterator
from posixpath import commonpath, dirname

from stuart.execution.environment.hook_tools import hook_tools
from stuart.execution.environment.metadata import ini, reader_of
from stuart.execution.plain_files import text_of
from stuart.gate.pytest.settings import OWN_FILES, SHARED_FILES, PytestSettings
from stuart.layout import SETTINGS
from stuart.records.paths import folders_of
from stuart.records.tree import Tree
from stuart.settings import SANDBOX_VARIABLES, stated
from stuart.workspace.workspace import Workspace

_MARKS_A_PROJECT = (*OWN_FILES, *SHARED_FILES, "setup.py", "requirements.txt")
_PYTEST_COMMAND = re.compile(r"\bpy\.?test\b(.*)")
_DECIDES_WHAT_RUNS = re.compile(r"--doctest-modules|--doctest-glob=\S+|--ds=[\w.]+")
_LEFT_OUT = re.compile(r"--(ignore|ignore-glob)[= ]+[\"']?([^\s\"'{}]+)[\"']?(?!\S)")
_DJANGO_SETTINGS = re.compile(r"^\s*DJANGO_SETTINGS_MODULE\s*=\s*([\w.]+)\s*$", re.MULTILINE)
_DJANGO_COMMAND = re.compile(r"\bdjango(?:-admin)? test\b.*--settings[= ]([\w.]+)")
_TOX_FOLDER = re.compile(r"^\{\w+\}/|^\{posargs:|\}$")
_TEST_SCRIPT = re.compile(r"([^/]+/)?(scripts?|bin)/(run[_-]?)?tests?(\.sh)?")
_VARIABLES_BEFORE_PYTEST = re.compile(r"^((?:\w+=[\w.:/-]+ +)+).*\bpytest\b", re.MULTILINE)

Convention = tuple[str, str, str]
"""A setting, its value as `stuart config` takes it, and the reason."""


def conventions(workspace: Workspace) -> list[Convention]:
    """Only where nobody has chosen, and where `stuart.toml` is this person's alone."""
    layout, repository, tree = workspace.layout, workspace.repository, workspace.committed
    if not layout.in_place or (repository and repository.paths("ls-files", "--", SETTINGS)):
        return []
    script = text_of(repository.own_file("hooks/pre-commit").resolve()) if repository else ""
    found = [(tool.setting, tool.command, "the git hooks do") for tool in hook_tools(tree, script)]
    pytest, chosen = PytestSettings.of(tree, workspace.settings), stated(layout)
    found += [*_nested_project(tree, pytest), *_from_tox(tree, pytest), *_from_test_script(tree)]
    return [convention for convention in found if convention[0] not in chosen]


def _nested_project(tree: Tree, pytest: PytestSettings) -> Iterator[Convention]:
    """Such as `backend/` beside a front end: its tests expect to be run from there."""
    tests = [dirname(path) for path in tree.stamps if pytest.names_test_module(path)]
    folder = commonpath(tests) if tests and not (pytest.files or pytest.manage) else ""
    while folder:
        is_project = any(f"{folder}/{name}" in tree for name in _MARKS_A_PROJECT)
        if is_project and not any(part.startswith("test") for part in folder.split("/")):
            yield "test_folder", folder, "all the tests belong to the project there"
            return
        folder = dirname(folder)


def _from_tox(tree: Tree, pytest: PytestSettings) -> Iterator[Convention]:
    """What tox adds to plain pytest, where tests would go unrun without it."""
    section = ini(reader_of(tree)("tox.ini")).get("testenv", {})
    variables = _DJANGO_SETTINGS.search(section.get("setenv", section.get("set_env", "")))
    variables = variables or _DJANGO_COMMAND.search(section.get("commands", ""))
    if variables and "DJANGO_SETTINGS_MODULE" not in pytest.section:
        yield "env.DJANGO_SETTINGS_MODULE", variables[1], "tox.ini does"
    command = _PYTEST_COMMAND.search(section.get("commands", "").replace("\\\n", " "))
    arguments = command[1] if command else ""
    words = [word.strip("\"'") for word in _LEFT_OUT.sub("", arguments).split()]
    options = list(filter(_DECIDES_WHAT_RUNS.fullmatch, words))
    if options := [option for option in options if option not in pytest.options]:
        places = {*tree.stamps, *folders_of(tree.stamps)}
        named = (_TOX_FOLDER.sub("", word).rstrip("/") for word in words)
        paths = [path for name in named for path in (name, f"src/{name}") if path in places]
        left_out = [f"--{option}={path}" for option, path in _LEFT_OUT.findall(arguments)]
        yield "pytest_args", json.dumps([*options, *left_out, *paths]), "tox.ini does"


def _from_test_script(tree: Tree) -> Iterator[Convention]:
    """The variables that a script such as `scripts/test.sh` always gives to pytest."""
    for path in sorted(filter(_TEST_SCRIPT.fullmatch, tree.stamps))[:1]:
        found = _VARIABLES_BEFORE_PYTEST.search(reader_of(tree)(path))
        for assignment in found[1].split() if found else ():
            name, _, value = assignment.partition("=")
            if not SANDBOX_VARIABLES.fullmatch(name):
                yield f"env.{name}", value, f"{path} does"
