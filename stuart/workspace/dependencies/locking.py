"""Brings a project's lock files in step with its declarations, each by the tool that made it."""

import re
from collections.abc import Collection, Iterator

from stuart.execution.environment.declared import (
    LOCKS,
    MAIN_FILES,
    PYPROJECT,
    TEST_FILES,
    locked,
    named_requirement,
    strings_in,
)
from stuart.execution.environment.interpreter import canonical
from stuart.execution.environment.metadata import pyproject, reader_of, table
from stuart.execution.environment.workshop import Workshop
from stuart.execution.plain_files import text_of
from stuart.records.model import Blob, File
from stuart.records.tree import Tree

_FROM_PYPROJECT = re.compile(r"^# +(?:uv )?pip[- ]compile .*pyproject\.toml.*", re.MULTILINE)
_CHOICE = re.compile(r"--all-extras|--(?:extra|group)[= ]\w[\w.-]*")


def locks_of(tree: Tree, edited: Collection[str]) -> list[str]:
    """The lock files that are made from any of the `edited` files."""
    locks = [f"{path.removesuffix('.in')}.txt" for path in edited if path.endswith(".in")]
    if PYPROJECT in edited:
        read, usual = reader_of(tree), (*MAIN_FILES, *TEST_FILES)
        compiled = [path for path in usual if _FROM_PYPROJECT.search(read(path)[:1000])]
        locks = [*LOCKS, *locks, *compiled]
    return [path for path in locks if path in tree]


def relocked(workshop: Workshop, tree: Tree, locks: list[str]) -> dict[str, File]:
    """The new lock files. Every version that still fits is kept."""
    changes: dict[str, File] = {}
    for file in tree.files(locks):
        old = reader_of(tree)(file.path)
        _lock(workshop, tree, file.path, old)
        if (new := text_of(workshop.source / file.path)) and new != old.replace("\r\n", "\n"):
            line_end = "\r\n" if "\r\n" in old else "\n"
            changes[file.path] = Blob(file.path, new.replace("\n", line_end).encode(), file.mode)
    return changes


def _lock(workshop: Workshop, tree: Tree, path: str, old: str) -> None:
    tool = workshop.venv / "bin" / path.removesuffix(".lock")
    universal = ["--universal"] if "--universal" in old[:500] else []
    if path == "uv.lock":
        workshop.uv("lock")
    elif path == "poetry.lock":
        version = re.search(r"Poetry (\d[\d.]*\d)", old[:200])
        workshop.uv("pip", "install", f"poetry=={version[1]}" if version else "poetry")
        # From version 2 on, Poetry keeps the locked versions unasked.
        keep_versions = ["--no-update"] if version and version[1].startswith("1.") else []
        settings = ["POETRY_VIRTUALENVS_CREATE=false", "POETRY_KEYRING_ENABLED=false"]
        workshop.run(["env", *settings, tool, "lock", "-n", *keep_versions])
    elif path == "pdm.lock":
        workshop.uv("pip", "install", "pdm")
        workshop.run([tool, "lock", "--update-reuse"])
    elif path == "pylock.toml":
        if "uv.lock" in tree:
            workshop.uv("export", "--format=pylock.toml", "-o", path)
        else:
            workshop.uv("pip", "compile", PYPROJECT, *_locked_groups(tree), *universal, "-o", path)
    else:
        hashes = ["--generate-hashes"] if "--hash=" in old else []
        sources = [f"./{path.removesuffix('.txt')}.in"]
        if command := _FROM_PYPROJECT.search(old[:1000]):
            options = [option.replace(" ", "=") for option in _CHOICE.findall(command[0])]
            sources = [PYPROJECT, *options]
        workshop.uv("pip", "compile", *sources, *hashes, *universal, "-o", path)


def _locked_groups(tree: Tree) -> Iterator[str]:
    """The options for the extras and groups that the lock held. It does not list them."""
    read = reader_of(tree)
    document, known = pyproject(read), locked(read)
    for option, groups in (
        ("--extra", table(document, "project", "optional-dependencies")),
        ("--group", table(document, "dependency-groups")),
    ):
        for name, lines in groups.items():
            named = filter(None, map(named_requirement, strings_in(lines)))
            names = [canonical(wanted.name) for wanted in named if not wanted.marker]
            if names and all(package in known for package in names):
                yield f"{option}={name}"
