"""Rank passages for a request in plain language, an identifier or a literal."""

import re
import sqlite3
from collections import defaultdict

from stuart.index.hits import Hit, record_hit, text_hit
from stuart.index.passages import spaced
from stuart.records.model import Kind, Record
from stuart.records.tree import Tree


def terms_of(query: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[^\W_]+", spaced(query).lower())))[:64]


def search(connection: sqlite3.Connection, tree: Tree, query: str, limit: int) -> list[Hit]:
    match = " OR ".join(f'"{term}"' for term in terms_of(query))
    scores: defaultdict[int, float] = defaultdict(float)
    for table in ("bodies", "titles"):
        for row, score in connection.execute(
            f"SELECT rowid, bm25({table}) FROM {table}(?)", [match]
        ):
            scores[row] += score
    hits: dict[str, Hit] = {}
    for row in sorted(scores, key=scores.__getitem__)[:limit]:
        path, name, kind, line, text = connection.execute(
            "SELECT path, name, kind, line, text FROM passages WHERE id = ?", [row]
        ).fetchone()
        hit = (
            text_hit(path, line, text)
            if kind == Kind.FILE
            else record_hit(tree, path, Record(name, Kind(kind), text), line)
        )
        hits.setdefault(hit.name, hit)
    return list(hits.values())
