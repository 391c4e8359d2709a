"""What a record looks like from outside: its signature, docstring, parameters and stub.

These read tokens, not a syntax tree: a method or a class's header is not a module by itself, and a
function's body need not be read at all.
"""

import ast
import inspect
import tokenize
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import takewhile
from tokenize import TokenInfo

from stuart.records import syntax
from stuart.records.lines import indentation, split_lines, with_line_ends
from stuart.records.model import Kind, Record

MAX_SIGNATURE = 240
MAX_VALUE = 100
MAX_FIELDS = 60
_MAX_VALUE_LINES = 8
_LAYOUT = {tokenize.COMMENT, tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER}
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")


@dataclass(frozen=True)
class Parameters:
    """What a function accepts. The first `positional_only` of `positional` take no keyword.

    `receiver` is true when the first parameter is a method's `self` or `cls`.
    """

    positional: tuple[str, ...]
    positional_only: int
    keyword_only: tuple[str, ...]
    required: frozenset[str]
    var_positional: bool
    var_keyword: bool
    receiver: bool

    def misfit_of(self, call: ast.Call, passes_self: bool) -> str | None:
        """Why a call does not fit. It `passes_self` if written as `Cart.add(cart)`."""
        count = sum(not isinstance(argument, ast.Starred) for argument in call.args)
        keywords = [keyword.arg for keyword in call.keywords if keyword.arg]
        unpacks = count < len(call.args) or len(keywords) < len(call.keywords)
        return self.misfit(count - (passes_self and self.receiver), keywords, unpacks)

    def misfit(
        self, count: int, keywords: Collection[str] = (), unpacks: bool = False
    ) -> str | None:
        """Why a call with `count` positional arguments does not fit, or None if it does.

        `count` leaves out `self`, as in `cart.total()`. `unpacks` says that the call also has
        `*args` or `**kwargs`, which may supply anything that is missing.
        """
        filled = self.positional[: count + self.receiver]
        if count + self.receiver > len(self.positional) and not self.var_positional:
            most = max(len(self.positional) - self.receiver, 0)
            return f"takes at most {most} positional arguments, not {count}"
        by_keyword = {*self.positional[self.positional_only :], *self.keyword_only}
        for keyword in keywords:
            if keyword not in by_keyword and not self.var_keyword:
                return f"takes no argument `{keyword}`"
            if keyword in by_keyword and keyword in filled:
                return f"gets `{keyword}` twice"
        absent = self.required.difference(filled, by_keyword.intersection(keywords))
        missing = [f"`{name}`" for name in (*self.positional, *self.keyword_only) if name in absent]
        return f"needs {', '.join(missing)}" if missing and not unpacks else None


@dataclass(frozen=True)
class _Head:
    """A definition up to its colon, and the docstring that follows."""

    decorators: list[list[TokenInfo]]
    header: list[TokenInfo]
    docstring: list[TokenInfo]


def signature(record: Record) -> str:
    """One bounded line: `def total(self) -> float`, `class Cart(Base)` or `RATE = 0.2`."""
    if record.kind is Kind.MODULE:
        return shorten(docstring(record).partition("\n")[0], MAX_SIGNATURE)
    if head := _head(record):
        return shorten(_one_line(head.header[:-1]), MAX_SIGNATURE)
    limit = MAX_SIGNATURE if record.kind is Kind.IMPORT else MAX_VALUE
    return shorten(_one_line(next(_statements(record.source[: 1 << 14]), [])), limit)


def docstring(record: Record) -> str:
    """The cleaned docstring of a function, class or module; empty if it has none."""
    if record.kind is Kind.MODULE:
        tokens = _as_docstring(next(_statements(record.source), []))
    else:
        tokens = head.docstring if (head := _head(record)) else []
    if not tokens:
        return ""
    literal = syntax.parse(" ".join(token.string for token in tokens))
    return inspect.cleandoc(ast.get_docstring(literal, clean=False) or "")


def stub(record: Record) -> str:
    """The record as in a `.pyi` file, with its docstring and indentation but no function body."""
    lines = split_lines(with_line_ends(record.source))
    head = _head(record)
    if head is None:
        words = (token.string for token in syntax.tokens(record.source))
        if _is_short(lines) and not (record.kind is Kind.STATEMENT and "def" in words):
            return "".join(lines)
        return _abridged(record, lines)
    first = [*head.decorators, head.header][0][0]
    start = (first.start[0], 0)
    margin = indentation(lines[first.start[0] - 1])
    inner = margin + ("\t" if "\t" in margin else "    ")
    text = _between(lines, start, head.header[-1].end) + "\n"
    if head.docstring:
        row, column = head.docstring[0].start
        inner = inner if lines[row - 1][:column].strip() else lines[row - 1][:column]
        text += inner + _between(lines, (row, column), head.docstring[-1].end) + "\n"
    fields = [] if record.kind is Kind.FUNCTION else _fields(record, head, lines, inner)
    return text + ("".join(fields) or f"{inner}...\n")


def parameters(record: Record) -> Parameters | None:
    """The parameters of a function or method; None for any other record."""
    head = _head(record) if record.kind is Kind.FUNCTION else None
    if head is None:
        return None
    lines = split_lines(with_line_ends(record.source))
    header = _between(lines, head.header[0].start, head.header[-1].end)
    node = syntax.parse(f"{header} ...").body[0]
    assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    given = node.args
    positional = tuple(argument.arg for argument in (*given.posonlyargs, *given.args))
    keyword_only = tuple(argument.arg for argument in given.kwonlyargs)
    defaults = zip(keyword_only, given.kw_defaults, strict=True)
    undefaulted = (name for name, default in defaults if not default)
    is_static = any(tokens[-1].string == "staticmethod" for tokens in head.decorators)
    return Parameters(
        positional,
        len(given.posonlyargs),
        keyword_only,
        frozenset((*positional[: len(positional) - len(given.defaults)], *undefaulted)),
        var_positional=given.vararg is not None,
        var_keyword=given.kwarg is not None,
        receiver=record.depth > 0 and not is_static,
    )


def shorten(text: str, limit: int) -> str:
    """Text as one line of at most `limit` characters."""
    line = " ".join(part.strip() for part in text.strip()[: 4 * limit].splitlines())
    return line if len(line) <= limit else line[: limit - 3].rstrip() + "..."


def _statements(source: str) -> Iterator[list[TokenInfo]]:
    """The code tokens of each logical line, read lazily."""
    line: list[TokenInfo] = []
    for token in syntax.tokens(source):
        if token.type == tokenize.NEWLINE and line:
            yield line
            line = []
        elif token.type not in _LAYOUT and token.type != tokenize.NEWLINE:
            line.append(token)
    if line:
        yield line


def _head(record: Record) -> _Head | None:
    if record.kind not in (Kind.FUNCTION, Kind.CLASS, Kind.SCHEMA, Kind.TYPE):
        return None
    decorators = []
    statements = _statements(record.source)
    for tokens in statements:
        if tokens[0].string != "@":
            break
        decorators.append(tokens)
    else:
        return None
    if tokens[0].string not in ("def", "async", "class"):
        return None
    depth = 0
    for position, token in enumerate(tokens, start=1):
        if token.type == tokenize.OP:
            depth += (token.string in _OPENING) - (token.string in _CLOSING)
            if token.string == ":" and not depth:
                first = tokens[position:] or next(statements, [])
                return _Head(decorators, tokens[:position], _as_docstring(first))
    return None


def _as_docstring(tokens: list[TokenInfo]) -> list[TokenInfo]:
    """The first statement's tokens if they are all plain strings, or else none."""
    first = list(takewhile(lambda token: token.string != ";", tokens))
    plain = (
        token.type == tokenize.STRING and token.string.lstrip("rRuU")[0] in "'\"" for token in first
    )
    return first if all(plain) else []


def _one_line(tokens: list[TokenInfo]) -> str:
    pieces: list[str] = []
    for before, token in zip([None, *tokens], tokens, strict=False):
        if before and before.end[0] < token.start[0] and token.string in _CLOSING:
            if before.string == ",":
                pieces.pop()
        elif before and before.end != token.start and before.string not in _OPENING:
            pieces.append(" ")
        pieces.append(token.string)
    return "".join(pieces)


def _between(lines: list[str], start: tuple[int, int], end: tuple[int, int]) -> str:
    return "".join([*lines[start[0] - 1 : end[0] - 1], lines[end[0] - 1][: end[1]]])[start[1] :]


def _abridged(record: Record, lines: list[str]) -> str:
    margin = next((indentation(line) for line in lines if line.strip()[:1] not in "#"), "")
    line = signature(record)
    if record.kind is Kind.MODULE:
        return f"{line!r}\n" if line else ""
    return f"{margin}{line} ...\n" if line.endswith(":") else f"{margin}{line}\n"


def _fields(record: Record, head: _Head, lines: list[str], inner: str) -> list[str]:
    """The simple statements of a class's header, after its docstring."""
    after = (head.docstring or head.header)[-1].end
    statements = (
        [token for token in line if token.start >= after] for line in _statements(record.source)
    )
    body = [tokens[tokens[0].string == ";" :] for tokens in statements if tokens]

    def shortened(tokens: list[TokenInfo]) -> str:
        return f"{inner}{shorten(_one_line(tokens), MAX_VALUE)}\n"

    if body and body[0] and body[0][0].start[0] == after[0]:
        return [shortened(body[0])]
    shown: list[str] = []
    for tokens in filter(None, body):
        (first, column), last = tokens[0].start, tokens[-1].end[0]
        if column > next(filter(None, body))[0].start[1] or tokens[-1].string == ":":
            continue
        inner, source = lines[first - 1][:column], lines[first - 1 : last]
        if len(shown) == MAX_FIELDS:
            return [*shown, f"{inner}...\n"]
        shown.append("".join(source) if _is_short(source) else shortened(tokens))
    return shown


def _is_short(lines: list[str]) -> bool:
    return len(lines) <= _MAX_VALUE_LINES and sum(map(len, lines)) <= 4 * MAX_VALUE
