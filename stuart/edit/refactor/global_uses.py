"""Which modules hold a top-level definition, and which mentions may mean it."""

from stuart.analysis.imports import Imported
from stuart.edit.refactor.mentions import (
    AttributeMention,
    Reference,
    StringMention,
)
from stuart.edit.refactor.prose import Spot, expanded
from stuart.edit.refactor.refactoring import PATCHING, REFLECTION, Refactoring
from stuart.edit.subject import Subject
from stuart.index.index import Index
from stuart.records.model import File, Kind, Module
from stuart.records.tree import Tree

_PLAIN_TYPES = ("str", "bytes", "int", "float", "list", "tuple", "dict", "set", "frozenset")


class GlobalUses(Refactoring):
    """Knows which modules hold a top-level definition under its own name."""

    def __init__(self, tree: Tree, index: Index, subject: Subject) -> None:
        super().__init__(tree, index, subject.word)
        self.target = subject.target
        self._holders = {self.target.path: True}

    def holds(self, path: str | None) -> bool:
        """Whether a module has the definition under its own name, as its own or by any import."""
        if path and path not in self._holders:
            self._holders[path] = self.target.path in self.index.sources(self.tree, path, self.word)
        return bool(path and self._holders[path])

    def takes_it(self, path: str, imported: Imported) -> bool:
        origin = self.modules.path_of(path, imported.origin)
        return imported.name == self.word and self.holds(origin)

    def binds_it(self, path: str, imported: Imported | None) -> bool:
        return (
            imported is not None and imported.bound == self.word and self.takes_it(path, imported)
        )

    def check_owner(self, path: str, mention: AttributeMention) -> None:
        """List an attribute whose owner is not known to be something else."""
        owner = self.meaning(path, mention.owner)
        found = owner or self.meaning(path, mention.owner_type)
        is_known = (
            mention.is_object
            or mention.self_class
            or (mention.owner_type and mention.owner_type.dotted in _PLAIN_TYPES)
            or (owner and owner.kind is Kind.FUNCTION)
            or (found and found.kind in (Kind.MODULE, Kind.CLASS, Kind.SCHEMA))
        )
        if not (is_known or self.is_foreign(path, mention.owner)):
            self.doubt(f"Left `.{self.word}` on an object of unknown type", path, mention.line)

    def check_string(self, path: str, mention: StringMention) -> None:
        """List a string that is just the name, where it may be used to look the name up."""
        is_lookup = mention.callee in (*REFLECTION, *PATCHING)
        imports = self.modules.imports(path, nested=True)
        is_near = self.holds(path) or any(
            self.holds(self.modules.provider(path, one)) for one in imports
        )
        if (is_lookup or is_near) and not self.is_foreign(path, mention.first_argument):
            self.doubt(f'Left the string "{self.word}", which may look it up', path, mention.line)

    def holder_at(self, file: File, spot: Spot, imports: dict[str, str]) -> str | None:
        """The module that a dotted name or a doctest's import takes the word from."""
        dotted = spot.origin or expanded(spot.owner or "", imports)
        found = self.absolute(file.path, dotted) if dotted else None
        if found is None and spot.owner and isinstance(file, Module):
            found = self.meaning(file.path, Reference(spot.owner))
        return found.path if found and found.position is None else None
