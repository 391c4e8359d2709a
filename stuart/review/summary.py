"""A branch's changes by record. Runs no project code: gate results come from history."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import filterfalse

from stuart.errors import StuartError
from stuart.gate.verdict import Candidate, Survivor
from stuart.git import Repository
from stuart.records.changes import Action, Change, record_changes, unified_diff
from stuart.records.lines import split_lines, with_line_ends
from stuart.records.model import Kind
from stuart.records.paths import path_problem
from stuart.records.signature import signature
from stuart.records.tree import Tree
from stuart.results import Result
from stuart.review.branch_commits import commits_since
from stuart.store.details import GateSummary
from stuart.store.history import Commit, renames_in
from stuart.workspace.inspection import Inspection
from stuart.workspace.log import LoggedCommit
from stuart.workspace.verifying import VerifyResult
from stuart.workspace.workspace import Workspace

_USUAL_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_LINKED_RECORDS = 14
_LINKS_EACH = 4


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
    """`callers` maps each user of the record to whether it changed too, the unchanged first."""

    name: str
    before: str
    after: str
    callers: dict[str, bool]


@dataclass(frozen=True, kw_only=True)
class ReviewResult(Result):
    """`untested` were entered by no test when they were committed. `links` are (user, used).

    `survivors` are the mutants that the tests let through then. `remarks` are the gate's too.
    """

    base: str
    commits: list[LoggedCommit]
    changes: list[ReviewedChange]
    test_changes: list[str]
    signatures: list[SignatureChange]
    untested: list[str]
    survivors: list[Survivor] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    links: list[tuple[str, str]]
    markdown: str = field(default="", repr=False)


def summarise(workspace: Workspace, base: str | None = None) -> ReviewResult:
    repository = workspace.repository
    if repository is None or repository.resolve("HEAD") is None:
        raise StuartError(
            "A review compares git commits, and there are none. "
            "Make one with `git commit`, or see `stuart log`."
        )
    base = base or _default_base(repository)
    fork = _fork_point(repository, base)
    commits = workspace.store.commits(commits_since(workspace, repository, fork))[::-1]
    old, new = _tree_at(workspace, repository, fork), workspace.committed
    if workspace.layout.in_place and workspace.settings.git:
        # The person's uncommitted edits may have been imported, and are no part of the branch.
        theirs = set(repository.differing("HEAD")) - workspace.uncommitted()
        in_git = _tree_at(workspace, repository, "HEAD")
        new = new.changed({path: in_git.get(path) for path in theirs})
    renames = renames_in(commits)
    changes = record_changes(old, new, renames)
    items = _reviewed(workspace, changes, old, new)
    told = _last_word(workspace, commits, items)
    return ReviewResult(
        base=base,
        commits=list(map(LoggedCommit.of, commits)),
        changes=items,
        test_changes=_test_changes(workspace, Candidate(old, new, renames), commits),
        signatures=_signatures(workspace, workspace.committed, changes),
        untested=[name for name, tests in told.items() if name in (tests.untested or ())],
        survivors=[
            Survivor(name, survivor.line, survivor.mutation)
            for name, tests in told.items()
            for survivor in tests.survivors or ()
            if survivor.name == name
        ],
        remarks=[*_ungated(workspace, repository, fork), *_remarks(commits)],
        links=_links(workspace, workspace.committed, items),
    )


def summarise_verified(inspection: Inspection, verified: VerifyResult) -> ReviewResult:
    """The files on disk against their base, with what the gate has just said. Needs no history."""
    draft = inspection.draft
    changes = draft.changes()
    items = _reviewed(inspection, changes, draft.base, draft.tree)
    gate = GateSummary(
        special_cased=verified.special_cased, removed=verified.removed, accepted=verified.accepted
    )
    return ReviewResult(
        base=(verified.base or "")[:7],
        commits=[],
        changes=items,
        test_changes=verified.test_changes,
        signatures=_signatures(inspection, draft.tree, changes),
        untested=verified.untested,
        survivors=verified.survivors,
        remarks=list(_gate_remarks(gate)),
        links=_links(inspection, draft.tree, items),
    )


def _reviewed(
    workspace: Workspace, changes: list[Change], old: Tree, new: Tree
) -> list[ReviewedChange]:
    return [
        ReviewedChange(
            change.name,
            change.action,
            change.kind,
            change.old_name,
            workspace.gate.is_test(new if change.path in new else old, change.path),
            _diff(change, old, new),
        )
        for change in changes
    ]


def _fork_point(repository: Repository, base: str) -> str:
    """The git commit at which this branch left `base`."""
    tip = repository.resolve(base)
    fork = repository.query("merge-base", tip, "HEAD") if tip else None
    if fork is None:
        raise StuartError(
            f"{base!r} is not a commit that shares history with HEAD. Name one with --base; "
            "in a shallow clone, run `git fetch --unshallow` first."
        )
    return fork


def _default_base(repository: Repository) -> str:
    """The main branch or, when on it, the last commit."""
    main = next(filter(repository.resolve, _USUAL_BASES), "HEAD")
    is_on_it = repository.query("merge-base", main, "HEAD") == repository.resolve("HEAD")
    return "HEAD~1" if is_on_it else main


def _tree_at(workspace: Workspace, repository: Repository, revision: str) -> Tree:
    folder, tree = workspace.layout.tree, workspace.committed
    changed = workspace.in_tree(repository.differing(revision))
    owned = (path for path in changed if path in tree or not (folder / path).exists())
    return tree.changed(workspace.files_in_git(revision, filterfalse(path_problem, owned)))


def _diff(change: Change, old: Tree, new: Tree) -> str:
    if change.before is None and change.after is None:
        whole = unified_diff(old, old.changed({change.path: new.get(change.path)}))
        return with_line_ends(whole.split("\n", 2)[-1] or whole)
    sides = (record.source if record else "" for record in (change.before, change.after))
    before, after = (split_lines(with_line_ends(source)) for source in sides)
    return "".join(list(difflib.unified_diff(before, after, n=8))[3:])


def _users(workspace: Workspace, tree: Tree, name: str) -> list[str]:
    found = workspace.index.used_by(tree, name)
    return [use.name for use in found if ":@import" not in use.name]


def _signatures(workspace: Workspace, tree: Tree, changes: list[Change]) -> list[SignatureChange]:
    changed, found = {change.name for change in changes}, []
    for change in changes:
        if change.kind is Kind.FUNCTION and change.before and change.after:
            before, after = signature(change.before), signature(change.after)
            if before.partition("(")[2] != after.partition("(")[2]:
                users = _users(workspace, tree, change.name)
                users = users or _users(workspace, tree, change.name.removesuffix(".__init__"))
                callers = {
                    name: name in changed for name in sorted(users, key=changed.__contains__)
                }
                found.append(SignatureChange(change.name, before, after, callers))
    return found


def _test_changes(workspace: Workspace, candidate: Candidate, commits: list[Commit]) -> list[str]:
    """Only history knows of the files that tests were seen to rely on."""
    changed = set(candidate.base.differences(candidate.tree))
    allowed = (name for commit in commits for name in commit.details.test_changes or ())
    files = [name for name in allowed if name.partition(" (")[0] in changed]
    return list(dict.fromkeys([*workspace.gate.test_changes(candidate), *files]))


def _last_word(
    workspace: Workspace, commits: list[Commit], items: list[ReviewedChange]
) -> dict[str, GateSummary]:
    """The gate's summary at each changed record's last commit, unless a later test uses it."""
    found: dict[str, GateSummary] = {}
    for commit in commits:
        names = {entry.name for entry in commit.changes}
        for item in items:
            if item.is_test and item.name in names and item.action is not Action.REMOVED:
                for use in workspace.index.uses(workspace.committed, item.name):
                    found.pop(use.name, None)
        found |= dict.fromkeys(names, commit.details.tests or GateSummary())
    present = [item.name for item in items if item.action is not Action.REMOVED]
    return {name: found[name] for name in present if name in found}


def _ungated(workspace: Workspace, repository: Repository, fork: str) -> list[str]:
    """With a local database, git's other commits are in no history that a review reads."""
    options = ("--format=%h %s", "--no-merges", "--invert-grep", "--grep=^Stuart-commit: ")
    listing = workspace.layout.local_db and repository.query(
        "log", *options, f"{fork}..HEAD", "--", "."
    )
    return [f"Made with git, and not gated: {line}" for line in (listing or "").splitlines()]


def _remarks(commits: list[Commit]) -> list[str]:
    summaries = (commit.details.tests or GateSummary() for commit in commits)
    remarks = [remark for tests in summaries for remark in _gate_remarks(tests)]
    edited = (path for commit in commits for path in commit.details.own_edits or ())
    remarks += [f"{path} also has a person's own edits" for path in edited]
    return list(dict.fromkeys(remarks))


def _gate_remarks(tests: GateSummary) -> Iterator[str]:
    for names, remark in (
        (tests.allowed, ", as a person allowed"),
        (tests.special_cased, " special-cases the values of a new test"),
        (tests.removed, " was public, and is gone"),
        (tests.accepted, " did not pass, as a person accepted"),
    ):
        yield from (f"{name}{remark}" for name in names or ())


def _links(workspace: Workspace, tree: Tree, items: list[ReviewedChange]) -> list[tuple[str, str]]:
    """Pairs of (user, changed record) to draw. Users that also changed come first."""
    changed = {item.name for item in items}
    code = [
        item.name
        for item in items
        if not item.is_test and item.action is not Action.REMOVED
        if ":" in item.name and "@" not in item.name
    ]
    links = []
    for name in code[:_LINKED_RECORDS]:
        users = sorted(_users(workspace, tree, name), key=lambda user: user not in changed)
        links += [(user, name) for user in users[:_LINKS_EACH]]
    return links
