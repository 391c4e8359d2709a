"""Recognise a record that was renamed or moved and edited too, so that it keeps its history."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from stuart.records.changes import Action, Change, by_name, unique_matches, with_origins
from stuart.records.model import Kind, Stamp
from stuart.records.tree import Tree

_WORD = re.compile(r"\w+")
_LEAST_SIMILARITY = 0.6
_FEWEST_WORD_PAIRS = 6
# Comparing each removal with each addition is quadratic, so larger groups go unmatched.
_MOST_PAIRS = 2_500


def with_lineage(old: Tree, new: Tree, changes: list[Change]) -> list[Change]:
    """The changes, with likely renames and moves marked. It guesses, so the gate never uses it."""
    removed, added = by_name(changes, Action.REMOVED), by_name(changes, Action.ADDED)
    if not removed or not added:
        return changes
    origins = {change.name: change.old_name for change in changes if change.old_name}

    def mark_renamed(pairs: Iterable[tuple[str, str]]) -> None:
        for name, origin in pairs:
            if name in added and origin in removed:
                origins[name] = origin
                del added[name], removed[origin]

    mark_renamed(unique_matches(_file_stamps(new, added), _file_stamps(old, removed)))
    mark_renamed(_similar_records(removed, added))
    mark_renamed(_owners(origins))
    mark_renamed(_members(origins, list(added)))
    return with_origins(changes, origins)


def _file_stamps(tree: Tree, changes: Mapping[str, Change]) -> list[tuple[Stamp | None, str]]:
    files = (change for change in changes.values() if change.kind in (Kind.FILE, Kind.MODULE))
    return [(tree.stamp(change.path), change.name) for change in files]


def _similar_records(
    removed: Mapping[str, Change], added: Mapping[str, Change]
) -> list[tuple[str, str]]:
    """(New, old) names of records with the same file or name and similar text, best first."""
    groups: dict[object, tuple[list[Change], list[Change]]] = defaultdict(lambda: ([], []))
    for side, changes in enumerate((added, removed)):
        for change in changes.values():
            record = change.after or change.before
            if record and record.name and not record.is_nameless:
                for key in (change.path, record.qualname):
                    groups[record.kind, key][side].append(change)
    scored = []
    for news, olds in groups.values():
        if 0 < len(news) * len(olds) <= _MOST_PAIRS:
            earlier = [(change.name, _word_pairs(change)) for change in olds]
            for change in news:
                now = _word_pairs(change)
                scored += [(-_similarity(was, now), change.name, name) for name, was in earlier]
    return [(name, origin) for score, name, origin in sorted(scored) if -score >= _LEAST_SIMILARITY]


def _word_pairs(change: Change) -> set[tuple[str, str]]:
    record = change.after or change.before
    assert record
    return set(pairwise(word for word in _WORD.findall(record.source) if word != record.short_name))


def _similarity(old: set[tuple[str, str]], new: set[tuple[str, str]]) -> float:
    return 2 * len(old & new) / max(len(old) + len(new), 2 * _FEWEST_WORD_PAIRS)


def _owners(origins: Mapping[str, str]) -> list[tuple[str, str]]:
    """(New, old) names of modules and classes, judged by where most members came from."""
    votes = Counter((_owner(name), _owner(origin)) for name, origin in origins.items())
    return [pair for pair, _ in votes.most_common()]


def _members(origins: Mapping[str, str], names: list[str]) -> Iterator[tuple[str, str]]:
    """(New, old) names of members of renamed owners. Lazy, so that nested classes follow too."""
    for name in names:
        if (owner := _owner(name)) in origins:
            yield name, origins[owner] + name.removeprefix(owner)


def _owner(name: str) -> str:
    module, _, local = name.rpartition(":")
    return name.rpartition(".")[0] if module and "." in local else module
