"""Point the uses of a moved definition at its new module."""

import re
from collections import defaultdict

from stuart.analysis.imports import Imported
from stuart.edit.refactor.global_uses import GlobalUses
from stuart.edit.refactor.mentions import AttributeMention, StringMention, mentions
from stuart.edit.refactor.prose import example_imports, spots
from stuart.edit.refactor.refactoring import PATCHING
from stuart.edit.rewrite.redirecting import redirected
from stuart.edit.rewrite.text import SourceText, Splice
from stuart.edit.subject import Subject
from stuart.errors import Refused
from stuart.index.index import Index
from stuart.records.model import File, Module
from stuart.records.tree import Tree, dotted_name


class MovedUses(GlobalUses):
    """`stays` says that the old module goes on importing the name.

    `imports` are those that modules need once the splices are made.
    """

    def __init__(self, tree: Tree, index: Index, subject: Subject, path: str, stays: bool) -> None:
        super().__init__(tree, index, subject)
        self._old, self._new, self._stays = self.target.path, path, stays
        self._dotted = dotted_name(path)
        self._patch_doubt = f"Patching {self.word} in its old module reaches only uses there"
        self.imports: dict[str, list[Imported]] = defaultdict(list)

    def run(self) -> None:
        for module in self.mentioning():
            self._in_imports(module)
            for mention in mentions(module, self.word):
                if isinstance(mention, AttributeMention):
                    self._in_attribute(module, mention)
                elif isinstance(mention, StringMention):
                    self._in_string(module, mention)
        for blob in self.texts():
            self._in_prose(blob, 0, len(blob.text or ""))

    def _in_imports(self, module: Module) -> None:
        path, source = module.path, SourceText(module.text)
        for site in self.modules.sites(path, nested=True):
            imported = site.imported
            if path == self._new and self.takes_it(path, imported):
                if imported.bound != self.word:
                    raise Refused(
                        f"{path} imports {self.word} as {imported.bound}. Use its own name there "
                        "first."
                    )
            elif self.modules.path_of(path, imported.origin) != self._old:
                continue
            elif imported.name == self.word:
                wanted = imported._replace(origin=self._dotted)
                self.splices[path] += redirected(source, path, site, wanted)
            elif (
                imported.name == "*" and not self._stays and path != self._new and self.holds(path)
            ):
                self.imports[path].append(imported._replace(origin=self._dotted, name=self.word))

    def _in_attribute(self, module: Module, mention: AttributeMention) -> None:
        path = module.path
        owner = self.module_meant(path, mention.owner)
        if owner is None:
            self.check_owner(path, mention)
        elif owner == self._old and mention.is_assigned and self._stays:
            self.doubt(self._patch_doubt, path, mention.line)
        elif owner == self._old:
            prefix = "" if path == self._new else f"{self._handle(path)}."
            self.splices[path].append(Splice(mention.owner_start, mention.start, prefix))

    def _handle(self, path: str) -> str:
        """How the module at `path` can name the new module, which is imported there if need be."""
        for site in self.modules.sites(path):
            imported = site.imported
            if imported.dotted == self._dotted and not imported.for_typing:
                return imported.alias or imported.name
        package, _, last = self._dotted.rpartition(".")
        module = self.tree.module(path)
        is_free = module and not re.search(rf"(?<![\w.]){last}\b", module.text)
        is_relative = any(site.imported.relative for site in self.modules.sites(path))
        wanted = (
            Imported(package, last, relative=is_relative) if is_free else Imported("", self._dotted)
        )
        self.imports[path].append(wanted)
        return wanted.name

    def _in_string(self, module: Module, mention: StringMention) -> None:
        path, callee = module.path, mention.callee
        if mention.bare_at is None:
            self._in_prose(module, mention.start, mention.end, callee in (*PATCHING, "patch"))
        elif callee in PATCHING and self.module_meant(path, mention.first_argument) == self._old:
            subject = mention.first_argument.dotted if mention.first_argument else ""
            start = module.text.rfind(subject, 0, mention.start)
            if self._stays or start < 0:
                self.doubt(self._patch_doubt, path, mention.line)
            else:
                self.splices[path].append(Splice(start, start + len(subject), self._handle(path)))
        elif not (mention.is_export or mention.is_type or self._stays):
            self.check_string(path, mention)

    def _in_prose(self, file: File, start: int, end: int, is_patch: bool = False) -> None:
        text = file.text or ""
        imports = example_imports(text[start:end])
        for spot in spots(text, self.word, start, end):
            if self.holder_at(file, spot, imports) != self._old:
                continue
            is_full = self.modules.path_of(file.path, spot.owner or "") == self._old
            alone = re.compile(rf"from\s+({spot.origin})\s+import\s+$").search(
                text, start, spot.start
            )
            if self._stays:
                if is_patch:
                    self.doubt_at(self._patch_doubt, file, spot.start)
            elif is_full and not spot.in_example:
                self.splices[file.path].append(
                    Splice(spot.owner_start, spot.start - 1, self._dotted)
                )
            elif spot.origin and alone and text[spot.end : spot.end + 1] != ",":
                self.splices[file.path].append(Splice(*alone.span(1), self._dotted))
            else:
                self.doubt_at(f"Left {self.word} under its old module", file, spot.start)
