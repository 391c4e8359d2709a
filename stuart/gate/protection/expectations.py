"""Files that tests rely on for what is right, whatever they are called and wherever they lie."""

import ast
import builtins
import re
from collections.abc import Collection, Iterator
from posixpath import basename, dirname, splitext

from stuart.analysis.imports import import_sites
from stuart.analysis.names import dotted_text
from stuart.execution.environment.inputs import is_manifest
from stuart.gate.protection.files import TestFiles
from stuart.gate.selection.testmap import READ_BY, UNSEEN, TestMap
from stuart.index.index import Index
from stuart.records.kinds import last_name
from stuart.records.model import Module
from stuart.records.paths import folders_of
from stuart.records.syntax import parse
from stuart.records.tree import Tree, dotted_name


def names_it(text: str, path: str) -> bool:
    """Whether some source has a file's name, or that of a folder above it, in a string."""
    words = map(re.escape, [basename(path), *dirname(path).split("/")[-2:]])
    return bool(re.search(rf"""["'/]({"|".join(filter(None, words))})["'/]""", text))


class Expectations:
    """Judged on the committed state, by what its tests were seen to read."""

    def __init__(
        self, files: TestFiles, index: Index, test_map: TestMap, new: Collection[str] = ()
    ) -> None:
        """`new` tests are the draft's own, and what they read is no evidence."""
        self._files, self._tree, self._index = files, files.tree, index
        self._map, self._new = test_map, new

    def __contains__(self, path: str) -> bool:
        if path not in self._tree or is_manifest(path):
            return False
        return self._is_reference(path) if path.endswith(".py") else self._is_read_to_compare(path)

    def namers(self, path: str) -> list[str]:
        """The modules that name a data file."""
        words = [splitext(basename(path))[0], *dirname(path).split("/")[-2:]]
        paths = {
            user for word in words if word for user in self._index.mentioning(self._tree, word)
        }
        return [file.path for file in self._tree.files(paths) if names_it(file.text or "", path)]

    def _is_read_to_compare(self, path: str) -> bool:
        readers, is_test = self._map.readers_of(path), self._files.is_test
        mask = sum(readers.values())
        tests = [test for test in self._map.entering(mask) if test not in self._new]
        # A file that a test examines without running any code is itself under test.
        if not (mask & self._map.at_import or self._enter_code(tests)):
            return False
        if all(reader and is_test(reader) for reader in readers):
            return True
        is_shipped = any(f"{folder}/__init__.py" in self._tree for folder in folders_of([path]))
        namers = [] if is_shipped else self.namers(path)
        return bool(namers) and all(map(is_test, namers))

    def _enter_code(self, tests: list[str]) -> bool:
        return any(
            place == UNSEEN or not (place[1].startswith(READ_BY) or self._files.is_test(place[0]))
            for place in self._map.places(self._map.entered_by(tests))
        )

    def _is_reference(self, path: str) -> bool:
        """A module that only tests use, and only to assert with or to compare other code with."""
        module, users = self._tree.module(path), self._files.sole_users(path)
        if not (module and users) or basename(path) == "__init__.py":
            return False
        uses = (role for user in users for role in _uses_as_expected(self._tree, user, module))
        # There must be a first use, and no use that is not on the expecting side.
        return next(uses, False) and all(uses)


def _uses_as_expected(tree: Tree, user: str, module: Module) -> Iterator[bool]:
    """For each use that a test file makes of a module, whether it is on the expecting side."""
    test = tree.module(user)
    syntax, stem = parse(test.text if test else ""), dotted_name(module.path).rpartition(".")[2]
    sites = (site[0] for site in import_sites(user, syntax.body, nested=True))
    names = {site.bound for site in sites if stem in site.dotted.split(".")}
    asserting = {
        record.short_name
        for record in module.records
        if re.search(r"^\s*assert\b", record.source, re.M) and "return" not in record.source
    }
    expecting: set[ast.AST] = set()
    for node in ast.walk(syntax):
        for side in _expected_sides(node, names, asserting):
            expecting.update(ast.walk(side))
    for node in ast.walk(syntax):
        if isinstance(node, ast.Name) and node.id in names:
            yield node in expecting


def _expected_sides(node: ast.AST, names: set[str], asserting: set[str]) -> list[ast.expr]:
    def calls_other_code(*sides: ast.expr) -> bool:
        calls = (part for side in sides for part in ast.walk(side) if isinstance(part, ast.Call))
        roots = (dotted_text(call.func, calls=True).partition(".")[0] for call in calls)
        return any(root and root not in names and not hasattr(builtins, root) for root in roots)

    match node:
        case ast.Assert(test=ast.Compare(left=left, comparators=right)):
            # A bare name is as a rule the result of an earlier call.
            return right if isinstance(left, ast.Name) or calls_other_code(left) else []
        case ast.Call(args=[actual, expected, *_]) if last_name(node).startswith("assert"):
            return [node.func, expected] if calls_other_code(actual) else [node.func]
        case ast.Call(args=arguments) if last_name(node) == "parametrize":
            return [part for part in arguments if dotted_text(part).rpartition(".")[2].isupper()]
        case ast.Expr(value=ast.Call(args=arguments) as call) if last_name(call) in asserting:
            return [call.func] if calls_other_code(*arguments) else []
    return []
