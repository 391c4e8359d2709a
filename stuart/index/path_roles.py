"""Tell source, tests and other files apart by their paths."""

import re
from enum import IntEnum

_TEST = re.compile(
    r"(?:^|/)(?:tests/|test_[^/]*\.py$|conftest\.py$|tests\.py$)|^test(?:ing)?/|_test\.py$"
)
_OTHER = re.compile(r"^(?:docs?|examples?|benchmarks?|samples?)/|(?:^|/)(?:_?vendor|migrations)/")


class PathRole(IntEnum):
    """What a file is for, in the order in which results are listed."""

    SOURCE = 0
    AUXILIARY = 1
    TEST = 2
    TEXT = 3


def path_role(path: str) -> PathRole:
    if not path.endswith(".py"):
        return PathRole.TEXT
    if _TEST.search(path):
        return PathRole.TEST
    return PathRole.AUXILIARY if _OTHER.search(path) else PathRole.SOURCE
