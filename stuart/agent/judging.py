"""Put an ask's draft to the gate."""

from dataclasses import replace

from stuart.agent.events import Remark
from stuart.agent.roles import Roles
from stuart.agent.stops import CannotSee
from stuart.edit.tidy import drop_unused_imports
from stuart.gate.digest import digest
from stuart.gate.verdict import Verdict
from stuart.workspace.committing import Aim, candidate_of, with_formatting


def judge(roles: Roles, aim: Aim, *, whole: bool, stop_early: bool = True) -> Verdict:
    """Run the gate on the draft. Before the whole suite, drop imports that the ask left unused."""
    workspace, draft = roles.workspace, roles.workspace.draft
    drafts = [draft]
    if whole and (tidy := drop_unused_imports(draft.base, draft.tree, workspace.index)).changes:
        # An import can be there for its side effect, so the untidied draft gets its chance too.
        drafts = [draft.with_edit(tidy), draft]
    for draft in drafts:
        draft = with_formatting(workspace, draft)
        verdict = workspace.gate.judge(
            candidate_of(draft, aim),
            whole=whole and roles.runs_whole_suite,
            stop_early=stop_early,
            commands=aim.commands,
        )
        if verdict.ok or verdict.unseen:
            break
    workspace.keep(draft)
    if verdict.unseen:
        raise CannotSee(verdict)
    if not verdict.ok:
        roles.emit(Remark("gate", digest(verdict, test_source=False, limit=600)))
    return verdict


def judge_with_strength(roles: Roles, aim: Aim) -> Verdict:
    """The whole suite's verdict, with the mutants that the tests let through."""
    verdict = judge(roles, aim, whole=True)
    candidate = candidate_of(roles.workspace.draft)
    return replace(verdict, strength=roles.workspace.gate.strength(candidate, verdict))
