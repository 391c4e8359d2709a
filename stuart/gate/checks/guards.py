"""Parses a record, and walks the parts of it that no `try` or `with` guards against an error."""

import ast
import re
from collections.abc import Iterable, Iterator

from stuart.records.model import Record
from stuart.records.syntax import parse, parse_record


def expects(errors: str, node: ast.AST) -> bool:
    """Whether a statement catches one of some errors, which are given as a pattern."""
    handlers = node.handlers if isinstance(node, ast.Try) else []
    items = node.items if isinstance(node, ast.With) else []
    guards = [*items, *(handler.type for handler in handlers)]
    return any(not guard or re.search(rf"\b({errors})\b", ast.unparse(guard)) for guard in guards)


def unguarded(nodes: Iterable[ast.AST], errors: str) -> Iterator[ast.AST]:
    """Every node, except the statements that `expects` one of the errors and all inside them."""
    pending = list(nodes)
    for node in pending:
        if not expects(errors, node):
            yield node
            pending += ast.iter_child_nodes(node)


def definition_of(record: Record, source: str = "") -> ast.stmt:
    """The statement of a function, or of a class given its whole `source`."""
    source = source or record.source
    first = parse(f"if True:\n{source}" if record.depth else source).body[0]
    return first.body[0] if record.depth and isinstance(first, ast.If) else first


def statements_of(record: Record) -> list[ast.stmt]:
    """Empty for a class's header that has no statement before the first method."""
    try:
        return parse_record(record).body
    except SyntaxError:
        return []
