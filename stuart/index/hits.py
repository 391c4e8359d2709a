"""One result of a search."""

from typing import NamedTuple

from stuart.records.model import Kind, Record
from stuart.records.signature import MAX_VALUE, shorten, signature
from stuart.records.tree import Tree


class Hit(NamedTuple):
    """A record or a text file that matched. For a file, `signature` is the matching line."""

    name: str
    kind: Kind
    path: str
    line: int
    signature: str


def record_hit(tree: Tree, path: str, record: Record, line: int) -> Hit:
    return Hit(tree.name_of(path, record.name), record.kind, path, line, signature(record))


def text_hit(path: str, line: int, text: str) -> Hit:
    return Hit(path, Kind.FILE, path, line, shorten(text, MAX_VALUE))
