"""Land finished drafts, a commit each: judged as one batch, and in halves if that is red."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from stuart.agent.issue_text import commit_message
from stuart.agent.journal import approval_advice
from stuart.agent.state import AskState
from stuart.errors import Refused
from stuart.events import Notice
from stuart.gate.digest import digest
from stuart.gate.verdict import Verdict
from stuart.merge.trees import merge_trees
from stuart.person import ApproveTests
from stuart.store.details import Details
from stuart.store.history import Commit, Origin
from stuart.wording import listed
from stuart.workspace import committing
from stuart.workspace.committing import Aim, candidate_of
from stuart.workspace.draft import Draft
from stuart.workspace.workspace import ConflictingDraft, Workspace

_REASON_CHARACTERS = 600


class Ready(NamedTuple):
    """A finished draft, by its name, with the state of its ask."""

    name: str
    state: AskState
    draft: Draft


class LandingResult(NamedTuple):
    """`status` is an ask's, or `red` for what its coder may be able to mend."""

    name: str
    status: str
    reason: str = ""
    commit: Commit | None = None


@dataclass(frozen=True)
class Landing:
    """The caller holds the project's lock."""

    workspace: Workspace
    approve: ApproveTests

    def land(self, ready: Sequence[Ready]) -> Iterator[LandingResult]:
        groups = [list(ready)]
        while groups:
            steps, later = self._chained(groups.pop())
            if later:
                groups.append(later)
            if len(steps) == 1:
                yield self._commit(steps[0])
            elif verdict := self._judged_together(steps):
                for done, step in enumerate(steps):
                    # A git hook has refused or changed a commit, so the verdict no longer holds.
                    if self.workspace.committed.differences(step.draft.base):
                        groups.append(steps[done:])
                        warn_of_broken_batch(self.workspace)
                        break
                    yield self._commit(step, _share_of(verdict, step, len(steps) - done - 1))
            else:
                half = len(steps) // 2
                groups += [steps[half:], steps[:half]]

    def _chained(self, group: list[Ready]) -> tuple[list[Ready], list[Ready]]:
        """The drafts, each merged onto the one before, and those that do not merge there."""
        tip, steps, later = self.workspace.committed, list[Ready](), []
        for ready in group:
            merged = merge_trees(ready.draft.base, tip, ready.draft.tree)
            tree = tip.changed(merged.changes)
            if not merged.conflicts and tip.differences(tree):
                steps.append(ready._replace(draft=replace(ready.draft, base=tip, tree=tree)))
                tip = tree
            elif steps:
                later.append(ready)
            else:
                return [ready], group[1:]
        return steps, later

    def _judged_together(self, steps: list[Ready]) -> Verdict | None:
        """None unless all can land. What needs approval is judged alone, so as to have its own."""
        gate, draft = self.workspace.gate, steps[0].draft
        for step in steps[1:]:
            draft = draft.with_other(step.draft, step.draft.tree)
        aims = [step.state.aim for step in steps]
        to_mend = frozenset[str]().union(*(aim.to_mend for aim in aims))
        commands = tuple(dict.fromkeys(command for aim in aims for command in aim.commands))
        candidate = candidate_of(draft, Aim("\n".join(aim.request for aim in aims), (), to_mend))
        with suppress(Refused):
            committing.require_room(self.workspace, draft, draft.base)
            if not gate.test_changes(candidate):
                verdict = gate.judge(candidate, whole=True, stop_early=True, commands=commands)
                if verdict.ok and not (verdict.test_changes or verdict.doubts):
                    return replace(verdict, strength=gate.strength(candidate, verdict))
        return None

    def _commit(self, ready: Ready, given: Verdict | None = None) -> LandingResult:
        name, state = ready.name, ready.state
        try:
            attempt = committing.commit(
                self.workspace,
                commit_message(state.text),
                approve=self.approve,
                origin=Origin.ASK,
                details=Details(ask=state.summary(), draft=name),
                aim=state.aim,
                draft=ready.draft,
                verdict=given,
            )
        except Refused as refusal:
            is_conflict = isinstance(refusal, ConflictingDraft)
            return LandingResult(name, "red" if is_conflict else "failed", str(refusal))
        verdict = attempt.verdict
        if attempt.commit:
            return LandingResult(name, "committed", commit=attempt.commit)
        if attempt.needs_approval:
            return LandingResult(name, "needs_approval", approval_advice(verdict))
        reason = f"On the newest state: {digest(verdict, limit=_REASON_CHARACTERS)}"
        return LandingResult(name, "failed" if verdict.unseen else "red", reason)


def warn_of_broken_batch(workspace: Workspace) -> None:
    """A batch that was cut short ends in a commit that the whole suite has not run on."""
    head = workspace.store.head()
    tests = workspace.store.commit(head).details.tests if head else None
    if tests and tests.commits_later:
        failing = workspace.gate.survey(workspace.committed).known_failures
        if new := [test for test in failing if test not in tests.known_failures]:
            cause = f"A batch was cut short at {head}, where these tests fail: {listed(new)}."
            workspace.emit(Notice(f"{cause} Land the rest, or run `stuart revert {head}`."))


def _share_of(verdict: Verdict, step: Ready, commits_later: int) -> Verdict:
    """The batch's verdict, with only the remarks on one ask's records."""
    own = {change.name for change in step.draft.changes()}
    survivors = tuple(mutant for mutant in verdict.strength.survivors if mutant.name in own)
    return replace(
        verdict,
        untested=tuple(filter(own.__contains__, verdict.untested)),
        removed=tuple(filter(own.__contains__, verdict.removed)),
        special_cased=tuple(filter(own.__contains__, verdict.special_cased)),
        strength=replace(verdict.strength, survivors=survivors),
        commits_later=commits_later,
    )
