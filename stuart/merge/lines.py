"""Merge by lines. Git also takes changes that only touch for a conflict, and Stuart does not."""

from difflib import SequenceMatcher
from itertools import pairwise

from stuart.git import merge_text

_MOST_LINES = 5_000

Hunk = tuple[int, int, tuple[bytes, ...]]


def merge_lines(
    base: bytes, ours: bytes, theirs: bytes, labels: tuple[str, str]
) -> tuple[bytes, bool]:
    """The result, and whether it has no conflict."""
    data, is_clean = merge_text(base, ours, theirs, labels)
    merged = None if is_clean else _side_by_side(base, ours, theirs)
    return (data, is_clean) if merged is None else (merged, True)


def _side_by_side(base: bytes, *sides: bytes) -> bytes | None:
    old, *edited = (data.splitlines(keepends=True) for data in (base, *sides))
    if max(map(len, (old, *edited))) > _MOST_LINES:
        return None
    hunks = sorted({hunk for new in edited for hunk in _hunks(old, new)})
    if any(_clash(*pair) for pair in pairwise(hunks)):
        return None
    for start, end, lines in reversed(hunks):
        old[start:end] = lines
    return b"".join(old) if all(line.endswith((b"\n", b"\r")) for line in old[:-1]) else None


def _hunks(old: list[bytes], new: list[bytes]) -> list[Hunk]:
    steps = SequenceMatcher(None, old, new).get_opcodes()
    return [(a, b, tuple(new[c:d])) for kind, a, b, c, d in steps if kind != "equal"]


def _clash(first: Hunk, second: Hunk) -> bool:
    """They change one line, or both add lines in one place, so that their order is a guess."""
    both_add = all(len(lines) > end - start for start, end, lines in (first, second))
    return second[0] < first[1] or (second[0] == first[1] and both_add)
