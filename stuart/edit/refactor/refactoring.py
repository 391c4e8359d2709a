"""What renames and moves share: finding what an expression means, and collecting changes."""

import re
import sys
from abc import ABC, abstractmethod
from collections import defaultdict
from functools import cache

from stuart.analysis.imports import Imported, Modules
from stuart.edit.refactor.mentions import AttributeMention, Reference, StringMention, word_pattern
from stuart.edit.refactor.prose import Occurrence, expanded
from stuart.edit.rewrite.text import Splice, rewritten, spliced
from stuart.edit.subject import Subject
from stuart.index.index import Index
from stuart.records.lines import count_lines
from stuart.records.model import Blob, File, Kind, Module
from stuart.records.tree import Target, Tree
from stuart.wording import listed

REFLECTION = ("getattr", "hasattr")
PATCHING = ("setattr", "delattr", "object", "spy")
_PLAIN_TYPES = ("str", "bytes", "int", "float", "list", "tuple", "dict", "set", "frozenset")
# Changelogs and data files, which keep the old name.
_HISTORY = re.compile(
    r"(^|/)(change|history|news|release)(?!.*\.py$)|\.(lock|json|svg|csv|po)$", re.IGNORECASE
)


class Refactoring(ABC):
    """One rename or move of `word` to `new`. It collects splices by file, and warnings by cause."""

    def __init__(self, tree: Tree, index: Index, subject: Subject, new: str) -> None:
        self.tree, self.index, self.subject = tree, index, subject
        self.target, self.word, self.new = subject.target, subject.word, new
        self.modules = Modules(tree)
        self.splices: dict[str, list[Splice]] = defaultdict(list)
        self._warnings: dict[str, dict[str, None]] = defaultdict(dict)
        self._resolved = cache(lambda path, name: tree.find(index.resolve(tree, path, name) or ""))
        self._sources = cache(lambda path: index.sources(tree, path, self.word))

    def run(self) -> None:
        """Visit every module, document and settings file that has the word."""
        for module in self.mentioning():
            self._in_module(module)
        pattern, word = word_pattern(self.word), self.word.encode()
        paths = [path for path in self.tree.stamps if not _HISTORY.search(path)]
        for file in self.tree.files(paths):
            if isinstance(file, Blob) and word in file.data:
                if file.path.endswith(".py"):
                    cause = f"Mentions {self.word} but does not parse, so is unchanged"
                    self.warn(cause, file.path, 1)
                elif file.text and pattern.search(file.text):
                    self._in_prose(file, 0, len(file.text))

    @abstractmethod
    def _in_module(self, module: Module) -> None: ...

    @abstractmethod
    def _in_prose(self, file: File, start: int, end: int) -> None: ...

    def swap(self, path: str, start: int) -> None:
        """Write the new name over the word at an offset."""
        self.splice(path, start, start + len(self.word), self.new)

    def splice(self, path: str, start: int, end: int, text: str) -> None:
        self.splices[path].append(Splice(start, end, text))

    def warn(self, cause: str, path: str, line: int) -> None:
        self._warnings[cause][f"{path}:{line}"] = None

    def warn_at(self, cause: str, file: File, offset: int) -> None:
        self.warn(cause, file.path, count_lines((file.text or "")[:offset]) + 1)

    def warn_of_attribute(self, path: str, line: int) -> None:
        self.warn(f"Left `.{self.word}` on an object of unknown type", path, line)

    def warn_of_string(self, path: str, line: int) -> None:
        self.warn(f'Left the string "{self.word}", which may look it up', path, line)

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(f"{cause}: {listed(places, 12)}" for cause, places in self._warnings.items())

    def changes(self) -> dict[str, File | None]:
        changes: dict[str, File | None] = {}
        for file in self.tree.files([path for path, splices in self.splices.items() if splices]):
            text = spliced(file.text or "", self.splices[file.path])
            if isinstance(file, Module):
                changes[file.path] = rewritten(file, text)
            else:
                changes[file.path] = Blob(file.path, text.encode(), file.mode)
        return changes

    def mentioning(self) -> list[Module]:
        pattern = word_pattern(self.word)
        files = self.tree.files(self.index.mentioning(self.tree, self.word))
        found = [file for file in files if isinstance(file, Module) and pattern.search(file.text)]
        return sorted(found, key=lambda module: module.path)

    def meaning(self, path: str, reference: Reference | None) -> Target | None:
        """The module or record that an expression in the file at `path` stands for."""
        if reference and reference.imported:
            rest = reference.dotted.partition(".")[2]
            return self.absolute(path, f"{reference.imported.meaning}.{rest}".rstrip("."))
        return self._resolved(path, reference.dotted) if reference and reference.is_global else None

    def absolute(self, path: str, dotted: str) -> Target | None:
        """What a full dotted name stands for, as an import or `mock.patch` would read it."""
        parts = dotted.split(".")
        for cut in range(len(parts), 0, -1):
            if holder := self.modules.path_of(path, ".".join(parts[:cut])):
                rest = ".".join(parts[cut:])
                return self._resolved(holder, rest) if rest else self.tree.find(holder)
        return None

    def module_meant(self, path: str, reference: Reference | None) -> str | None:
        found = self.meaning(path, reference)
        return found.path if found and found.position is None else None

    def is_foreign(self, path: str, reference: Reference | None) -> bool:
        """Whether an expression is a module from outside the project, or a name in one."""
        if reference is None or not (reference.is_global or reference.imported):
            return False
        root = reference.dotted.partition(".")[0]
        imports = [reference.imported] if reference.imported else self.modules.imports(path)
        imports = [imported for imported in imports if imported.bound == root]
        tops = [imported.dotted.partition(".")[0] for imported in imports]
        is_outside = not any(self.modules.provider(path, imported) for imported in imports)
        is_plain = reference.dotted == root or all(top in sys.stdlib_module_names for top in tops)
        return bool(imports) and is_outside and is_plain


class GlobalRefactoring(Refactoring):
    """A rename or a move of a top-level definition."""

    def holds(self, path: str | None) -> bool:
        """Whether a module defines or imports the definition under its own name."""
        return bool(path) and (path == self.target.path or self.target.path in self._sources(path))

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
