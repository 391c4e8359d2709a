"""What a path is for, judged by the conventions that Python projects share."""

import re
from enum import IntEnum

_TEST = re.compile(
    r"(?:^|/)(?:tests/|test_[^/]*\.py$|conftest\.py$|tests\.py$)|^test(?:ing)?/|_test\.py$"
)
_ASIDE = re.compile(r"^(?:docs?|examples?|benchmarks?|samples?)/|(?:^|/)(?:_?vendor|migrations)/")


class Standing(IntEnum):
    """In the order in which someone who is changing the project wants to see them."""

    SOURCE = 0
    ASIDE = 1
    TEST = 2
    TEXT = 3


def standing(path: str) -> Standing:
    if not path.endswith(".py"):
        return Standing.TEXT
    if _TEST.search(path):
        return Standing.TEST
    return Standing.ASIDE if _ASIDE.search(path) else Standing.SOURCE
