"""Tells new findings from those that the committed state already has."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from stuart.gate.verdict import Finding
from stuart.records.model import File, Module
from stuart.records.tree import Tree

T = TypeVar("T")


def new_items(now: Iterable[T], before: Iterable[T], *keys: Callable[[T], Hashable]) -> list[T]:
    """The items of `now` that have no partner in `before`. Items pair up by each key in turn."""
    new, old = list(now), list(before)
    for key in keys:
        new, old = _unmatched(new, old, key), _unmatched(old, new, key)
    return new


def new_findings(now: Iterable[Finding], before: Iterable[Finding]) -> list[Finding]:
    """The findings that `before` lacks. One stays old when its record is renamed or moved."""
    return new_items(now, before, lambda finding: finding, lambda finding: finding.message)


def record_at(tree: Tree, file: File, line: int) -> str:
    if not isinstance(file, Module):
        return file.path
    position = file.position_at(line)
    return tree.name_of(file.path, "" if position is None else file.records[position].name)


def _unmatched(items: list[T], others: list[T], key: Callable[[T], Hashable]) -> list[T]:
    spare, left = Counter(map(key, others)), []
    for item in items:
        if spare[key(item)]:
            spare[key(item)] -= 1
        else:
            left.append(item)
    return left
