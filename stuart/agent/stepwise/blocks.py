"""The Python in a plain reply, and the `put` calls that it amounts to."""

import ast
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass

from stuart.analysis.names import bound_names, is_method
from stuart.analysis.scopes import Function
from stuart.records.lines import split_lines
from stuart.records.tree import Target, Tree

_BLOCK = re.compile(r"^[ \t]*```(\w*)[^\n]*\n(.*?)(?:^[ \t]*```|\Z)", re.MULTILINE | re.DOTALL)
_CLASS = re.compile(r"^class ", re.MULTILINE)
_Import = ast.Import | ast.ImportFrom


def code_blocks(text: str) -> list[str]:
    """The reply's Python blocks, or else the reply itself. Reasoning is no part of it."""
    text = text.rpartition("</think>")[2].partition("<think>")[0]
    found = _BLOCK.findall(text) or [("", text)]
    return [
        textwrap.dedent(code)
        for language, code in found
        if language.lower() in ("", "py", "python", "python3")
    ]


def parsed(source: str) -> ast.Module | None:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.parse(source)
    return None


def names_in(*nodes: ast.AST) -> set[str]:
    return {part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)}


@dataclass(frozen=True)
class _Piece:
    node: ast.stmt
    source: str


def puts_in(
    text: str, tree: Tree, known: Sequence[Target], module: str, only: str = ""
) -> dict[str, str]:
    """Source by target. A `known` definition is replaced where it is, and the rest go in `module`.

    Examples of use, tests and unchanged definitions are left out. So are other known definitions
    than `only`, if that is given: a model invents those that it was not shown.
    """
    pieces = list(_pieces(text))
    homes: dict[str, Target] = {}
    for target in known:
        homes.setdefault(target.record.qualname if target.record else "", target)
    placed: dict[str, dict[str, _Piece]] = defaultdict(dict)
    new: dict[str, _Piece] = {}
    for piece in pieces:
        for name, part in _definitions(piece, homes):
            if name not in homes and "." not in name:
                new[name] = part
            elif name not in homes:
                placed[homes[name.rpartition(".")[0]].name][name] = part
            elif only and not f"{name}.".startswith(f"{only}."):
                continue
            elif not _is_same((part := _with_what_it_had(part, homes[name])).node, homes[name]):
                owner = tree.name_of(homes[name].path, name.rpartition(".")[0])
                placed[owner][name] = part
    functions = [part.node for parts in (new, *placed.values()) for part in parts.values()]
    used = names_in(*(node for node in functions if isinstance(node, Function | ast.ClassDef)))
    for name, part in reversed(new.items()):
        if isinstance(part.node, Function | ast.ClassDef) or name in used:
            users = (
                target.partition(":")[0]
                for target, parts in placed.items()
                if name in names_in(*(user.node for user in parts.values()))
            )
            home = next(users, module)
            placed[home] = {name: part} | placed[home]
    imports = [piece.node for piece in pieces if isinstance(piece.node, _Import)]
    return {
        target: _with_imports(list(parts.values()), imports, tree, target)
        for target, parts in sorted(placed.items())
    }


def _pieces(text: str) -> Iterator[_Piece]:
    for block in code_blocks(text):
        if syntax := parsed(block):
            yield from (_Piece(node, _source_of(node, block)) for node in syntax.body)


def _source_of(node: ast.stmt, block: str) -> str:
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    lines = textwrap.dedent("".join(split_lines(block)[first - 1 : node.end_lineno])).rstrip()
    # Its lines keep the comments, but may hold another statement, or a string that dedent changed.
    return lines if _code_of(parsed(lines)) == _code_of(node) else ast.unparse(node)


def _definitions(piece: _Piece, homes: dict[str, Target]) -> Iterator[tuple[str, _Piece]]:
    """By qualified name. Models abridge a class, so a known one yields only its members."""
    node = piece.node
    if isinstance(node, ast.ClassDef) and node.name in homes:
        syntax = parsed(piece.source)
        members = getattr(syntax.body[0], "body", ()) if syntax else ()
        for member in members:
            if isinstance(member, Function) and not _is_stub(member):
                yield f"{node.name}.{member.name}", _Piece(member, _source_of(member, piece.source))
    elif isinstance(node, Function) and is_method(node):
        # It replaces a known method, unless the nearest class is itself the subject.
        nearest = next((name for name, home in homes.items() if _is_in_class(name, home)), "")
        twins = [name for name in homes if name.endswith(f".{node.name}")]
        if owner := nearest.rpartition(".")[0] or nearest:
            is_own = owner == nearest or not twins
            yield f"{owner}.{node.name}" if is_own else twins[0], piece
    elif isinstance(node, Function | ast.ClassDef):
        if not (node.name.lower().startswith("test") or node.name == "main" or _is_stub(node)):
            yield node.name, piece
    elif isinstance(node, ast.Assign | ast.AnnAssign) and len(names := bound_names([node])) == 1:
        yield names.pop(), piece


def _is_in_class(name: str, target: Target) -> bool:
    return "." in name or bool(target.position and target.source and _CLASS.search(target.source))


def _is_stub(node: Function | ast.ClassDef) -> bool:
    return isinstance(node, Function) and all(
        isinstance(part, ast.Pass)
        or (isinstance(part, ast.Expr) and isinstance(part.value, ast.Constant))
        for part in node.body
    )


def _is_same(node: ast.stmt, old: Target) -> bool:
    syntax = parsed(textwrap.dedent(old.source or ""))
    return _code_of(node) == _code_of(syntax)


def _with_what_it_had(piece: _Piece, old: Target) -> _Piece:
    """Models drop a function's docstring, types and decorators when they rewrite its body."""
    source, old_source = piece.source, textwrap.dedent(old.source or "")
    now, before = (
        next(iter(getattr(parsed(text), "body", ())), None) for text in (source, old_source)
    )
    if not (isinstance(now, Function) and isinstance(before, Function)):
        return piece
    first, said = now.body[0], before.body[0]
    if first.lineno == now.lineno or first.col_offset != said.col_offset:
        return piece
    decorators, header, body = _sections(now, f"{source}\n")
    old_decorators, old_header, _ = _sections(before, old_source)
    if not now.returns and ast.dump(now.args) == _without_types(before.args):
        header = old_header
    if ast.get_docstring(before) and not ast.get_docstring(now):
        body[:0] = split_lines(old_source)[said.lineno - 1 : said.end_lineno]
    lines = [*(decorators or old_decorators), *header, *body]
    whole = parsed(source := "".join(lines).rstrip())
    return _Piece(whole.body[0], source) if whole else piece


def _without_types(arguments: ast.arguments) -> str:
    bare = deepcopy(arguments)
    for argument in ast.walk(bare):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return ast.dump(bare)


def _sections(function: Function, source: str) -> tuple[list[str], list[str], list[str]]:
    """The lines of the decorators, of the signature and of the body."""
    lines, first = split_lines(source), function.body[0]
    top = min(part.lineno for part in (function, *function.decorator_list)) - 1
    end = min(part.lineno for part in (first, *getattr(first, "decorator_list", ()))) - 1
    while lines[end - 1].strip()[:1] in ("", "#"):
        end -= 1
    return lines[top : function.lineno - 1], lines[function.lineno - 1 : end], lines[end:]


def _code_of(node: ast.AST | None) -> str:
    """What the code does, whatever its layout and docstrings."""
    syntax = ast.parse(ast.unparse(node)) if node else ast.Module([], [])
    for part in ast.walk(syntax):
        if isinstance(part, Function) and ast.get_docstring(part) is not None:
            del part.body[0]
    return ast.dump(syntax)


def _with_imports(
    parts: list[_Piece], imports: Sequence[ast.Import | ast.ImportFrom], tree: Tree, target: str
) -> str:
    """The parts, after those imports that they need and the module lacks."""
    nodes, found = [part.node for part in parts], tree.find(target.partition(":")[0])
    syntax = parsed(found.source or "") if found else None
    lacking = names_in(*nodes) - bound_names([*nodes, *(syntax.body if syntax else ())])
    lines = []
    for statement in imports:
        for alias in statement.names:
            if (alias.asname or alias.name.partition(".")[0]) in lacking:
                single = copy(statement)
                single.names = [alias]
                lines.append(ast.unparse(single))
    sections = ["\n".join(dict.fromkeys(lines)), *(part.source for part in parts)]
    return "\n\n\n".join(filter(None, sections)) + "\n"
