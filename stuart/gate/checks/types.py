"""Type errors, from the project's mypy or else Stuart's own."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from typing import Any

from stuart.errors import StuartError
from stuart.execution.environment.interpreter import Interpreter
from stuart.execution.environment.metadata import ini, pyproject, reader_of, table
from stuart.execution.executor import Executor
from stuart.execution.processes import CommandResult
from stuart.gate.checks.novelty import new_items, record_at
from stuart.gate.checks.running import MAX_REPORT_BYTES, cached_run, excerpt, time_limit
from stuart.gate.verdict import Finding
from stuart.layout import write_atomically
from stuart.records.tree import Tree, dotted_name
from stuart.settings import Settings

MYPY = "mypy"
_CONFIG_FILES = ("mypy.ini", ".mypy.ini", "pyproject.toml", "setup.cfg")
_FLAGS = (
    *("--explicit-package-bases", "--namespace-packages", "--show-error-codes", "--no-pretty"),
    *("--no-color-output", "--no-error-summary", "--hide-error-context", "--hide-absolute-path"),
    "--soft-error-limit=-1",
)
_REPORT = re.compile(r"(.+?\.pyi?)(?::(\d+))?(?::\d+)*: (error|note): (.*)")
_LINE_NUMBER = re.compile(r"\bline \d+")
_MISSING_MODULE = re.compile(r'module named "([\w.]+)"')
_MISSING_ANNOTATION = re.compile(r"\[(no-untyped-def|no-untyped-call|untyped-decorator)\]")
_MAX_ROUNDS = 8
_MIN_SECONDS = 600
_FATAL = 2


@dataclass
class _MypyError:
    path: str
    line: int
    message: str
    notes: str = ""


@dataclass(frozen=True)
class _MypyConfig:
    path: str
    options: dict[str, Any]

    def covers(self, path: str) -> bool:
        """Whether the project asks for this file to be checked."""
        places = [os.path.normpath(place) for place in self._listed("files")]
        names = [*self._listed("packages"), *self._listed("modules")]
        return (
            not (places or names)
            or any(place == "." or fnmatch(f"{path}/", f"{place}/*") for place in places)
            or any(f"{dotted_name(path)}.".startswith(f"{name}.") for name in names)
        )

    def excludes(self, path: str) -> bool:
        value = self.options.get("exclude") or []
        with suppress(re.error, TypeError):
            patterns = [value.strip()] if isinstance(value, str) else value
            return any(re.search(pattern, path) for pattern in patterns)
        return False

    def _listed(self, key: str) -> list[str]:
        value = self.options.get(key, [])
        items = value if isinstance(value, list) else str(value).split(",")
        words = (str(item).strip().removeprefix("$MYPY_CONFIG_FILE_DIR/") for item in items)
        return [word for word in words if word]


def configures_mypy(tree: Tree) -> bool:
    return bool(_config(tree).path)


def type_findings(
    executor: Executor, settings: Settings, base: Tree, tree: Tree, is_test: Callable[[str], bool]
) -> list[Finding]:
    changed = base.differences(tree)
    if not any(path.endswith((".py", ".pyi")) or path in _CONFIG_FILES for path in changed):
        return []
    now = _errors(executor, settings, tree, changed, is_test, blame=changed)
    before = _errors(executor, settings, base, changed, is_test, blame=()) if now else []
    keys = (lambda finding: (finding.name, _first_line(finding)), _first_line)
    new = new_items(_named(tree, now), _named(base, before), *keys)
    return [replace(finding, message=excerpt(finding.message)) for finding in new]


def _first_line(finding: Finding) -> str:
    return _LINE_NUMBER.sub("line", finding.message.partition("\n")[0])


def _named(tree: Tree, errors: list[_MypyError]) -> Iterator[Finding]:
    files = {file.path: file for file in tree.files({error.path for error in errors})}
    for error in errors:
        name = record_at(tree, files[error.path], error.line) if error.path in files else error.path
        is_missing = _MISSING_MODULE.search(error.message) and "[import-not-found]" in error.message
        hint = (
            "\nIf that is a package, declare it with the tool add_dependency." if is_missing else ""
        )
        yield Finding(MYPY, error.message + error.notes + hint, name)


def _config(tree: Tree) -> _MypyConfig:
    read = reader_of(tree)
    for path in _CONFIG_FILES:
        sections = table(pyproject(read), "tool") if path.endswith(".toml") else ini(read(path))
        if MYPY in sections or (path.endswith(".ini") and path in tree):
            return _MypyConfig(path, table(sections, MYPY))
    return _MypyConfig("", {})


def _errors(
    executor: Executor,
    settings: Settings,
    tree: Tree,
    changed: list[str],
    is_test: Callable[[str], bool],
    blame: Iterable[str],
) -> list[_MypyError]:
    """Mypy's errors. It runs again without a file that stops it, unless that is in `blame`."""
    config = _config(tree)
    targets, output = _targets(tree, config, set(changed)), ""
    set_aside: list[_MypyError] = []
    for _ in range(_MAX_ROUNDS):
        if not targets:
            return set_aside
        result = _run(executor, settings, tree, config, targets)
        code, output = result.exit_code, result.output.replace(f"{executor.root}/", "")
        errors = _parsed(output)
        if code == 0 or (code == 1 and errors):
            relevant = [error for error in errors if _is_relevant(tree, config, error, is_test)]
            return set_aside + relevant
        fatal_paths = {error.path for error in errors}
        if code != _FATAL or fatal_paths.isdisjoint(targets):
            break
        if not fatal_paths.isdisjoint(blame):
            return [*set_aside, *errors]
        set_aside += errors
        targets = [path for path in targets if path not in fatal_paths]
    cause = output.strip().rpartition("\n")[2][:300] or "it was stopped"
    raise StuartError(
        f"mypy cannot check this project ({cause}). Correct that, or turn it off with "
        "`stuart config --project mypy false`."
    )


def _targets(tree: Tree, config: _MypyConfig, changed: set[str]) -> list[str]:
    """The files to check. Two with one module name stop mypy, so stubs win, then changed files."""
    by_name: dict[str, str] = {}
    sources = [path for path in tree.stamps if path.endswith((".py", ".pyi"))]
    for path in sorted(sources, key=lambda file: (file.endswith(".pyi"), file in changed)):
        name = dotted_name(path.removesuffix("i"))
        if not all(map(str.isidentifier, name.split("."))):
            if path not in changed or not path.isprintable():
                continue
            name = name.rpartition(".")[2]
        if (path in changed or config.covers(path)) and not config.excludes(path):
            by_name[name] = path
    return sorted(by_name.values())


def _run(
    executor: Executor, settings: Settings, tree: Tree, config: _MypyConfig, targets: list[str]
) -> CommandResult:
    listing = "".join(f"./{path}\n" for path in targets)

    def run() -> CommandResult:
        write_atomically(executor.host_cache / "mypy-files", listing.encode())
        return executor.run(
            tree,
            [*_command(executor, tree, config), f"@{executor.cache / 'mypy-files'}"],
            timeout=max(time_limit(settings), _MIN_SECONDS),
            variables={} if "src/__init__.py" in tree else {"MYPYPATH": "src"},
            as_tool=True,
            output_limit=MAX_REPORT_BYTES,
        )

    return cached_run(executor, f"mypy {listing}", tree, run, lambda done: done.exit_code <= _FATAL)


def _command(executor: Executor, tree: Tree, config: _MypyConfig) -> list[str]:
    interpreter = executor.staging.stage(tree).interpreter
    is_the_projects = interpreter.has_package(MYPY)
    python = interpreter.python if is_the_projects else Interpreter.own().python
    # Not `-m`, which would let a module in the tree stand in for mypy or what it imports.
    entry = "import sys; del sys.path[0]; from mypy.__main__ import console_entry; console_entry()"
    words = [str(python), "-c", entry, *_FLAGS, f"--config-file={config.path}"]
    words.append(f"--cache-dir={executor.cache / MYPY}")
    if not config.path:
        words.append("--disable-error-code=import-untyped")
    if not is_the_projects:
        from mypy.defaults import PYTHON3_VERSION_MIN

        value = re.fullmatch(r"3\.(\d+)", str(config.options.get("python_version")))
        version = (3, int(value[1])) if value else interpreter.version
        major, minor = max(version, PYTHON3_VERSION_MIN)
        words += [f"--python-executable={interpreter.python}", f"--python-version={major}.{minor}"]
        # The project's own version of mypy may need what this one does not.
        words.append("--no-warn-unused-ignores")
    return words


def _parsed(output: str) -> list[_MypyError]:
    errors: list[_MypyError] = []
    for found in filter(None, map(_REPORT.fullmatch, output.splitlines())):
        path, line, text = os.path.normpath(found[1]), int(found[2] or 1), found[4]
        if found[3] == "error":
            errors.append(_MypyError(path, line, text))
        elif errors and (errors[-1].path, errors[-1].line) == (path, line):
            errors[-1].notes += "" if "https://" in text else f"\n{text}"
    return errors


def _is_relevant(
    tree: Tree, config: _MypyConfig, error: _MypyError, is_test: Callable[[str], bool]
) -> bool:
    # A test is proved by running, so one that the project keeps from mypy is left alone.
    is_lenient = _MISSING_ANNOTATION.search(error.message) or is_test(error.path)
    if is_lenient and not config.covers(error.path):
        return False
    # Pytest and scripts import the modules beside them.
    missing = _MISSING_MODULE.search(error.message)
    folder = os.path.dirname(error.path).replace("/", ".")
    is_loose = f"{os.path.dirname(error.path)}/__init__.py" not in tree
    return not (missing and is_loose and tree.module_path(f"{folder}.{missing[1]}"))
