"""Tools with which an outside agent sees, tests, commits or drops its draft."""

from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, NamedTuple, TypeVar

from stuart.person import always, never
from stuart.records.changes import unified_diff
from stuart.records.tree import Tree
from stuart.results import NOT_IN_JSON, Result
from stuart.store.history import Entry
from stuart.tools.context import ToolContext
from stuart.tools.reading import Part, paged
from stuart.workspace.workspace import StrandedDraft

if TYPE_CHECKING:
    from stuart.workspace.gate_results import CommitResult, GateResult
    from stuart.workspace.verifying import VerifyResult

Judged = TypeVar("Judged", bound="GateResult")


class FileChange(NamedTuple):
    """A text file's two versions. None is a file that does not exist."""

    path: str
    before: str | None
    after: str | None


@dataclass(frozen=True, kw_only=True)
class DiffResult(Result):
    diff: str
    changes: list[Entry]
    files: list[FileChange] = field(default_factory=list, metadata=NOT_IN_JSON, repr=False)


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
    return _diff(context, draft.base, draft.tree, list(map(Entry.of, draft.changes())), part)


def diff_of_commit(context: ToolContext, commit_id: str) -> DiffResult:
    store = context.workspace.store
    commit = context.workspace.commit_named(commit_id)
    before, after = store.before_and_after(commit.id)
    return _diff(context, before, after, list(commit.changes), 1)


def _diff(
    context: ToolContext, old: Tree, new: Tree, changes: list[Entry], part: int
) -> DiffResult:
    text = paged(unified_diff(old, new), context.page_chars, part)
    files = [
        FileChange(path, *(getattr(tree.get(path), "text", None) for tree in (old, new)))
        for path in old.differences(new)
    ]
    return DiffResult(
        diff=text, changes=changes, files=files, text=text or "The draft has no changes."
    )


def test(
    context: ToolContext,
    all: Annotated[bool, "Run the whole suite too. Default false."] = False,
) -> "GateResult":
    """Run the checks, and the tests that the draft can affect."""
    from stuart.workspace.committing import test_draft

    return _with_untested_drift(context, test_draft(context.workspace, whole=all))


def commit(
    context: ToolContext, message: Annotated[str, "What changed, and why."]
) -> "CommitResult":
    """Run the whole suite and, only if it is green, commit the draft. If red, the draft is kept."""
    from stuart.workspace import committing

    approve = always if context.allow_test_changes else never
    result = committing.commit(context.workspace, message, approve=approve).result()
    return result if result.ok else _with_untested_drift(context, result)


def verify(
    context: ToolContext,
    base: Annotated[str, "The git commit to judge against. Default HEAD."] = "HEAD",
) -> "VerifyResult":
    """Run the whole gate on the files on disk, not on the draft. Changes nothing."""
    from stuart.workspace import verifying
    from stuart.workspace.inspection import Inspection

    root, is_allowed = context.workspace.layout.root, context.allow_test_changes
    inspection = Inspection.open(root, base, context.workspace.emit, trusts_disk=is_allowed)
    with closing(inspection):
        return verifying.verify(
            inspection, allow_test_changes=is_allowed, allow_install=context.allow_install
        )


def _with_untested_drift(context: ToolContext, result: Judged) -> Judged:
    """In the text, since a tool's caller may be shown nothing else."""
    from stuart.sync.drift import untested_drift

    warning = untested_drift(context.workspace)
    return replace(result, text=f"{result.text}\n{warning}") if warning else result


def discard(context: ToolContext) -> DiscardResult:
    """Drop every edit since the last commit."""
    layout = context.workspace.layout
    had_name = layout.draft_name in layout.draft_names
    paths = context.workspace.discard()
    text = f"Dropped the changes to {', '.join(paths)}." if paths else "The draft has no changes."
    if had_name:
        text += f" {layout.draft_name} is removed, with any ask in it."
    return DiscardResult(paths=paths, text=text)
