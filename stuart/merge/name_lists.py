"""Merge two edits of a list of names: a `from` import, or `__all__`."""

import ast
import re
from collections.abc import Sequence

from stuart.edit.rewrite.lists import with_item, without_items
from stuart.edit.rewrite.text import Located, SourceText, spliced
from stuart.records.model import Kind, Record
from stuart.records.syntax import parse

_COMMENT = re.compile(r"#.*")


def merge_name_list(record: Record, base: str, ours: str, theirs: str) -> str | None:
    """The statement with both sides' additions and removals, or None if it is no such list."""
    if record.kind is not Kind.IMPORT and record.name != "__all__":
        return None
    # One side's text is kept, so the other may have changed nothing but the names.
    if not ours or (theirs and _COMMENT.findall(theirs) != _COMMENT.findall(base)):
        ours, theirs = theirs, ours
    if theirs and _COMMENT.findall(theirs) != _COMMENT.findall(base):
        return None
    try:
        in_base, in_ours, in_theirs = (_spellings(text) for text in (base, ours, theirs))
        for name in in_theirs:
            if name not in in_base and name not in in_ours:
                ours = _with_name(ours, name, list(in_theirs), in_theirs[name])
        items = _items(ours)
    except (SyntaxError, ValueError):
        return None
    removed = in_base.keys() - in_theirs.keys()
    dropped = [item for item in items if ast.unparse(item) in removed]
    if len(dropped) == len(items):
        return "" if record.kind is Kind.IMPORT else None
    return spliced(ours, without_items(SourceText(ours), items, dropped))


def _with_name(text: str, name: str, their_order: list[str], spelling: str) -> str:
    items = _items(text)
    names = [ast.unparse(item) for item in items]
    index = len(names)
    for key in (str, str.lower):
        if names == sorted(names, key=key) and their_order == sorted(their_order, key=key):
            index = sum(key(other) <= key(name) for other in names)
            break
    return spliced(text, with_item(SourceText(text), items, index, spelling))


def _spellings(text: str) -> dict[str, str]:
    source = SourceText(text)
    items = _items(text) if text else ()
    return {ast.unparse(item): text[source.start(item) : source.end(item)] for item in items}


def _items(text: str) -> Sequence[Located]:
    match parse(text).body:
        case [ast.ImportFrom(names=names)] if names[0].name != "*":
            return names
        case [ast.Assign(value=ast.List(elts=items) | ast.Tuple(elts=items))] if items:
            return items
    raise ValueError("not a list of names")
