"""Which files declare a project's dependencies, and the plain requirements in them.

Uv does the installing. This reading only tells whether an environment can still be right.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from packaging.requirements import InvalidRequirement, Requirement

from stuart.execution.environment import poetry
from stuart.execution.environment.interpreter import Interpreter, canonical, marker_values
from stuart.execution.environment.metadata import Reader, identity, reader_of, table, toml_of
from stuart.records.tree import Tree

PYPROJECT = "pyproject.toml"
MAX_REQUIREMENT_CHARACTERS = 500
TEST_GROUPS = ("test", "tests", "testing", "dev", "develop", "development")
LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml")
MAIN_FILES = ("requirements.txt", "requirements/base.txt", "requirements/main.txt")
TEST_FILES = (
    *("tests/requirements.txt", "test/requirements.txt", "requirements/local.txt"),
    *(
        form.format(group)
        for group in TEST_GROUPS
        for form in (
            *("requirements-{}.txt", "requirements_{}.txt", "requirements.{}.txt"),
            *("requirements/{}.txt", "{}-requirements.txt", "{}_requirements.txt"),
        )
    ),
)
_TRAILER = re.compile(r"(^|\s)#.*|\s--hash.*|\s*\\$")
# An installer would take anything else for a path, and build what it finds there.
_PLAIN = re.compile(r"[\w.\[\],<>=!~*+ -]+", re.ASCII)


def named_requirement(text: str) -> Requirement | None:
    """A requirement that only names a package in an index, or None."""
    with suppress(InvalidRequirement, RecursionError):
        if len(text) <= MAX_REQUIREMENT_CHARACTERS:
            requirement = Requirement(text)
            if not requirement.url and _PLAIN.fullmatch(str(requirement).partition(";")[0]):
                return requirement
    return None


def requirement_on(line: str) -> Requirement | None:
    """That of a line in a requirements file."""
    return named_requirement(_TRAILER.sub("", line).strip())


def declared(tree: Tree, *, for_tests: bool = False) -> set[Requirement]:
    """The project's requirements, and `for_tests` those of its test and dev groups too."""
    read = reader_of(tree)
    document, groups = toml_of(read, PYPROJECT), TEST_GROUPS if for_tests else ()
    lists = [table(document, "project").get("dependencies")]
    for holder in (("project", "optional-dependencies"), ("dependency-groups",)):
        lists += map(table(document, *holder).get, groups)
    for name, entries in poetry.dependency_tables(document).items():
        if name in ("main", *groups):
            lists.append(list(poetry.requirements(entries, {})))
    lists += [read(path).splitlines() for path in (*MAIN_FILES, *(TEST_FILES if groups else ()))]
    found = (requirement_on(line) for lines in lists for line in strings_in(lines))
    own = identity(read)
    own_name = own and canonical(own.name)
    return {wanted for wanted in found if wanted and canonical(wanted.name) != own_name}


def locked(read: Reader) -> dict[str, set[str]]:
    """The versions that the lock file has for each package."""
    versions: dict[str, set[str]] = {}
    for path in LOCKS:
        for entry in poetry.packages_in(toml_of(read, path)):
            source = table(entry, "source")
            if "version" in entry and source.keys().isdisjoint({"editable", "virtual"}):
                versions.setdefault(canonical(entry["name"]), set()).add(str(entry["version"]))
    return versions


def off_the_lock(tree: Tree, interpreter: Interpreter) -> dict[str, str]:
    """The pin of each package that is installed at another version than the lock's."""
    pins, versions = locked(reader_of(tree)), interpreter.versions()
    differing = (
        name for name in sorted(pins.keys() & versions) if versions[name] not in pins[name]
    )
    return {name: f"{name}=={max(pins[name])}" for name in differing}


def unmet(requirements: Iterable[Requirement], interpreter: Interpreter) -> Iterator[Requirement]:
    """Those that hold for an interpreter, and that its packages do not satisfy."""
    versions, context = interpreter.versions(), marker_values(interpreter.release)
    for wanted in sorted(requirements, key=str):
        with suppress(ValueError, KeyError):
            version = versions.get(canonical(wanted.name))
            fits = version and wanted.specifier.contains(version, prereleases=True)
            if not fits and (not wanted.marker or wanted.marker.evaluate(context)):
                yield wanted


def strings_in(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
