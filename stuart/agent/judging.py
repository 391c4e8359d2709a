"""The gate, as the agent uses it."""

from stuart.agent.events import Remark
from stuart.edit.tidy import drop_unused_imports
from stuart.events import Emit
from stuart.gate.digest import digest
from stuart.gate.verdict import Verdict
from stuart.workspace.committing import candidate_of, with_formatting
from stuart.workspace.workspace import Workspace


def judge(
    workspace: Workspace, emit: Emit, *, whole: bool, checks: list[str], stop_early: bool = True
) -> Verdict:
    """Gate the draft. Before the whole suite, drop the imports that the ask left unused."""
    draft = workspace.draft
    drafts = [draft]
    if whole and (tidy := drop_unused_imports(draft.base, draft.tree, workspace.index)).changes:
        # An import can be there for its side effect, so the untidied draft gets its chance too.
        drafts = [draft.with_edit(tidy), draft]
    for draft in drafts:
        draft = with_formatting(workspace, draft)
        verdict = workspace.gate.judge(
            candidate_of(draft), whole=whole, stop_early=stop_early, commands=tuple(checks)
        )
        if verdict.ok:
            break
    workspace.keep(draft)
    if not verdict.ok:
        emit(Remark("gate", digest(verdict, test_source=False, limit=600)))
    return verdict
