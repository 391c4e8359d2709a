"""Rename a function, class or constant at the top level of a module."""

import builtins
import re

from stuart.errors import Refused
from stuart.index.index import Index
from stuart.records.model import File, Kind, Module
from stuart.records.rewrite.imports import Imported, ImportSite
from stuart.records.rewrite.names import needed_names
from stuart.records.rewrite.text import Source, Splice
from stuart.records.tree import Tree
from stuart.workspace.edits.mentions import (
    AttributeMention,
    Level,
    NameMention,
    Reference,
    StringMention,
    mentions,
)
from stuart.workspace.edits.prose import Spot, example_imports, expanded, spots
from stuart.workspace.edits.refactoring import PATCHING, REFLECTION, Refactoring
from stuart.workspace.edits.subject import Subject

_PLAIN_TYPES = ("str", "bytes", "int", "float", "list", "tuple", "dict", "set", "frozenset")
_NAMED_BY_STRING = (
    *("TypeVar", "NewType", "ParamSpec", "TypeVarTuple"),
    *("namedtuple", "NamedTuple", "TypedDict", "Enum"),
)


class GlobalUses(Refactoring):
    """Knows which modules hold a top-level definition under its own name."""

    def __init__(self, tree: Tree, index: Index, subject: Subject) -> None:
        super().__init__(tree, index, subject.word)
        self.target = subject.target
        self._holders = {self.target.path: True}

    def holds(self, path: str | None) -> bool:
        if path is None:
            return False
        if path not in self._holders:
            self._holders[path] = False
            imports = [site.imported for site in self.modules.sites(path)]
            if self.word in self.modules.binds(path):
                self._holders[path] = any(self.binds_it(path, one) for one in imports)
            else:
                stars = [
                    self.modules.path_of(path, one.origin) for one in imports if one.name == "*"
                ]
                self._holders[path] = any(
                    star and self.holds(star) and self.modules.exposes(star, self.word)
                    for star in stars
                )
        return self._holders[path]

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
        found = owner or self.meaning(path, mention.kind)
        is_known = (
            mention.is_object
            or mention.receiver
            or (mention.kind and mention.kind.dotted in _PLAIN_TYPES)
            or (owner and owner.kind is Kind.FUNCTION)
            or (found and found.kind in (Kind.MODULE, Kind.CLASS, Kind.SCHEMA))
        )
        if not (is_known or self.is_foreign(path, mention.owner)):
            self.doubt(f"Left `.{self.word}` on an object of unknown type", path, mention.line)

    def check_string(self, path: str, mention: StringMention) -> None:
        """List a string that is just the name, where it may be used to look the name up."""
        is_lookup = mention.callee.rpartition(".")[2] in (*REFLECTION, *PATCHING)
        imports = (site.imported for site in self.modules.sites(path, nested=True))
        is_near = self.holds(path) or any(
            self.holds(self.modules.provider(path, one)) for one in imports
        )
        if (is_lookup or is_near) and not self.is_foreign(path, mention.subject):
            self.doubt(f'Left the string "{self.word}", which may look it up', path, mention.line)

    def holder_at(self, file: File, spot: Spot, imports: dict[str, str]) -> str | None:
        """The module that a dotted name or a doctest's import takes the word from."""
        dotted = spot.origin or expanded(spot.owner or "", imports)
        found = self.absolute(file.path, dotted) if dotted else None
        if found is None and spot.owner and isinstance(file, Module):
            found = self.meaning(file.path, Reference(spot.owner, Level.MODULE))
        return found.path if found and found.position is None else None


def is_just(text: str, mention: StringMention, word: str) -> bool:
    return text[mention.start : mention.end].lstrip("rRuU").strip("\"'") == word


class GlobalRename(GlobalUses):
    def __init__(self, tree: Tree, index: Index, subject: Subject, new: str) -> None:
        super().__init__(tree, index, subject)
        self._new = new
        self._is_unique = len(index.named(tree, self.word)) == 1

    def run(self) -> None:
        for module in self.mentioning():
            self._in_module(module)
        for blob in self.texts():
            self._in_prose(blob, 0, len(blob.text or ""), example_imports(blob.text or ""))

    def _swap(self, path: str, start: int) -> None:
        self.splices[path].append(Splice(start, start + len(self.word), self._new))

    def _in_module(self, module: Module) -> None:
        path, source = module.path, Source(module.text)
        if self.holds(path):
            self._refuse_clash(module)
        for site in self.modules.sites(path, nested=True):
            self._in_import(source, path, site)
        imports = example_imports(module.text)
        for mention in mentions(module, self.word):
            if isinstance(mention, NameMention):
                self._in_name(path, mention)
            elif isinstance(mention, StringMention):
                self._in_string(module, mention, imports)
            elif isinstance(mention, AttributeMention):
                if self.holds(self.module_meant(path, mention.owner)):
                    self._swap(path, mention.start)
                else:
                    self.check_owner(path, mention)

    def _refuse_clash(self, module: Module) -> None:
        path, new = module.path, self._new
        is_read = new in needed_names(self.modules.syntax(path).body, at_once=False)
        is_outer = new in vars(builtins) or self.index.resolve(self.tree, path, new)
        if new in self.modules.binds(path) or (is_read and is_outer):
            raise Refused(f"{path} already uses the name {new}. Choose another name.")
        by_star = self.word not in self.modules.binds(path)
        if (
            by_star
            and new.startswith("_")
            and self.word not in self.modules.exports(self.target.path)
        ):
            raise Refused(
                f"{path} gets {self.word} by a star import, which would not bring {new}. "
                "Import it there by name first."
            )

    def _in_import(self, source: Source, path: str, site: ImportSite) -> None:
        imported, end = site.imported, source.end(site.alias)
        is_top = any(site.alias is one.alias for one in self.modules.sites(path))
        if self.takes_it(path, imported):
            self._swap(path, source.start(site.alias))
            if imported.alias == self.word:
                self._swap(path, end - len(self.word))
        elif is_top and imported.bound == self.word and self.holds(path):
            # Another way to the same name, as in `try: import ... except ImportError:`.
            if imported.alias:
                self._swap(path, end - len(self.word))
            else:
                self.splices[path].append(Splice(end, end, f" as {self._new}"))

    def _in_name(self, path: str, mention: NameMention) -> None:
        reference = mention.reference
        is_global = reference.level is Level.MODULE and self.holds(path)
        if is_global or self.binds_it(path, reference.imported):
            if self._new in mention.locals:
                raise Refused(
                    f"At {path}:{mention.line}, a local {self._new} would hide the renamed "
                    f"{self.word}. Choose another name."
                )
            self._swap(path, mention.start)

    def _in_string(self, module: Module, mention: StringMention, imports: dict[str, str]) -> None:
        path, callee = module.path, mention.callee.rpartition(".")[2]
        if mention.is_type or not is_just(module.text, mention, self.word):
            self._in_prose(module, mention.start, mention.end, imports, mention.is_type)
            return
        is_own = (
            path == self.target.path and module.position_at(mention.line) == self.target.position
        )
        if (
            (mention.is_export and self.holds(path))
            or (is_own and callee in _NAMED_BY_STRING)
            or (callee in PATCHING and self.holds(self.module_meant(path, mention.subject)))
        ):
            self._swap(path, module.text.rindex(self.word, mention.start, mention.end))
        elif not mention.is_export:
            self.check_string(path, mention)

    def _in_prose(
        self, file: File, start: int, end: int, imports: dict[str, str], is_type: bool = False
    ) -> None:
        is_code = isinstance(file, Module)
        if self.word in imports:
            origin, _, name = imports[self.word].rpartition(".")
            sees_it = name == self.word and self.holds(self.modules.path_of(file.path, origin))
        else:
            sees_it = is_code and self.holds(file.path)
        text = file.text or ""
        for spot in spots(text, self.word, start, end):
            is_bare = spot.owner == "" and not spot.origin
            if spot.in_output:
                if sees_it:
                    self.doubt_at(f"Left {self.word} in a doctest's output", file, spot.start)
            elif (
                self.holds(self.holder_at(file, spot, imports))
                or (is_bare and (spot.in_example or is_type) and sees_it)
                or (is_bare and spot.is_link and (sees_it or self._is_unique))
            ):
                self._swap(file.path, spot.start)
            elif is_bare and spot.in_example and not is_code and self.word not in imports:
                self.doubt_at(f"Left {self.word} in a doctest", file, spot.start)
            elif is_code and re.fullmatch(r"\.\w+", text[start:end]):
                self.doubt_at(f"Left a built string that ends in .{self.word}", file, spot.start)
