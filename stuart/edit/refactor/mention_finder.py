"""Find each place where a module's code has a given word, and what the word means there."""

import ast
import re
import sys
from collections.abc import Iterator
from typing import Any

from stuart.analysis.imports import read_import
from stuart.analysis.names import annotation_of, dotted_text, is_docstring, item_type, unsubscripted
from stuart.analysis.scopes import Binding, Definition, Function, Scope, analyse, copied_object
from stuart.edit.refactor.fixtures import takes_fixture
from stuart.edit.refactor.labels import label_of
from stuart.edit.refactor.mentions import (
    AttributeMention,
    ClassStatement,
    KeywordMention,
    Mention,
    NameMention,
    Reference,
    StringMention,
    word_pattern,
)
from stuart.edit.rewrite.text import SourceText
from stuart.errors import Refused
from stuart.records.kinds import GENERICS, last_name
from stuart.records.lines import count_lines, with_line_ends
from stuart.records.model import Module
from stuart.records.syntax import parse

_Literal = ast.JoinedStr | ast.List | ast.ListComp | ast.Dict | ast.DictComp | ast.Set | ast.SetComp
# The quotes of an f-string, and its fields once their expressions are overwritten with NUL.
_NOT_TEXT = re.compile(
    r"""(\A\w*(?:"{3}|'{3}|.)|(?:"{3}|'{3}|.)\Z|\{[\s(]*\0[^{}]*(?:\{[^{}]*\}[^{}]*)*\})"""
)


def mentions(module: Module, word: str) -> list[Mention]:
    """The mentions outside import statements, in order, with offsets into the module's text."""
    source, pattern = SourceText(module.text), word_pattern(word)
    found: list[Mention] = []
    for position, record in enumerate(module.records):
        code = "" if record.depth else with_line_ends(module.source_of(position))
        if pattern.search(code):
            first_line = module.first_line(position)
            try:
                tree = ast.increment_lineno(_parse_with_columns(code), first_line - 1)
                found += _MentionFinder(module.path, source, tree, word).find()
            except SyntaxError:
                last_line = first_line + count_lines(code) - 1
                raise Refused(
                    f"{module.path} mentions {word} in lines {first_line}-{last_line}, which are "
                    "too intricate to refactor safely. Change them with patch first."
                ) from None
    return sorted(found, key=lambda mention: mention.start)


def _parse_with_columns(code: str) -> ast.Module:
    # Python 3.11 misplaces the fields of an f-string in triple quotes.
    if sys.version_info < (3, 12) and re.search(r"""(?i)\b(r?f|fr)("{3}|'{3})""", code):
        from stuart.records.newer_syntax import parse_with_libcst

        return parse_with_libcst(code)
    return parse(code)


class _MentionFinder:
    """Finds a word in one top-level statement."""

    def __init__(self, path: str, source: SourceText, tree: ast.Module, word: str) -> None:
        self._path, self._source, self._word = path, source, word
        self._pattern = word_pattern(word)
        nodes = ast.walk(tree)
        self._parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        regions = analyse(tree.body)[1]
        self._scopes = {node: region.scope for region in regions for _, node in region.uses}
        for scope in {region.scope for region in regions}:
            for bindings in scope.bindings.values():
                self._scopes.update((binding.node, scope) for binding in bindings)

    def find(self) -> Iterator[Mention]:
        word, source = self._word, self._source
        for node, parent in self._parents.items():
            match node:
                case ast.Attribute(attr=name) if name == word:
                    is_assigned = not isinstance(node.ctx, ast.Load)
                    yield self._attribute(node.value, self._places(node)[-1], is_assigned)
                case ast.keyword(arg=name) if name == word:
                    yield self._keyword(parent, self._places(node)[0])
                case ast.MatchClass(kwd_attrs=names) if word in names:
                    end = source.start(node.kwd_patterns[names.index(word)])
                    place = [place for place in self._places(node) if place[0] < end][-1]
                    yield KeywordMention(*place, None, self._reference(node.cls))
                case ast.ExceptHandler(name=name, type=ast.expr() as caught) if name == word:
                    start = source.end(caught)
                    yield self._name(
                        node, next(span for span in self._places(node) if span[0] > start)
                    )
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    if node.name == word:
                        yield self._name(node, self._places(node)[0])
                case ast.Global(names=names) | ast.Nonlocal(names=names) if word in names:
                    yield self._name(node, self._places(node)[0])
                case ast.Name(name) | ast.MatchStar(name) | ast.MatchAs(name=name) if name == word:
                    yield self._name(node, self._places(node)[-1])
                case ast.MatchMapping(rest=name) if name == word:
                    yield self._name(node, self._places(node)[-1])
                case ast.Constant(str() | bytes()) | ast.JoinedStr():
                    is_format = getattr(parent, "format_spec", None) is node
                    if not (is_format or isinstance(parent, ast.JoinedStr)):
                        yield from self._strings(node)

    def _place(self, start: int, end: int) -> tuple[int, int, int]:
        return start, end, self._source.line_at(start)

    def _places(self, node: Any) -> list[tuple[int, int, int]]:
        """The start, end and line of each occurrence of the word in a node's text."""
        source = self._source
        matches = self._pattern.finditer(source.text, source.start(node), source.end(node))
        if places := [self._place(*match.span()) for match in matches]:
            return places
        raise SyntaxError("the name is written in characters that Python only reads as the word")

    def _ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            node = self._parents[node]
            yield node

    def _binder(self, node: ast.AST, name: str) -> Scope:
        is_read = isinstance(getattr(node, "ctx", None), ast.Load)
        return self._scopes[node].binder(name, node if is_read else None)

    def _reference(self, node: ast.AST | None) -> Reference | None:
        dotted = dotted_text(node)
        while isinstance(node, ast.Attribute):
            node = node.value
        return self._resolved(node, dotted) if node and dotted else None

    def _resolved(self, node: ast.AST, dotted: str) -> Reference:
        name = dotted.partition(".")[0]
        binder = self._binder(node, name)
        if binder.parent is None:
            return Reference(dotted)
        imports = (
            read_import(binding.source, binding.node, self._path)
            for binding in binder.bindings[name]
            if isinstance(binding.node, ast.alias)
        )
        return Reference(dotted, False, next(imports, None))

    def _name(self, node: ast.AST, place: tuple[int, int, int]) -> NameMention:
        binder = self._binder(node, self._word)
        member_of = self._class(binder.node) if binder.is_class else None
        return NameMention(*place, member_of, self._resolved(node, self._word), self._locals(node))

    def _locals(self, name: ast.AST | None) -> frozenset[str]:
        scopes = (self._scopes[name], *self._scopes[name].outer)[:-1] if name else ()
        return frozenset(local for scope in scopes for local in scope.bindings)

    def _keyword(self, call: ast.AST, place: tuple[int, int, int]) -> KeywordMention:
        function = getattr(call, "func", None)
        # `cls(word=1)` sets a field of the class around it.
        copied = function if dotted_text(function) == "cls" else copied_object(call)
        field = self._attribute(copied, place, is_assigned=True) if copied else None
        return KeywordMention(*place, None, self._reference(function), field)

    def _attribute(
        self, owner: ast.expr, place: tuple[int, int, int], is_assigned: bool
    ) -> AttributeMention:
        owner_type = self._reference(owner.func) if isinstance(owner, ast.Call) else None
        values: list[ast.AST] = [owner]
        access: Any = self._parents[owner]
        member_of, fixture, item_of = None, "", None
        if owner_type and owner_type.dotted == "super":
            owner_type, member_of = None, self._class_around(owner)
        elif isinstance(owner, ast.Name):
            binder = self._binder(owner, owner.id)
            found = binder.bindings.get(owner.id, ())
            bindings = [binding for binding in found if not binding.is_deletion]
            values = [binding.value or binding.node for binding in bindings] or values
            types = set(map(self._type_of, bindings))
            owner_type = types.pop() if len(types) == 1 else None
            if len(bindings) == 1 and binder.is_self(bindings[0]):
                member_of = self._class_around(binder.node)
            elif len(bindings) == 1 and isinstance(bindings[0].node, ast.arg):
                fixture = owner.id if takes_fixture(binder.node, owner.id) else ""
            elif len(bindings) == 1 and not owner_type:
                owner_type, item_of = self._looped_over(bindings[0].node)
        return AttributeMention(
            *place,
            member_of,
            owner_start=self._source.start(access),
            owner=self._reference(owner),
            owner_type=owner_type,
            is_assigned=is_assigned,
            is_object=all(map(_is_object, values)),
            fixture=fixture,
            item_of=item_of,
            locals=self._locals(next(filter(self._scopes.__contains__, ast.walk(owner)), None)),
        )

    def _looped_over(self, target: ast.AST) -> tuple[Reference | None, Reference | None]:
        """For a loop's variable: the annotated class of the items, and the call that gave them."""
        loop = self._parents.get(target)
        items = loop.iter if isinstance(loop, ast.For | ast.comprehension) else None
        annotation = None
        if isinstance(items, ast.Name):
            found = self._binder(items, items.id).bindings.get(items.id, ())
            annotation, items = (
                (found[0].annotation, found[0].value) if len(found) == 1 else (None, None)
            )
        return self._reference(item_type(annotation)), self._reference(getattr(items, "func", None))

    def _class_around(self, node: ast.AST) -> ClassStatement | None:
        classes = (outer for outer in self._ancestors(node) if isinstance(outer, ast.ClassDef))
        return next(map(self._class, classes), None)

    def _type_of(self, binding: Binding) -> Reference | None:
        """The class in `x: Cart` or `x = Cart()`."""
        return self._reference(binding.annotation or getattr(binding.value, "func", None))

    def _class(self, node: ast.ClassDef) -> ClassStatement:
        around = [outer for outer in self._ancestors(node) if isinstance(outer, Definition)]
        qualname = ".".join(outer.name for outer in [*reversed(around), node])
        is_local = any(isinstance(outer, Function) for outer in around)
        bases = tuple(self._reference(unsubscripted(base)) for base in node.bases)
        return ClassStatement(None if is_local else qualname, bases)

    def _strings(self, node: ast.Constant | ast.JoinedStr) -> Iterator[StringMention]:
        """A plain string, or each run of text in an f-string, if it holds the word."""
        source = self._source
        start = source.start(node)
        text = source.of(node)
        if not self._pattern.search(text):
            return
        for field in getattr(node, "values", ()):
            if isinstance(field, ast.FormattedValue):
                first, last = source.start(field.value) - start, source.end(field.value) - start
                text = text[:first] + "\0" * (last - first) + text[last:]
        pieces = [text] if isinstance(node, ast.Constant) else _NOT_TEXT.split(text)
        for number, piece in enumerate(pieces):
            if number % 2 == 0 and self._pattern.search(piece):
                is_bare = self._word in (piece, piece.lstrip("rRuU").strip("\"'"))
                bare_at = start + piece.rindex(self._word) if is_bare else None
                yield self._string(node, start, start + len(piece), bare_at)
            start += len(piece)

    def _string(self, node: ast.expr, start: int, end: int, bare_at: int | None) -> StringMention:
        above = list(self._ancestors(node))
        statement = next(outer for outer in above if isinstance(outer, ast.stmt))
        is_export = self._source.text.startswith("__all__", self._source.start(statement))
        place = self._place(start, end)
        prose = label_of(node, self._parents), is_docstring(above[0])
        if isinstance(node, ast.JoinedStr):
            return StringMention(*place, None, bare_at, "", None, False, is_export, *prose)
        callee, first_argument, is_type = "", None, False
        call = above[1] if isinstance(above[0], ast.keyword) else above[0]
        if isinstance(call, ast.Call):
            callee = last_name(call.func)
            first = [*call.args, *(keyword.value for keyword in call.keywords), node][0]
            first_argument = self._reference(first)
            is_bound = getattr(above[0], "arg", "") == "bound"
            is_type = is_bound or (first is node and callee == "cast")
        generics = [last_name(outer) for outer in above if isinstance(outer, ast.Subscript)]
        is_type |= any(annotation_of(self._parents[part]) is part for part in [node, *above[:-1]])
        is_type |= bool(generics) and generics[0] in GENERICS - {"Annotated"}
        is_type &= "Literal" not in generics
        return StringMention(
            *place, None, bare_at, callee, first_argument, is_type, is_export, *prose
        )


def _is_object(node: ast.AST) -> bool:
    is_string = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    return is_string or isinstance(node, Definition | _Literal)
