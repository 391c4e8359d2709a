"""Parsing with `ast`, including syntax newer than the running interpreter."""

import ast
import io
import re
import threading
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from stuart.records.lines import split_lines, with_line_ends
from stuart.records.model import Record

_MAY_BE_NEWER = re.compile(
    r"""\btype\s+\w+\s*[=\[]|\b(?:def|class)\s+\w+\s*\[|\b(?:r?[ft]|[ft]r)["']"""
    r"|\bexcept\*? +[\w.]+ *,",
    re.IGNORECASE,
)
_PARSING = threading.RLock()
# The node of a `type` statement, which Python 3.11 lacks.
TypeAlias: Any = vars(ast).get("TypeAlias") or type(
    "TypeAlias", (ast.stmt,), {"_fields": ("name", "type_params", "value")}
)


class NewerModule(ast.Module):
    """The tree of code that only libcst could read. Its f-strings have fields but no text."""


class TypeParameter(ast.AST):
    """A type parameter in a `NewerModule`. `expressions` are its bound and its default."""

    _fields = ("name", "expressions")
    name: str
    expressions: list[ast.expr]


def parse(text: str) -> ast.Module:
    """The syntax tree of a module. Every failure is a SyntaxError."""
    text = with_line_ends(text) if "\r" in text else text
    try:
        return parse_natively(text)
    except SyntaxError as error:
        if error.lineno and _MAY_BE_NEWER.search(text):
            from stuart.records.newer_syntax import parse_with_libcst

            with suppress(SyntaxError):
                return parse_with_libcst(text)
        raise


def parse_record(record: Record) -> ast.Module:
    return parse(as_module(record))


def as_module(record: Record) -> str:
    """A record's source as code that stands alone. An indented one is wrapped in `if True:`."""
    return f"if True:\n{record.source}" if record.depth else record.source


@contextmanager
def quietly() -> Iterator[None]:
    """One thread at a time: neither the filter of warnings nor 3.11's parser is safe otherwise."""
    with _PARSING, warnings.catch_warnings(action="ignore"):
        yield


def parse_natively(text: str) -> ast.Module:
    try:
        with quietly():
            # A library's own call of the parser can still get in between.
            with suppress(SystemError):
                return ast.parse(text)
            return ast.parse(text)
    except (RecursionError, MemoryError):
        raise SyntaxError("the code is nested too deeply for Python to parse") from None
    except ValueError as error:
        raise SyntaxError(str(error)) from None


def compile_error(text: str) -> SyntaxError | None:
    """The error in a module that parses but does not compile, such as a stray `return`."""
    try:
        with quietly():
            compile(with_line_ends(text), "<module>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return None if isinstance(parse(text), NewerModule) else error
    except (RecursionError, MemoryError):
        return SyntaxError("the code is nested too deeply for Python to compile")
    return None


def explain(error: SyntaxError, text: str) -> str:
    """A syntax error as text, with its line and a caret."""
    lines = split_lines(text)
    if not error.lineno or error.lineno > len(lines):
        return error.msg
    column = max((error.offset or 1) - 1, 0)
    start = max(column - 100, 0)
    shown = lines[error.lineno - 1].rstrip()[start : column + 100].replace("\t", " ")
    return f"line {error.lineno}: {error.msg}\n    {shown}\n    {' ' * (column - start)}^"


def tokens(text: str) -> Iterator[tokenize.TokenInfo]:
    """The tokens up to the first error, which is for the parser to report."""
    with suppress(tokenize.TokenError, SyntaxError, UnicodeError, SystemError):
        yield from tokenize.generate_tokens(io.StringIO(with_line_ends(text)).readline)
