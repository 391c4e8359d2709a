"""Parse syntax that is newer than the running Python, with the help of libcst.

Newer syntax is overwritten with older syntax of the same length. `ast` parses the result, and what
was overwritten is then put back into the tree.
"""

import ast
import io
import re
import tokenize
from contextlib import suppress
from itertools import accumulate
from typing import Any

import libcst as cst
from libcst import metadata

from stuart.records.syntax import NewerModule, TypeAlias, TypeParameter, parse_natively, quietly

# libcst's parser recurses in native code, and overflows the stack rather than raising.
MAX_CHAIN = 500
MAX_BRACKETS = 60
_LAYOUT = (tokenize.NL, tokenize.COMMENT, tokenize.INDENT, tokenize.DEDENT)
_Interpolated = cst.FormattedString | cst.TemplatedString
_Field = cst.FormattedStringExpression | cst.TemplatedStringExpression
# While a RecursionError unwinds, libcst looks up positions that it never recorded: a KeyError.
_FAILURES = (cst.ParserSyntaxError, cst.CSTLogicError, RecursionError, KeyError, SyntaxError)


def parse_with_libcst(code: str) -> NewerModule:
    """The tree of code with plain line ends, with its columns. Every failure is a SyntaxError."""
    with suppress(*_FAILURES), quietly():
        if _is_safe_for_libcst(code):
            module = cst.parse_module(code)
            with suppress(SyntaxError):
                return _Parser(module, code).tree()
            # libcst drops a few blanks, as in `except E :`, and its columns count without them.
            return _Parser(module, module.code).tree()
    raise SyntaxError("libcst cannot read the code")


def _is_safe_for_libcst(text: str) -> bool:
    """Whether every expression and `elif` chain is shallow enough for libcst not to crash."""
    chains = [0]
    elifs_by_column: dict[int, int] = {}
    try:
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            if token.string in ("if", "elif") and chains == [0]:
                column = token.start[1]
                elifs = elifs_by_column.get(column, 0) + 1 if token.string == "elif" else 0
                if elifs > MAX_CHAIN:
                    return False
                elifs_by_column[column] = elifs
            bracket = token.string if token.type == tokenize.OP else None
            if bracket in ("(", "[", "{"):
                chains[-1] += 1
                chains.append(0)
            elif bracket in (")", "]", "}") and len(chains) > 1:
                chains.pop()
            elif bracket == "," or token.type == tokenize.NEWLINE:
                chains[-1] = 0
            elif token.type not in _LAYOUT:
                chains[-1] += 1
            if chains[-1] > MAX_CHAIN or len(chains) > MAX_BRACKETS:
                return False
    except tokenize.TokenError:
        # An older tokenizer loses count inside newer f-strings, and says so only at the end.
        return True
    except SyntaxError:
        return False
    return True


class _NewerString(ast.JoinedStr):
    """A subclass, so that `ast.unparse` does not raise at a backslash in a field."""


class _NewerField(ast.FormattedValue):
    """A field of a `_NewerString`."""


class _Parser(ast.NodeTransformer):
    """Works on bytes, because `ast` counts columns in them."""

    def __init__(self, module: cst.Module, code: str) -> None:
        self._lines, self._code = code.split("\n"), code.encode()
        self._starts = [0, *accumulate(len(line.encode()) + 1 for line in self._lines)]
        self._older = bytearray(self._code)
        self._parameters: dict[int, list[cst.TypeParam]] = {}
        wrapper = metadata.MetadataWrapper(module, unsafe_skip_copy=True)
        self._ranges = wrapper.resolve(metadata.PositionProvider)

    def tree(self) -> NewerModule:
        # Reversed, outer nodes come first, so that inner ones can write over what those leave.
        for node in reversed(list(self._ranges)):
            is_joined = isinstance(node, cst.ConcatenatedString) and node.evaluated_value is None
            if is_joined or isinstance(node, _Interpolated):
                start, end = self._span(node)
                # `f"a{x}b"` becomes the set `{0 ,x  }`, unless it is a part of a longer string.
                if self._older[start] == self._code[start]:
                    self._older[start:end] = b"{0%b}" % _blanked(self._code[start + 2 : end - 1])
            elif isinstance(node, _Field):
                start, (first, last) = self._span(node)[0], self._span(node.expression)
                if node.expression.lpar:
                    first = self._span(node.expression.lpar[0])[0]
                    last = self._span(node.expression.rpar[-1])[1]
                self._older[start], self._older[first:last] = ord(","), self._code[first:last]
            elif isinstance(node, cst.ExceptHandler | cst.ExceptStarHandler):
                # `except A, B:` becomes `except A| B:`.
                if isinstance(node.type, cst.Tuple) and not (node.type.lpar or node.name):
                    for element in node.type.elements[:-1]:
                        self._older[self._code.index(b",", self._span(element.value)[1])] = ord("|")
            elif isinstance(node, cst.FunctionDef | cst.ClassDef | cst.TypeAlias):
                start = self._span(node)[0]
                self._parameters[start] = list(getattr(node.type_parameters, "params", ()))
                if isinstance(node, cst.TypeAlias):
                    self._older[start : start + 4] = b"[] ="
        older = self._older.copy()
        for node in self._ranges:
            if isinstance(node, cst.TypeParameters):
                start, end = self._span(node)
                older[start:end] = _blanked(older[start:end]).replace(b" \n", b"\\\n")
        return NewerModule([self.visit(node) for node in parse_natively(older.decode()).body], [])

    def visit(self, node: Any) -> Any:
        self.generic_visit(node)
        start = self._starts[node.lineno - 1] + node.col_offset if hasattr(node, "lineno") else -1
        if isinstance(node, ast.Set) and self._code[start] != ord("{"):
            fields: list[ast.expr] = [_NewerField(value, -1) for value in node.elts[1:]]
            return ast.fix_missing_locations(ast.copy_location(_NewerString(fields), node))
        if isinstance(node, ast.stmt) and start in self._parameters:
            parameters = list(map(self._parameter, self._parameters[start]))
            if isinstance(node, ast.Assign):
                return ast.copy_location(TypeAlias(node.targets[1], parameters, node.value), node)
            vars(node).update(type_params=parameters, _fields=(*node._fields, "type_params"))
        return node

    def _parameter(self, node: cst.TypeParam) -> TypeParameter:
        parameter = TypeParameter()
        parameter.name, parameter.expressions = node.param.name.value, []
        for part in filter(None, (getattr(node.param, "bound", None), node.default)):
            start, end = self._span(part)
            text = b"(" + _blanked(self._code[1:start]) + self._older[start:end] + b")"
            parameter.expressions.append(
                self.visit(vars(parse_natively(text.decode()).body[0])["value"])
            )
        return parameter

    def _span(self, node: cst.CSTNode) -> tuple[int, int]:
        start, end = (
            self._starts[point.line - 1] + len(self._lines[point.line - 1][: point.column].encode())
            for point in (self._ranges[node].start, self._ranges[node].end)
        )
        return start, end


def _blanked(code: bytes | bytearray) -> bytes:
    return re.sub(rb"[^\n]", b" ", code)
