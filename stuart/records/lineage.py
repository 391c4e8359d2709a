"""Recognise a record that was renamed or moved and edited too, so that it keeps its history."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from stuart.records.changes import Action, Change, with_origins
from stuart.records.model import Kind
from stuart.records.tree import Tree

_WORD = re.compile(r"\w+")
_ALIKE = 0.6
_FEWEST_WORD_PAIRS = 6
# Comparing each removal with each addition is quadratic, so larger groups go unmatched.
_MOST_PAIRS = 2_500


def with_lineage(old: Tree, new: Tree, changes: list[Change]) -> list[Change]:
    """The changes, with likely renames and moves joined up. A guess: for history, not the gate."""
    removed = {change.name: change for change in changes if change.action is Action.REMOVED}
    added = {change.name: change for change in changes if change.action is Action.ADDED}
    if not removed or not added:
        return changes
    origins = {change.name: change.old_name for change in changes if change.old_name}

    def adopt(pairs: Iterable[tuple[str, str]]) -> None:
        for name, origin in pairs:
            if name in added and origin in removed:
                origins[name] = origin
                del added[name], removed[origin]

    adopt(_equal_files(old, new, removed, added))
    adopt(_alike(removed, added))
    adopt(_owners(origins))
    adopt(_members(origins, list(added)))
    return with_origins(changes, origins)


def _equal_files(
    old: Tree, new: Tree, removed: Mapping[str, Change], added: Mapping[str, Change]
) -> list[tuple[str, str]]:
    sides: dict[object, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, tree, changes in ((0, new, added), (1, old, removed)):
        for change in changes.values():
            if change.kind in (Kind.FILE, Kind.MODULE):
                sides[tree.stamp(change.path)][side].append(change.name)
    return [(news[0], olds[0]) for news, olds in sides.values() if len(news) == len(olds) == 1]


def _alike(removed: Mapping[str, Change], added: Mapping[str, Change]) -> list[tuple[str, str]]:
    """Pairs that share a file or a name, and most of their text. The likeliest come first."""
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
                scored += [(-_likeness(was, now), change.name, name) for name, was in earlier]
    return [(name, origin) for score, name, origin in sorted(scored) if -score >= _ALIKE]


def _word_pairs(change: Change) -> set[tuple[str, str]]:
    record = change.after or change.before
    words = [w for w in _WORD.findall(record.source) if w != record.short_name] if record else []
    return set(zip(words, words[1:], strict=False))


def _likeness(one: set[tuple[str, str]], other: set[tuple[str, str]]) -> float:
    return 2 * len(one & other) / max(len(one) + len(other), 2 * _FEWEST_WORD_PAIRS)


def _owners(origins: Mapping[str, str]) -> list[tuple[str, str]]:
    """A module or class comes from where most of its members came from."""
    votes = Counter((_owner(name), _owner(origin)) for name, origin in origins.items())
    return [pair for pair, _ in votes.most_common()]


def _members(origins: Mapping[str, str], names: list[str]) -> Iterator[tuple[str, str]]:
    """The members of a renamed module or class go with it. Lazy, for classes inside those."""
    for name in names:
        if (owner := _owner(name)) in origins:
            yield name, origins[owner] + name.removeprefix(owner)


def _owner(name: str) -> str:
    module, _, local = name.rpartition(":")
    return name.rpartition(".")[0] if module and "." in local else module
