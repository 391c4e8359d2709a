"""Rename a function, class or constant at the top level of a module."""

import builtins
import re
from functools import cached_property

from stuart.analysis.imports import ImportSite
from stuart.analysis.names import needed_names
from stuart.edit.refactor.conventions import registering_decorators
from stuart.edit.refactor.mention_finder import mentions
from stuart.edit.refactor.mentions import AttributeMention, NameMention, StringMention
from stuart.edit.refactor.prose import example_imports
from stuart.edit.refactor.python_paths import TextSpan
from stuart.edit.refactor.refactoring import PATCHING, GlobalRefactoring
from stuart.edit.rewrite.text import SourceText
from stuart.edit.subject import editable_module
from stuart.errors import Refused
from stuart.records.model import Module

_NAMED_BY_STRING = (
    *("TypeVar", "NewType", "ParamSpec", "TypeVarTuple"),
    *("namedtuple", "NamedTuple", "TypedDict", "Enum"),
)


class GlobalRename(GlobalRefactoring):
    @cached_property
    def _is_unique(self) -> bool:
        return len(self.index.named(self.tree, self.word)) == 1

    @cached_property
    def _is_registered(self) -> bool:
        return bool(registering_decorators(editable_module(self.target), self.word))

    def _in_module(self, module: Module) -> None:
        path, source = module.path, SourceText(module.text)
        if self.holds(path):
            self._refuse_clash(path)
        self.check_imports(path)
        for site in self.modules.sites(path, nested=True):
            self._in_import(source, path, site)
        for mention in mentions(module, self.word):
            if isinstance(mention, NameMention):
                self._in_name(path, mention)
            elif isinstance(mention, StringMention):
                self._in_string(module, mention)
            elif isinstance(mention, AttributeMention):
                if self.holds(self.module_meant(path, mention.owner)):
                    self.swap(path, mention.start)
                else:
                    self.check_owner(path, mention)

    def _refuse_clash(self, path: str) -> None:
        new = self.new
        is_read = new in needed_names(self.modules.syntax(path).body)
        is_outer = new in vars(builtins) or self.index.resolve(self.tree, path, new)
        if new in self.modules.binds(path) or (is_read and is_outer):
            raise Refused(f"{path} already uses the name {new}. Choose another name.")
        by_star = self.word not in self.modules.binds(path)
        is_listed = self.word in self.modules.exports(self.target.path)
        if by_star and new.startswith("_") and not is_listed:
            raise Refused(
                f"{path} gets {self.word} by a star import, which would not bring {new}. "
                "Import it there by name first."
            )

    def _in_import(self, source: SourceText, path: str, site: ImportSite) -> None:
        imported, end = site.imported, source.end(site.alias)
        is_top = site in self.modules.sites(path)
        if self.imports_target(path, imported):
            if not (is_top or imported.alias) and self.new in needed_names(
                self.modules.syntax(path).body
            ):
                raise Refused(
                    f"At {path}:{site.node.lineno}, importing {self.new} would hide the {self.new} "
                    "that the module uses. Choose another name."
                )
            self.swap(path, source.start(site.alias))
            if imported.alias == self.word:
                self.swap(path, end - len(self.word))
        elif is_top and imported.bound == self.word and self.holds(path):
            # Another way to the same name, as in `try: import ... except ImportError:`.
            if imported.alias:
                self.swap(path, end - len(self.word))
            else:
                self.splice(path, end, end, f" as {self.new}")

    def _in_name(self, path: str, mention: NameMention) -> None:
        _, is_global, imported = mention.reference
        if (is_global and self.holds(path)) or (imported and self.imports_target(path, imported)):
            if self.new in mention.locals:
                raise Refused(
                    f"At {path}:{mention.line}, a local {self.new} would hide the renamed "
                    f"{self.word}. Choose another name."
                )
            self.swap(path, mention.start)

    def _in_string(self, module: Module, mention: StringMention) -> None:
        path, callee = module.path, mention.callee
        if mention.is_type or mention.bare_at is None:
            self.in_string(module, mention)
            return
        position = module.position_at(mention.line)
        is_own = path == self.target.path and position == self.target.position
        if (
            (mention.is_export and self.holds(path))
            or (is_own and callee in _NAMED_BY_STRING)
            or (callee in PATCHING and self.holds(self.module_meant(path, mention.first_argument)))
        ):
            self.swap(path, mention.bare_at)
        elif not mention.is_export:
            self.check_string(path, mention)

    def _in_prose(self, span: TextSpan) -> None:
        file, text, is_code = span.file, span.text, isinstance(span.file, Module)
        imports = example_imports(text)
        if self.word in imports:
            origin, _, name = imports[self.word].rpartition(".")
            sees_it = name == self.word and self.holds(self.modules.path_of(file.path, origin))
        else:
            sees_it = is_code and self.holds(file.path)
        for place in self.occurrences_in(span):
            is_bare = place.owner == "" and not (place.origin or place.current_module)
            if place.in_output:
                if sees_it:
                    self.warn_at(f"Left {self.word} in a doctest's output", file, place.start)
            elif self.holds(self.holder_at(file, place, imports)):
                if place.origin and not place.in_example:
                    self.warn_at(f"Left {self.word} in code that is quoted", file, place.start)
                elif self.is_proven_path(span, place):
                    self.swap(file.path, place.start)
            elif is_bare and (
                ((place.in_example or span.is_type) and sees_it)
                or (place.is_link and (sees_it or self._is_unique))
            ):
                self.swap(file.path, place.start)
            elif place.current_module and self._is_unique:
                self.warn_at(f"Left {self.word} under another module", file, place.start)
            elif is_bare and place.in_example and not is_code and self.word not in imports:
                self.warn_at(f"Left {self.word} in a doctest", file, place.start)
            elif is_bare and sees_it and place.path_end > place.end and not span.is_document:
                # As in SQLAlchemy's `foreign_keys="Message.sender_id"`.
                cause = f"Left {self.word} in a string that may be evaluated"
                self.warn_at(cause, file, place.start)
            elif is_code and place.owner and self._is_registered and not span.is_document:
                cause = (
                    f"Left a string that ends in .{self.word}, as a route's or a task's name may"
                )
                self.warn_at(cause, file, place.start)
            elif is_code and re.fullmatch(r"\.\w+", text[span.start : span.end]):
                self.warn_at(f"Left a built string that ends in .{self.word}", file, place.start)
