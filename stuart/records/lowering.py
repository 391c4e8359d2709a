"""Rewrite syntax that this interpreter lacks as syntax it has, keeping every line's number.

The result is only parsed, never stored, because libcst does not keep every file's bytes.
"""

import io
import tokenize
from typing import NamedTuple, TypeVar

import libcst as cst

# libcst's parser recurses in native code, and overflows the stack rather than raising.
MAX_CHAIN = 500
MAX_BRACKETS = 60
_LAYOUT = (tokenize.NL, tokenize.COMMENT, tokenize.INDENT, tokenize.DEDENT)
_Def = TypeVar("_Def", cst.FunctionDef, cst.ClassDef)
_String = cst.FormattedString | cst.TemplatedString
_Field = cst.FormattedStringExpression | cst.TemplatedStringExpression


class Lowered(NamedTuple):
    text: str
    type_parameter_names: frozenset[str]


def lower(text: str) -> Lowered | None:
    """The text in older syntax, or None if it is not valid in any version of Python."""
    if not is_safe_for_libcst(text):
        return None
    try:
        module = cst.parse_module(text)
        lowering = _Lowering(module)
        return Lowered(module.visit(lowering).code, frozenset(lowering.type_parameter_names))
    except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError, RecursionError):
        return None


def is_safe_for_libcst(text: str) -> bool:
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


class _Lowering(cst.CSTTransformer):
    def __init__(self, module: cst.Module) -> None:
        self._code = module.code_for_node
        self.type_parameter_names: set[str] = set()

    def visit_TypeParam(self, node: cst.TypeParam) -> None:
        self.type_parameter_names.add(node.param.name.value)

    def _continuations(self, parameters: cst.TypeParameters | None) -> cst.SimpleWhitespace:
        lines = self._code(parameters).count("\n") if parameters else 0
        return cst.SimpleWhitespace(" \\\n" * lines + " ")

    def _drop_type_parameters(self, original_node: _Def, updated_node: _Def) -> _Def:
        if not original_node.type_parameters:
            return updated_node
        space = self._continuations(original_node.type_parameters)
        return updated_node.with_changes(type_parameters=None, whitespace_after_name=space)

    leave_FunctionDef = leave_ClassDef = _drop_type_parameters

    def leave_TypeAlias(self, old: cst.TypeAlias, new: cst.TypeAlias) -> cst.AnnAssign:
        self.type_parameter_names.update(("TypeAlias", old.name.value))
        annotation = cst.Annotation(
            cst.Name("TypeAlias"),
            whitespace_after_indicator=self._continuations(old.type_parameters),
        )
        return cst.AnnAssign(new.name, annotation, new.value, semicolon=new.semicolon)

    def _as_tuple(self, old: cst.CSTNode, parts: list[cst.BaseExpression]) -> cst.BaseExpression:
        """A string's interpolated expressions as a tuple that spans the same lines."""
        elements = "".join(f"({self._code(part)},)," for part in parts)
        padding = "\n" * (self._code(old).count("\n") - elements.count("\n"))
        return cst.parse_expression(f"({elements}{padding})")

    def _fields_as_tuple(self, original_node: _String, updated_node: _String) -> cst.BaseExpression:
        fields = [part.expression for part in updated_node.parts if isinstance(part, _Field)]
        return self._as_tuple(original_node, fields)

    leave_FormattedString = leave_TemplatedString = _fields_as_tuple

    def visit_ConcatenatedString(self, node: cst.ConcatenatedString) -> bool:
        # Its parts must stay strings while it is rebuilt, so they are lowered on leaving.
        return False

    def leave_ConcatenatedString(
        self, old: cst.ConcatenatedString, new: cst.ConcatenatedString
    ) -> cst.BaseExpression:
        if old.evaluated_value is not None:
            return new
        parts = [part.visit(self) for part in (old.left, old.right)]
        return self._as_tuple(old, [part for part in parts if isinstance(part, cst.BaseExpression)])
