import random

import pytest

from stuart.merge.lines import merge_lines

LABELS = ("ours", "theirs")


def merged(*versions):
    data, is_clean = merge_lines(
        *("".join(f"{c}\n" for c in one).encode() for one in versions), LABELS
    )
    return data.decode().replace("\n", "") if is_clean else None


@pytest.mark.parametrize(
    ("ours", "theirs", "result"),
    [
        ("aXcd", "abYd", "aXYd"),
        ("aXcd", "abYcd", "aXYcd"),
        ("acd", "abYd", "aYd"),
        ("aXcd", "aYcd", None),
        ("abXcd", "abYcd", None),
        ("aXZcd", "abYcd", None),
        ("acd", "aYcd", None),
    ],
)
def test_changes_that_only_touch_merge(ours, theirs, result):
    assert merged("abcd", ours, theirs) == merged("abcd", theirs, ours) == result


@pytest.mark.parametrize("seed", range(20))
def test_edits_to_different_lines_always_merge(seed):
    base = "abcdefghij"
    owners = random.Random(seed).choices((0, 1, None), k=len(base))
    sides = [
        [c.upper() if who == side else c for c, who in zip(base, owners, strict=True)]
        for side in (0, 1)
    ]
    both = "".join(c if who is None else c.upper() for c, who in zip(base, owners, strict=True))
    assert merged(base, *sides) == both
