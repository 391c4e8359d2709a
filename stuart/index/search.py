"""Rank passages for a request in plain language, an identifier or a literal.

A passage starts with the BM25F score of its words, name, class and module. It gains if its class
or a neighbour matches, or if the request names it. The sum is weighted by its size, its kind and
the role of its file.
"""

import json
import math
import re
import sqlite3
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from stuart.index.catalog import Catalog
from stuart.index.hits import Hit, record_hit, text_hit
from stuart.index.passages import PASSAGES, spaced
from stuart.index.path_roles import PathRole, path_role
from stuart.index.query import Query, Term
from stuart.records.lines import split_lines
from stuart.records.model import Kind, Record
from stuart.records.tree import dotted_name

# BM25's k1, which FTS5 fixes at this value.
_SATURATION = 1.2
# A word in a name counts as this many in a body; one buried in a name, as `pager` is in
# `nullpager`, counts as one.
_TITLE_WEIGHT = 2.0
_SHORTEST_BURIED = 4
_CANDIDATES = 2000
_SHORTLIST = 200
_LEADERS = 5
_NEIGHBOUR_SHARE = 0.15
_CLASS_SHARE = 0.15
_KIND_WEIGHTS = {Kind.FUNCTION: 1.0, Kind.FILE: 0.8, Kind.IMPORT: 0.3}
_OTHER_KIND_WEIGHT = 0.5
_NOT_SOURCE_WEIGHT = 0.5
_WORDS_FOR_ROLE = {
    PathRole.TEST: "test tests fixture fixtures conftest",
    PathRole.AUXILIARY: "example examples benchmark benchmarks migration migrations",
    PathRole.TEXT: "docs documentation readme changelog toml yaml md rst",
}
_SHORTEST_QUOTATION = 3
_IDENTIFIER = re.compile(r"\w+")


@dataclass(slots=True)
class _Passage:
    """`tier` sorts before `score`: 2 if the request is its name, 1 if it quotes its text."""

    id: int
    path: str
    name: str
    kind: Kind
    line: int
    size: int
    score: float = 0
    tier: int = 0

    @property
    def short_name(self) -> str:
        return self.name.partition("#")[0].rpartition(".")[2]

    def order(self) -> tuple[int, float, str, int]:
        return -self.tier, -self.score, self.path, self.line


def search(query: Query, limit: int, catalog: Catalog) -> list[Hit]:
    ranking = _Ranking(catalog.tables(PASSAGES), query)
    hits: dict[str, Hit] = {}
    for passage in ranking.ranked(max(_CANDIDATES, 10 * limit)):
        if len(hits) == limit:
            break
        text = ranking.text(passage.id)
        if passage.kind == Kind.FILE:
            hit = hits.get(passage.path) or _best_line(passage, text, query)
        else:
            record = Record(passage.name, Kind(passage.kind), text)
            hit = record_hit(catalog.tree, passage.path, record, passage.line)
        hits[hit.name] = hit
    return list(hits.values())


class _Ranking:
    def __init__(self, connection: sqlite3.Connection, query: Query) -> None:
        self._connection, self._query = connection, query
        total = connection.execute("SELECT count(*) FROM passages").fetchone()[0]
        self._relevance = _bm25f(connection, query.terms, total) if total else {}
        self._rare_word = math.log(1 + total)
        self._path_weight = cache(self._weight_of_path)
        self._dotted = cache(dotted_name)

    def text(self, row: int) -> str:
        query = "SELECT text FROM texts WHERE id = ?"
        return str(self._connection.execute(query, [row]).fetchone()[0])

    def ranked(self, depth: int) -> list[_Passage]:
        quoted = self._quoted()
        passages = self._candidates(depth, quoted)
        by_name = {(passage.path, passage.name): passage.score for passage in passages}
        for passage in passages:
            owner, _, own = passage.name.rpartition(".")
            if owner:
                # A class's docstring describes its methods, and above all its constructor.
                share = _CLASS_SHARE * (2 if own == "__init__" else 1)
                passage.score += share * by_name.get((passage.path, owner), 0)
            passage.tier = passage.id in quoted
            if self._query.names:
                self._reward_names(passage)
            passage.score *= self._weight(passage)
        passages.sort(key=_Passage.order)
        self._reward_neighbours(passages)
        return sorted(passages[:_SHORTLIST], key=_Passage.order) + passages[_SHORTLIST:]

    def _candidates(self, depth: int, quoted: set[int]) -> list[_Passage]:
        """The most relevant passages, with all that the request quotes or names."""
        cutoff = min(sorted(self._relevance.values())[-depth:], default=0)
        best = (row for row, score in self._relevance.items() if score >= cutoff)
        names = [name.rpartition(".")[2].lower() for name in self._query.names]
        rows = self._connection.execute(
            "SELECT id, path, name, kind, line, size FROM passages "
            "WHERE id IN (SELECT value FROM json_each(?)) "
            "OR short IN (SELECT value FROM json_each(?))",
            [json.dumps([*best, *quoted]), json.dumps(names)],
        )
        return [
            _Passage(row, path, name, kind, line, size, self._relevance.get(row, 0))
            for row, path, name, kind, line, size in rows
        ]

    def _weight(self, passage: _Passage) -> float:
        # A longer record is a little more likely to be the one to change.
        bulk = math.pow(min(max(passage.size, 50), 20_000), 0.2)
        sort = _KIND_WEIGHTS.get(passage.kind, _OTHER_KIND_WEIGHT)
        return bulk * sort * self._path_weight(passage.path)

    def _weight_of_path(self, path: str) -> float:
        words = set(_WORDS_FOR_ROLE.get(path_role(path), "").split())
        return _NOT_SOURCE_WEIGHT if words and words.isdisjoint(self._query.phrase.split()) else 1

    def _quoted(self) -> set[int]:
        """The passages that contain the exact request, unless that is only a word or two."""
        text, phrase = self._query.text, self._query.phrase
        if text.replace(" ", "").isalpha() and len(phrase.split()) < _SHORTEST_QUOTATION:
            return set()
        rows = self._connection.execute(
            "SELECT id FROM bodies(?) JOIN texts ON id = bodies.rowid WHERE instr(texts.text, ?)",
            [f'"{phrase}"', text.encode(errors="replace").decode()],
        )
        return {row for (row,) in rows}

    def _reward_names(self, passage: _Passage) -> None:
        place = passage.path.replace("/", ".")
        if passage.kind != Kind.FILE:
            place = f"{self._dotted(passage.path)}.{passage.name.partition('#')[0]}".rstrip(".")
        full = f".{place}."
        for name in self._query.names:
            if full.endswith(f".{name}."):
                passage.score += self._rare_word * 2
                if name == self._query.text.replace(":", ".").removesuffix("()"):
                    passage.tier = 2
            elif f".{name}." in full:
                passage.score += self._rare_word / 2

    def _reward_neighbours(self, passages: list[_Passage]) -> None:
        """Raise the functions that call, or are called by, a leading match in their file."""
        leaders = [(passage, self._identifiers(passage)) for passage in passages[:_LEADERS]]
        gains = []
        for other in passages[:_SHORTLIST]:
            near = [pair for pair in leaders if pair[0].path == other.path]
            if near and other.kind == Kind.FUNCTION and not other.short_name.startswith("__"):
                name, mentions = other.short_name, self._identifiers(other)
                linked = (
                    leader.score
                    for leader, mentioned in near
                    if name != leader.short_name
                    and (name in mentioned or leader.short_name in mentions)
                )
                gains.append((other, max(linked, default=0)))
        for other, gain in gains:
            other.score += _NEIGHBOUR_SHARE * gain

    def _identifiers(self, passage: _Passage) -> set[str]:
        return set(_IDENTIFIER.findall(self.text(passage.id)))


def _best_line(passage: _Passage, text: str, query: Query) -> Hit:
    words = query.phrase.split()

    def fit(line: str) -> tuple[bool, int]:
        lowered = spaced(line).lower()
        return query.text in line, sum(len(word) for word in words if word in lowered)

    lines = split_lines(text) or [""]
    best = max(lines, key=fit)
    return text_hit(passage.path, passage.line + lines.index(best), best)


def _bm25f(connection: sqlite3.Connection, terms: list[Term], total: int) -> dict[int, float]:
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
