"""Commands that report to reviewers."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from stuart.cli.app import TEAM, Invocation, command
from stuart.cli.output import Report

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


@command(TEAM, "review --base origin/main --html review.html")
def review(
    invocation: Invocation,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Default: the main branch.")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Also write one HTML page here.")] = None,
) -> Report:
    """Summarise this branch by record, as Markdown for a pull request."""
    from stuart.review import pages
    from stuart.review.summary import summarise

    summary = summarise(invocation.workspace(), base)
    if html:
        invocation.path(html).write_text(pages.html(summary), encoding="utf-8", errors="replace")
    text = pages.markdown(summary)
    return Report(asdict(summary) | {"markdown": text}, text)


@command(TEAM, "stats --chart stats.svg")
def stats(
    invocation: Invocation,
    chart: Annotated[Path | None, typer.Option(help="Also draw an SVG chart here.")] = None,
) -> Report:
    """Show from history whether the code is rotting: size, duplicates, dead code, effort."""
    from stuart.review import pages
    from stuart.review.stats import stats

    rows = stats(invocation.workspace())
    if chart:
        invocation.path(chart).write_text(pages.chart(rows), encoding="utf-8")
    lines = [_line("commit", list(_COLUMNS.values()), "")]
    lines += (
        _line(row.commit[:6], [_cell(getattr(row, key)) for key in _COLUMNS], row.message[:40])
        for row in rows
    )
    text = "\n".join(lines) if rows else "Nothing has been committed yet."
    return Report({"commits": [asdict(row) for row in rows]}, text)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else f"{value:,}"


def _line(commit: str, cells: list[str], message: str) -> str:
    return f"{commit:<6}{''.join(f'{cell:>8}' for cell in cells)}  {message}".rstrip()
