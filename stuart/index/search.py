"""Answer a request in plain language, an identifier or a literal with the best passages."""

from stuart.index.candidates import ScoredPassage, find_candidates
from stuart.index.catalog import Catalog
from stuart.index.history import PastCommits
from stuart.index.hits import Hit, record_hit, text_hit
from stuart.index.passages import PASSAGES, spaced
from stuart.index.query import Query
from stuart.index.ranking import rank
from stuart.records.lines import split_lines
from stuart.records.model import Kind, Record

_CANDIDATES = 2000


def search(query: Query, limit: int, history: PastCommits, catalog: Catalog) -> list[Hit]:
    connection = catalog.tables(PASSAGES)

    def text_of(row: int) -> str:
        return str(connection.execute("SELECT text FROM texts WHERE id = ?", [row]).fetchone()[0])

    if not (candidates := find_candidates(connection, query, max(_CANDIDATES, 10 * limit))):
        return []
    hits: dict[str, Hit] = {}
    for passage in rank(candidates, query, history.precedents(connection, query), text_of):
        if len(hits) == limit:
            break
        text = text_of(passage.id)
        if passage.kind == Kind.FILE:
            hit = hits.get(passage.path) or _best_line(passage, text, query)
        else:
            record = Record(passage.name, Kind(passage.kind), text)
            hit = record_hit(catalog.tree, passage.path, record, passage.line)
        hits[hit.name] = hit
    return list(hits.values())


def _best_line(passage: ScoredPassage, text: str, query: Query) -> Hit:
    words = query.phrase.split()

    def fit(line: str) -> tuple[bool, int]:
        lowered = spaced(line).lower()
        return query.text in line, sum(len(word) for word in words if word in lowered)

    lines = split_lines(text) or [""]
    best = max(lines, key=fit)
    return text_hit(passage.path, passage.line + lines.index(best), best)
