"""Split a Python file into records that, joined, give the same bytes."""

import ast
import io
import re
import tokenize
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from stuart.errors import Refused
from stuart.records.kinds import classify
from stuart.records.lines import indentation, split_lines, usual_line_end, with_line_ends
from stuart.records.model import BOM, Blob, File, Kind, Mode, Module, Record
from stuart.records.syntax import explain, parse

# Parsing takes some hundred times a file's size in memory.
MAX_MODULE_BYTES = 8 << 20
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_DIRECTIVE = re.compile(r"#!|[ \t\f]*#.*?coding[:=]")


def read_file(path: str, data: bytes, mode: Mode = Mode.PLAIN) -> File:
    """A file as Stuart keeps it: Python is split where it can be, the rest is whole."""
    return read_with_cause(path, data, mode)[0]


def read_with_cause(path: str, data: bytes, mode: Mode = Mode.PLAIN) -> tuple[File, str | None]:
    """As `read_file`, with the reason when a Python file had to be kept whole."""
    if mode is Mode.LINK or not path.endswith(".py"):
        return Blob(path, data, mode), None
    try:
        return _split_bytes(path, data, mode), None
    except SyntaxError as error:
        cause = f"line {error.lineno}: {error.msg}" if error.lineno else error.msg
    except (UnicodeError, LookupError) as error:
        cause = str(error)
    return Blob(path, data, mode), cause


def with_text(module: Module, text: str) -> Module:
    """The module holding new text, in its own encoding and with its own BOM and final newline."""
    try:
        edited = replace(module, records=split_text(text))
        data = edited.data
        declared = _encoding_of(data)
        readable = data.decode(declared) == data.decode(module.encoding)
    except SyntaxError as error:
        raise Refused(f"Syntax error in {module.path}, {explain(error, text)}") from None
    except UnicodeEncodeError as error:
        raise Refused(
            f"{module.path} is encoded as {module.encoding}, which cannot hold "
            f"{error.object[error.start]!a}. Write that character as an escape."
        ) from None
    except (UnicodeError, LookupError):
        readable = False
    if not readable:
        raise Refused(f"{module.path} is encoded as {module.encoding}. Keep its coding line as is.")
    return replace(edited, encoding=declared) if declared != module.encoding else edited


def declares_its_encoding(module: Module) -> bool:
    """Whether the module's encoding is the one that Python would detect in its bytes."""
    try:
        return _encoding_of(module.data) == module.encoding
    except SyntaxError:
        return False


def empty_module(path: str) -> Module:
    return Module(path, split_text(""))


def split_text(text: str) -> tuple[Record, ...]:
    """The records of a module's text. Raises SyntaxError."""
    if len(text) > MAX_MODULE_BYTES:
        raise SyntaxError(f"it is over the {MAX_MODULE_BYTES >> 20} MB limit for a module")
    if text and text[-1] not in "\r\n":
        text += usual_line_end(text)
    lines = split_lines(text)
    return _records(_module_cuts(parse(text), lines), lines)


def _encoding_of(data: bytes) -> str:
    # Python finds a coding line among bytes of any encoding; `tokenize` insists on UTF-8.
    head = with_line_ends(data[:4096].decode(errors="replace")).encode()
    return tokenize.detect_encoding(io.BytesIO(head).readline)[0].removesuffix("-sig")


def _split_bytes(path: str, data: bytes, mode: Mode) -> Module:
    encoding = _encoding_of(data)
    decoded = data.decode(encoding)
    text = decoded.removeprefix(BOM)
    final_newline = not text or text[-1] in "\r\n"
    module = Module(path, split_text(text), mode, encoding, text != decoded, final_newline)
    if module.data != data:
        raise UnicodeError(f"its bytes do not survive decoding as {encoding}")
    return module


@dataclass(slots=True)
class _Cut:
    """Where to cut one record: `end` is the number of the last line of its code."""

    name: str
    kind: Kind
    end: int
    indent: int = 0


def _module_cuts(tree: ast.Module, lines: list[str]) -> list[_Cut]:
    cuts = list(_body_cuts(tree.body, lines, prefix=""))
    second_line = tree.body[1].lineno if len(tree.body) > 1 else float("inf")
    if ast.get_docstring(tree, clean=False) is not None and cuts[0].end < second_line:
        cuts[0] = _Cut("", Kind.MODULE, cuts[0].end)
    else:
        cuts.insert(0, _Cut("", Kind.MODULE, _preamble_end(tree, lines)))
    return cuts


def _preamble_end(tree: ast.Module, lines: list[str]) -> int:
    """The last line of the opening comments, less those right above a first definition."""
    end = _first_line(tree.body[0], lines) if tree.body else len(lines)
    if tree.body and not isinstance(tree.body[0], ast.Import | ast.ImportFrom):
        while end and lines[end - 1].strip():
            if end <= 2 and _DIRECTIVE.match(lines[end - 1]):
                break
            end -= 1
    while end and not lines[end - 1].strip():
        end -= 1
    return end


def _body_cuts(body: list[ast.stmt], lines: list[str], prefix: str) -> Iterator[_Cut]:
    last: _Cut | None = None
    for node in body:
        if last and node.lineno <= last.end:
            last.end = _last_line(node, lines)
            continue
        kind, name = classify(node)
        last = _Cut(prefix + name, kind, _last_line(node, lines), node.col_offset)
        members = node.body if isinstance(node, ast.ClassDef) else []
        is_definition = [isinstance(member, _DEFINITIONS) for member in members]
        if not any(is_definition):
            yield last
            continue
        first = is_definition.index(True)
        header_end = (
            _last_line(members[first - 1], lines) if first else colon_line(members[0], lines)
        )
        yield replace(last, end=header_end)
        yield from _body_cuts(members[first:], lines, f"{last.name}.")


def _first_line(node: ast.stmt, lines: list[str]) -> int:
    """The number of lines before a statement and its decorators."""
    if not (isinstance(node, _DEFINITIONS) and node.decorator_list):
        return node.lineno - 1
    start = node.decorator_list[0].lineno - 1
    while start and not lines[start].lstrip().startswith("@"):
        start -= 1
    return start


def colon_line(first_member: ast.stmt, lines: list[str]) -> int:
    """The line on which the `class` statement above a member ends."""
    end = _first_line(first_member, lines)
    while lines[end - 1].lstrip()[:1] in ("", "#"):
        end -= 1
    return end


def _last_line(node: ast.stmt, lines: list[str]) -> int:
    """Where a statement's logical line ends: a backslash can carry it past its last token."""
    end = node.end_lineno or node.lineno
    if "\\" not in lines[end - 1]:
        return end
    tail = with_line_ends(lines[end - 1]).encode()[node.end_col_offset :].decode(errors="ignore")
    while tail.endswith("\\\n") and "#" not in tail and end < len(lines):
        tail = with_line_ends(lines[end])
        end += 1
    return end


def _with_closing_comments(end: int, lines: list[str], next_indent: int) -> int:
    """`end`, moved past any comments that are indented deeper than the next record."""
    for row in range(end, len(lines)):
        content = lines[row].lstrip()
        if content:
            if content[0] != "#" or len(indentation(lines[row])) <= next_indent:
                break
            end = row + 1
    return end


def _records(cuts: list[_Cut], lines: list[str]) -> tuple[Record, ...]:
    for cut, following in zip(cuts[1:], [*cuts[2:], None], strict=False):
        cut.end = _with_closing_comments(cut.end, lines, following.indent if following else 0)
    if any(line.strip() for line in lines[cuts[-1].end :]):
        cuts.append(_Cut("@statement", Kind.STATEMENT, len(lines)))
    cuts[-1].end = len(lines)

    records = []
    seen: Counter[str] = Counter()
    start = 0
    for cut in cuts:
        code = start
        while cut.name and code < cut.end and not lines[code].strip():
            code += 1
        seen[cut.name] += 1
        numbered = seen[cut.name] > 1 or "@" in cut.name
        name = f"{cut.name}#{seen[cut.name]}" if numbered else cut.name
        source, gap = "".join(lines[code : cut.end]), "".join(lines[start:code])
        records.append(Record(name, cut.kind, source, gap))
        start = cut.end
    return tuple(records)
