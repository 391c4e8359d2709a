"""A branch's changes by record. Runs no project code: gate results come from history."""

import difflib
from dataclasses import dataclass, field

from stuart.gate.verdict import Candidate
from stuart.records.changes import Action, Change, record_changes, unified_diff
from stuart.records.lines import split_lines, with_line_ends
from stuart.records.model import Kind
from stuart.records.signature import signature
from stuart.records.tree import Tree
from stuart.results import Result
from stuart.review.baseline import baseline
from stuart.store.history import Commit, renames_in
from stuart.workspace.log import LoggedCommit
from stuart.workspace.workspace import Workspace


@dataclass(frozen=True)
class ReviewedChange:
    """One changed record or file."""

    name: str
    action: Action
    kind: Kind
    old_name: str | None
    is_test: bool
    diff: str


@dataclass(frozen=True)
class SignatureChange:
    """`callers` maps each user of the record to whether this branch changed it too."""

    name: str
    before: str
    after: str
    callers: dict[str, bool]


@dataclass(frozen=True, kw_only=True)
class ReviewResult(Result):
    """`untested` were entered by no test when they were committed. `links` are (user, used)."""

    base: str
    commits: list[LoggedCommit]
    changes: list[ReviewedChange]
    test_changes: list[str]
    signatures: list[SignatureChange]
    untested: list[str]
    links: list[tuple[str, str]]
    markdown: str = field(default="", repr=False)


_LINKED_RECORDS = 14
_LINKS_EACH = 4


def summarise(workspace: Workspace, base: str | None = None) -> ReviewResult:
    old, new = baseline(workspace, base), workspace.committed
    renames = renames_in(old.commits)
    changes = record_changes(old.tree, new, renames)
    items = [
        ReviewedChange(
            change.name,
            change.action,
            change.kind,
            change.old_name,
            workspace.gate.is_test(new if change.path in new else old.tree, change.path),
            _diff(change, old.tree, new),
        )
        for change in changes
    ]
    return ReviewResult(
        base=old.label,
        commits=list(map(LoggedCommit.of, old.commits)),
        changes=items,
        test_changes=list(workspace.gate.test_changes(Candidate(old.tree, new, renames))),
        signatures=_signatures(workspace, changes),
        untested=_untested(workspace, old.commits, items),
        links=_links(workspace, items),
    )


def _diff(change: Change, old: Tree, new: Tree) -> str:
    if change.before is None and change.after is None:
        whole = unified_diff(old, old.changed({change.path: new.get(change.path)}))
        return with_line_ends(whole.split("\n", 2)[-1] or whole)
    sides = (one.source if one else "" for one in (change.before, change.after))
    before, after = (split_lines(with_line_ends(source)) for source in sides)
    return "".join(list(difflib.unified_diff(before, after, n=8))[3:])


def _users(workspace: Workspace, name: str) -> list[str]:
    found = workspace.index.used_by(workspace.committed, name)
    return [use.name for use in found if ":@import" not in use.name]


def _signatures(workspace: Workspace, changes: list[Change]) -> list[SignatureChange]:
    changed, found = {change.name for change in changes}, []
    for change in changes:
        if change.kind is Kind.FUNCTION and change.before and change.after:
            before, after = signature(change.before), signature(change.after)
            if before.partition("(")[2] != after.partition("(")[2]:
                users = _users(workspace, change.name)
                users = users or _users(workspace, change.name.removesuffix(".__init__"))
                callers = {name: name in changed for name in users}
                found.append(SignatureChange(change.name, before, after, callers))
    return found


def _untested(
    workspace: Workspace, commits: list[Commit], items: list[ReviewedChange]
) -> list[str]:
    """By the last commit to change each function, unless a test added since uses it."""
    untested: set[str] = set()
    for commit in commits:
        names = {entry.name for entry in commit.changes}
        untested -= names
        for item in items:
            if item.is_test and item.name in names and item.action is not Action.REMOVED:
                untested -= {
                    use.name for use in workspace.index.uses(workspace.committed, item.name)
                }
        untested.update((commit.details.tests and commit.details.tests.untested) or ())
    return [item.name for item in items if item.name in untested and item.action != Action.REMOVED]


def _links(workspace: Workspace, items: list[ReviewedChange]) -> list[tuple[str, str]]:
    """Changed code with its nearest users, those that also changed first."""
    changed = {item.name for item in items}
    code = [
        item.name
        for item in items
        if not item.is_test and item.action is not Action.REMOVED
        if ":" in item.name and "@" not in item.name
    ]
    links = []
    for name in code[:_LINKED_RECORDS]:
        users = sorted(_users(workspace, name), key=lambda user: user not in changed)
        links += [(user, name) for user in users[:_LINKS_EACH]]
    return links
