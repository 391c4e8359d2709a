"""Small, wrong versions of a record's changed lines."""

import ast
import copy
import difflib
import re
from collections.abc import Iterator
from typing import NamedTuple

from stuart.analysis.names import annotation_of, is_main_guard, is_type_checking
from stuart.records.kinds import last_name
from stuart.records.lines import split_lines
from stuart.records.model import Record
from stuart.records.signature import shorten
from stuart.records.syntax import NewerModule, parse_record

_OPPOSITES = (
    *((ast.Eq, ast.NotEq), (ast.Is, ast.IsNot), (ast.In, ast.NotIn), (ast.And, ast.Or)),
    *((ast.Lt, ast.GtE), (ast.Gt, ast.LtE), (ast.Add, ast.Sub), (ast.Mult, ast.Div)),
    *((ast.BitAnd, ast.BitOr), (ast.LShift, ast.RShift)),
)
_SWAPS: dict[type, type] = dict(_OPPOSITES) | {second: first for first, second in _OPPOSITES}
_SWAPS |= {ast.FloorDiv: ast.Mult, ast.Mod: ast.FloorDiv, ast.Pow: ast.Mult}
_BOUNDARIES: dict[type, type] = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
_OTHER_CALL = {"min": "max", "max": "min", "any": "all", "all": "any", "sorted": "list"}
_TIDYING = ("strip", "lstrip", "rstrip", "lower", "upper", "casefold", "title")
# Tests are not expected to hold messages and tuning.
_LOGGING_OR_PAUSE = re.compile(r"debug|info|warn|warning|error|exception|critical|log|sleep|cast")
_TUNING = re.compile(r"timeout|size$|stacklevel|delay|workers", re.IGNORECASE)
_SHOWN = 60


class Mutant(NamedTuple):
    """`line` counts from 0 within the record, and `source` is the whole record's."""

    line: int
    mutation: str
    source: str


def mutants_of(before: Record | None, after: Record) -> list[Mutant]:
    """The first of each line come first, so that little time still reaches every line."""
    try:
        syntax, lines = parse_record(after), split_lines(after.source)
    except SyntaxError:
        return []
    # Code that only libcst could read has no exact columns.
    if isinstance(syntax, NewerModule):
        return []
    changed, top = _changed_lines(before, lines), 1 + bool(after.depth)
    found: dict[str, tuple[int, Mutant]] = {}
    count = dict.fromkeys(changed, 0)
    for node, parent in _places(syntax):
        first, last = node.lineno - top, (node.end_lineno or 0) - top
        for line in sorted(changed.intersection(range(first, last + 1)))[:1]:
            for new in _variants(node, parent, syntax):
                text = ast.unparse(new) if isinstance(new, ast.stmt) else f"({ast.unparse(new)})"
                start = lines[first].encode()[: node.col_offset].decode()
                end = lines[last].encode()[node.end_col_offset :].decode()
                source = "".join([*lines[:first], start, text, end, *lines[last + 1 :]])
                old, now = (shorten(ast.unparse(side), _SHOWN) for side in (node, new))
                count[line] += 1
                found[source] = count[line], Mutant(line, f"{old} -> {now}", source)
    return [mutant for _, mutant in sorted(found.values())]


def _changed_lines(before: Record | None, lines: list[str]) -> set[int]:
    old = [line.strip() for line in split_lines(before.source)] if before else []
    new = [line.strip() for line in lines]
    blocks = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return {
        line for tag, _, _, start, end in blocks if tag != "equal" for line in range(start, end)
    }


def _places(syntax: ast.Module) -> Iterator[tuple[ast.expr | ast.stmt, ast.AST]]:
    """The statements and expressions whose value matters to a caller, each with its parent."""
    pending: list[tuple[ast.AST, ast.AST]] = [(node, syntax) for node in syntax.body]
    for node, holder in pending:
        if _is_beside_the_point(node):
            continue
        if isinstance(node, ast.expr | ast.stmt):
            yield node, holder
        # Before 3.12, what is inside an f-string has no reliable position.
        if not isinstance(node, ast.Raise | ast.JoinedStr | ast.pattern):
            left_out = [annotation_of(node), *getattr(node, "decorator_list", ())]
            pending += [(part, node) for part in ast.iter_child_nodes(node) if part not in left_out]


def _is_beside_the_point(node: ast.AST) -> bool:
    call = node.value if isinstance(node, ast.Expr) else None
    name = getattr(node, "arg", None) if isinstance(node, ast.keyword) else None
    return bool(
        isinstance(node, ast.Assert)
        or (call and isinstance(call, ast.Call) and _LOGGING_OR_PAUSE.fullmatch(last_name(call)))
        or (name and _TUNING.search(name))
        or is_main_guard(node)
        or is_type_checking(node)
    )


def _variants(node: ast.expr | ast.stmt, parent: ast.AST, whole: ast.AST) -> Iterator[ast.AST]:
    def with_(**parts: object) -> ast.AST:
        changed = copy.copy(node)
        vars(changed).update(parts)
        return changed

    match node:
        case ast.Compare(ops=ops):
            for position, op in enumerate(ops):
                others = [_SWAPS[type(op)]]
                if type(op) in _BOUNDARIES and not _is_a_clamp(node, parent, whole):
                    others.append(_BOUNDARIES[type(op)])
                for other in others:
                    yield with_(ops=[*ops[:position], other(), *ops[position + 1 :]])
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op) if type(op) in _SWAPS:
            yield with_(op=_SWAPS[type(op)]())
        case ast.UnaryOp(op=ast.Not() | ast.USub(), operand=operand):
            yield operand
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value) | float(value)):
            yield ast.Constant(value + 1)
        case ast.Constant(value=str(value)) if isinstance(parent, ast.Return | ast.Compare):
            yield ast.Constant(f"{value}X")
        case ast.Call(func=ast.Name(id=name), keywords=keywords) if name in _OTHER_CALL:
            kept = [] if name == "sorted" else keywords
            yield with_(func=ast.Name(_OTHER_CALL[name]), keywords=kept)
        case ast.Call(func=ast.Name(id="abs" | "round"), args=[value, *_]):
            yield value
        case ast.Call(func=ast.Attribute(value=value, attr=name)) if name in _TIDYING:
            yield value
        case ast.Return(value=ast.expr() as value) if not isinstance(value, ast.Constant):
            yield ast.Return(ast.Constant(None))
        case ast.Raise() | ast.Expr(value=ast.Call() | ast.Await()) | ast.Delete() | ast.Continue():
            yield ast.Pass()
        case ast.Assign(targets=[ast.Attribute() | ast.Subscript()]):
            yield ast.Pass()
    is_condition = isinstance(parent, ast.If | ast.IfExp) and parent.test is node
    if is_condition and isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript):
        yield ast.UnaryOp(ast.Not(), node)


def _is_a_clamp(node: ast.AST, parent: ast.AST, whole: ast.AST) -> bool:
    """Whether the boundary cannot matter, as in `if size > most: size = most`."""
    if not (isinstance(node, ast.Compare) and isinstance(parent, ast.If | ast.IfExp)):
        return False
    operands = {ast.dump(side) for side in (node.left, *node.comparators)}
    branch = parent.body if isinstance(parent.body, list) else [parent.body, parent.orelse]
    values = [part.value if isinstance(part, ast.Return | ast.Assign) else part for part in branch]
    parts = [part for value in values for part in getattr(value, "elts", [value])]
    plain = (part.operand if isinstance(part, ast.UnaryOp) else part for part in parts if part)
    # Nor where the code goes on with the difference, which is then 0.
    gaps = (
        part
        for part in ast.walk(whole)
        if isinstance(part, ast.BinOp) and isinstance(part.op, ast.Sub)
    )
    is_gap_used = any({ast.dump(gap.left), ast.dump(gap.right)} == operands for gap in gaps)
    return is_gap_used or not operands.isdisjoint(map(ast.dump, plain))
