"""The dependencies that a project declares, read from its files without running any."""

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from stuart.execution.environment.interpreter import canonical
from stuart.execution.environment.metadata import Reader, identity, ini, pyproject, table
from stuart.records.syntax import parse

MAX_REQUIREMENT_CHARACTERS = 500
_TEST_GROUPS = ("test", "tests", "testing", "dev", "develop", "development")
_MAIN_FILES = ("requirements.txt", "requirements/base.txt", "requirements/main.txt")
_TEST_FILES = (
    "tests/requirements.txt",
    *(
        form.format(group)
        for group in _TEST_GROUPS
        for form in (
            *("requirements-{}.txt", "requirements_{}.txt", "requirements/{}.txt"),
            *("{}-requirements.txt", "{}_requirements.txt"),
        )
    ),
)
_INCLUDE = re.compile(r"(?:-r|--requirement)[\s=]*(\S+)")
_TRAILER = re.compile(r"(^|\s)#.*|\s--hash[=\s]\S+")
_THE_PROJECT = re.compile(r"(?:-e\s*)?\./?(\[.*\])?")
# An installer would take anything else for a path, and build what it finds there.
_PLAIN = re.compile(r"[\w.\[\],<>=!~*+ -]+", re.ASCII)


@dataclass(frozen=True)
class Declared:
    """`for_tests` is from the test and dev groups. `skipped` has URLs, paths and options."""

    main: tuple[Requirement, ...]
    for_tests: tuple[Requirement, ...]
    skipped: tuple[str, ...]


def named_requirement(text: str) -> Requirement | None:
    """A requirement that only names a package in an index, or None."""
    with suppress(InvalidRequirement, RecursionError):
        if len(text) <= MAX_REQUIREMENT_CHARACTERS:
            requirement = Requirement(text)
            if not requirement.url and _PLAIN.fullmatch(without_marker(requirement)):
                return requirement
    return None


def without_marker(requirement: Requirement) -> str:
    return str(requirement).partition(";")[0]


def declared(read: Reader) -> Declared:
    document, config, setup = pyproject(read), ini(read("setup.cfg")), _setup(read("setup.py"))
    project, poetry = table(document, "project"), table(document, "tool", "poetry")
    extras = {
        canonical(name): _items(lines)
        for source in (
            table(setup, "extras_require"),
            table(config, "options.extras_require"),
            table(project, "optional-dependencies"),
        )
        for name, lines in source.items()
    }
    main = [
        *_items(project.get("dependencies")),
        *_items(table(config, "options").get("install_requires")),
        *_items(setup.get("install_requires")),
        *_poetry(table(poetry, "dependencies")),
        *_files(read, _MAIN_FILES),
    ]
    for_tests = [*_groups(table(document, "dependency-groups")), *_files(read, _TEST_FILES)]
    for group in _TEST_GROUPS:
        for_tests += extras.get(group, ())
        for_tests += _poetry(table(poetry, "group", group, "dependencies"))
    metadata = identity(read)
    own_name = canonical(metadata.name) if metadata else "this-project"
    skipped: list[str] = []
    found = [tuple(_parsed(lines, own_name, extras, skipped)) for lines in (main, for_tests)]
    return Declared(found[0], found[1], tuple(dict.fromkeys(skipped)))


def _parsed(
    lines: list[str], own_name: str, extras: dict[str, list[str]], skipped: list[str]
) -> Iterator[Requirement]:
    """Requirements, with the project's references to its own extras spelled out."""
    pending, seen = lines[::-1], set()
    while pending:
        if (line := pending.pop()) in seen:
            continue
        seen.add(line)
        itself = _THE_PROJECT.fullmatch(line)
        requirement = named_requirement(own_name + (itself[1] or "") if itself else line)
        if requirement is None:
            skipped.append(line)
        elif canonical(requirement.name) == own_name:
            for extra in requirement.extras:
                pending += extras.get(canonical(extra), [])
        else:
            yield requirement


def _items(value: object) -> list[str]:
    lines = value.splitlines() if isinstance(value, str) else value
    items = lines if isinstance(lines, list | tuple) else []
    texts = [item for item in items if isinstance(item, str)]
    return [line for text in texts if (line := _TRAILER.sub("", text).strip())]


def _files(read: Reader, paths: Iterable[str]) -> Iterator[str]:
    pending, seen = list(paths), set()
    while pending:
        if (path := pending.pop(0)) in seen or path.startswith(("/", "../")):
            continue
        seen.add(path)
        for line in _items(re.sub(r"\\\r?\n", " ", read(path))):
            if include := _INCLUDE.fullmatch(line):
                pending.append(posixpath.normpath(posixpath.join(path, "..", include[1])))
            else:
                yield line


def _groups(groups: dict[str, Any]) -> Iterator[str]:
    left = {canonical(name): items for name, items in groups.items() if isinstance(items, list)}
    pending = list(_TEST_GROUPS)
    while pending:
        items = left.pop(canonical(pending.pop(0)), [])
        yield from _items(items)
        pending += [str(item.get("include-group")) for item in items if isinstance(item, dict)]


def _poetry(dependencies: dict[str, Any]) -> Iterator[str]:
    for name, constraint in dependencies.items():
        details = constraint if isinstance(constraint, dict) else {"version": constraint}
        version = details.get("version")
        if name == "python" or details.get("optional"):
            continue
        extras = ",".join(_items(details.get("extras")))
        wanted = _specifier(version.strip()) if isinstance(version, str) else " (not by version)"
        yield f"{name}[{extras}]{wanted}" if extras else name + wanted


def _specifier(version: str) -> str:
    """A Poetry constraint as a standard specifier."""
    loose = re.fullmatch(r"([\^~])\s*(\d+(?:\.\d+)*)\w*", version)
    if version == "*":
        return ""
    if not loose:
        return f"=={version}" if version[:1].isdigit() else version
    parts = loose[2].split(".")
    leading = next((count for count, part in enumerate(parts, 1) if part != "0"), len(parts))
    fixed = parts[:leading] if loose[1] == "^" else parts[:2]
    return f">={version[1:].strip()},=={'.'.join(fixed)}.*"


def _setup(text: str) -> dict[str, object]:
    """The arguments in a `setup.py` that are written out as literals."""
    found = {}
    with suppress(SyntaxError):
        for node in ast.walk(parse(text)):
            if isinstance(node, ast.keyword) and node.arg in ("install_requires", "extras_require"):
                with suppress(ValueError, TypeError):
                    value = ast.literal_eval(node.value)
                    if isinstance(value, dict):
                        value = {str(extra): lines for extra, lines in value.items()}
                    found[node.arg] = value
    return found
