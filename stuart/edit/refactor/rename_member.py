"""Rename a method or a class attribute, along with what it overrides and what overrides it."""

import ast
import re

from stuart.analysis.names import bound_names, dotted_text, item_type, unsubscripted
from stuart.edit.refactor.fixtures import fixture_class
from stuart.edit.refactor.mention_finder import mentions
from stuart.edit.refactor.mentions import (
    AttributeMention,
    ClassStatement,
    KeywordMention,
    Mention,
    NameMention,
    Reference,
    StringMention,
)
from stuart.edit.refactor.prose import Occurrence, example_class, example_imports
from stuart.edit.refactor.python_paths import TextSpan
from stuart.edit.refactor.refactoring import PATCHING, Refactoring
from stuart.edit.rewrite.body import node_at
from stuart.edit.subject import Subject, definitions_of, editable_module
from stuart.errors import Refused
from stuart.index.index import Index
from stuart.records.kinds import last_name
from stuart.records.model import Kind, Module
from stuart.records.tree import Target, Tree

_LOOKUP = re.compile(r"attr(getter)?\(|methodcaller|patch|spy|vars\(|dir\(|__(dict|name|slots)__")
_MEMBER_LINK = re.compile(r":(meth|attr):`[~.!]*$|auto(method|attribute|property):: *$|:members:")
_EMPTY_BASES = {"object", "ABC", "Generic", "Protocol", "Enum", "NamedTuple"}


class MemberRename(Refactoring):
    """`family` is the classes, related by inheritance, whose member of this name is renamed."""

    def __init__(self, tree: Tree, index: Index, subject: Subject, new: str) -> None:
        super().__init__(tree, index, subject, new)
        self._lineages: dict[str, set[str]] = {}
        self._mentions = {module.path: mentions(module, self.word) for module in self.mentioning()}
        self.family = {tree.name_of(subject.target.path, subject.owner)}
        self._gather_family()
        for name in sorted(self.family):
            self._check_class(name)

    def mentioning(self) -> list[Module]:
        """Those that name the class come first, so that its likeliest uses head each warning."""
        owner = self.subject.owner.rpartition(".")[2]
        return sorted(super().mentioning(), key=lambda module: owner not in module.text)

    def _in_module(self, module: Module) -> None:
        for mention in self._mentions[module.path]:
            self._in_mention(module, mention)

    def _class_node(self, found: Target | None) -> ast.ClassDef | None:
        if not (found and found.position and isinstance(found.file, Module)):
            return None
        node = node_at(found.file, found.position, self.modules.syntax(found.path))
        return node if isinstance(node, ast.ClassDef) else None

    def _base(self, path: str, node: ast.expr) -> Target | None:
        dotted = dotted_text(unsubscripted(node))
        found = self.meaning(path, Reference(dotted)) if dotted else None
        return found if self._class_node(found) else None

    def _lineage(self, name: str) -> set[str]:
        """A class and its bases in the project; empty for what is not a class."""
        if name not in self._lineages:
            found = self.tree.find(name)
            node = self._class_node(found)
            lineage = self._lineages[name] = {name} if node else set()
            for base in node.bases if node else ():
                if found and (parent := self._base(found.path, base)):
                    lineage |= self._lineage(parent.name)
        return self._lineages[name]

    def _lineage_at(self, path: str, statement: ClassStatement) -> set[str]:
        bases = filter(None, (self.meaning(path, base) for base in statement.bases))
        own = [self.tree.name_of(path, statement.qualname)] if statement.qualname else []
        return set().union(*map(self._lineage, [*own, *(base.name for base in bases)]))

    def _members(self, name: str) -> set[str]:
        node = self._class_node(self.tree.find(name))
        return bound_names(node.body) if node else set()

    def _defines_word(self, name: str) -> bool:
        return self.word in self._members(name)

    def _gather_family(self) -> None:
        by_path = self._mentions
        classes = {(path, mention.member_of) for path in by_path for mention in by_path[path]}
        lineages = (self._lineage_at(path, statement) for path, statement in classes if statement)
        groups = [set(filter(self._defines_word, lineage)) for lineage in lineages]
        family = self.family
        while True:
            # A subclass joins its bases' members, as a mixin's, without naming them.
            heirs = (self._lineage(heir) for heir in self._heirs(family))
            joined = [set(filter(self._defines_word, lineage)) for lineage in heirs]
            joining = [group for group in groups + joined if group & family and group - family]
            if not joining:
                return
            family.update(*joining)

    def _heirs(self, classes: set[str]) -> set[str]:
        found: set[str] = set()
        pending = list(classes)
        while pending:
            name = pending.pop()
            users = {use.name for use in self.index.used_by(self.tree, name)} - found
            heirs = [user for user in users if name in self._lineage(user)]
            found.update(heirs)
            pending += heirs
        return found

    def run(self) -> None:
        super().run()
        self._warn_of_stand_ins()
        relatives = (self.tree.find(name) for own in self.family for name in self._lineage(own))
        self.list_built_names({found.path for found in relatives if found})

    def _warn_of_stand_ins(self) -> None:
        """Warn of a namesake in a class that wraps this one, or may fit its protocol."""
        nodes = (self._class_node(self.tree.find(name)) for name in self.family)
        is_protocol = any("Protocol" in map(last_name, node.bases) for node in nodes if node)
        for name in self.index.named(self.tree, self.word):
            owner, found = name.rpartition(".")[0], self.tree.find(name)
            if found and found.record and found.record.depth and owner not in self.family:
                forwards = any(
                    "__getattr__" in self._members(base) for base in self._lineage(owner)
                )
                used = {use.name for use in self.index.uses(self.tree, name) if not use.likely}
                wraps = any(f"{own}.{self.word}" in used for own in self.family)
                if is_protocol or forwards or wraps:
                    cause = f"Left another class's {self.word}, which may stand in for it"
                    self.warn(cause, found.path, found.line)

    def _check_class(self, name: str) -> None:
        for relative in sorted(self._lineage(name)):
            found = self.tree.find(relative)
            node = self._class_node(found)
            assert found and node
            attributes = (part for part in ast.walk(node) if isinstance(part, ast.Attribute))
            fields = {part.attr for part in attributes if isinstance(part.ctx, ast.Store)}
            if self.new in fields | bound_names(node.body):
                raise Refused(f"{relative} already has {self.new}. Choose another name.")
            for base in node.bases:
                if last_name(base) not in _EMPTY_BASES and not self._base(found.path, base):
                    cause = f"A base class from outside the project may also have {self.word}"
                    self.warn(cause, found.path, node.lineno)

    def _has_member(self, found: Target | None) -> bool | None:
        """Whether a class has the renamed member; None if that is not known."""
        if found and found.kind is Kind.MODULE:
            return False
        return self._in_lineage(self._lineage(found.name)) if found else None

    def _in_lineage(self, lineage: set[str]) -> bool | None:
        if lineage & self.family:
            return True
        return False if any(map(self._defines_word, lineage)) else None

    def _in_mention(self, module: Module, mention: Mention) -> None:
        path = module.path
        if isinstance(mention, NameMention):
            if mention.member_of and self._lineage_at(path, mention.member_of) & self.family:
                self.swap(path, mention.start)
        elif isinstance(mention, KeywordMention):
            if self.target.kind is Kind.SCHEMA:
                self._in_keyword(module, mention)
        elif isinstance(mention, AttributeMention):
            verdict = self._owner_has_member(module, mention)
            if verdict:
                self.swap(path, mention.start)
            elif verdict is None:
                self.warn_of_attribute(path, mention.line)
        elif isinstance(mention, StringMention):
            is_patch = mention.callee in PATCHING
            if mention.bare_at is None:
                self.in_string(module, mention)
            elif is_patch and self._has_member(self.meaning(path, mention.first_argument)):
                self.swap(path, mention.bare_at)
            elif self._may_look_up(module):
                self.warn_of_string(path, mention.line)

    def _in_keyword(self, module: Module, mention: KeywordMention) -> None:
        path = module.path
        if callee := self.meaning(path, mention.callee):
            sets_it: bool | None = bool(self._has_member(callee)) and not self._has_own_init(callee)
        else:
            sets_it = self._owner_has_member(module, mention.field) if mention.field else None
        if sets_it:
            self.swap(path, mention.start)
        elif sets_it is None:
            self.warn(f"Left the keyword {self.word}, which may set it", path, mention.line)

    def _may_look_up(self, module: Module) -> bool:
        """Whether a module reads members by name, or names a class that has this one."""
        classes = (re.split("[:.]", name)[-1] for name in self.family)
        return (
            self.target.kind is Kind.SCHEMA
            or bool(_LOOKUP.search(module.text))
            or any(name in module.text for name in classes)
        )

    def _has_own_init(self, found: Target | None) -> bool:
        lineage = self._lineage(found.name) if found else set()
        return any("__init__" in self._members(name) for name in lineage)

    def _owner_has_member(self, module: Module, mention: AttributeMention) -> bool | None:
        path = module.path
        if mention.member_of:
            lineage = self._lineage_at(path, mention.member_of)
            is_ancestor = any(lineage & self._lineage(name) for name in self.family)
            verdict = self._in_lineage(lineage)
            return False if verdict is None and not is_ancestor else verdict
        for reference in (mention.owner, mention.owner_type):
            if (verdict := self._has_member(self.meaning(path, reference))) is not None:
                return verdict
        if (maker := self.meaning(path, mention.item_of)) and (item := self._item_made_by(maker)):
            return self._has_member(item)
        if mention.fixture and (made := fixture_class(self.modules, path, mention.fixture)):
            holder, dotted = made
            return self._has_member(self.meaning(holder, Reference(dotted)))
        if self.is_foreign(path, mention.owner):
            return False
        # The index knows more types, but only record by record.
        record = module.record_at(mention.line).name
        owners = self.index.attribute_owners(self.tree, path, record, self.word)
        if not owners or mention.is_object:
            return None
        return True if owners <= self.family else None if owners & self.family else False

    def _item_made_by(self, function: Target) -> Target | None:
        """The class in the return annotation of a function that gives a collection."""
        nodes = (
            definitions_of(editable_module(function), function.record.name)
            if function.record
            else {}
        )
        items = {dotted_text(item_type(getattr(node, "returns", None))) for node in nodes.values()}
        return self.meaning(function.path, Reference(items.pop())) if len(items) == 1 else None

    def _may_mean_it_in_template(self, place: Occurrence) -> bool:
        return place.owner != ""

    def _in_prose(self, span: TextSpan) -> None:
        file, imports = span.file, example_imports(span.text)
        for place in self.occurrences_in(span):
            made = place.owner and place.in_example and example_class(span.text, place)
            dotted = made or place.owner
            owner = self.spelled(file, dotted, imports) if dotted else None
            verdict = self._has_member(owner)
            if verdict and self.is_proven_path(span, place):
                self.swap(file.path, place.start)
            elif verdict is None and place.in_example and place.owner != "":
                self.warn_at(f"Left `.{self.word}` in a doctest", file, place.start)
            elif verdict is None and place.owner and _is_call_in_a_page(span, place):
                self.warn_at(f"Left `.{self.word}` in a page", file, place.start)
            elif place.owner == "" and _MEMBER_LINK.search(place.lead):
                self.warn_at(f"Left a link to {self.word}, which may mean it", file, place.start)


def _is_call_in_a_page(span: TextSpan, place: Occurrence) -> bool:
    return span.is_document and not span.is_docstring and span.text.startswith("(", place.end)
