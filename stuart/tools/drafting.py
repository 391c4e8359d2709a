"""Tools with which an outside agent sees, tests, commits or drops its draft."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from stuart.person import always, never
from stuart.records.changes import unified_diff
from stuart.results import Result
from stuart.store.history import Entry
from stuart.tools.context import ToolContext
from stuart.tools.reading import Part, paged
from stuart.workspace.workspace import StrandedDraft

if TYPE_CHECKING:
    from stuart.workspace.committing import CommitResult, GateResult


@dataclass(frozen=True, kw_only=True)
class DiffResult(Result):
    diff: str
    changes: list[Entry]


@dataclass(frozen=True, kw_only=True)
class DiscardResult(Result):
    paths: list[str]


def diff(context: ToolContext, part: Part = 1) -> DiffResult:
    """Show the draft: all edits since the last commit."""
    try:
        draft = context.workspace.draft
    except StrandedDraft:
        if (saved := context.workspace.saved_draft()) is None:
            raise
        draft = saved.draft
    text = paged(unified_diff(draft.base, draft.tree), context.page_chars, part)
    changes = list(map(Entry.of, draft.changes()))
    return DiffResult(diff=text, changes=changes, text=text or "The draft has no changes.")


def test(
    context: ToolContext,
    all: Annotated[bool, "Run the whole suite too. Default false."] = False,
) -> "GateResult":
    """Run the checks, and the tests that the draft can affect."""
    from stuart.workspace.committing import test_draft

    return test_draft(context.workspace, whole=all)


def commit(
    context: ToolContext, message: Annotated[str, "What changed, and why."]
) -> "CommitResult":
    """Run the whole suite and, only if it is green, commit the draft. If red, the draft is kept."""
    from stuart.workspace import committing

    approve = always if context.allow_test_changes else never
    return committing.commit(context.workspace, message, approve=approve).result()


def discard(context: ToolContext) -> DiscardResult:
    """Drop every edit since the last commit."""
    paths = context.workspace.discard()
    text = f"Dropped the changes to {', '.join(paths)}." if paths else "The draft has no changes."
    return DiscardResult(paths=paths, text=text)
