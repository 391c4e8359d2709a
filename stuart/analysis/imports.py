"""Read import statements."""

import ast
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from stuart.analysis.names import (
    BLOCKS,
    is_type_checking,
)
from stuart.analysis.scopes import Definition, Import
from stuart.records.sequences import shared_start
from stuart.records.tree import dotted_name

NodeTest = Callable[[ast.AST], bool]


class Imported(NamedTuple):
    """One name of an import. `origin` is the module after `from`, or empty."""

    origin: str
    name: str
    alias: str | None = None
    relative: bool = False
    for_typing: bool = False

    @property
    def bound(self) -> str:
        return self.alias or self.name.partition(".")[0]

    @property
    def dotted(self) -> str:
        """The full name of what is imported."""
        return f"{self.origin}.{self.name}" if self.origin else self.name

    @property
    def meaning(self) -> str:
        """What the bound name stands for: `import a.b` binds `a`."""
        return self.dotted if self.origin or self.alias else self.bound

    @property
    def item(self) -> str:
        return f"{self.name} as {self.alias}" if self.alias else self.name

    def statement(self, path: str) -> str:
        """The import as a statement for the file at `path`."""
        if not self.origin:
            return f"import {self.item}"
        return f"from {self.origin_in(path)} import {self.item}"

    def origin_in(self, path: str) -> str:
        """What follows `from` in the file at `path`."""
        return relative_name(path, self.origin) if self.relative else self.origin


class ImportSite(NamedTuple):
    """An imported name and the nodes that write it."""

    imported: Imported
    node: Import
    alias: ast.alias

    @property
    def position(self) -> tuple[int, int]:
        """The line and column, which identify the site in any parse of the same text."""
        return self.alias.lineno, self.alias.col_offset


def read_import(node: Import, alias: ast.alias, path: str = "") -> Imported:
    """One name of a statement. Given the file's `path`, a relative origin is made absolute."""
    if isinstance(node, ast.Import):
        return Imported("", alias.name, alias.asname)
    origin = absolute_name(path, "." * node.level + (node.module or ""))
    return Imported(origin, alias.name, alias.asname, node.level > 0)


def import_sites(
    path: str, nodes: Iterable[ast.AST], nested: bool = False, skip: NodeTest | None = None
) -> Iterator[ImportSite]:
    """The imports among statements, in order; with `nested`, also in functions and classes."""
    pending = [(node, False) for node in nodes][::-1]
    while pending:
        node, for_typing = pending.pop()
        if isinstance(node, Import):
            for alias in node.names:
                imported = read_import(node, alias, path)._replace(for_typing=for_typing)
                yield ImportSite(imported, node, alias)
        elif (nested or not isinstance(node, Definition)) and not (skip and skip(node)):
            inherited = for_typing and not isinstance(node, Definition)
            for block in BLOCKS:
                guarded = inherited or (block == "body" and is_type_checking(node))
                pending += [(child, guarded) for child in getattr(node, block, ())[::-1]]


def absolute_name(path: str, written: str) -> str:
    """The module that `..name` means in the file at `path`; unchanged if it leaves the package."""
    name = written.lstrip(".")
    level = len(written) - len(name)
    if not level or level > len(package := _package(path)):
        return written
    return ".".join(package[: len(package) - level + 1] + ([name] if name else []))


def relative_name(path: str, dotted: str) -> str:
    """A module's name from the file at `path`; absolute if they share no package."""
    package, parts = _package(path), dotted.split(".")
    shared = len(shared_start(package, parts))
    return "." * (len(package) - shared + 1) + ".".join(parts[shared:]) if shared else dotted


def _package(path: str) -> list[str]:
    parts = dotted_name(path).split(".")
    return parts if path.endswith("/__init__.py") else parts[:-1]
