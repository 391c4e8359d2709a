"""What a record uses, and what uses it."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from stuart.analysis.imports import ModuleLocation
from stuart.analysis.scopes import CALL
from stuart.index import facts
from stuart.index.catalog import Catalog
from stuart.index.facts import parts_of
from stuart.index.resolver import Bound, Meaning, Place, Resolver
from stuart.records.model import Module
from stuart.records.tree import Target, dotted_name

# An attribute of an unknown object is matched by name alone to at most this many methods.
MAX_GUESSES = 3
_BUILTIN_ATTRIBUTES = {name for kind in (str, bytes, list, dict, set) for name in dir(kind)}


class Use(NamedTuple):
    """`likely` marks a use that a name suggests and nothing proves."""

    name: str
    likely: bool


class Graph:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._tree = catalog, catalog.tree
        self._resolver = Resolver(catalog)

    def resolve(self, path: str, dotted: str) -> str | None:
        if path not in self._tree or not all(map(str.isidentifier, dotted.split("."))):
            return None
        trail = self._resolver.follow(path, f"{facts.GLOBAL} {dotted}", through_values=False)
        for meaning in () if trail.rest else trail.steps[-1]:
            if isinstance(meaning, ModuleLocation) and meaning.path:
                return self._tree.name_of(meaning.path)
            if isinstance(meaning, Bound) and meaning.record:
                record = meaning.record
                return self._tree.name_of(
                    meaning.path, record if "@" in record else record.partition("#")[0]
                )
        return None

    def sources(self, path: str, name: str) -> set[str]:
        (meanings,) = self._resolver.follow(path, f"{facts.GLOBAL} {name}").steps
        return {found.path for found in meanings if isinstance(found, Bound) and found.name == name}

    def uses(self, target: Target) -> list[Use]:
        """For a class or module, what any record in it uses outside it."""
        module, path = target.file, target.path
        if not isinstance(module, Module):
            return []
        whole = target.position is None
        positions = range(len(module.records)) if whole else module.extent(target.position or 0)
        inside = {Place(path, module.records[position].name) for position in positions}
        known = self._catalog.facts(path).references
        found: dict[Place, bool] = {}
        for reference in {one for place in inside for one in known.get(place.record, ())}:
            links, loose = self._links(path, reference)
            guesses = [(place, True) for name in loose for place in self._guesses(path, name)]
            for place, likely in (*links, *guesses):
                found[place] = likely and found.get(place, True)
        return self._as_uses({place: found[place] for place in found.keys() - inside})

    def used_by(self, target: Target) -> list[Use]:
        if not isinstance(target.file, Module):
            return []
        record = target.record
        wanted = Place(target.path, record.name if record else "")
        words, paths = self._words_and_paths(wanted)
        is_member = bool(record and record.depth and not record.is_nameless)
        member = record.short_name if record and is_member else None
        overridden = self._overridden(target) if is_member else set()
        found: dict[Place, bool] = {}
        for path in paths:
            verdicts: dict[str, bool | None] = {}
            for user, references in self._catalog.facts(path).references.items():
                for reference in references:
                    if reference not in verdicts:
                        verdicts[reference] = None
                        if self._may_reach(reference, words, wanted):
                            verdicts[reference] = self._reaches(
                                path, reference, wanted, member, overridden
                            )
                    if (likely := verdicts[reference]) is not None:
                        place = Place(path, user)
                        found[place] = likely and found.get(place, True)
        found.pop(wanted, None)
        return self._as_uses(found)

    @staticmethod
    def _may_reach(reference: str, words: set[str], wanted: Place) -> bool:
        if not wanted.record:
            return reference[0] in (facts.IMPORT, facts.STRING)
        return not words.isdisjoint(reference.partition(" ")[2].split("."))

    def _reaches(
        self, path: str, reference: str, wanted: Place, member: str | None, overridden: set[Place]
    ) -> bool | None:
        """Whether a reference's use of `wanted` is only likely; None if it is no use of it."""
        links, loose = self._links(path, reference)
        if verdicts := [likely for place, likely in links if place == wanted]:
            return all(verdicts)
        if reference[0] != facts.SUPER and any(place in overridden for place, _ in links):
            return True
        if member in loose and (member not in _BUILTIN_ATTRIBUTES or self._knows(path, wanted)):
            return True
        return None

    def _links(self, path: str, reference: str) -> tuple[list[tuple[Place, bool]], list[str]]:
        """The places that a reference passes, and its attributes of objects of unknown type."""
        mark = reference[0]
        if mark == facts.FIXTURE:
            return [(place, True) for place in self._fixtures(path, reference)], []
        steps, rest = self._resolver.follow(path, reference)
        likely = mark == facts.STRING
        meanings = [one for step in steps for one in step]
        places = [
            Place(one.path, one.record) for one in meanings if isinstance(one, Bound) and one.record
        ]
        if mark == facts.IMPORT:
            places += _imported_modules(steps)
        elif mark == facts.STRING and not rest:
            places += [
                Place(one.path) for one in steps[-1] if isinstance(one, ModuleLocation) and one.path
            ]
        # Special methods are on every object, so their names point nowhere.
        loose = [name for name in rest if name != CALL and not name.endswith("__")]
        is_whole = mark in (facts.IMPORT, facts.STRING)
        return [(place, likely) for place in places], [] if is_whole else loose

    def _fixtures(self, path: str, reference: str) -> Iterator[Place]:
        """The fixtures that a parameter may name: in its class, its module or a conftest above."""
        _, owner, (name,) = parts_of(reference)
        scopes = [Place(path, owner), Place(path)]
        folder = path
        while folder:
            folder = posixpath.dirname(folder)
            scopes.append(Place(posixpath.join(folder, "conftest.py")))
        for scope in scopes:
            if scope.path in self._tree:
                known = self._catalog.facts(scope.path)
                for binding in known.scopes[scope.record].get(name, ()):
                    if binding.record in known.fixtures:
                        yield Place(scope.path, binding.record)

    def _guesses(self, path: str, attribute: str) -> list[Place]:
        members = [Place(*row) for row in self._catalog.bearing(attribute) if "." in row[1]]
        if len(members) <= MAX_GUESSES and attribute not in _BUILTIN_ATTRIBUTES:
            return members
        near = [place for place in members if self._knows(path, place)]
        return near if len(near) <= MAX_GUESSES else []

    def _knows(self, path: str, member: Place) -> bool:
        """Whether a module defines or imports something named as the member's class is."""
        return member.record.partition(".")[0] in self._catalog.facts(path).scopes[""]

    def _overridden(self, target: Target) -> set[Place]:
        """The members of base classes in whose place a call may reach this one."""
        module, record = target.file, target.record
        assert isinstance(module, Module) and record and target.position
        owner = module.records[module.parent(target.position) or 0].name
        return {
            Place(path, binding.record)
            for path, base in self._resolver.lineage(Place(target.path, owner))[1:]
            for binding in self._catalog.facts(path).scopes[base].get(record.short_name, ())
            if binding.record != base
        }

    def _words_and_paths(self, wanted: Place) -> tuple[set[str], list[str]]:
        """Every name that a place goes by, aliases included, and the modules that hold one."""
        paths = {wanted.path}
        if wanted.record:
            words = {
                name
                for scope in self._catalog.facts(wanted.path).scopes.values()
                for name, bindings in scope.items()
                if any(one.record == wanted.record for one in bindings)
                and ("@import" not in wanted.record)
            }
        else:
            words = {dotted_name(wanted.path).rpartition(".")[2]}
            if wanted.path.endswith("__init__.py"):
                folder = wanted.path.removesuffix("__init__.py")
                modules = (path for path in self._tree.stamps if path.endswith(".py"))
                paths.update(path for path in modules if path.startswith(folder))
        pending = sorted(words)
        for word in pending:
            mentions = self._catalog.mentioning(word)
            self._catalog.derive(mentions)
            paths.update(mentions)
            for path in mentions:
                for alias in self._aliases(path, word, wanted):
                    if alias not in words:
                        pending.append(alias)
                        words.add(alias)
        return words, sorted(paths)

    def _aliases(self, path: str, word: str, wanted: Place) -> Iterator[str]:
        for scope in self._catalog.facts(path).scopes.values():
            for name, bindings in scope.items():
                for one in bindings:
                    if name != word and (one.name or one.module.rpartition(".")[2]) == word:
                        links, _ = self._links(path, f"{facts.IMPORT}{one.module} {one.name}")
                        if (wanted, False) in links:
                            yield name

    def _as_uses(self, found: dict[Place, bool]) -> list[Use]:
        uses = (Use(self._tree.name_of(*place), likely) for place, likely in found.items())
        return sorted(uses, key=lambda use: (use.likely, use.name))


def _imported_modules(steps: list[list[Meaning]]) -> list[Place]:
    """The modules that an import reaches. `from package import module` only passes the package."""
    source, *taken = (one for step in steps for one in step if isinstance(one, ModuleLocation))
    folder = source.path.removesuffix("__init__.py")
    is_passed = folder != source.path and any(one.path.startswith(folder) for one in taken)
    return [Place(one.path) for one in (taken if is_passed else [source, *taken]) if one.path]
