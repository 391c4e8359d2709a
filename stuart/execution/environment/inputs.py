"""The files that an environment is built from. A change to one needs another build."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from stuart.execution.environment.declared import PYPROJECT
from stuart.execution.environment.metadata import pyproject, reader_of, table
from stuart.records.model import digest_of
from stuart.records.tree import Tree

_MANIFEST = re.compile(
    r"(.*/)?(pyproject\.toml|setup\.(py|cfg)|(uv|poetry|pdm|Pipfile)\.lock|(pylock|uv|tox|hatch)\.toml"
    r"|tox\.ini|\.python-version|(hatch_|pdm_)build\.py|[^/]*(requirements|constraints)[^/]*\.txt"
    r"|requirements/[^/]*\.(txt|in))"
)
_NATIVE = re.compile(
    r".*(\.(c|cc|cpp|cxx|h|hh|hpp|pyx|pxd|pxi|rs|f|f90|cu|zig)"
    r"|Cargo\.(toml|lock)|meson\.build|CMakeLists\.txt)"
)
_NOT_BUILT = re.compile(r"(^|/)(docs?|examples?|fixtures|testdata)/")
_VERSION_LINE = re.compile(r"^\w*version\w*\b.*=.*", re.IGNORECASE | re.MULTILINE)
_NOT_BUILD_TOOLS = {"black", "coverage", "isort", "mypy", "pylint", "pyright", "pytest", "ruff"}


def is_manifest(path: str) -> bool:
    return bool(_MANIFEST.fullmatch(path)) and not _NOT_BUILT.search(path)


def is_native(path: str) -> bool:
    return bool(_NATIVE.fullmatch(path)) and not _NOT_BUILT.search(path)


def inputs_of(tree: Tree, read: Collection[str], versioned: Collection[str]) -> dict[str, str]:
    """A digest for each input: the usual files, and those that an earlier build has `read`.

    Of the `versioned` files only the lines that state a version count.
    """
    text_at = reader_of(tree)
    paths = [*_usual_inputs(tree), *read]
    digests = {path: stamp.digest for path in paths if (stamp := tree.stamp(path))}
    for path in versioned:
        digests.setdefault(path, _digest(_VERSION_LINE.findall(text_at(path))))
    for path in digests:
        if path.endswith(PYPROJECT):
            digests[path] = _without_other_tools(text_at(path))
    return digests


@lru_cache(maxsize=8)
def _usual_inputs(tree: Tree) -> list[str]:
    return [path for path in tree.stamps if is_manifest(path) or is_native(path)]


@lru_cache(maxsize=256)
def _without_other_tools(text: str) -> str:
    """The digest of a `pyproject.toml`, less the settings of tools that no build reads."""
    document = pyproject(lambda _: text)
    tools = [item for item in table(document, "tool").items() if item[0] not in _NOT_BUILD_TOOLS]
    return _digest([text] if not document else [document | {"tool": None}, tools])


def _digest(parts: Iterable[object]) -> str:
    return digest_of(ascii(parts).encode())
