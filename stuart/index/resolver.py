"""Follow a reference across modules: through imports, re-exports, base classes and known types."""

import posixpath
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from stuart.analysis.locating import ModuleLocation, find_module, module_at
from stuart.analysis.scopes import CALL
from stuart.index import facts
from stuart.index.catalog import Catalog
from stuart.index.facts import StoredBinding, parts_of

MAX_DEPTH = 40


class RecordId(NamedTuple):
    """Identifies a record, or with an empty `record` a whole module."""

    path: str
    record: str = ""


class BoundName(NamedTuple):
    """A name and the record that binds it. An attribute set on `self` has no `record`."""

    path: str
    record: str
    name: str
    value: str = ""


Meaning = ModuleLocation | BoundName


class Resolution(NamedTuple):
    """What each step of a reference may mean, and the steps left over where that is unknown."""

    steps: list[list[Meaning]]
    rest: list[str]


class Resolver:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._tree = catalog, catalog.tree
        self._globals: dict[tuple[ModuleLocation, str], list[Meaning]] = {}
        self._lineages: dict[RecordId, list[RecordId]] = {}
        self._values: dict[BoundName, list[Meaning]] = {}
        self._depth = 0

    def follow(self, path: str, reference: str, through_values: bool = True) -> Resolution:
        """Evaluate a reference made in the module at `path`."""
        mark, start, steps = parts_of(reference)
        if mark == facts.UNKNOWN:
            return Resolution([], steps)
        if mark in (facts.IMPORT, facts.IMPORTED):
            resolved: list[list[Meaning]] = [[find_module(self._tree, path, start)]]
        elif not steps or steps[0] == CALL:
            return Resolution([], steps)
        elif mark == facts.STRING:
            resolved = [[find_module(self._tree, path, steps.pop(0))]]
        elif mark == facts.GLOBAL:
            resolved = [self._in_module(ModuleLocation(path, ()), steps.pop(0))]
        else:
            lineage = self.lineage(RecordId(path, start))
            resolved = [self._in_classes(lineage[1:] if mark == facts.SUPER else lineage, steps[0])]
            if resolved[0]:
                steps.pop(0)
        for position, step in enumerate(steps):
            current = resolved[-1]
            if step != CALL:
                current = list(self._attributes(current, step, through_values))
                resolved += [list(dict.fromkeys(current))] if current else []
            if not current or (step == CALL and BoundName not in map(type, current)):
                return Resolution(resolved, steps[position:])
        return Resolution(resolved, [])

    def lineage(self, place: RecordId) -> list[RecordId]:
        """A class and its bases in the project, each class before those that it derives from."""
        if place not in self._lineages:
            self._lineages[place] = [place]
            found = [place]
            for reference in self._catalog.facts(place.path).bases.get(place.record, ()):
                named = self._evaluate(place.path, reference)
                for base in chain.from_iterable(map(self._unaliased, named)):
                    if self._depth < MAX_DEPTH and (base_class := self._class_of(base)):
                        self._depth += 1
                        found += self.lineage(base_class)
                        self._depth -= 1
            ancestors = (ancestor for ancestor in reversed(found) if ancestor != place)
            self._lineages[place] = [place, *reversed(dict.fromkeys(ancestors))]
        return self._lineages[place]

    def _attributes(self, owners: list[Meaning], name: str, unalias: bool) -> Iterator[Meaning]:
        for holder in chain.from_iterable(map(self._unaliased, owners)) if unalias else owners:
            if isinstance(holder, ModuleLocation):
                yield from self._in_module(holder, name)
            elif holding_class := self._class_of(holder):
                yield from self._in_classes(self.lineage(holding_class), name)

    def _class_of(self, meaning: Meaning) -> RecordId | None:
        if isinstance(meaning, BoundName):
            path, record, name, _ = meaning
            is_own_name = record.partition("#")[0].rpartition(".")[2] == name
            if is_own_name and record in self._catalog.facts(path).scopes:
                return RecordId(path, record)
        return None

    def _unaliased(self, meaning: Meaning) -> list[Meaning]:
        """The classes and modules that a name's value is, or is an instance of."""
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
        steps, rest = self.follow(path, reference)
        self._depth -= 1
        return steps[-1] if steps and not rest else []

    def _in_classes(self, lineage: list[RecordId], name: str) -> list[Meaning]:
        fields: list[Meaning] = []
        for path, record in lineage:
            known = self._catalog.facts(path)
            if name in known.fields.get(record, ()):
                fields.append(BoundName(path, "", name, known.fields[record][name]))
            if bindings := known.scopes.get(record, {}).get(name):
                meant = (self._meant(path, name, binding) for binding in bindings)
                return [*chain.from_iterable(meant), *fields]
        return fields

    def _meant(self, path: str, name: str, binding: StoredBinding) -> list[Meaning]:
        if not binding.module:
            return [BoundName(path, binding.record, name, binding.value)]
        module = find_module(self._tree, path, binding.module)
        return self._in_module(module, binding.name) if binding.name else [module]

    def _in_module(self, module: ModuleLocation, name: str) -> list[Meaning]:
        if (module, name) not in self._globals:
            self._globals[module, name] = self._follow_imports(module, name)
        return self._globals[module, name]

    def _follow_imports(self, first: ModuleLocation, wanted: str) -> list[Meaning]:
        """All that a module's attribute may be, through re-exports and star imports, best first."""
        found: list[Meaning] = []
        submodules: list[ModuleLocation] = []
        foreign: list[Meaning] = []
        seen = set()
        pending: list[Meaning | tuple[ModuleLocation, str, bool]] = [(first, wanted, False)]
        while pending:
            item = pending.pop()
            if isinstance(item, ModuleLocation | BoundName):
                found.append(item)
                continue
            module, name, by_star = item
            known = self._catalog.facts(module.path) if module.path else None
            if by_star and not (known and known.exposes(name)):
                continue
            is_package = not known or module.path.endswith("__init__.py")
            if module.folders and is_package and (not by_star or (known and name in known.exports)):
                stems = (posixpath.join(folder, name) for folder in module.folders)
                submodules.append(module_at(self._tree, *stems))
            if not known or (module.path, name) in seen:
                continue
            seen.add((module.path, name))
            bindings = known.scopes[""].get(name, [])
            for star in () if bindings else known.stars:
                pending.append((find_module(self._tree, module.path, star), name, True))
            for binding in reversed(_best_first(bindings)):
                if not binding.module:
                    pending.append(BoundName(module.path, binding.record, name, binding.value))
                    continue
                source = find_module(self._tree, module.path, binding.module)
                pending.append((source, binding.name, False) if binding.name else source)
                if "@statement" in binding.record:
                    value = f"{facts.IMPORTED}{binding.module} {binding.name}"
                    foreign.append(BoundName(module.path, binding.record, name, value))
        inside = [meaning for meaning in found if meaning.path]
        if not inside:
            inside += [submodule for submodule in submodules if submodule.path][:1]
        return list(dict.fromkeys(inside or foreign or found or submodules[-1:]))


def _best_first(bindings: list[StoredBinding]) -> list[StoredBinding]:
    """The last record's bindings first. Within a record, as in `try:`, its first import leads."""
    records = {binding.record: position for position, binding in enumerate(bindings)}
    return sorted(bindings, key=lambda binding: (-records[binding.record], not binding.module))
