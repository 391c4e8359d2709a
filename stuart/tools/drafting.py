"""Tools with which an outside agent sees, tests, commits or drops its draft."""

from typing import TYPE_CHECKING, Annotated, Any

from stuart.records.changes import unified_diff
from stuart.store.history import Entry
from stuart.tools.context import ToolContext
from stuart.tools.reading import Part, paged
from stuart.tools.tool import ToolResult
from stuart.workspace.workspace import StrandedDraft

if TYPE_CHECKING:
    from stuart.gate.verdict import Verdict
    from stuart.workspace.committing import Outcome


def diff(context: ToolContext, part: Part = 1) -> ToolResult:
    """Show the draft: all edits since the last commit."""
    try:
        draft = context.workspace.draft
    except StrandedDraft:
        if (saved := context.workspace.saved_draft()) is None:
            raise
        draft = saved.draft
    text = paged(unified_diff(draft.base, draft.tree), context.page_chars, part)
    changes = [Entry.of(change)._asdict() for change in draft.changes()]
    return ToolResult(True, text or "The draft has no changes.", {"diff": text, "changes": changes})


def test(
    context: ToolContext,
    all: Annotated[bool, "Run the whole suite too. Default false."] = False,
) -> ToolResult:
    """Run the checks, and the tests that the draft can affect."""
    from stuart.workspace.committing import candidate_of

    workspace = context.workspace
    verdict = workspace.gate.judge(candidate_of(workspace.draft), whole=all)
    return ToolResult(verdict.ok, verdict_text(verdict), verdict_data(verdict))


def commit(context: ToolContext, message: Annotated[str, "What changed, and why."]) -> ToolResult:
    """Run the whole suite and, only if it is green, commit the draft. If red, the draft is kept."""
    from stuart.workspace import committing

    approve = committing.always if context.allow_test_changes else committing.never
    return outcome_result(committing.commit(context.workspace, message, approve=approve))


def discard(context: ToolContext) -> ToolResult:
    """Drop every edit since the last commit."""
    paths = context.workspace.discard()
    text = f"Dropped the changes to {', '.join(paths)}." if paths else "The draft has no changes."
    return ToolResult(True, text, {"paths": paths})


def outcome_result(outcome: "Outcome") -> ToolResult:
    verdict, made = outcome.verdict, outcome.commit
    data = verdict_data(verdict) | {
        "ok": made is not None,
        "commit": made.id if made else None,
        "needs_approval": outcome.needs_approval,
        "changes": [entry._asdict() for entry in made.changes] if made else [],
    }
    if made:
        return ToolResult(True, f"Committed {made.id}: {verdict_text(verdict)}", data)
    if outcome.needs_approval:
        text = (
            f"Not committed: the draft changes existing tests ({', '.join(verdict.test_changes)}). "
            "Undo that, or have a person read `stuart diff` and run "
            "`stuart commit -m MESSAGE --allow-test-changes`."
        )
        return ToolResult(False, text, data)
    return ToolResult(False, f"Not committed: {verdict_text(verdict)}", data)


def verdict_text(verdict: "Verdict") -> str:
    from stuart.gate.digest import digest

    return digest(verdict)


def verdict_data(verdict: "Verdict") -> dict[str, Any]:
    return {
        "ok": verdict.ok,
        "ran": verdict.ran,
        "passed": verdict.passed,
        "failed": verdict.failed,
        "findings": [vars(finding) for finding in verdict.findings],
        "known_failures": list(verdict.known_failures),
        "flaky": list(verdict.flaky),
        "test_changes": list(verdict.test_changes),
    }
