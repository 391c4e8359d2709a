"""The code's size and quality at each commit."""

from dataclasses import dataclass
from functools import cache

from stuart import markup
from stuart.gate.protection.files import TestFiles
from stuart.results import Result
from stuart.review.measures import Figures
from stuart.review.stats_cache import figures_after
from stuart.store.details import AskSummary
from stuart.store.history import Commit, Origin
from stuart.workspace.workspace import Workspace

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


@dataclass(frozen=True)
class CommitStats:
    """The project's code, tests aside, after one commit. None is for what does not apply."""

    commit: str
    kind: str
    message: str
    title: str
    records: int
    mean_lines: float
    max_lines: int
    duplicates: int
    unused: int
    tests: int | None
    attempts: int | None
    tokens: int | None
    person: bool


@dataclass(frozen=True, kw_only=True)
class StatsResult(Result):
    """`commits` are oldest first, along first parents: a merged branch is one of them."""

    commits: list[CommitStats]


def stats(workspace: Workspace) -> StatsResult:
    store, revisions = workspace.store, workspace.store.revisions()
    test_files = TestFiles(workspace.committed, workspace.index, workspace.settings)
    is_code = cache(lambda path: path.endswith(".py") and not test_files.is_test(path))
    commits = _main_line(store.commits(with_changes=False))
    steps = [
        {path: after for path, _, after in revisions.get(commit.id, ()) if is_code(path)}
        for commit in commits
    ]
    rows = list(map(_row, commits, figures_after(steps, store, workspace.layout)))
    return StatsResult(commits=rows, text=_table(rows))


def _main_line(newest_first: list[Commit]) -> list[Commit]:
    line: list[Commit] = []
    for commit in newest_first:
        if not line or line[-1].parents[:1] == (commit.id,):
            line.append(commit)
    return line[::-1]


def _row(commit: Commit, figures: Figures) -> CommitStats:
    details = commit.details
    ask = details.ask or AskSummary()
    return CommitStats(
        commit.id,
        commit.kind.value,
        commit.message.partition("\n")[0],
        commit.title,
        *figures,
        tests=details.tests.ran if details.tests else None,
        attempts=ask.attempts,
        tokens=ask.usage.total_tokens if ask.usage else None,
        person=commit.kind is not Origin.ASK or bool(ask.resumed or details.test_changes),
    )


def _table(rows: list[CommitStats]) -> str:
    lines = [_line("commit", list(_COLUMNS.values()), "")]
    lines += (
        _line(row.commit[:6], [_cell(getattr(row, key)) for key in _COLUMNS], row.title[:40])
        for row in rows
    )
    return markup.printable("\n".join(lines)) if rows else "Nothing has been committed yet."


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else f"{value:,}"


def _line(commit: str, cells: list[str], message: str) -> str:
    return f"{commit:<6}{''.join(f'{cell:>8}' for cell in cells)}  {message}".rstrip()
