"""The history of a project, or of one thing in it."""

import textwrap
from dataclasses import dataclass, replace

from stuart.errors import Refused
from stuart.index.lookup import locate
from stuart.results import Result
from stuart.store.details import Details, assumptions_in
from stuart.store.history import Commit, Entry, Origin, touching
from stuart.wording import counted, listing
from stuart.workspace.workspace import Workspace


class LoggedCommit(Details):
    """A commit with its details. It is not `tested` if it did not go through the gate."""

    id: str
    message: str
    title: str
    kind: Origin
    created: str
    parents: list[str]
    tested: bool
    changes: list[Entry]

    @classmethod
    def of(cls, commit: Commit) -> "LoggedCommit":
        return cls(
            commit.details,
            id=commit.id,
            message=commit.message,
            title=commit.title,
            kind=commit.kind,
            created=commit.created,
            parents=list(commit.parents),
            tested=commit.details.tests is not None,
            changes=list(commit.changes),
        )


@dataclass(frozen=True, kw_only=True)
class LogResult(Result):
    """`commits` are newest first."""

    commits: list[LoggedCommit]


def log(workspace: Workspace, name: str, limit: int | None) -> LogResult:
    store = workspace.store
    newest = store.commit_ids()[-limit:] if limit else None
    found = _commits_of(workspace, name)[:limit] if name else store.commits(newest)
    commits = list(map(LoggedCommit.of, found))
    text = "\n\n".join(map(_described, commits)) or "Nothing has been committed yet."
    return LogResult(commits=commits, text=text)


def _commits_of(workspace: Workspace, name: str) -> list[Commit]:
    """Newest first. Each keeps only its changes to what is named, even if that is gone."""
    try:
        name = locate(workspace.committed, workspace.index, name).name
    except Refused:
        if not any(touching(workspace.store.commits_about([name]), name)):
            drafted = locate(workspace.tree, workspace.index, name).name
            raise Refused(
                f"{drafted} is only in the draft. Commit it to start its history."
            ) from None
    found = touching(workspace.store.commits_about([name]), name)
    return [replace(commit, changes=tuple(entries)) for commit, entries in found]


def _described(commit: LoggedCommit) -> str:
    tests = (commit.tests and commit.tests.summary) or "untested"
    lines = [f"{commit.id}  {commit.created}  {commit.kind}, {tests}", commit.title]
    if more := commit.message.count("\n"):
        lines[-1] += f"  [`stuart log --json` has its {counted(more + 1, 'line')}]"
    elif commit.title != commit.message:
        lines.append(f"  {textwrap.shorten(commit.message, 200, placeholder=' ...')}")
    lines += [f"  assumed: {text}" for text in assumptions_in(commit)]
    if changed := commit.test_changes:
        lines.append(f"  ! a person allowed changes to existing tests: {', '.join(changed)}")
    return "\n".join([*lines, listing(commit.changes)]).rstrip()
