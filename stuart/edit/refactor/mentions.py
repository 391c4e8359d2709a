"""Every place where a module says one word, and what the word is bound to there.

libcst gives positions and scopes. It reads only the statements that hold the word, and never
writes: edits are made on the text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

import libcst as cst
from libcst import metadata
from libcst.helpers import get_full_name_for_node

from stuart.edit.rewrite.imports import Imported, import_sites
from stuart.edit.rewrite.text import SourceText
from stuart.errors import Refused
from stuart.records.lines import count_lines, with_line_ends
from stuart.records.lowering import is_safe_for_libcst
from stuart.records.model import Module
from stuart.records.syntax import parse

_Text = cst.SimpleString | cst.FormattedStringText
_Object = (
    cst.BaseString | cst.BaseList | cst.BaseDict | cst.BaseSet | cst.FunctionDef | cst.ClassDef
)
_GENERICS = {
    *("list", "dict", "set", "frozenset", "tuple", "type", "List", "Dict", "Set", "Tuple", "Type"),
    *("Union", "Optional", "Callable", "Mapping", "Sequence", "Iterable", "Iterator"),
}


class Level(Enum):
    MODULE = "module"
    CLASS = "class"
    LOCAL = "local"


@dataclass(frozen=True)
class Reference:
    """A dotted expression. `imported` is the import inside a function that binds its first name."""

    dotted: str
    level: Level
    imported: Imported | None = None


@dataclass(frozen=True)
class ClassAt:
    """A class statement. One inside a function has no `qualname`."""

    qualname: str | None
    bases: tuple[Reference | None, ...]


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    line: int


@dataclass(frozen=True)
class NameMention(Mention):
    """A bare name. `locals` are the names of the scopes around it, the module's aside."""

    reference: Reference
    locals: frozenset[str]
    inside: ClassAt | None


@dataclass(frozen=True)
class AttributeMention(Mention):
    """`owner.word`. `kind` made or annotates the owner; `receiver` is the class of `self`.

    `is_object` says that the owner is a literal, a function or a class, and so not a module.
    """

    owner_start: int
    owner: Reference | None
    kind: Reference | None
    receiver: ClassAt | None
    is_assigned: bool
    is_object: bool


@dataclass(frozen=True)
class StringMention(Mention):
    """A string literal. As an argument of `callee`, it may follow a first argument, `subject`.

    `callee` is the last part of a dotted name. `bare_at` is the word's offset, if it stands alone.
    """

    bare_at: int | None
    callee: str
    subject: Reference | None
    is_type: bool
    is_export: bool


@dataclass(frozen=True)
class KeywordMention(Mention):
    callee: Reference | None


def word_pattern(word: str) -> re.Pattern[str]:
    return re.compile(rf"\b{re.escape(word)}\b")


def mentions(module: Module, word: str) -> list[Mention]:
    """The mentions outside import statements, with offsets into the module's text."""
    source, pattern = SourceText(module.text), word_pattern(word)
    found: list[Mention] = []
    for position, record in enumerate(module.records):
        code = "" if record.depth else with_line_ends(module.source_of(position))
        if pattern.search(code):
            first_line = module.first_line(position)
            try:
                found += _Reader(module.path, source, first_line, word).read(code)
            except (_Unreadable, cst.ParserSyntaxError, cst.CSTValidationError, RecursionError):
                last_line = first_line + count_lines(code) - 1
                raise Refused(
                    f"{module.path} mentions {word} in lines {first_line}-{last_line}, which are "
                    "too intricate to refactor safely. Change them with patch first."
                ) from None
    return found


class _Unreadable(Exception):
    pass


class _Reader:
    def __init__(self, path: str, source: SourceText, first_line: int, word: str) -> None:
        self._path, self._source, self._first_line, self._word = path, source, first_line, word

    def read(self, code: str) -> Iterator[Mention]:
        if not is_safe_for_libcst(code):
            raise _Unreadable
        wrapper = metadata.MetadataWrapper(cst.parse_module(code), unsafe_skip_copy=True)
        self._code = wrapper.module.code_for_node
        try:
            self._ranges = wrapper.resolve(metadata.PositionProvider)
        except KeyError:
            # While a RecursionError unwinds, libcst looks up positions that it never recorded.
            raise _Unreadable from None
        self._parents = wrapper.resolve(metadata.ParentNodeProvider)
        self._scopes = wrapper.resolve(metadata.ScopeProvider)
        pattern = word_pattern(self._word)
        for node in self._parents:
            if isinstance(node, cst.Name) and node.value == self._word:
                yield from self._name(node)
            elif isinstance(node, _Text) and pattern.search(node.value):
                yield self._string(node)

    def _span(self, node: cst.Name | _Text) -> tuple[int, int, int]:
        start, end = self._start(node), self._ranges[node].end
        stop = self._source.offset(self._first_line + end.line - 1, end.column)
        if with_line_ends(self._source.text[start:stop]) != node.value:
            raise _Unreadable
        return start, stop, self._first_line + self._ranges[node].start.line - 1

    def _start(self, node: cst.CSTNode) -> int:
        start = self._ranges[node].start
        return self._source.offset(self._first_line + start.line - 1, start.column)

    def _above(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        while node in self._parents:
            node = self._parents[node]
            yield node

    def _scope(self, node: cst.CSTNode) -> metadata.Scope:
        scopes = (self._scopes.get(one) for one in (node, *self._above(node)))
        return next(scope for scope in scopes if scope is not None)

    def _name(self, node: cst.Name) -> Iterator[Mention]:
        parent = self._parents[node]
        if any(isinstance(one, cst.Import | cst.ImportFrom) for one in self._above(node)):
            return
        if isinstance(parent, cst.Attribute) and parent.attr is node:
            yield self._attribute(parent)
        elif isinstance(parent, cst.Arg) and parent.keyword is node:
            yield KeywordMention(*self._span(node), self._reference(self._callee(parent)))
        elif isinstance(parent, cst.MatchKeywordElement) and parent.key is node:
            yield KeywordMention(
                *self._span(node), self._reference(getattr(self._parents[parent], "cls", None))
            )
        elif not isinstance(parent, cst.Param) or parent.name is not node:
            scope, reference = self._scope(node), self._reference(node)
            assert reference is not None
            inside = self._class(scope.node) if isinstance(scope, metadata.ClassScope) else None
            yield NameMention(*self._span(node), reference, _local_names(scope), inside)

    def _callee(self, argument: cst.CSTNode) -> cst.CSTNode | None:
        call = self._parents.get(argument)
        return call.func if isinstance(call, cst.Call) else None

    def _attribute(self, node: cst.Attribute) -> AttributeMention:
        owner, parent = node.value, self._parents[node]
        made = owner.func if isinstance(owner, cst.Call) else None
        receiver, kind = None, self._reference(made)
        is_object = isinstance(owner, _Object)
        if isinstance(made, cst.Name) and made.value == "super":
            classes = (one for one in self._above(node) if isinstance(one, cst.ClassDef))
            receiver, kind = next(map(self._class, classes), None), None
        elif isinstance(owner, cst.Name):
            bindings = [getattr(one, "node", None) for one in self._bindings(owner)]
            kinds = {self._kind_of(binding) for binding in bindings if binding}
            kind = kinds.pop() if len(kinds) == 1 else None
            receiver = self._receiver(bindings[0]) if len(bindings) == 1 else None
            values = [self._value_of(binding) or binding for binding in bindings]
            is_object = bool(values) and all(isinstance(one, _Object) for one in values)
        is_assigned = isinstance(parent, cst.AssignTarget | cst.Del) or (
            isinstance(parent, cst.AugAssign | cst.AnnAssign) and parent.target is node
        )
        place = (*self._span(node.attr), self._start(owner))
        return AttributeMention(
            *place, self._reference(owner), kind, receiver, is_assigned, is_object
        )

    def _value_of(self, binding: cst.CSTNode | None) -> cst.CSTNode | None:
        """What a plain assignment gives to a name."""
        target = self._parents.get(binding) if binding else None
        assign = self._parents[target] if isinstance(target, cst.AssignTarget) else None
        return assign.value if isinstance(assign, cst.Assign) else None

    def _kind_of(self, binding: cst.CSTNode) -> Reference | None:
        """The class in `x: Cart` or `x = Cart()`."""
        holder = binding if isinstance(binding, cst.Param) else self._parents[binding]
        if isinstance(holder, cst.Param | cst.AnnAssign) and holder.annotation:
            return self._reference(holder.annotation.annotation)
        value = self._value_of(binding)
        return self._reference(value.func) if isinstance(value, cst.Call) else None

    def _receiver(self, binding: cst.CSTNode | None) -> ClassAt | None:
        """The class whose method has this as its first parameter."""
        if not isinstance(binding, cst.Param):
            return None
        function = self._parents[self._parents[binding]]
        if not isinstance(function, cst.FunctionDef):
            return None
        first = [*function.params.posonly_params, *function.params.params][:1]
        marks = [get_full_name_for_node(one.decorator) for one in function.decorators]
        scope = self._scope(function)
        is_first = bool(first) and first[0] is binding and "staticmethod" not in marks
        return (
            self._class(scope.node) if is_first and isinstance(scope, metadata.ClassScope) else None
        )

    def _class(self, node: cst.CSTNode) -> ClassAt:
        assert isinstance(node, cst.ClassDef)
        outer = [
            one for one in self._above(node) if isinstance(one, cst.ClassDef | cst.FunctionDef)
        ]
        qualname = ".".join(one.name.value for one in [*reversed(outer), node])
        is_local = any(isinstance(one, cst.FunctionDef) for one in outer)
        bases = (base.value for base in node.bases)
        plain = (one.value if isinstance(one, cst.Subscript) else one for one in bases)
        return ClassAt(None if is_local else qualname, tuple(map(self._reference, plain)))

    def _bindings(self, name: cst.Name) -> list[metadata.BaseAssignment]:
        scope = self._scope(name)
        if isinstance(scope, metadata.ClassScope):
            # In a class, a name that is read before it is bound is the module's.
            for access in scope.accesses[name.value]:
                if access.node is name:
                    return list(access.referents)
        return list(scope[name.value])

    def _reference(self, node: cst.CSTNode | None) -> Reference | None:
        root = node
        while isinstance(root, cst.Attribute):
            root = root.value
        if node is None or not isinstance(root, cst.Name):
            return None
        dotted = get_full_name_for_node(node) or ""
        for binding in self._bindings(root):
            if isinstance(binding.scope, metadata.GlobalScope | metadata.BuiltinScope):
                continue
            imported = None
            if isinstance(binding, metadata.ImportAssignment):
                sites = import_sites(self._path, parse(self._code(binding.node).rstrip("; ")).body)
                imported = next((s.imported for s in sites if s.imported.bound == root.value), None)
            is_member = isinstance(binding.scope, metadata.ClassScope)
            return Reference(dotted, Level.CLASS if is_member else Level.LOCAL, imported)
        return Reference(dotted, Level.MODULE, self._package_import(root))

    def _package_import(self, root: cst.Name) -> Imported | None:
        """libcst files a local `import a.b` under `a.b`, and not always under `a`."""
        scope = self._scope(root)
        is_local = any(name.startswith(f"{root.value}.") for name in _local_names(scope))
        return Imported("", root.value) if is_local else None

    def _string(self, node: _Text) -> StringMention:
        above = list(self._above(node))
        callee, subject, is_type = "", None, False
        if isinstance(above[0], cst.Arg) and isinstance(above[1], cst.Call):
            callee = _last_name(above[1].func)
            first = above[1].args[0]
            subject = None if first is above[0] else self._reference(first.value)
            is_bound = above[0].keyword is not None and above[0].keyword.value == "bound"
            is_type = is_bound or (first is above[0] and callee == "cast")
        generics = [_last_name(one.value) for one in above if isinstance(one, cst.Subscript)]
        is_type |= any(isinstance(one, cst.Annotation) for one in above)
        is_type |= bool(generics) and generics[0] in _GENERICS
        statement = next((one for one in above if isinstance(one, cst.BaseSmallStatement)), None)
        is_export = statement is not None and self._code(statement).startswith("__all__")
        is_type &= "Literal" not in generics and isinstance(node, cst.SimpleString)
        span = self._span(node)
        is_bare = node.value.lstrip("rRuU").strip("\"'") == self._word or node.value == self._word
        bare_at = span[0] + node.value.rindex(self._word) if is_bare else None
        return StringMention(*span, bare_at, callee, subject, is_type, is_export)


def _last_name(node: cst.CSTNode) -> str:
    return (get_full_name_for_node(node) or "").rpartition(".")[2]


def _local_names(scope: metadata.Scope) -> frozenset[str]:
    names = set()
    while not isinstance(scope, metadata.GlobalScope | metadata.BuiltinScope):
        names |= {assignment.name for assignment in scope.assignments}
        scope = scope.parent
        while isinstance(scope, metadata.ClassScope):
            scope = scope.parent
    return frozenset(names)
