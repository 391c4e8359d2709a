"""Re-indent code. No string changes its value, except for the margin of a docstring."""

import tokenize
from collections.abc import Iterator
from dataclasses import dataclass, field

from stuart.records.lines import indentation, split_lines
from stuart.records.syntax import tokens

DEFAULT_UNIT = "    "
_STARTS_DEFINITION = ("def", "class", "async", "@")
_LAYOUT = (tokenize.NL, tokenize.COMMENT, tokenize.ENDMARKER)


@dataclass
class _Statement:
    """A logical line. Rows count from 0; `in_string` are those that start inside a string."""

    row: int
    depth: int
    first: str
    last_row: int = 0
    in_string: set[int] = field(default_factory=set)
    is_docstring: bool = False


def indent_unit(text: str) -> str | None:
    """One level of indentation, as the first nested block has it."""
    outer = None
    for token in tokens(text):
        if token.type == tokenize.INDENT and outer is not None:
            return indentation(token.string).removeprefix(outer) or None
        if outer is None and token.type not in _LAYOUT:
            outer = indentation(token.line)
    return None


def reindent(text: str, margin: str, unit: str | None = None) -> str:
    """The code with its outermost statements at `margin`, and nested by `unit` if given."""
    lines = split_lines(text)
    own_unit = indent_unit(text) or unit or DEFAULT_UNIT
    unit = unit or own_unit
    result = list(lines)
    margins: list[tuple[str, str]] = []
    done = 0
    for statement in _statements(text):
        old = indentation(lines[statement.row])
        if not statement.depth:
            new = margin
        elif unit == own_unit and old.startswith(margins[0][0]):
            new = margin + old.removeprefix(margins[0][0])
        else:
            new = margin + unit * statement.depth
        for row in range(done, statement.row):
            result[row] = _moved(lines[row], [*margins, (old, new)], margin)
        margins[statement.depth :] = [(old, new)]
        done = statement.last_row + 1
        inside = [lines[row] for row in statement.in_string if lines[row].strip()]
        is_prose = statement.is_docstring and all(line.startswith(old) for line in inside)
        for row in range(statement.row, done):
            if row not in statement.in_string:
                steps = [(old + own_unit * level, new + unit * level) for level in range(4)]
                result[row] = _moved(lines[row], steps if unit != own_unit else steps[:1], None)
            elif is_prose and not lines[row - 1].rstrip("\r\n").endswith("\\"):
                result[row] = _moved(lines[row], [(old, new)], None)
    for row in range(done, len(lines)):
        is_comment = lines[row].lstrip().startswith("#")
        result[row] = _moved(lines[row], margins, margin) if is_comment else lines[row]
    return "".join(result)


def _moved(line: str, margins: list[tuple[str, str]], otherwise: str | None) -> str:
    """The line with the longest old margin that it has swapped for the new one."""
    if not line.strip():
        return line
    fitting = [pair for pair in reversed(margins) if line.startswith(pair[0])]
    if not fitting:
        return line if otherwise is None else otherwise + line.lstrip(" \t")
    old, new = max(fitting, key=lambda pair: len(pair[0]))
    return new + line.removeprefix(old)


def _statements(text: str) -> Iterator[_Statement]:
    levels: list[bool] = []
    current = previous = None
    last = ""
    indented = False
    string_rows: list[int] = []
    for token in tokens(text):
        row, kind = token.start[0] - 1, tokenize.tok_name[token.type]
        if kind == "INDENT":
            indented = True
        elif kind == "DEDENT":
            levels.pop()
        elif kind == "NEWLINE" and current:
            current.last_row = row
            yield current
            previous, current = current, None
        elif token.type not in _LAYOUT and kind != "NEWLINE":
            if indented:
                # A method may come indented below imports or a decorator that are not.
                loose = not any(levels) and last != ":" and token.string in _STARTS_DEFINITION
                levels.append(previous is not None and not loose)
                indented = False
            if current is None:
                opens = previous is None or (last == ":" and previous.first in _STARTS_DEFINITION)
                current = _Statement(row, sum(levels), token.string, is_docstring=opens)
            current.is_docstring &= kind == "STRING"
            if kind.endswith("STRING_START"):
                string_rows.append(row)
            elif kind == "STRING" or kind.endswith("STRING_END"):
                first_row = row if kind == "STRING" else string_rows.pop()
                current.in_string.update(range(first_row + 1, token.end[0]))
            last = token.string
