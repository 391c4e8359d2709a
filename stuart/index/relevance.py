"""Score passages by BM25F: how well their words, name, class and module match a request."""

import math
import sqlite3
from collections import defaultdict

from stuart.index.query import Term

# BM25's k1, which FTS5 fixes at this value.
_SATURATION = 1.2
# A word in a name counts as this many in a body; one buried in a name, as `pager` is in
# `nullpager`, counts as one.
_TITLE_WEIGHT = 2.0
_SHORTEST_BURIED = 4


def relevance(connection: sqlite3.Connection, terms: list[Term], total: int) -> dict[int, float]:
    """The score of each passage that holds a term, by id. `total` is the number of passages."""
    scores: defaultdict[int, float] = defaultdict(float)
    for term in terms:
        best: dict[int, float] = {}
        for phrase, weight in term.items():
            counts = _body_counts(connection, phrase, total)
            rarity = math.log(1 + _odds(max(len(counts), 1), total))
            _add_titles(connection, phrase, counts)
            most = weight * rarity * (_SATURATION + 1)
            for row, count in counts.items():
                score = most * count / (count + _SATURATION)
                if score > best.get(row, 0):
                    best[row] = score
        for row, score in best.items():
            scores[row] += score
    return scores


def _odds(holders: int, total: int) -> float:
    return (total - holders + 0.5) / (holders + 0.5)


def _body_counts(connection: sqlite3.Connection, phrase: str, total: int) -> dict[int, float]:
    """How often each passage holds a phrase, scaled by the passage's length.

    FTS5 gives only its own BM25 score, so its documented formula is solved for the count. That
    formula also rates a word in half of all passages as worthless, which fails a small project.
    """
    query = "SELECT rowid, -bm25(bodies) FROM bodies(?)"
    rows = connection.execute(query, [f'"{phrase}"']).fetchall()
    odds = _odds(len(rows), total)
    ceiling = (math.log(odds) if odds > 1 else 1e-6) * (_SATURATION + 1)
    return {row: _SATURATION * score / (ceiling - score) for row, score in rows}


def _add_titles(connection: sqlite3.Connection, phrase: str, counts: dict[int, float]) -> None:
    execute = connection.execute
    named = set(execute("SELECT rowid FROM titles(?)", [f'name: "{phrase}"']))
    for (row,) in (
        *named,
        *execute("SELECT rowid FROM titles(?)", [f'owner: "{phrase}"']),
        *execute("SELECT rowid FROM titles(?)", [f'place: "{phrase}"']),
    ):
        counts[row] = counts.get(row, 0) + _TITLE_WEIGHT
    if len(phrase) >= _SHORTEST_BURIED and " " not in phrase:
        query = "SELECT id FROM passages WHERE instr(short, ?)"
        for (row,) in set(execute(query, [phrase])) - named:
            counts[row] = counts.get(row, 0) + 1
