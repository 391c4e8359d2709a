"""Follow a reference across modules: through imports, re-exports, base classes and known types."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from stuart.analysis.imports import ModuleLocation, find_module, module_at
from stuart.analysis.scopes import CALL
from stuart.index import facts
from stuart.index.catalog import Catalog
from stuart.index.facts import StoredBinding, parts_of

MAX_DEPTH = 40


class Place(NamedTuple):
    """A record, or with an empty `record` a whole module."""

    path: str
    record: str = ""


class Bound(NamedTuple):
    """A name as one record binds it. A field, which no record stands for, has no `record`."""

    path: str
    record: str
    name: str
    value: str = ""


Meaning = ModuleLocation | Bound


class Trail(NamedTuple):
    """What each step of a reference meant, and the attributes left when its type was lost."""

    steps: list[list[Meaning]]
    rest: list[str]


class Resolver:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._tree = catalog, catalog.tree
        self._globals: dict[tuple[ModuleLocation, str], list[Meaning]] = {}
        self._lineages: dict[Place, list[Place]] = {}
        self._values: dict[Bound, list[Meaning]] = {}
        self._depth = 0

    def follow(self, path: str, reference: str, through_values: bool = True) -> Trail:
        """Evaluate a reference made in the module at `path`."""
        mark, start, steps = parts_of(reference)
        if mark == facts.UNKNOWN:
            return Trail([], steps)
        if mark in (facts.IMPORT, facts.IMPORTED):
            trail: list[list[Meaning]] = [[find_module(self._tree, path, start)]]
        elif not steps or steps[0] == CALL:
            return Trail([], steps)
        elif mark == facts.STRING:
            trail = [[find_module(self._tree, path, steps.pop(0))]]
        elif mark == facts.GLOBAL:
            trail = [self._in_module(ModuleLocation(path, ()), steps.pop(0))]
        else:
            lineage = self.lineage(Place(path, start))
            trail = [self._in_classes(lineage[1:] if mark == facts.SUPER else lineage, steps[0])]
            if trail[0]:
                steps.pop(0)
        for at, step in enumerate(steps):
            current = trail[-1]
            if step != CALL:
                current = [
                    new for old in current for new in self._attribute(old, step, through_values)
                ]
                trail += [list(dict.fromkeys(current))] if current else []
            if not current or (step == CALL and not any(isinstance(one, Bound) for one in current)):
                return Trail(trail, steps[at:])
        return Trail(trail, [])

    def lineage(self, place: Place) -> list[Place]:
        """A class and its bases in the project, each before the bases that it derives from."""
        if place not in self._lineages:
            self._lineages[place] = [place]
            found = [place]
            for reference in self._catalog.facts(place.path).bases.get(place.record, ()):
                for base in self._evaluate(place.path, reference):
                    for one in self._unaliased(base):
                        if (
                            isinstance(one, Bound)
                            and self._is_class(one)
                            and self._depth < MAX_DEPTH
                        ):
                            self._depth += 1
                            found += self.lineage(Place(one.path, one.record))
                            self._depth -= 1
            ancestors = (one for one in reversed(found) if one != place)
            self._lineages[place] = [place, *reversed(dict.fromkeys(ancestors))]
        return self._lineages[place]

    def _attribute(self, meaning: Meaning, name: str, through_values: bool) -> Iterator[Meaning]:
        for one in self._unaliased(meaning) if through_values else [meaning]:
            if isinstance(one, ModuleLocation):
                yield from self._in_module(one, name)
            elif self._is_class(one):
                yield from self._in_classes(self.lineage(Place(one.path, one.record)), name)

    def _is_class(self, bound: Bound) -> bool:
        is_own_name = bound.record.partition("#")[0].rpartition(".")[2] == bound.name
        return is_own_name and bound.record in self._catalog.facts(bound.path).scopes

    def _unaliased(self, meaning: Meaning) -> list[Meaning]:
        """The classes and modules that a name's value is known to be, or to be an instance of."""
        if isinstance(meaning, ModuleLocation) or not meaning.value:
            return [meaning]
        if meaning not in self._values and self._depth < MAX_DEPTH:
            self._values[meaning] = []
            self._depth += 1
            values = self._evaluate(meaning.path, meaning.value)
            found = [new for value in values for new in self._unaliased(value)]
            self._depth -= 1
            self._values[meaning] = list(dict.fromkeys(found))
        return self._values.get(meaning, [])

    def _evaluate(self, path: str, reference: str) -> list[Meaning]:
        if not reference or self._depth >= MAX_DEPTH:
            return []
        self._depth += 1
        trail = self.follow(path, reference)
        self._depth -= 1
        return trail.steps[-1] if trail.steps and not trail.rest else []

    def _in_classes(self, lineage: list[Place], name: str) -> list[Meaning]:
        fields: list[Meaning] = []
        for path, record in lineage:
            known = self._catalog.facts(path)
            if name in known.fields.get(record, ()):
                fields.append(Bound(path, "", name, known.fields[record][name]))
            if bindings := known.scopes.get(record, {}).get(name):
                return [*(new for one in bindings for new in self._meant(path, name, one)), *fields]
        return fields

    def _meant(self, path: str, name: str, binding: StoredBinding) -> list[Meaning]:
        if not binding.module:
            return [Bound(path, binding.record, name, binding.value)]
        space = find_module(self._tree, path, binding.module)
        return self._in_module(space, binding.name) if binding.name else [space]

    def _in_module(self, space: ModuleLocation, name: str) -> list[Meaning]:
        if (space, name) not in self._globals:
            self._globals[space, name] = self._search(space, name)
        return self._globals[space, name]

    def _search(self, first: ModuleLocation, wanted: str) -> list[Meaning]:
        """Everything that a module's attribute may be, the binding that wins at run time first."""
        found: list[Meaning] = []
        submodules: list[ModuleLocation] = []
        guards: list[Meaning] = []
        seen = set()
        pending: list[Meaning | tuple[ModuleLocation, str, bool]] = [(first, wanted, False)]
        while pending:
            item = pending.pop()
            if isinstance(item, ModuleLocation | Bound):
                found.append(item)
                continue
            space, name, by_star = item
            known = self._catalog.facts(space.path) if space.path else None
            if by_star and not (known and known.exposes(name)):
                continue
            is_package = not known or space.path.endswith("__init__.py")
            if space.folders and is_package and (not by_star or (known and name in known.exports)):
                submodules.append(
                    module_at(self._tree, *(posixpath.join(one, name) for one in space.folders))
                )
            if not known or (space.path, name) in seen:
                continue
            seen.add((space.path, name))
            bindings = known.scopes[""].get(name, [])
            if not bindings:
                pending += [
                    (find_module(self._tree, space.path, star), name, True) for star in known.stars
                ]
            for binding in _weakest_first(bindings):
                if not binding.module:
                    pending.append(Bound(space.path, binding.record, name, binding.value))
                    continue
                source = find_module(self._tree, space.path, binding.module)
                pending.append((source, binding.name, False) if binding.name else source)
                if "@statement" in binding.record:
                    value = f"{facts.IMPORTED}{binding.module} {binding.name}"
                    guards.append(Bound(space.path, binding.record, name, value))
        inside = [one for one in found if one.path] or [one for one in submodules if one.path][:1]
        return list(dict.fromkeys(inside or guards or found or submodules[-1:]))


def _weakest_first(bindings: list[StoredBinding]) -> list[StoredBinding]:
    """Later records win; within one, as in `try: import ... except:`, its first import does."""
    if len(bindings) == 1:
        return bindings
    records = {record: at for at, record in enumerate(one.record for one in bindings)}
    return sorted(bindings, key=lambda one: (-records[one.record], not one.module))[::-1]
