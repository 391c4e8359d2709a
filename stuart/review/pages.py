"""Reviews and charts as documents."""

import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from stuart import markup
from stuart.review import picture
from stuart.review.stats import CommitStats
from stuart.review.summary import ReviewResult

# Mermaid reads labels as Markdown, in which `__init__` is bold.
_ACTIVE_IN_MERMAID = re.compile(r"[^\w.:/ -]|(?<![^\W_])_|_(?![^\W_])")
_COLUMNS = {
    "records": "records",
    "mean_lines": "mean",
    "max_lines": "max",
    "duplicates": "dup",
    "unused": "unused",
    "tests": "tests",
    "attempts": "tries",
    "tokens": "tokens",
    "person": "person",
}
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


def markdown(review: ReviewResult) -> str:
    return _render("review.md.j2", review=review, picture=picture.picture(review))


def html(review: ReviewResult) -> str:
    size = {"width": picture.WIDTH, "height": picture.HEIGHT}
    return _render(
        "review.html.j2",
        review=review,
        picture=picture.picture(review),
        box_size=size,
        anchors={item.name: number for number, item in enumerate(review.changes)},
        flagged=set(review.test_changes),
    )


def table(rows: list[CommitStats]) -> str:
    lines = [_line("commit", list(_COLUMNS.values()), "")]
    lines += (
        _line(row.commit[:6], [_cell(getattr(row, key)) for key in _COLUMNS], row.message[:40])
        for row in rows
    )
    return "\n".join(lines) if rows else "Nothing has been committed yet."


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else f"{value:,}"


def _line(commit: str, cells: list[str], message: str) -> str:
    return f"{commit:<6}{''.join(f'{cell:>8}' for cell in cells)}  {message}".rstrip()


def chart(rows: list[CommitStats]) -> str:
    """One small bar chart for each measure, as SVG."""
    panels = {title: [getattr(row, key) or 0 for row in rows] for key, title in _PANELS.items()}
    return _render("stats.svg.j2", panels=panels, count=len(rows))


def _render(template: str, **variables: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=".md." not in template,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        code=markup.code, plain=markup.plain, fenced=markup.fenced, label=_mermaid_label
    )
    return environment.get_template(template).render(variables).strip() + "\n"


def _mermaid_label(text: str) -> str:
    return _ACTIVE_IN_MERMAID.sub(lambda found: f"#{ord(found[0])};", text)
