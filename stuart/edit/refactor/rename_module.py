"""Give a module another name or another package."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from stuart.analysis.imports import ImportSite, relative_name
from stuart.analysis.names import needed_names
from stuart.edit.edit import Edit, refactored
from stuart.edit.places import module_path_for, new_module
from stuart.edit.refactor.mentions import AttributeMention, NameMention, StringMention, mentions
from stuart.edit.refactor.prose import occurrences
from stuart.edit.refactor.refactoring import Refactoring
from stuart.edit.rewrite.imports import rebased_imports, redirected, with_origin
from stuart.edit.rewrite.text import SourceText, Splice
from stuart.edit.subject import Subject
from stuart.errors import Refused
from stuart.index.index import Index
from stuart.records.model import File, Module
from stuart.records.tree import Target, Tree, dotted_name


def rename_module(tree: Tree, index: Index, module: Module, new_name: str) -> Edit:
    old = tree.name_of(module.path)
    if module.path.endswith("__init__.py"):
        raise Refused(f"{old} is a package. Move its modules one by one, each with move.")
    if existing := tree.find(new_name):
        if existing.path == module.path:
            return Edit({}, f"No change: {old} already has that name", (old,))
        raise Refused(f"{existing.name} exists. Choose another name, or move definitions into it.")
    path = module_path_for(tree, new_name)
    packages = new_module(tree, path)[1]
    job = _ModuleRename(tree, index, module, path)
    job.run()
    changes = job.changes()
    moved = changes.get(module.path) or module
    changes |= {**packages, module.path: None, path: replace(moved, path=path)}
    after = tree.changed(changes)
    names = [record.name for record in module.records]
    renames = {tree.name_of(module.path, name): after.name_of(path, name) for name in names}
    edit = refactored(changes, f"Renamed {old} to {after.name_of(path)}", renames, job.warnings)
    return replace(edit, names=(after.name_of(path),))


class _ModuleRename(Refactoring):
    def __init__(self, tree: Tree, index: Index, module: Module, path: str) -> None:
        self._old_dotted, self._new_dotted = dotted_name(module.path), dotted_name(path)
        self._package, _, last = self._new_dotted.rpartition(".")
        super().__init__(tree, index, Subject(Target(module.path, module), self._old_dotted), last)
        self._keeps_package = self._package == self.subject.owner
        if not self._keeps_package:
            sites = self.modules.sites(module.path, nested=True)
            self.splices[module.path] += rebased_imports(SourceText(module.text), sites, path)
            if (offset := module.text.find("__file__")) >= 0:
                self.warn_at("__file__ now lies in another folder", module, offset)

    def _means_module(self, path: str, dotted: str) -> bool:
        return self.modules.path_of(path, dotted) == self.target.path

    def _in_module(self, module: Module) -> None:
        path, source = module.path, SourceText(module.text)
        sites = self.modules.sites(path, nested=True)
        # A name bound to the module is renamed too, unless the new name is taken there.
        syntax = self.modules.syntax(path)
        words = {node.id for node in ast.walk(syntax) if isinstance(node, ast.Name)}
        words |= self.modules.binds(path) | needed_names(syntax.body)
        adopts_name = self.new not in words and (
            self._keeps_package or not path.endswith("__init__.py")
        )
        for site in sites:
            self.splices[path] += self._in_import(source, path, site, adopts_name)
        direct = {site.imported for site in sites if self._means_module(path, site.imported.dotted)}
        rebinds = adopts_name and any(
            imported.bound == self.word and not imported.alias for imported in direct
        )
        by_path = any(not imported.origin and not imported.alias for imported in direct)
        is_top = not direct.isdisjoint(self.modules.imports(path))
        for mention in mentions(module, self.word):
            if isinstance(mention, NameMention):
                reference = mention.reference
                if rebinds and (reference.imported in direct or (is_top and reference.is_global)):
                    self.swap(path, mention.start)
            elif isinstance(mention, AttributeMention):
                self._in_attribute(path, mention, by_path)
            elif isinstance(mention, StringMention):
                if mention.bare_at is None:
                    self._in_prose(module, mention.start, mention.end)
                elif mention.is_export and rebinds:
                    self.swap(path, mention.bare_at)
                else:
                    self.warn(f'Left the string "{self.word}"', path, mention.line)

    def _in_import(
        self, source: SourceText, path: str, site: ImportSite, adopts_name: bool
    ) -> Iterator[Splice]:
        imported = site.imported
        if self._means_module(path, imported.origin):
            new = relative_name(path, self._new_dotted) if imported.relative else self._new_dotted
            yield from with_origin(source, site, new)
        elif self._means_module(path, imported.dotted):
            keeps = imported.bound == self.word and not adopts_name and self.new != self.word
            alias = self.word if keeps else imported.alias
            if not imported.origin and (imported.alias or "." in imported.name):
                wanted = imported._replace(name=self._new_dotted)
            else:
                wanted = imported._replace(origin=self._package, name=self.new, alias=alias)
            yield from redirected(source, path, site, wanted)

    def _in_attribute(self, path: str, mention: AttributeMention, by_path: bool) -> None:
        owner = mention.owner
        whole = owner and owner._replace(dotted=f"{owner.dotted}.{self.word}")
        if not whole or self.module_meant(path, whole) != self.target.path:
            return
        package = self.module_meant(path, owner)
        is_parent = package is None or dotted_name(package) == self.subject.owner
        if self._keeps_package and is_parent:
            self.swap(path, mention.start)
        elif by_path and whole.dotted == self._old_dotted:
            self.splice(path, mention.owner_start, mention.end, self._new_dotted)
        else:
            self.warn(f"Left `{whole.dotted}`, which needs a new import", path, mention.line)

    def _in_prose(self, file: File, start: int, end: int) -> None:
        text = file.text or ""
        for place in occurrences(text, self.word, start, end):
            dotted = f"{place.owner}.{self.word}" if place.owner else self.word
            is_path = place.owner or re.match(r"[.:](?!py\b)\w", text[place.end : place.end + 4])
            if dotted == self._old_dotted and place.owner is not None and is_path:
                self.splice(file.path, place.owner_start, place.end, self._new_dotted)
            elif place.in_example or text.startswith(".py", place.end):
                self.warn_at(f"Left {self.word} in a doctest or a file name", file, place.start)
