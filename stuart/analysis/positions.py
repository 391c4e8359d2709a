"""Parse with exact columns the code that the running Python cannot, with the help of libcst.

Newer syntax is overwritten with older syntax of the same length. `ast` parses the result, and what
was overwritten is then put back into the tree.
"""

import ast
import re
from itertools import accumulate
from typing import Any

import libcst as cst
from libcst import metadata

from stuart.records.lowering import is_safe_for_libcst
from stuart.records.syntax import parse

_Interpolated = cst.FormattedString | cst.TemplatedString
_Field = cst.FormattedStringExpression | cst.TemplatedStringExpression


class TypeParameter(ast.AST):
    _fields = ("name", "expressions")


def parse_exactly(code: str) -> ast.Module:
    """The tree of code with plain line ends. Every failure is a SyntaxError."""
    try:
        if is_safe_for_libcst(code):
            return _ExactParser(code).tree()
    # While a RecursionError unwinds, libcst looks up positions that it never recorded.
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError, KeyError):
        pass
    raise SyntaxError("libcst cannot read the code")


class _ExactParser(ast.NodeTransformer):
    """Works on bytes, because `ast` counts columns in them."""

    def __init__(self, code: str) -> None:
        self._lines, self._code = code.split("\n"), code.encode()
        self._starts = [0, *accumulate(len(line.encode()) + 1 for line in self._lines)]
        self._older = bytearray(self._code)
        self._parameters: dict[int, list[cst.TypeParam]] = {}
        wrapper = metadata.MetadataWrapper(cst.parse_module(code), unsafe_skip_copy=True)
        self._ranges = wrapper.resolve(metadata.PositionProvider)

    def tree(self) -> ast.Module:
        # Reversed, outer nodes come first, so that inner ones can write over what those leave.
        for node in reversed(list(self._ranges)):
            start, end = self._span(node)
            is_joined = isinstance(node, cst.ConcatenatedString) and node.evaluated_value is None
            if is_joined or isinstance(node, _Interpolated):
                # `f"a{x}b"` becomes the set `{0 ,x  }`, unless it is a part of a longer string.
                if self._older[start] == self._code[start]:
                    self._older[start:end] = b"{0%b}" % _blanked(self._code[start + 2 : end - 1])
            elif isinstance(node, _Field):
                first, last = self._span(node.expression)
                self._older[start], self._older[first:last] = ord(","), self._code[first:last]
            elif isinstance(node, cst.FunctionDef | cst.ClassDef | cst.TypeAlias):
                self._parameters[start] = list(getattr(node.type_parameters, "params", ()))
                if isinstance(node, cst.TypeAlias):
                    self._older[start : start + 4] = b"[] ="
        older = self._older.copy()
        for node in self._ranges:
            if isinstance(node, cst.TypeParameters):
                start, end = self._span(node)
                older[start:end] = _blanked(older[start:end]).replace(b" \n", b"\\\n")
        return ast.Module([self.visit(node) for node in parse(older.decode()).body], [])

    def visit(self, node: Any) -> Any:
        self.generic_visit(node)
        start = self._starts[node.lineno - 1] + node.col_offset if hasattr(node, "lineno") else -1
        if isinstance(node, ast.Set) and self._code[start] != ord("{"):
            fields: list[ast.expr] = [ast.FormattedValue(value, -1) for value in node.elts[1:]]
            return ast.copy_location(ast.JoinedStr(fields), node)
        if isinstance(node, ast.stmt) and start in self._parameters:
            parameters = list(map(self._parameter, self._parameters[start]))
            vars(node).update(type_params=parameters, _fields=(*node._fields, "type_params"))
        return node

    def _parameter(self, node: cst.TypeParam) -> TypeParameter:
        parameter, expressions = TypeParameter(), []
        for part in filter(None, (getattr(node.param, "bound", None), node.default)):
            start, end = self._span(part)
            text = b"(" + _blanked(self._code[1:start]) + self._older[start:end] + b")"
            expressions.append(self.visit(vars(parse(text.decode()).body[0])["value"]))
        vars(parameter).update(name=node.param.name.value, expressions=expressions)
        return parameter

    def _span(self, node: cst.CSTNode) -> tuple[int, int]:
        start, end = (
            self._starts[at.line - 1] + len(self._lines[at.line - 1][: at.column].encode())
            for at in (self._ranges[node].start, self._ranges[node].end)
        )
        return start, end


def _blanked(code: bytes | bytearray) -> bytes:
    return re.sub(rb"[^\n]", b" ", code)
