"""Order the candidates for a query by a weighted sum of evidence.

The weights are log-odds, fitted to commits and bug reports whose answers are known.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from stuart.index.candidates import ScoredPassage
from stuart.index.history import Precedents
from stuart.index.path_roles import PathRole, path_role
from stuart.index.query import Query, unhyphenated
from stuart.records.model import Kind
from stuart.records.tree import dotted_name

WEIGHTS = {
    "words": 7.7,
    "words of its path": 3.5,
    "words of its class": 1.7,
    "words of its module": 1.35,
    "is named": 1.9,
    "is inside what is named": 2.4,
    "commits to it": 1.5,
    "length of its code": 0.65,
    "uses what is named": 1.0,
    "has a message that is quoted": 1.0,
    "is used by a leader": 0.8,
    "uses a leader": 0.6,
}
# Set, not fitted: the known answers are all functions, but people search for other things too.
_KIND_PENALTIES = {Kind.FUNCTION: 0.0, Kind.FILE: 1.0, Kind.IMPORT: 4.0}
_OTHER_KIND_PENALTY = 2.5
_NOT_SOURCE_PENALTY = 4.0
_SHORTLIST = 200
_LEADERS = 10
_IDENTIFIER = re.compile(r"\w+")
_DOCSTRING = re.compile(r'""".*?"""', re.DOTALL)
# The fixed part of a string: what lies between its quotes and its placeholders.
_WORDING = re.compile(r"""(?:["'}]|%[srd]) *([^"'{}%\\\n]{15,})""")

Evidence = dict[str, list[float]]
"""For each kind in WEIGHTS, a value for each candidate."""


def rank(
    candidates: list[ScoredPassage],
    query: Query,
    precedents: Precedents,
    text: Callable[[int], str],
) -> list[ScoredPassage]:
    """Best first. Only those that lead on other evidence have their `text` read, by id."""
    return _Ranking(candidates, query).ranked(precedents, text)


class _Ranking:
    def __init__(self, candidates: list[ScoredPassage], query: Query) -> None:
        self._candidates, self._query = candidates, query
        self._module = cache(dotted_name)
        self._role = cache(path_role)
        wanted = [other.relevance for other in candidates if self._is_wanted(other)]
        # Measured against the best source, since tests and pages repeat a request's words.
        self._best = max(*wanted, max(other.relevance for other in candidates) / 2, 1e-9)

    def ranked(self, precedents: Precedents, text: Callable[[int], str]) -> list[ScoredPassage]:
        candidates = self._candidates
        scores = {candidate.id: -self._penalty(candidate) for candidate in candidates}
        tiers = {candidate.id: self._tier(candidate) for candidate in candidates}

        def order(some: list[ScoredPassage], evidence: Evidence) -> list[ScoredPassage]:
            for kind, values in evidence.items():
                for candidate, value in zip(some, values, strict=True):
                    scores[candidate.id] += WEIGHTS[kind] * value
            return sorted(some, key=lambda other: (-tiers[other.id], -scores[other.id]))

        ordered = order(candidates, self._words() | self._names() | self._history(precedents))
        shortlist = ordered[:_SHORTLIST]
        texts = [text(candidate.id) for candidate in shortlist]
        return order(shortlist, self._texts(shortlist, texts)) + ordered[_SHORTLIST:]

    def _is_wanted(self, candidate: ScoredPassage) -> bool:
        role = self._role(candidate.path)
        return role is PathRole.SOURCE or role in self._query.roles

    def _penalty(self, candidate: ScoredPassage) -> float:
        of_kind = _KIND_PENALTIES.get(candidate.kind, _OTHER_KIND_PENALTY)
        return of_kind if self._is_wanted(candidate) else of_kind + _NOT_SOURCE_PENALTY

    def _tier(self, candidate: ScoredPassage) -> int:
        """This sorts before any score: 2 if the query is its name, 1 if it is part of its text."""
        name = self._query.text.replace(":", ".").removesuffix("()")
        is_its_name = name in self._query.names and self._full_name(candidate).endswith(f".{name}.")
        return 2 if is_its_name else candidate.is_quoted

    def _full_name(self, candidate: ScoredPassage) -> str:
        """With a dot at each end."""
        if candidate.kind == Kind.FILE:
            return f".{candidate.path.replace('/', '.')}."
        return f".{self._module(candidate.path)}.{candidate.qualname}".rstrip(".") + "."

    def _words(self) -> Evidence:
        candidates, best = self._candidates, self._best
        by_name = {(other.path, other.name): other.relevance / best for other in candidates}
        by_path: defaultdict[str, float] = defaultdict(float)
        for (path, _), share in by_name.items():
            by_path[path] = max(by_path[path], share)
        owners = ((other.path, other.name.rpartition(".")[0] or "?") for other in candidates)
        return {
            "words": [math.sqrt(other.relevance / best) for other in candidates],
            "words of its path": [other.of_path / best for other in candidates],
            "words of its class": [by_name.get(owner, 0) for owner in owners],
            "words of its module": [min(by_path[other.path], 1) for other in candidates],
        }

    def _names(self) -> Evidence:
        full_names = [self._full_name(candidate) for candidate in self._candidates]
        named, inside = [0.0] * len(full_names), [0.0] * len(full_names)
        for name, weight in self._query.names.items():
            holders = _holding(f".{name}.", full_names)
            if not holders and "." in name:
                # As in `cart.total()`, where the first part is a variable.
                name = name.rpartition(".")[2]
                holders = _holding(f".{name}.", full_names)
            same = {at for at in holders if full_names[at].endswith(f".{name}.")}
            for at in holders:
                if at in same:
                    named[at] = max(named[at], weight / math.sqrt(len(same)))
                else:
                    inside[at] = max(inside[at], weight)
        return {"is named": named, "is inside what is named": inside}

    def _history(self, precedents: Precedents) -> Evidence:
        modules = [self._module(candidate.path) for candidate in self._candidates]
        pairs = list(zip(modules, self._candidates, strict=True))
        # Git gives a method without its class, so namesakes share its score.
        namesakes = Counter(f"{module}:{other.short_name}" for module, other in pairs)

        def of_record(module: str, candidate: ScoredPassage) -> float:
            short = f"{module}:{candidate.short_name}"
            exact = precedents.get(f"{module}:{candidate.qualname}", 0)
            return max(exact, precedents.get(short, 0) / namesakes[short])

        return {"commits to it": _scaled(math.sqrt(of_record(*pair)) for pair in pairs)}

    def _texts(self, shortlist: list[ScoredPassage], texts: list[str]) -> Evidence:
        names = [candidate.short_name for candidate in shortlist]
        identifiers = [set(_IDENTIFIER.findall(unhyphenated(text))) for text in texts]
        holders = Counter(word for held in identifiers for word in held)
        namesakes = Counter(names)

        def rarity(word: str) -> float:
            return math.log(1 + _SHORTLIST / max(holders[word], 1))

        def worth(held: set[str], weights: dict[str, float]) -> float:
            return math.fsum(weights[word] * rarity(word) for word in held.intersection(weights))

        asked: dict[str, float] = {}
        for name, weight in self._query.names.items():
            asked = dict.fromkeys(name.split("."), weight) | asked
        # Links are judged by name: the reference graph would cost more than all the rest.
        others = [held - {name} for name, held in zip(names, identifiers, strict=True)]
        leaders: dict[str, float] = {}
        used: defaultdict[str, float] = defaultdict(float)
        for leader, held in zip(shortlist[:_LEADERS], others, strict=False):
            weight = min(leader.relevance / self._best, 1) ** 3
            leaders.setdefault(leader.short_name, weight / math.sqrt(namesakes[leader.short_name]))
            for name in held.intersection(namesakes):
                used[name] += weight * rarity(name) / math.sqrt(namesakes[name])
        return {
            "length of its code": list(map(_log_length, shortlist, texts)),
            "uses what is named": _scaled((worth(held, asked) for held in identifiers), 5),
            "has a message that is quoted": list(map(self._is_message_quoted, texts)),
            "is used by a leader": _scaled((used[name] for name in names), 2),
            "uses a leader": _scaled((worth(held, leaders) for held in others), 2),
        }

    def _is_message_quoted(self, text: str) -> bool:
        pieces = (piece.strip() for piece in _WORDING.findall(text))
        return any(piece.count(" ") > 1 and piece in self._query.text for piece in pieces)


def _log_length(candidate: ScoredPassage, text: str) -> float:
    code = _DOCSTRING.sub("", text) if candidate.kind == Kind.FUNCTION else text
    return math.log(min(max(len(code), 50), 20_000))


def _holding(part: str, names: Sequence[str]) -> list[int]:
    return [at for at, name in enumerate(names) if part in name]


def _scaled(values: Iterable[float], least_top: float = 1e-9) -> list[float]:
    """As shares of the greatest, or of `least_top` if all are below that."""
    listed = list(values)
    top = max(*listed, least_top)
    return [value / top for value in listed]
