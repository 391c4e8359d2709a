"""Gate a draft and, if it is green, commit it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from stuart.errors import Refused
from stuart.events import Notice
from stuart.gate.checks.formatting import formatted
from stuart.gate.digest import digest
from stuart.gate.verdict import Candidate, Verdict
from stuart.person import ApproveTests, never
from stuart.records.changes import is_same_code, unified_diff
from stuart.records.tree import Tree
from stuart.store.details import Details
from stuart.store.history import Origin
from stuart.sync.drift import (
    Outdated,
    drift,
    mention_untested_drift,
    require_no_merge,
    require_writable,
    saved_on_disk,
)
from stuart.sync.obstacles import require_nothing_staged_is_lost, require_own_paths
from stuart.sync.publish import (
    HookRejected,
    HookRewrote,
    PublishSteps,
    build_commit,
    git_message,
    publish,
)
from stuart.sync.refresh import caught_up, refresh
from stuart.sync.write import write_paths
from stuart.wording import listed
from stuart.workspace.disk import with_edits_on_disk
from stuart.workspace.draft import Draft
from stuart.workspace.gate_results import CommitAttempt, GateResult, gate_details
from stuart.workspace.outside_git import Outside, outside_git
from stuart.workspace.workspace import Workspace


class Aim(NamedTuple):
    """What an ask wants of a draft: `commands` must exit 0, and the tests `to_mend` must pass."""

    request: str = ""
    commands: tuple[str, ...] = ()
    to_mend: frozenset[str] = frozenset()


_NO_AIM = Aim()


def candidate_of(draft: Draft, aim: Aim = _NO_AIM) -> Candidate:
    return Candidate(
        draft.base,
        draft.tree,
        draft.renames,
        draft.mechanical,
        to_mend=aim.to_mend,
        request=aim.request,
    )


def test_draft(workspace: Workspace, *, whole: bool, accept: bool = False) -> GateResult:
    verdict = workspace.gate.judge(candidate_of(workspace.draft), whole=whole, accept=accept)
    return GateResult.of(verdict, ok=verdict.ok and not verdict.doubts, text=digest(verdict))


def commit(
    workspace: Workspace,
    message: str,
    *,
    approve: ApproveTests = never,
    origin: Origin = Origin.COMMIT,
    details: Details | None = None,
    aim: Aim = _NO_AIM,
    draft: Draft | None = None,
    from_disk: bool = False,
    verdict: Verdict | None = None,
) -> CommitAttempt:
    """Commit the saved draft. Given a `draft`, commit that instead and leave the saved one alone.

    `from_disk` adds the edits on disk. Unless it is green, nothing on disk has changed.
    `verdict` is the green one of a batch that the draft is part of.
    """
    if not message.strip():
        raise Refused("A commit needs a message. Say what changed and why.")
    with caught_up(workspace):
        is_saved, branch = draft is None, workspace.branch()
        draft = workspace.draft if draft is None else workspace.rebased(draft)
        require_no_merge(workspace)
        on_disk = saved_on_disk(workspace) if from_disk else draft.base
        draft = with_edits_on_disk(draft, on_disk) if from_disk else draft
        if not draft.paths:
            cause = (
                "no file differs from Stuart's copy" if from_disk else "the draft has no changes"
            )
            has_edits = not from_disk and drift(workspace, quick=True)
            hint = " To commit the edits on disk, add --from-disk." if has_edits else ""
            raise Refused(f"There is nothing to commit: {cause}.{hint}")
        require_room(workspace, draft, on_disk)
        draft = draft if verdict else with_formatting(workspace, draft)
        if not draft.paths:
            raise Refused("There is nothing to commit: the formatter undoes the draft's changes.")
        details = details or Details()
        job = _Committing(
            workspace, message, approve, origin, details, aim, branch, is_saved, from_disk
        )
        return job.run(draft, on_disk, verdict)


def require_room(workspace: Workspace, draft: Draft, on_disk: Tree) -> None:
    """Refuse if writing the draft's files would lose something."""
    require_own_paths(workspace, draft.tree, draft.paths)
    require_writable(workspace, draft.tree, draft.paths, on_disk)
    require_nothing_staged_is_lost(workspace, draft.paths)


@dataclass(frozen=True)
class _Committing:
    """The steps of one commit, which are taken again if a git hook changes it."""

    workspace: Workspace
    message: str
    approve: ApproveTests
    origin: Origin
    details: Details
    aim: Aim
    branch: str
    is_saved: bool
    from_disk: bool

    def run(self, draft: Draft, on_disk: Tree, given: Verdict | None) -> CommitAttempt:
        workspace = self.workspace
        verdict, outside = (
            (given, outside_git(workspace, draft, given)) if given else self._judged(draft)
        )
        if outside is None:
            return self._not_committed(draft, verdict)
        try:
            return self._publish(draft, on_disk, verdict, outside, is_first_try=True)
        except HookRewrote as rewrite:
            judged, draft = draft, replace(draft, base=workspace.committed, tree=rewrite.tree)
            if not draft.paths:
                raise Refused("There is nothing to commit: a git hook undoes it all.") from None
            if is_same_code(judged.tree, draft.tree):
                workspace.emit(Notice(f"{rewrite} The code is the same, and is taken in."))
            else:
                workspace.emit(Notice(f"{rewrite} That is gated too."))
                verdict, outside = self._judged(draft)
        if outside is None:
            return self._not_committed(draft, verdict)
        on_disk = draft.tree if self.from_disk else draft.base
        return self._publish(draft, on_disk, verdict, outside, is_first_try=False)

    def _not_committed(self, draft: Draft, verdict: Verdict) -> CommitAttempt:
        diff = unified_diff(draft.base, draft.tree)
        return CommitAttempt(verdict, diff, from_disk=self.from_disk)

    def _judged(self, draft: Draft) -> tuple[Verdict, Outside | None]:
        """With None, the draft is red or was not approved."""
        gate, candidate = self.workspace.gate, candidate_of(draft, self.aim)
        verdict = gate.judge(candidate, whole=True, commands=self.aim.commands)
        if not verdict.ok:
            return verdict, None
        outside = outside_git(self.workspace, draft, verdict)
        asked = (*verdict.test_changes, *(doubt.name for doubt in verdict.doubts))
        if asked and not self.approve(asked, _diff_of(draft, asked)):
            return verdict, None
        if self.origin in (Origin.COMMIT, Origin.ASK):
            verdict = replace(verdict, strength=gate.strength(candidate, verdict))
        return verdict, outside

    def _publish(
        self, draft: Draft, on_disk: Tree, verdict: Verdict, outside: Outside, *, is_first_try: bool
    ) -> CommitAttempt:
        workspace, diff = self.workspace, unified_diff(draft.base, draft.tree)
        # Tests take time, and neither git nor an editor honours Stuart's lock.
        workspace.require_branch(self.branch)
        refresh(workspace)
        if workspace.committed.differences(draft.base):
            raise Outdated(
                "The project changed while the tests ran. Nothing was committed; try again."
            )
        require_no_merge(workspace)
        require_room(workspace, draft, on_disk)
        details = Details(self.details, **gate_details(verdict))
        if name := workspace.layout.draft_name:
            details["draft"] = name
        if outside.edited:
            details["own_edits"] = outside.edited
            paths = listed(outside.edited)
            workspace.emit(
                Notice(f"Also committing your own edits to {paths}, which this changes.")
            )
        new = build_commit(workspace, self.origin, self.message, draft.tree, details, draft.renames)
        steps = PublishSteps(
            git_message(new),
            # Files from disk are the person's, so neither the commit nor its undoing rewrites them.
            write_files=not self.from_disk,
            clear_draft=self.is_saved,
            undo_if_rejected=True,
            draft_name=workspace.layout.draft_name,
        )
        if self.from_disk:
            write_paths(workspace.layout, draft.tree, on_disk.differences(draft.tree))
        if untracked := outside.untracked:
            workspace.update_uncommitted(add=untracked)
            workspace.emit(Notice(f"Also committing {listed(untracked)}, which git did not track."))
        try:
            publish(workspace, new, draft.tree, steps, undo_if_rewritten=is_first_try)
        except HookRejected as rejection:
            workspace.update_uncommitted(remove=untracked)
            if self.is_saved and not self.from_disk:
                workspace.keep(replace(draft, base=workspace.committed, tree=rejection.tree))
            raise
        mention_untested_drift(workspace)
        return CommitAttempt(verdict, diff, new)


def with_formatting(workspace: Workspace, draft: Draft) -> Draft:
    if not workspace.settings.format:
        return draft
    changes = formatted(workspace.executor, workspace.settings, draft.base, draft.tree)
    return replace(draft, tree=draft.tree.changed(changes))


def _diff_of(draft: Draft, names: Sequence[str]) -> str:
    places = (name.partition("::")[0] for name in names)
    found = [draft.base.find(place) or draft.tree.find(place) for place in places]
    paths = {target.path for target in found if target} if all(found) else set(draft.paths)
    changes = {path: draft.tree.get(path) for path in paths}
    return unified_diff(draft.base, draft.base.changed(changes))
