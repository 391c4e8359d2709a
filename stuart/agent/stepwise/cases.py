"""Test cases of one check each, from a request's own examples and from a model's reply."""

import ast
import re
import sys
import textwrap
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from stuart.agent.stepwise.blocks import code_blocks, names_in, parsed
from stuart.analysis.names import bound_names
from stuart.analysis.scopes import Function
from stuart.records.lines import split_lines
from stuart.records.syntax import compile_error

_LONGEST_EXAMPLE = 300
_MOST_LINES = 200
_CALL = re.compile(r"(?<![\w.])([A-Za-z_]\w*)\(")
_GIVES = re.compile(
    r"`?\s*(?:(?P<wish>==|(?:should|must) (?:be|return|give|equal))"
    r"|[-=]+>|→|=|is|returns|gives|equals|yields|becomes|\n)\s*`?"
)
_NOT_SET_UP = {"print", "__name__"}
_UNITTEST = {
    "self.assertEqual": "{} == {}",
    "self.assertTrue": "{}",
    "self.assertFalse": "not {}",
    "self.assertIsNone": "{} is None",
}
_AFTER_A_VALUE = re.compile(r"[`,;)\n]|\.(?!\d)| (?![-+*/=<>])|$")


@dataclass(frozen=True)
class Case:
    """`body` ends in its check. A case that `is_given` by the user is never overruled."""

    body: str
    names: frozenset[str] = field(compare=False)
    is_given: bool = field(default=False, compare=False)

    @property
    def check(self) -> str:
        return " ".join(ast.unparse(ast.parse(self.body).body[-1]).split())

    def as_test(self, name: str, *, is_typed: bool) -> str:
        returns = " -> None" if is_typed else ""
        return f"def {name}(){returns}:\n{textwrap.indent(self.body, '    ')}\n"


def examples_in(text: str, new: Collection[str], old: Collection[str]) -> Iterator[Case]:
    """`f(2) returns 4`, and the like. Of old code that may be the fault, so it must be a wish."""
    for match in _CALL.finditer(text):
        rest = text[match.start() : match.start() + 2 * _LONGEST_EXAMPLE]
        ends = (end.end() for end in re.finditer(r"\)", rest))
        call = next((rest[:end] for end in ends if _is_plain_call(rest[:end])), "")
        link = _GIVES.match(rest, len(call)) if call else None
        if link and (match[1] in new or (match[1] in old and link["wish"])):
            rest = rest[link.end() :]
            values = (rest[: end.start()] for end in _AFTER_A_VALUE.finditer(rest))
            if value := next(filter(_is_literal, values), None):
                body = ast.unparse(ast.parse(f"assert {call} == {value}"))
                yield Case(body, frozenset({match[1]}), is_given=True)


def _is_plain_call(text: str) -> bool:
    syntax = parsed(text)
    call = getattr(syntax.body[0], "value", None) if syntax else None
    if not isinstance(call, ast.Call):
        return False
    values = [*call.args, *(keyword.value for keyword in call.keywords)]
    return all(_is_literal(ast.unparse(value)) for value in values)


def _is_literal(text: str) -> bool:
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text) is not ...
    return False


def cases_in(text: str, is_ours: Callable[[str], bool]) -> tuple[list[Case], dict[str, str]]:
    """The checks that use a name which `is_ours`, and the standard library's imports by name."""
    cases: list[Case] = []
    imports: dict[str, str] = {"pytest": "import pytest"}
    for block in code_blocks(text):
        statements = _readable_part(block)
        for node in (node for top in statements for node in ast.walk(top)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imports |= _standard_imports(node)
        cases += _cases_of(_Plain(is_ours).visit(ast.Module(statements, [])).body, [])
    sound = (case for case in cases if not compile_error(case.body))
    return [case for case in sound if any(map(is_ours, case.names))], imports


class _Plain(ast.NodeTransformer):
    """Turns unittest's checks into asserts, and drops the module before a name of ours."""

    def __init__(self, is_ours: Callable[[str], bool]) -> None:
        self._is_ours, self._modules = is_ours, set[str]()

    def visit_Module(self, node: ast.Module) -> ast.AST:
        assigned = (part for part in ast.walk(node) if isinstance(part, ast.Name))
        variables = {name.id for name in assigned if isinstance(name.ctx, ast.Store)}
        self._modules = names_in(node) - variables - sys.stdlib_module_names
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = ast.unparse(node.value)
        if re.fullmatch(r"[\w.]+", owner) and self._is_ours(node.attr):
            root = owner.partition(".")[0]
            if root in self._modules and (root == node.attr or not self._is_ours(root)):
                return ast.Name(node.attr, ast.Load())
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        self.generic_visit(node)
        call = node.value
        if isinstance(call, ast.Call) and (form := _UNITTEST.get(ast.unparse(call.func))):
            with suppress(IndexError, SyntaxError):
                operands = (f"({ast.unparse(argument)})" for argument in call.args)
                return ast.parse(f"assert {form.format(*operands)}").body[0]
        return node


def _readable_part(block: str) -> list[ast.stmt]:
    """A reply that was cut off still has its first checks."""
    lines = split_lines(block)[:_MOST_LINES]
    starts = (parsed("".join(lines[:end])) for end in range(len(lines), 0, -1))
    return next((syntax.body for syntax in starts if syntax), [])


def _standard_imports(node: ast.Import | ast.ImportFrom) -> dict[str, str]:
    origin = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
    return {
        alias.asname or alias.name.partition(".")[0]: f"{origin}import {ast.unparse(alias)}"
        for alias in node.names
        if (getattr(node, "module", "") or alias.name).partition(".")[0] in sys.stdlib_module_names
    }


def _cases_of(statements: Sequence[ast.stmt], before: list[ast.stmt]) -> Iterator[Case]:
    """Definitions are left out: models like to write the code under test beside its tests."""
    setup = list(before)
    for node in statements:
        if isinstance(node, Function | ast.ClassDef):
            if node.name.lower().startswith("test"):
                yield from _cases_of(node.body, setup)
        elif _is_check(node):
            if isinstance(node, ast.Assert):
                node.msg = None
            needed = [*_needed_by(node, setup), node]
            names = frozenset(names_in(*needed) - _bound_in(needed))
            yield Case("\n".join(map(ast.unparse, needed)), names)
        elif not isinstance(node, ast.Import | ast.ImportFrom) and _NOT_SET_UP.isdisjoint(
            names_in(node)
        ):
            setup.append(node)


def _bound_in(statements: Sequence[ast.stmt]) -> set[str]:
    """Also the variables of comprehensions, lambdas and handlers."""
    return {
        getattr(part, "id", None) or getattr(part, "arg", None) or getattr(part, "name", "")
        for statement in statements
        for part in ast.walk(statement)
        if isinstance(part, ast.arg | ast.ExceptHandler)
        or (isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store))
    }


def _is_check(node: ast.stmt) -> bool:
    if isinstance(node, ast.With) and "raises" in ast.unparse(node.items[0]):
        return True
    return "__name__" not in names_in(node) and any(
        isinstance(part, ast.Assert) for part in ast.walk(node)
    )


def _needed_by(check: ast.stmt, setup: list[ast.stmt]) -> list[ast.stmt]:
    """The statements that make or may change what the check reads."""
    variables = bound_names(setup)
    wanted, needed = names_in(check) & variables, []
    for node in reversed(setup):
        made = bound_names([node]) if isinstance(node, ast.Assign) else set()
        reads = names_in(node.value) if isinstance(node, ast.Assign) and made else names_in(node)
        if wanted & (made | reads):
            needed.append(node)
            wanted = (wanted - made) | (reads & variables)
    return needed[::-1]
