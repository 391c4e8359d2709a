"""What renaming and moving a top-level definition share: telling which mentions mean it."""

from stuart.analysis.imports import Imported
from stuart.edit.refactor.mentions import AttributeMention, Reference, StringMention
from stuart.edit.refactor.prose import Occurrence, expanded
from stuart.edit.refactor.refactoring import PATCHING, REFLECTION, Refactoring
from stuart.edit.subject import Subject
from stuart.index.index import Index
from stuart.records.model import File, Kind, Module
from stuart.records.tree import Tree

_PLAIN_TYPES = ("str", "bytes", "int", "float", "list", "tuple", "dict", "set", "frozenset")


class GlobalUses(Refactoring):
    """A refactoring of the top-level definition `target`."""

    def __init__(self, tree: Tree, index: Index, subject: Subject) -> None:
        super().__init__(tree, index, subject.word)
        self.target = subject.target
        self._holders = {self.target.path: True}

    def holds(self, path: str | None) -> bool:
        """Whether a module defines or imports the definition under its own name."""
        if path and path not in self._holders:
            self._holders[path] = self.target.path in self.index.sources(self.tree, path, self.word)
        return bool(path and self._holders[path])

    def imports_target(self, path: str, imported: Imported) -> bool:
        origin = self.modules.path_of(path, imported.origin)
        return imported.name == self.word and self.holds(origin)

    def check_owner(self, path: str, mention: AttributeMention) -> None:
        """Warn of `owner.word`, unless the owner is known not to be a module that has the word."""
        owner = self.meaning(path, mention.owner)
        found = owner or self.meaning(path, mention.owner_type)
        is_known = (
            mention.is_object
            or mention.member_of
            or (mention.owner_type and mention.owner_type.dotted in _PLAIN_TYPES)
            or (owner and owner.kind is Kind.FUNCTION)
            or (found and found.kind in (Kind.MODULE, Kind.CLASS, Kind.SCHEMA))
        )
        if not (is_known or self.is_foreign(path, mention.owner)):
            self.warn_of_attribute(path, mention.line)

    def check_string(self, path: str, mention: StringMention) -> None:
        """Warn of a string that is just the word, if it may be used to look the word up."""
        is_lookup = mention.callee in (*REFLECTION, *PATCHING)
        imports = self.modules.imports(path, nested=True)
        providers = (self.modules.provider(path, imported) for imported in imports)
        is_near = self.holds(path) or any(map(self.holds, providers))
        if (is_lookup or is_near) and not self.is_foreign(path, mention.first_argument):
            self.warn_of_string(path, mention.line)

    def holder_at(self, file: File, place: Occurrence, imports: dict[str, str]) -> str | None:
        """The module that a dotted name or a doctest's import takes the word from."""
        dotted = place.origin or expanded(place.owner or "", imports)
        found = self.absolute(file.path, dotted) if dotted else None
        if found is None and place.owner and isinstance(file, Module):
            found = self.meaning(file.path, Reference(place.owner))
        return found.path if found and found.position is None else None
