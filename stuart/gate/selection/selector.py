"""Chooses the tests that a change can affect. When unsure, it chooses more."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from posixpath import basename, dirname, splitext

from stuart.gate.protection.files import TestFiles
from stuart.gate.pytest.outcomes import Outcomes, family_of, node_of, path_of
from stuart.gate.selection.testmap import UNSEEN, Place, TestMap, code_of
from stuart.index.index import Index
from stuart.records.changes import Action, Change
from stuart.records.model import Kind, Module, Record
from stuart.records.tree import Target, Tree, dotted_name

# Past this many records or modules, working out the selection costs more than it saves.
_MAX_FOLLOWED = 300
# The same past these few, once this share of the tests is selected anyway.
_FEW_FOLLOWED, _MOST_TESTS = 20, 0.7
_MAX_CALL_DEPTH = 4
_PROSE = (".md", ".rst")


@dataclass(frozen=True)
class SelectedTests:
    """`names` are files and tests, most specific first; None is every test.

    `direct` are the tests that enter a changed record.
    """

    names: tuple[str, ...] | None
    direct: frozenset[str] = frozenset()

    def within(self, outcomes: Outcomes) -> Outcomes:
        if self.names is None:
            return outcomes
        names, paths = set(self.names), set(map(path_of, self.names))
        near = (node for node in outcomes if path_of(node) in paths)
        nodes = (node for node in near if family_of(node) in names or path_of(node) in names)
        return {node: outcomes[node] for node in nodes}


EVERYTHING = SelectedTests(None)


class _NeedsWholeSuite(Exception):
    """No smaller selection is safe."""


class Selector:
    def __init__(self, base: Tree, test_files: TestFiles, test_map: TestMap, index: Index) -> None:
        self._base, self._tree, self._test_files = base, test_files.tree, test_files
        self._map, self._index = test_map, index
        self._names: dict[str, None] = {}
        self._followed: set[Place] = set()
        self._baseline: Outcomes = {}

    def select(self, changes: list[Change], baseline: Outcomes) -> SelectedTests:
        self._baseline = baseline
        changed = [place for change in changes for place in self._places_of(change)]
        direct = self._map.entering(self._map.mask(changed))
        self._add(change.path for change in changes if self._test_files.holds_tests(change.path))
        self._add(direct)
        try:
            for change in changes:
                self._follow_change(change)
        except _NeedsWholeSuite:
            return SelectedTests(None, frozenset(direct))
        # A file that could not be collected, or a test never traced, may depend on anything.
        untraced = self._map.untraced(baseline)
        self._add(family_of(node) for node in untraced if not baseline[node].stopped)
        self._add_entering([UNSEEN])
        return SelectedTests(tuple(self._names), frozenset(direct))

    def _places_of(self, change: Change) -> Iterator[Place]:
        if change.after:
            yield change.path, change.after.qualname
        if change.before:
            yield self._old_path(change), change.before.qualname

    def _old_path(self, change: Change) -> str:
        origin = self._base.find(change.old_name) if change.old_name else None
        return origin.path if origin else change.path

    def _add(self, names: Iterable[str]) -> None:
        self._names |= dict.fromkeys(names)

    def _add_entering(self, places: Iterable[Place]) -> None:
        self._add(self._map.entering(self._map.mask(places)))

    def _follow_change(self, change: Change) -> None:
        path, before, after = change.path, change.before, change.after
        if self._test_files.pytest.collects_examples(path):
            self._add([path])
        if basename(path) == "conftest.py":
            self._follow_module(path)
        elif not path.endswith(".py"):
            if not self._is_unread_prose(path):
                raise _NeedsWholeSuite
        elif change.kind is Kind.MODULE and before and after:
            self._add_neighbours(path)
        elif change.kind in (Kind.FILE, Kind.MODULE, Kind.STATEMENT, Kind.IMPORT):
            only_adds = change.kind is Kind.IMPORT and change.action is Action.ADDED
            (self._add_neighbours if only_adds else self._follow_module)(path)
        elif not (before and after and self._follow_body(change, before, after)):
            sides = (self._base, self._old_path(change), before), (self._tree, path, after)
            for tree, where, record in sides:
                if record:
                    self._follow_value(tree, where, record)
                    self._add_neighbours(where)

    def _is_unread_prose(self, path: str) -> bool:
        stem, suffix = splitext(basename(path))
        if suffix not in _PROSE or self._test_files.is_test(path):
            return False
        folder = basename(dirname(path))
        return folder in ("", "doc", "docs") and not self._index.mentioning(self._tree, stem)

    def _follow_body(self, change: Change, before: Record, after: Record) -> bool:
        """Follow a change inside a function. False if the map cannot tell all that it affects."""
        place = (change.path, after.qualname)
        if change.action is not Action.CHANGED or {before.kind, after.kind} != {Kind.FUNCTION}:
            return False
        self._follow_result(place)
        same_decorators = _decorators(before) == _decorators(after)
        return same_decorators and bool(self._map.entering(self._map.mask([place])))

    def _follow_result(self, place: Place) -> None:
        """Add tests that never enter a function, but use its result through an import or cache."""
        mask = self._map.mask([place])
        if self._map.at_import & self._map.mask([place, (place[0], "")]):
            self._follow_module(place[0])
        also_entered = self._map.entered_by(self._map.entering(mask))
        for memoiser in self._map.places(also_entered & self._map.memoisers):
            target = self._base.find(":".join(memoiser))
            if target and target.record and self._may_call(memoiser, place, also_entered):
                self._add_entering([memoiser])
                if _decorators(target.record) or "global " in target.record.source:
                    self._follow_value(self._base, target.path, target.record)

    def _may_call(self, caller: Place, callee: Place, among: int) -> bool:
        """Whether `caller` may reach `callee` through the functions `among`, judged by names."""
        by_word: dict[str, list[Place]] = {}
        for place in self._map.places(among):
            *owners, name = place[1].split(".")
            word = owners[-1] if owners and name.startswith("__") else name
            by_word.setdefault(word, []).append(place)
        reached, frontier = {caller}, [caller]
        for _ in range(_MAX_CALL_DEPTH):
            targets = filter(None, (self._base.find(":".join(place)) for place in frontier))
            text = "".join(code_of(target.record.source) for target in targets if target.record)
            words = set(re.findall(r"\w+", text))
            frontier = list({place for word in words for place in by_word.get(word, ())} - reached)
            reached.update(frontier)
        return callee in reached

    def _follow_value(self, tree: Tree, path: str, record: Record) -> None:
        """Follow the users of a changed constant, class or type, or of a new or removed name."""
        module = tree.module(path)
        if not module or not self._first_visit((path, record.name)):
            return
        position = module.positions[record.name]
        self._add_entering(
            (path, module.records[member].qualname) for member in module.extent(position)
        )
        if (owner := module.parent(position)) is not None:
            self._follow_value(tree, path, module.records[owner])
        if self._test_files.is_test_function(module, record):
            return
        for user in self._users(tree, module, record):
            assert user.record
            place = (user.path, user.record.qualname)
            if user.record.kind is Kind.FUNCTION:
                self._add_entering([place])
                if self._test_files.holds_tests(user.path):
                    self._add([node_of(*place)])
                if self._map.mask([place]) & (self._map.at_import | self._map.memoisers):
                    self._follow_value(tree, user.path, user.record)
            elif self._test_files.holds_tests(user.path):
                self._add([user.path])
            elif user.record.kind is Kind.STATEMENT:
                self._follow_module(user.path)
            elif user.record.kind is not Kind.IMPORT:
                self._follow_value(tree, user.path, user.record)

    def _users(self, tree: Tree, module: Module, record: Record) -> Iterator[Target]:
        """The records that refer to this one, or hold its name in quotes, as `getattr` takes it."""
        names = [use.name for use in self._index.used_by(tree, f"{module.path}:{record.name}")]
        quoted = re.compile(rf"""["']{re.escape(record.short_name)}["']""")
        mentions = [] if record.is_nameless else self._index.mentioning(tree, record.short_name)
        for file in tree.files(mentions):
            records = file.records if isinstance(file, Module) else ()
            names += [f"{file.path}:{user.name}" for user in records if quoted.search(user.source)]
        found = filter(None, map(tree.find, dict.fromkeys(names)))
        return (user for user in found if user.record and user.record.name != "__all__")

    def _add_neighbours(self, path: str) -> None:
        """Add the tests that enter a module or mention its name."""
        self._add(self._map.entering(self._map.mask_of_files([path])))
        mentions = self._index.mentioning(self._tree, dotted_name(path).rpartition(".")[2])
        self._add(filter(self._test_files.holds_tests, mentions))

    def _follow_module(self, path: str) -> None:
        """Add the tests of everything that imports a module whose import-time code changed."""
        pending, test_files = [path], self._test_files
        while pending:
            path = pending.pop()
            if not self._first_visit((path, "")):
                continue
            folder = f"{dirname(path)}/".lstrip("/")
            if basename(path) in ("conftest.py", "__init__.py"):
                if all(module.startswith(folder) for module in test_files.test_modules):
                    raise _NeedsWholeSuite
                below = (other for other in self._tree.stamps if other.startswith(folder))
                pending += (other for other in below if other.endswith(".py"))
            if test_files.holds_tests(path) or test_files.pytest.collects_examples(path):
                self._add([path])
            self._add(self._map.entering(self._map.mask_of_files([path])))
            tree = self._tree if path in self._tree else self._base
            importers = (tree.find(use.name) for use in self._index.used_by(tree, path))
            pending += (importer.path for importer in importers if importer)

    def _first_visit(self, place: Place) -> bool:
        if place in self._followed:
            return False
        self._followed.add(place)
        count = len(self._followed)
        if count > _MAX_FOLLOWED or (count > _FEW_FOLLOWED and len(self._names) > self._most_tests):
            raise _NeedsWholeSuite
        return True

    @cached_property
    def _most_tests(self) -> float:
        return _MOST_TESTS * len(set(map(family_of, self._baseline)))


def _decorators(record: Record) -> str:
    head = record.source.partition(f"def {record.short_name}")[0]
    return code_of(head).strip().removesuffix("async")
