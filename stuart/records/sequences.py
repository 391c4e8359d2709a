"""Compare lists. Python has deprecated `os.path.commonprefix`, which did this."""

from collections.abc import Sequence
from itertools import takewhile


def shared_start(first: Sequence[str], second: Sequence[str]) -> list[str]:
    """The items with which both begin."""
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))
    return [item for item, _ in pairs]
