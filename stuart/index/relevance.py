"""BM25 over a full-text table, with a weight for each term and several spellings of it."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Callable

from stuart.index.query import Term

# BM25's k1, which FTS5 fixes at this value.
_SATURATION = 1.2

Counts = dict[int, float]


def bm25(
    connection: sqlite3.Connection,
    table: str,
    terms: list[Term],
    total: int,
    add_counts: Callable[[str, float, Counts], None] | None = None,
) -> dict[int, float]:
    """The score of each of a table's `total` rows that holds a term.

    `add_counts` gets each phrase, its worth and its counts, and adds those of other fields (BM25F).
    """
    scores: defaultdict[int, float] = defaultdict(float)
    for term in terms if total else ():
        best: dict[int, float] = {}
        for phrase, weight in term.items():
            counts = _counts(connection, table, phrase, total)
            worth = weight * math.log(1 + _odds(max(len(counts), 1), total))
            if add_counts:
                add_counts(phrase, worth, counts)
            most = worth * (_SATURATION + 1)
            for row, count in counts.items():
                score = most * count / (count + _SATURATION)
                if score > best.get(row, 0):
                    best[row] = score
        for row, score in best.items():
            scores[row] += score
    return scores


def _odds(holders: int, total: int) -> float:
    return (total - holders + 0.5) / (holders + 0.5)


def _counts(connection: sqlite3.Connection, table: str, phrase: str, total: int) -> Counts:
    """How often each row holds a phrase, scaled by the row's length.

    FTS5 gives only its own BM25 score, so its documented formula is solved for the count. That
    formula also rates a word in half of all rows as worthless, which fails a small project.
    """
    query = f"SELECT rowid, -bm25({table}) FROM {table}(?)"
    rows = connection.execute(query, [f'"{phrase}"']).fetchall()
    odds = _odds(len(rows), total)
    ceiling = (math.log(odds) if odds > 1 else 1e-6) * (_SATURATION + 1)
    return {row: _SATURATION * score / (ceiling - score) for row, score in rows}
