"""Lay out the affected records: users on the left of what they use."""

from dataclasses import dataclass

from stuart.review.summary import ReviewResult

WIDTH, HEIGHT = 236, 40
_STEP_X, _STEP_Y = 300, 52
_COLUMNS = 3
_MAX_UNLINKED = 10


@dataclass(frozen=True)
class Box:
    """`action` is what happened to the record, or "unchanged"."""

    name: str
    action: str
    x: int
    y: int


@dataclass(frozen=True)
class Picture:
    boxes: list[Box]
    arrows: list[tuple[Box, Box]]
    width: int
    height: int


def picture(review: ReviewResult) -> Picture:
    actions = {item.name: item.action.value for item in review.changes}
    linked = dict.fromkeys(name for link in review.links for name in link)
    code = (item.name for item in review.changes if not item.is_test and "@" not in item.name)
    unlinked = [name for name in code if name not in linked][:_MAX_UNLINKED]
    column = dict.fromkeys(linked, 0)
    for _ in range(_COLUMNS):
        for user, used in review.links:
            column[used] = max(column[used], min(column[user] + 1, _COLUMNS - 1))
    column |= dict.fromkeys(unlinked, max(column.values(), default=0))

    boxes: dict[str, Box] = {}
    rows = [0] * _COLUMNS
    for name in sorted(column, key=column.__getitem__):
        at = column[name]
        # Level with its first user where that row is free, so that most arrows run straight.
        users = [boxes[user].y for user, used in review.links if used == name and user in boxes]
        y = max(rows[at], min(users, default=0))
        boxes[name] = Box(name, actions.get(name, "unchanged"), at * _STEP_X, y)
        rows[at] = y + _STEP_Y
    arrows = [(boxes[user], boxes[used]) for user, used in review.links]
    width = max((box.x for box in boxes.values()), default=0) + _STEP_X - 20
    return Picture(list(boxes.values()), arrows, width, max(rows))
