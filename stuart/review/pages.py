"""Reviews and charts as documents."""

import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from stuart import markup
from stuart.review import picture
from stuart.review.stats import Row
from stuart.review.summary import Review

# Mermaid reads labels as Markdown, in which `__init__` is bold.
_ACTIVE_IN_MERMAID = re.compile(r"[^\w.:/ -]|(?<![^\W_])_|_(?![^\W_])")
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


def markdown(review: Review) -> str:
    return _render("review.md.j2", review=review, picture=picture.picture(review))


def html(review: Review) -> str:
    size = {"width": picture.WIDTH, "height": picture.HEIGHT}
    return _render(
        "review.html.j2",
        review=review,
        picture=picture.picture(review),
        box_size=size,
        anchors={item.name: number for number, item in enumerate(review.changes)},
        flagged=set(review.test_changes),
    )


def chart(rows: list[Row]) -> str:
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
