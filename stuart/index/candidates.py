"""Find the passages that hold a query's words, or that it names or quotes."""

import heapq
import json
import sqlite3
from collections import defaultdict
from dataclasses import dataclass

from stuart.index.query import Query
from stuart.index.relevance import Counts, bm25
from stuart.records.model import Kind

# A word in a name counts as this many in a body; one buried in a name, as `pager` is in
# `nullpager`, counts as one.
_TITLE_WEIGHT = 1.5
_SHORTEST_BURIED = 4
_SHORTEST_QUOTATION = 3


@dataclass(slots=True)
class ScoredPassage:
    """`relevance` is its BM25F score, and `of_path` the worth of the query's words in its path."""

    id: int
    path: str
    name: str
    kind: Kind
    line: int
    relevance: float
    of_path: float
    is_quoted: bool

    @property
    def qualname(self) -> str:
        return self.name.partition("#")[0]

    @property
    def short_name(self) -> str:
        return self.qualname.rpartition(".")[2]


def find_candidates(connection: sqlite3.Connection, query: Query, most: int) -> list[ScoredPassage]:
    """About the `most` relevant passages, with all that the query quotes or names."""
    total = connection.execute("SELECT count(*) FROM passages").fetchone()[0]
    titles = _Titles(connection)
    scores = bm25(connection, "bodies", query.terms, total, titles.add_counts)
    cutoff = min(heapq.nlargest(most, scores.values()), default=0)
    best = (row for row, score in scores.items() if score >= cutoff)
    quoted = _quoted(connection, query)
    names = [name.rpartition(".")[2].lower() for name in query.names]
    rows = connection.execute(
        "SELECT id, path, name, kind, line FROM passages "
        "WHERE id IN (SELECT value FROM json_each(?)) "
        "OR short IN (SELECT value FROM json_each(?)) ORDER BY path, line",
        [json.dumps([*best, *quoted]), json.dumps(names)],
    )
    return [
        ScoredPassage(row, path, name, kind, line, scores[row], titles.of_path[row], row in quoted)
        for row, path, name, kind, line in rows
    ]


class _Titles:
    """Counts the words of each passage's name, class and path."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute
        self.of_path: defaultdict[int, float] = defaultdict(float)
        # Most phrases are in no name, and this rules them out faster than a scan of the table.
        every = "SELECT group_concat(short) FROM (SELECT DISTINCT short FROM passages)"
        self._every_name: str = self._execute(every).fetchone()[0] or ""

    def add_counts(self, phrase: str, worth: float, counts: Counts) -> None:
        named, owned, placed = (
            [
                row
                for (row,) in self._execute("SELECT rowid FROM titles(?)", [f'{field}: "{phrase}"'])
            ]
            for field in ("name", "owner", "place")
        )
        for row in (*named, *owned, *placed):
            counts[row] = counts.get(row, 0) + _TITLE_WEIGHT
        for row in placed:
            self.of_path[row] += worth
        if len(phrase) >= _SHORTEST_BURIED and phrase in self._every_name:
            buried = self._execute("SELECT id FROM passages WHERE instr(short, ?)", [phrase])
            for row in {row for (row,) in buried}.difference(named):
                counts[row] = counts.get(row, 0) + 1


def _quoted(connection: sqlite3.Connection, query: Query) -> set[int]:
    """The passages that contain the exact query, unless that is only a word or two."""
    if query.text.replace(" ", "").isalpha() and len(query.phrase.split()) < _SHORTEST_QUOTATION:
        return set()
    rows = connection.execute(
        "SELECT id FROM bodies(?) JOIN texts ON id = bodies.rowid WHERE instr(texts.text, ?)",
        [f'"{query.phrase}"', query.text.encode(errors="replace").decode()],
    )
    return {row for (row,) in rows}
