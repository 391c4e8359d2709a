"""Point the uses of a moved definition at its new module."""

import re
from collections import defaultdict

from stuart.analysis.imports import Imported
from stuart.analysis.locating import import_name, name_like
from stuart.analysis.names import needed_names
from stuart.edit.refactor.mention_finder import mentions
from stuart.edit.refactor.mentions import AttributeMention, StringMention
from stuart.edit.refactor.move_definition import DefinitionMove
from stuart.edit.refactor.prose import Occurrence, example_imports
from stuart.edit.refactor.python_paths import TextSpan
from stuart.edit.refactor.refactoring import PATCHING, GlobalRefactoring
from stuart.edit.rewrite.imports import redirected
from stuart.edit.rewrite.text import SourceText
from stuart.edit.subject import Subject
from stuart.errors import Refused
from stuart.index.index import Index
from stuart.records.model import Module
from stuart.records.tree import Tree


class MovedUses(GlobalRefactoring):
    """`imports` collects, by path, the imports to add once the splices are made."""

    def __init__(self, tree: Tree, index: Index, subject: Subject, move: DefinitionMove) -> None:
        super().__init__(tree, index, subject, import_name(tree, move.new))
        self._old_path, self._new_path, self._imports_back = move.old, move.new, move.imports_back
        self._patch_warning = f"Patching {self.word} in its old module reaches only uses there"
        self.imports: dict[str, list[Imported]] = defaultdict(list)

    def run(self) -> None:
        super().run()
        if not self._imports_back:
            self._keep_star_exports()

    def _keep_star_exports(self) -> None:
        """A module may pass the name on by a star import, without ever spelling it."""
        importers = (
            self.tree.find(use.name) for use in self.index.used_by(self.tree, self._old_path)
        )
        for path in sorted({found.path for found in importers if found} - {self._new_path}):
            is_package = path.endswith("__init__.py")
            for imported in self.modules.imports(path):
                if imported.name == "*" and self._is_from_old(path, imported) and self.holds(path):
                    wanted = self._anew(path, imported._replace(name=self.word))
                    if is_package or self.word in needed_names(self.modules.syntax(path).body):
                        self.imports[path].append(wanted)
                    elif self.word in self.modules.exports(path) or self.index.used_by(
                        self.tree, path
                    ):
                        # `x as x` marks a re-export, which is not dropped as unused.
                        self.imports[path].append(wanted._replace(alias=self.word))

    def _in_module(self, module: Module) -> None:
        self._in_imports(module)
        self.check_imports(module.path)
        for mention in mentions(module, self.word):
            if isinstance(mention, AttributeMention):
                self._in_attribute(module.path, mention)
            elif isinstance(mention, StringMention):
                self._in_string(module, mention)

    def _in_imports(self, module: Module) -> None:
        path, source = module.path, SourceText(module.text)
        for site in self.modules.sites(path, nested=True):
            imported = site.imported
            if path == self._new_path and self.imports_target(path, imported):
                if imported.bound != self.word:
                    raise Refused(
                        f"{path} imports {self.word} as {imported.bound}. Use its own name there "
                        "first."
                    )
            elif imported.name == self.word and self._is_from_old(path, imported):
                self.splices[path] += redirected(source, path, site, self._anew(path, imported))

    def _is_from_old(self, path: str, imported: Imported) -> bool:
        return self.modules.path_of(path, imported.origin) == self._old_path

    def _anew(self, path: str, imported: Imported) -> Imported:
        """An import from the old module, as one from the new."""
        new = self.modules.import_from(path, self._new_path, imported.name, imported.relative)
        return imported._replace(origin=new.origin, relative=new.relative)

    def _in_attribute(self, path: str, mention: AttributeMention) -> None:
        owner = self.module_meant(path, mention.owner)
        if owner is None:
            self.check_owner(path, mention)
        elif owner == self._old_path and mention.is_assigned and self._imports_back:
            self.warn(self._patch_warning, path, mention.line)
        elif owner == self._old_path:
            if path == self._new_path and self.word in mention.locals:
                raise Refused(
                    f"At {path}:{mention.line}, a local {self.word} would hide the moved one. "
                    "Rename either first."
                )
            prefix = "" if path == self._new_path else f"{self._module_name(path)}."
            self.splice(path, mention.owner_start, mention.start, prefix)

    def _module_name(self, path: str) -> str:
        """A name for the new module in the file at `path`. It is imported there if need be."""
        modules = self.modules
        for imported in modules.imports(path):
            is_usable = not imported.for_typing and imported.bound not in modules.inner_names(path)
            if is_usable and modules.path_of(path, imported.dotted) == self._new_path:
                return imported.alias or imported.name
        relative = modules.imports_relatively(path)
        wanted = modules.import_of(path, self._new_path, relative)
        self.imports[path].append(wanted)
        return wanted.alias or wanted.name

    def _in_string(self, module: Module, mention: StringMention) -> None:
        path, callee, patched = module.path, mention.callee, mention.first_argument
        if mention.bare_at is None:
            self.in_string(module, mention)
        elif callee in PATCHING and self.module_meant(path, patched) == self._old_path:
            subject = patched.dotted if patched else ""
            start = module.text.rfind(subject, 0, mention.start)
            if self._imports_back or start < 0 or path == self._new_path:
                self.warn(self._patch_warning, path, mention.line)
            else:
                self.splice(path, start, start + len(subject), self._module_name(path))
        elif not (mention.is_export or mention.is_type or self._imports_back):
            self.check_string(path, mention)

    def _may_mean_it_in_template(self, place: Occurrence) -> bool:
        return False

    def _in_prose(self, span: TextSpan) -> None:
        file, text, start = span.file, span.text, span.start
        imports = example_imports(text[start : span.end])
        is_patch = re.search(r"(patch|(set|del)attr)\(\)$", span.label or "")
        for place in self.occurrences_in(span):
            if self.holder_at(file, place, imports) != self._old_path:
                continue
            is_full = self.modules.path_of(file.path, place.owner or "") == self._old_path
            alone = re.compile(rf"from\s+({place.origin})\s+import\s+$").search(
                text, start, place.start
            )
            new = name_like(
                self.tree, self._new_path, place.origin or place.owner or "", self._old_path
            )
            if self._imports_back:
                if is_patch:
                    self.warn_at(self._patch_warning, file, place.start)
            elif is_full and not place.in_example:
                if self.is_proven_path(span, place):
                    self.splice(file.path, place.owner_start, place.start - 1, new)
            elif place.origin and alone and text[place.end : place.end + 1] != ",":
                self.splice(file.path, alone.start(1), alone.end(1), new)
            else:
                self.warn_at(f"Left {self.word} under its old module", file, place.start)
