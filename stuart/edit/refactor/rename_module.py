"""Give a module another name or another package."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from stuart.analysis.imports import Imported, ImportSite
from stuart.analysis.locating import import_name, name_like
from stuart.edit.edit import Edit, refactored
from stuart.edit.places import module_path_for, new_module
from stuart.edit.refactor.conventions import module_cautions
from stuart.edit.refactor.mention_finder import mentions
from stuart.edit.refactor.mentions import AttributeMention, NameMention, StringMention
from stuart.edit.refactor.prose import Occurrence, example_imports
from stuart.edit.refactor.python_paths import TextSpan, is_imported_under, is_python_path
from stuart.edit.refactor.refactoring import PATCHING, REFLECTION, Refactoring
from stuart.edit.rewrite.imports import rebased_imports, redirected, with_origin
from stuart.edit.rewrite.text import SourceText, Splice
from stuart.edit.subject import whole_module
from stuart.errors import Refused
from stuart.index.index import Index
from stuart.records.model import Module
from stuart.records.tree import Target, Tree

_LOADS_BY_NAME = re.compile(r"import_module|__import__|import_string|pkgutil|autodiscover|lazy")


def rename_module(tree: Tree, index: Index, module: Module, new_name: str) -> Edit:
    old = tree.name_of(module.path)
    if module.path.endswith("__init__.py"):
        raise Refused(f"{old} is a package. Move its modules one by one, each with move.")
    if existing := tree.find(new_name) or tree.find(new_name.removesuffix(".py") + "/__init__.py"):
        if existing.path == module.path:
            return Edit({}, f"No change: {old} already has that name", (old,))
        raise Refused(f"{existing.name} exists. Choose another name, or move definitions into it.")
    path = module_path_for(tree, new_name)
    packages = new_module(tree, path)[1]
    job = _ModuleRename(tree, index, module, path)
    job.run()
    job.list_framework_uses()
    for caution in module_cautions(module):
        job.warn_of(caution, module.path)
    if f"{module.path}i" in tree:
        job.warn_of("Left its stub", f"{module.path}i")
    changes = job.changes()
    moved = changes.get(module.path) or module
    changes |= {**packages, module.path: None, path: replace(moved, path=path)}
    after = tree.changed(changes)
    names = [record.name for record in module.records]
    renames = {tree.name_of(module.path, name): after.name_of(path, name) for name in names}
    warnings = [warning.replace(f" {module.path}:", f" {path}:") for warning in job.warnings]
    edit = refactored(changes, f"Renamed {old} to {after.name_of(path)}", renames, warnings)
    return replace(edit, names=(after.name_of(path),))


class _ModuleRename(Refactoring):
    def __init__(self, tree: Tree, index: Index, module: Module, path: str) -> None:
        subject = whole_module(tree, Target(module.path, module))
        super().__init__(tree, index, subject, import_name(tree, path).rpartition(".")[2])
        self._new_path = path
        self._keeps_package = posixpath.dirname(path) == posixpath.dirname(module.path)
        if not self._keeps_package:
            sites = self.modules.sites(module.path, nested=True)
            carry = partial(self.modules.carried, old=module.path, new=path)
            self.splices[module.path] += rebased_imports(
                SourceText(module.text), sites, path, carry
            )
            if (offset := module.text.find("__file__")) >= 0:
                self.warn_at("__file__ now lies in another folder", module, offset)

    def _means_module(self, path: str, dotted: str) -> bool:
        return self.modules.path_of(path, dotted) == self.target.path

    def _respelled(self, written: str) -> str:
        return name_like(self.tree, self._new_path, written, self.target.path)

    def _in_module(self, module: Module) -> None:
        path, source = module.path, SourceText(module.text)
        sites = self.modules.sites(path, nested=True)
        self.check_imports(path)
        # A name bound to the module is renamed too, unless the new name is taken there.
        adopts_name = self.modules.is_free(path, self.new) and (
            self._keeps_package or not path.endswith("__init__.py")
        )
        for site in sites:
            self.splices[path] += self._in_import(source, module, site, adopts_name)
        direct = {site.imported for site in sites if self._means_module(path, site.imported.dotted)}
        by_name = {other for other in direct if other.item == self.word}
        by_path = {other.name for other in direct if not other.origin and not other.alias}
        is_top = not by_name.isdisjoint(self.modules.imports(path))
        # A package's `__all__` may name a module of its own that it never imports.
        is_package = path == f"{posixpath.dirname(self.target.path)}/__init__.py"
        lists_it = is_package and self._keeps_package and self.word not in self.modules.binds(path)
        for mention in mentions(module, self.word):
            if isinstance(mention, NameMention):
                reference = mention.reference
                is_bound = reference.imported in by_name or (is_top and reference.is_global)
                if adopts_name and is_bound:
                    self.swap(path, mention.start)
            elif isinstance(mention, AttributeMention):
                self._in_attribute(path, mention, by_path)
            elif isinstance(mention, StringMention):
                if mention.bare_at is None or self._is_imported_by(path, mention):
                    self.in_string(module, mention)
                elif mention.is_export and ((adopts_name and is_top) or lists_it):
                    self.swap(path, mention.bare_at)
                elif self._may_look_up(module, mention):
                    self.warn_of_string(path, mention.line)

    def _may_look_up(self, module: Module, mention: StringMention) -> bool:
        """Whether the module's last name alone, in a string, could lead to it."""
        return (
            self._means_module(module.path, self.word)
            or mention.is_export
            or mention.callee in (*REFLECTION, *PATCHING)
            or bool(_LOADS_BY_NAME.search(module.text))
        )

    def _is_imported_by(self, path: str, mention: StringMention) -> bool:
        is_import = is_imported_under(self.label_of(path, mention))
        return is_import and self._means_module(path, self.word)

    def _in_import(
        self, source: SourceText, module: Module, site: ImportSite, adopts_name: bool
    ) -> Iterator[Splice]:
        path, imported = module.path, site.imported
        if self._means_module(path, imported.origin):
            new = self._from_new_module(path, imported.origin, imported.relative)
            yield from with_origin(source, site, new.origin_in(path))
        elif self._means_module(path, imported.dotted):
            keeps = imported.item == self.word and not adopts_name and self.new != self.word
            new = self._from_new_module(path, imported.dotted, imported.relative)
            if not imported.origin and (imported.alias or "." in imported.name):
                wanted = imported._replace(name=new.origin)
                yield from self._on_change_of_package(source, module, site, wanted)
            else:
                wanted = imported._replace(
                    origin=new.origin.rpartition(".")[0],
                    name=self.new,
                    alias=self.word if keeps else imported.alias,
                    relative=new.relative,
                )
            yield from redirected(source, path, site, wanted)

    def _from_new_module(self, path: str, written: str, relative: bool) -> Imported:
        if relative:
            return self.modules.import_from(path, self._new_path, "", relative)
        return Imported(self._respelled(written), "")

    def _on_change_of_package(
        self, source: SourceText, module: Module, site: ImportSite, wanted: Imported
    ) -> Iterator[Splice]:
        """`import a.b` binds `a`. As `import c.b`, it must not take a name, nor lose one in use."""
        path, old, new = module.path, site.imported.bound, wanted.bound
        if old == new:
            return
        others = [other for other in self.modules.imports(path, True) if other != site.imported]
        if not self.modules.may_import_package(path, new):
            raise Refused(
                f"{path} already uses the name {new}, which `import {wanted.name}` would take. "
                f"Import {site.imported.name} there under an alias first."
            )
        rest = module.text.replace(site.imported.name, "")
        is_used = re.search(rf"(?<![\w.]){old}\.\w", rest)
        if is_used and not any(other.bound == old for other in others):
            yield Splice(source.start(site.alias), source.start(site.alias), f"{old}, ")

    def _in_attribute(self, path: str, mention: AttributeMention, by_path: set[str]) -> None:
        owner = mention.owner
        whole = owner and owner._replace(dotted=f"{owner.dotted}.{self.word}")
        if not whole or self.module_meant(path, whole) != self.target.path:
            return
        package = self.module_meant(path, owner)
        is_parent = package in (None, f"{posixpath.dirname(self.target.path)}/__init__.py")
        if self._keeps_package and is_parent:
            self.swap(path, mention.start)
        elif whole.dotted in by_path:
            self.splice(path, mention.owner_start, mention.end, self._respelled(whole.dotted))
        else:
            self.warn(f"Left `{whole.dotted}`, which needs a new import", path, mention.line)

    def _may_mean_it_in_template(self, place: Occurrence) -> bool:
        return "load " in place.lead or place.owner == self.subject.owner != ""

    def _in_prose(self, span: TextSpan) -> None:
        file, text = span.file, span.text
        for place in self.occurrences_in(span):
            dotted = f"{place.owner}.{self.word}" if place.owner else self.word
            is_module = place.owner is not None and self._means_module(file.path, dotted)
            if (
                text.startswith(".py", place.end)
                and not text[place.end + 3 : place.end + 4].isalnum()
            ):
                self.warn_at(f"Left {self.word} in a file name", file, place.start)
            elif is_module and not place.origin and self._may_be_module(span, place):
                if self.is_proven_path(span, place):
                    self.splice(file.path, place.owner_start, place.end, self._respelled(dotted))
            elif place.in_example or self._means_module(file.path, f"{place.origin}.{self.word}"):
                self.warn_at(f"Left {self.word} in code that is quoted", file, place.start)

    def _may_be_module(self, span: TextSpan, place: Occurrence) -> bool:
        """A top-level module's name alone is most often a plain word, or a doctest's variable."""
        if place.owner:
            return True
        if place.in_example:
            return place.lead.endswith("from ") or self.word in example_imports(span.text)
        return place.path_end > place.end or is_python_path(span, place, self.target)
