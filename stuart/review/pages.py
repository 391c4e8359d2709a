"""Render a review as Markdown or HTML, and statistics as a chart."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from stuart import markup
from stuart.review.stats import CommitStats
from stuart.review.summary import ReviewResult
from stuart.store.details import assumptions_in
from stuart.workspace.log import LoggedCommit

# Mermaid reads labels as Markdown, in which `__init__` is bold.
_SPECIAL_IN_MERMAID = re.compile(r"[^\w.:/ -]|(?<![^\W_])_|_(?![^\W_])")
_SHORTENED = "\n\nThis is shortened to fit. `stuart review` prints all of it.\n"
# GitHub finds @name, #12 and GH-12 in the rendered text, so entities alone do not stop it.
_NOTIFIES = re.compile(r"&#(?:35|64);|\bGH-(?=\d)", re.IGNORECASE)
_STEP_X, _STEP_Y = 300, 52
_DEPTH = 3
_MAX_UNLINKED = 10
_PANELS = {
    "records": "Records",
    "mean_lines": "Mean lines in a function",
    "duplicates": "Duplicate functions",
    "unused": "Unused definitions",
    "tests": "Tests",
    "attempts": "Attempts",
    "tokens": "Tokens",
    "person": "A person stepped in",
}


@dataclass(frozen=True)
class ShownCommit:
    """What the Markdown says of a commit, all as plain text."""

    id: str
    kind: str
    title: str
    message: str
    result: str
    plan: list[str]
    assumptions: list[str]

    @classmethod
    def of(cls, commit: LoggedCommit) -> "ShownCommit":
        result = (commit.tests and commit.tests.summary) or "did not pass through the gate"
        plan = [task.title for task in (commit.ask and commit.ask.plan) or ()]
        assumptions = assumptions_in(commit)
        return cls(commit.id, commit.kind, commit.title, commit.message, result, plan, assumptions)


@dataclass(frozen=True)
class Box:
    """`action` is what happened to the record, or "unchanged"."""

    name: str
    action: str
    x: int
    y: int
    width: int = 236
    height: int = 40


@dataclass(frozen=True)
class Picture:
    boxes: list[Box]
    arrows: list[tuple[Box, Box]]
    width: int
    height: int


def _picture(review: ReviewResult) -> Picture:
    """Lay out the affected records: users on the left of what they use."""
    actions = {item.name: item.action.value for item in review.changes}
    linked = dict.fromkeys(name for link in review.links for name in link)
    code = (item.name for item in review.changes if not item.is_test and "@" not in item.name)
    unlinked = [name for name in code if name not in linked][:_MAX_UNLINKED]
    column = dict.fromkeys(linked, 0)
    for _ in range(_DEPTH):
        for user, used in review.links:
            column[used] = max(column[used], min(column[user] + 1, _DEPTH - 1))
    column |= dict.fromkeys(unlinked, max(column.values(), default=0))

    boxes: dict[str, Box] = {}
    rows = [0] * _DEPTH
    for name in sorted(column, key=column.__getitem__):
        number = column[name]
        # Level with its first user where that row is free, so that most arrows run straight.
        users = [boxes[user].y for user, used in review.links if used == name and user in boxes]
        y = max(rows[number], min(users, default=0))
        boxes[name] = Box(name, actions.get(name, "unchanged"), number * _STEP_X, y)
        rows[number] = y + _STEP_Y
    arrows = [(boxes[user], boxes[used]) for user, used in review.links]
    width = max((box.x for box in boxes.values()), default=0) + _STEP_X - 20
    return Picture(list(boxes.values()), arrows, width, max(rows))


def markdown(
    review: ReviewResult, limit: int | None = None, commits: list[ShownCommit] | None = None
) -> str:
    """The ends of long lists are folded. Only to fit a `limit`, in bytes, is anything left out."""
    shown = list(map(ShownCommit.of, review.commits)) if commits is None else commits
    render = partial(_render, "review.md.j2", review=review, commits=shown)
    text = render(picture=_picture(review), is_whole=True)
    if limit is None or len(text.encode()) <= limit:
        return text
    # With no fold and no picture, each line stands alone, so the text can end after any.
    lines = render(picture=None, is_whole=False).encode()[: limit - len(_SHORTENED)]
    return lines.rpartition(b"\n")[0].decode() + _SHORTENED


def html(review: ReviewResult) -> str:
    anchors = {item.name: number for number, item in enumerate(review.changes)}
    return _render("review.html.j2", review=review, picture=_picture(review), anchors=anchors)


def chart(rows: list[CommitStats]) -> str:
    """One small bar chart for each measure, as SVG."""
    panels = {title: [getattr(row, key) or 0 for row in rows] for key, title in _PANELS.items()}
    return _render("stats.svg.j2", panels=panels, count=len(rows))


def _render(template: str, **variables: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=".md." not in template,
        undefined=StrictUndefined,
        finalize=_inert,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        code=markup.code, plain=_plain, fenced=markup.fenced, label=_mermaid_label
    )
    return environment.get_template(template).render(variables).strip() + "\n"


def _inert(value: object) -> object:
    """Applied to all that a template prints. Text that is already escaped keeps its type."""
    return type(value)(markup.printable(value)) if isinstance(value, str) else value


def _plain(text: str) -> str:
    return _NOTIFIES.sub(r"\g<0>&#8203;", markup.plain(text))


def _mermaid_label(text: str) -> str:
    return _SPECIAL_IN_MERMAID.sub(lambda found: f"#{ord(found[0])};", markup.printable(text))
