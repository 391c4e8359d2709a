"""What a record uses, and what uses it."""

import posixpath
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from stuart.analysis.locating import ModuleLocation
from stuart.analysis.scopes import CALL
from stuart.index import facts
from stuart.index.catalog import Catalog
from stuart.index.facts import parts_of
from stuart.index.resolver import BoundName, Meaning, RecordId, Resolver
from stuart.records.model import Module
from stuart.records.tree import Target, dotted_name

# An attribute of an unknown object is matched by name alone to at most this many methods.
MAX_GUESSES = 3
_BUILTIN_ATTRIBUTES = {name for kind in (str, bytes, list, dict, set) for name in dir(kind)}
_NO_ATTRIBUTES = (facts.IMPORT, facts.STRING, facts.FIXTURE)


class Use(NamedTuple):
    """A record that uses, or is used by, another. `likely` means matched by name, not proven."""

    name: str
    likely: bool


class Graph:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._tree = catalog, catalog.tree
        self._resolver = Resolver(catalog)

    def resolve(self, path: str, dotted: str) -> str | None:
        if path not in self._tree or not all(map(str.isidentifier, dotted.split("."))):
            return None
        steps, rest = self._resolver.follow(path, f"{facts.GLOBAL} {dotted}", through_values=False)
        for meaning in () if rest else steps[-1]:
            if isinstance(meaning, ModuleLocation) and meaning.path:
                return self._tree.name_of(meaning.path)
            if isinstance(meaning, BoundName) and meaning.record:
                name = meaning.record if "@" in meaning.record else meaning.record.partition("#")[0]
                return self._tree.name_of(meaning.path, name)
        return None

    def sources(self, path: str, name: str) -> set[str]:
        (meanings,) = self._resolver.follow(path, f"{facts.GLOBAL} {name}").steps
        bound = (meaning for meaning in meanings if isinstance(meaning, BoundName))
        return {definition.path for definition in bound if definition.name == name}

    def attribute_owners(self, path: str, record: str, word: str) -> set[str]:
        owners = set()
        for reference in self._catalog.facts(path).references.get(record, ()):
            for access in _accesses(reference, word):
                steps, rest = self._resolver.follow(path, access)
                bound = (name for name in steps[-1] if isinstance(name, BoundName)) if steps else ()
                holders = {self._holder(name) for name in bound if name.record}
                if rest or not holders:
                    return set()
                owners |= holders
        return owners

    def _holder(self, bound: BoundName) -> str:
        """The class or module that binds a name. A class's first attributes are in its record."""
        outer, _, own = bound.record.partition("#")[0].rpartition(".")
        is_header = own != bound.name and bound.record in self._catalog.facts(bound.path).scopes
        return self._tree.name_of(bound.path, bound.record if is_header else outer)

    def uses(self, target: Target) -> list[Use]:
        """For a class or module, what any record in it uses outside it."""
        module, path = target.file, target.path
        if not isinstance(module, Module):
            return []
        whole = target.position is None
        positions = range(len(module.records)) if whole else module.extent(target.position or 0)
        inside = {RecordId(path, module.records[position].name) for position in positions}
        known = self._catalog.facts(path).references
        found: dict[RecordId, bool] = {}
        for reference in set().union(*(known.get(place.record, ()) for place in inside)):
            links, unresolved = self._links(path, reference)
            guesses = [(place, True) for name in unresolved for place in self._guesses(path, name)]
            for place, likely in (*links, *guesses):
                found[place] = likely and found.get(place, True)
        return self._as_uses({place: found[place] for place in found.keys() - inside})

    def used_by(self, target: Target) -> list[Use]:
        if not isinstance(target.file, Module):
            return []
        record = target.record
        wanted = RecordId(target.path, record.name if record else "")
        words, paths = self._words_and_paths(wanted)
        member = record.short_name if record and record.depth and not record.is_nameless else None
        overridden = self._overridden(target) if member else set()

        def is_only_likely(path: str, reference: str) -> bool | None:
            """False if a reference surely uses the target, True if it likely does, else None."""
            links, unresolved = self._links(path, reference)
            if verdicts := [likely for place, likely in links if place == wanted]:
                return all(verdicts)
            if reference[0] != facts.SUPER and any(place in overridden for place, _ in links):
                return True
            if member in unresolved:
                is_distinctive = member not in _BUILTIN_ATTRIBUTES
                return is_distinctive or self._has_class_name(path, wanted) or None
            return None

        found: dict[RecordId, bool] = {}
        for path in paths:
            by_user = self._catalog.facts(path).references
            verdicts = {
                reference: is_only_likely(path, reference)
                for reference in dict.fromkeys(chain.from_iterable(by_user.values()))
                if self._may_reach(reference, words, wanted)
            }
            for user, references in by_user.items():
                if given := set(map(verdicts.get, references)) - {None}:
                    found[RecordId(path, user)] = all(given)
        found.pop(wanted, None)
        return self._as_uses(found)

    @staticmethod
    def _may_reach(reference: str, words: set[str], wanted: RecordId) -> bool:
        if not wanted.record:
            # A relative import need not name its package.
            is_named = wanted.path.endswith("__init__.py") or any(
                word in reference for word in words
            )
            return is_named and reference[0] in (facts.IMPORT, facts.STRING)
        return not words.isdisjoint(reference.partition(" ")[2].split("."))

    def _links(self, path: str, reference: str) -> tuple[list[tuple[RecordId, bool]], list[str]]:
        """The records that a reference uses, each with `likely`, and its unresolved attributes."""
        mark = reference[0]
        if mark == facts.FIXTURE:
            return [(place, True) for place in self._fixtures(path, reference)], []
        steps, rest = self._resolver.follow(path, reference)
        likely = mark == facts.STRING
        bound = (meaning for step in steps for meaning in step if isinstance(meaning, BoundName))
        places = [RecordId(name.path, name.record) for name in bound if name.record]
        if mark == facts.IMPORT:
            places += _imported_modules(steps)
        elif mark == facts.STRING and not rest:
            places += [RecordId(path) for path in _module_paths(steps[-1:]) if path]
        # Special methods are on every object, so their names point nowhere.
        unresolved = [name for name in rest if name != CALL and not name.endswith("__")]
        is_whole = mark in (facts.IMPORT, facts.STRING)
        return [(place, likely) for place in places], [] if is_whole else unresolved

    def _fixtures(self, path: str, reference: str) -> Iterator[RecordId]:
        """The fixtures that a parameter may name: in its class, its module or a conftest above."""
        _, owner, (name,) = parts_of(reference)
        scopes = [RecordId(path, owner), RecordId(path)]
        folder = path
        while folder:
            folder = posixpath.dirname(folder)
            scopes.append(RecordId(posixpath.join(folder, "conftest.py")))
        for scope in scopes:
            if scope.path in self._tree:
                known = self._catalog.facts(scope.path)
                for binding in known.scopes[scope.record].get(name, ()):
                    if binding.record in known.fixtures:
                        yield RecordId(scope.path, binding.record)

    def _guesses(self, path: str, attribute: str) -> list[RecordId]:
        named = self._catalog.by_short_name(attribute)
        members = [RecordId(holder, record) for holder, record in named if "." in record]
        if len(members) <= MAX_GUESSES and attribute not in _BUILTIN_ATTRIBUTES:
            return members
        near = [place for place in members if self._has_class_name(path, place)]
        return near if len(near) <= MAX_GUESSES else []

    def _has_class_name(self, path: str, member: RecordId) -> bool:
        """Whether a module binds the name of the member's class."""
        return member.record.partition(".")[0] in self._catalog.facts(path).scopes[""]

    def _overridden(self, target: Target) -> set[RecordId]:
        """The members of base classes that this member overrides."""
        module, record = target.file, target.record
        assert isinstance(module, Module) and record and target.position
        owner = module.records[module.parent(target.position) or 0].name
        return {
            RecordId(path, binding.record)
            for path, base in self._resolver.lineage(RecordId(target.path, owner))[1:]
            for binding in self._catalog.facts(path).scopes[base].get(record.short_name, ())
            if binding.record != base
        }

    def _words_and_paths(self, wanted: RecordId) -> tuple[set[str], list[str]]:
        """Every name of a record or module, aliases included, and the modules that mention one."""
        paths = {wanted.path}
        if wanted.record:
            is_import = "@import" in wanted.record
            bound = () if is_import else self._catalog.facts(wanted.path).bindings()
            words = {name for name, binding in bound if binding.record == wanted.record}
        else:
            words = {dotted_name(wanted.path).rpartition(".")[2]}
            if wanted.path.endswith("__init__.py"):
                folder = wanted.path.removesuffix("__init__.py")
                modules = (path for path in self._tree.stamps if path.endswith(".py"))
                paths.update(path for path in modules if path.startswith(folder))
        pending = sorted(words)
        for word in pending:
            mentions = self._catalog.mentioning(word)
            self._catalog.store_facts(mentions)
            paths.update(mentions)
            for path in mentions:
                for alias in self._aliases(path, word, wanted):
                    if alias not in words:
                        pending.append(alias)
                        words.add(alias)
        return words, sorted(paths)

    def _aliases(self, path: str, word: str, wanted: RecordId) -> Iterator[str]:
        for name, binding in self._catalog.facts(path).bindings():
            if name != word and (binding.name or binding.module.rpartition(".")[2]) == word:
                links, _ = self._links(path, f"{facts.IMPORT}{binding.module} {binding.name}")
                if (wanted, False) in links:
                    yield name

    def _as_uses(self, found: dict[RecordId, bool]) -> list[Use]:
        uses = (Use(self._tree.name_of(*place), likely) for place, likely in found.items())
        return sorted(uses, key=lambda use: (use.likely, use.name))


def _accesses(reference: str, word: str) -> Iterator[str]:
    """Each start of a reference that ends in the attribute `word`."""
    mark, start, steps = parts_of(reference)
    for end, step in enumerate(steps, 1):
        if step == word and mark not in _NO_ATTRIBUTES and (end > 1 or mark != facts.GLOBAL):
            yield f"{mark}{start} {'.'.join(steps[:end])}"


def _imported_modules(steps: list[list[Meaning]]) -> list[RecordId]:
    """The modules that an import uses. `from package import module` does not use the package."""
    source, *taken = _module_paths(steps)
    folder = source.removesuffix("__init__.py")
    is_passed = folder != source and any(path.startswith(folder) for path in taken)
    return [RecordId(path) for path in (taken if is_passed else [source, *taken]) if path]


def _module_paths(steps: list[list[Meaning]]) -> list[str]:
    return [found.path for step in steps for found in step if isinstance(found, ModuleLocation)]
