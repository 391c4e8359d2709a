"""Gate a draft and, if it is green, commit it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from stuart.errors import Refused
from stuart.gate.checks.formatting import formatted
from stuart.gate.digest import digest, headline
from stuart.gate.verdict import Candidate, Verdict
from stuart.person import ApproveTests, never
from stuart.records.changes import unified_diff
from stuart.store.details import Details, GateSummary
from stuart.store.history import Commit, Origin
from stuart.sync.drift import mention_untested_drift, require_writable
from stuart.sync.messages import git_message, new_commit
from stuart.sync.publish import HookRejected, Steps, publish, require_no_merge
from stuart.sync.refresh import caught_up, refresh
from stuart.workspace.draft import Draft
from stuart.workspace.results import CommitResult
from stuart.workspace.workspace import Workspace


@dataclass(frozen=True)
class CommitAttempt:
    """`commit` is None if the gate was red, or if the changes to tests were not approved."""

    verdict: Verdict
    diff: str
    commit: Commit | None = None

    @property
    def needs_approval(self) -> bool:
        return self.commit is None and self.verdict.ok

    def result(self) -> CommitResult:
        verdict, made = self.verdict, self.commit
        if made:
            text = f"Committed {made.id}: {digest(verdict)}"
        elif self.needs_approval:
            changed = ", ".join(verdict.test_changes)
            text = (
                f"Not committed: the draft changes existing tests ({changed}). "
                "Undo that, or have a person read `stuart diff` and run "
                "`stuart commit -m MESSAGE --allow-test-changes`."
            )
        else:
            text = f"Not committed: {digest(verdict)}"
        return CommitResult.of(
            verdict,
            ok=made is not None,
            text=text,
            commit=made.id if made else None,
            needs_approval=self.needs_approval,
            changes=list(made.changes) if made else [],
            diff=self.diff if made else "",
        )


def candidate_of(draft: Draft) -> Candidate:
    return Candidate(draft.base, draft.tree, draft.renames, draft.mechanical)


def commit(
    workspace: Workspace,
    message: str,
    *,
    approve: ApproveTests = never,
    origin: Origin = Origin.COMMIT,
    details: Details | None = None,
    commands: Sequence[str] = (),
    draft: Draft | None = None,
) -> CommitAttempt:
    """Commit the workspace's draft, or a `draft` of the caller's own, leaving the other be.

    `commands` must exit 0 as well. Unless there is a commit, nothing on disk has changed.
    """
    if not message.strip():
        raise Refused("A commit needs a message. Say what changed and why.")
    with caught_up(workspace):
        is_shared = draft is None
        draft = workspace.draft if draft is None else workspace.rebased(draft)
        if not draft.paths:
            raise Refused("There is nothing to commit: the draft has no changes.")
        require_no_merge(workspace)
        require_writable(workspace, draft.tree)
        draft = with_formatting(workspace, draft)
        verdict = workspace.gate.judge(candidate_of(draft), whole=True, commands=tuple(commands))
        diff = unified_diff(draft.base, draft.tree)
        if not verdict.ok:
            return CommitAttempt(verdict, diff)
        if verdict.test_changes and not approve(verdict.test_changes, _test_diff(draft, verdict)):
            return CommitAttempt(verdict, diff)
        # Tests take time, and neither git nor an editor honours Stuart's lock.
        refresh(workspace)
        if workspace.committed.differences(draft.base):
            raise Refused(
                "The project changed while the tests ran. Nothing was committed; try again."
            )
        require_no_merge(workspace)
        require_writable(workspace, draft.tree)
        details = Details(details or {}, **gate_details(verdict))
        made = new_commit(workspace, origin, message, draft.tree, details, draft.renames)
        steps = Steps(git_message(made), clear_draft=is_shared, undo_if_rejected=True)
        try:
            publish(workspace, made, draft.tree, steps)
        except HookRejected as rejection:
            if is_shared:
                workspace.keep(replace(draft, base=workspace.committed, tree=rejection.tree))
            raise
        mention_untested_drift(workspace)
        return CommitAttempt(verdict, diff, made)


def gate_details(verdict: Verdict) -> Details:
    """What history keeps of a green verdict."""
    tests = GateSummary(
        ran=verdict.ran,
        passed=verdict.passed,
        summary=headline(verdict),
        known_failures=list(verdict.known_failures[:50]),
        flaky=list(verdict.flaky),
        untested=list(verdict.untested),
    )
    return Details(tests=tests, test_changes=list(verdict.test_changes))


def with_formatting(workspace: Workspace, draft: Draft) -> Draft:
    if not workspace.settings.format:
        return draft
    changes = formatted(workspace.executor, workspace.settings, draft.base, draft.tree)
    return replace(draft, tree=draft.tree.changed(changes))


def _test_diff(draft: Draft, verdict: Verdict) -> str:
    places = (name.partition("::")[0] for name in verdict.test_changes)
    found = [draft.base.find(place) or draft.tree.find(place) for place in places]
    paths = {one.path for one in found if one} if all(found) else set(draft.paths)
    return unified_diff(draft.base, draft.base.changed({p: draft.tree.get(p) for p in paths}))
