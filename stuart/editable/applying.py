"""Apply a save to the project: merge it with whatever changed meanwhile, then run the gate."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from stuart.edit.places import check_new_path, new_module
from stuart.editable.session import Contents, EditorSession
from stuart.errors import Refused
from stuart.merge.trees import merge_trees
from stuart.person import ApproveTests, always, never
from stuart.records.changes import Change, record_changes, unified_diff
from stuart.records.model import File, Kind
from stuart.records.tree import Tree
from stuart.store.history import Origin
from stuart.sync.refresh import caught_up
from stuart.wording import listed
from stuart.workspace.committing import candidate_of, commit
from stuart.workspace.draft import Draft
from stuart.workspace.gate_results import CommitResult
from stuart.workspace.workspace import Workspace


@dataclass(frozen=True)
class EditOptions:
    """`approve` is asked only about changes to tests that the draft held before this edit."""

    message: str = ""
    commit: bool = True
    approve: ApproveTests = never


@dataclass(frozen=True, kw_only=True)
class EditableResult(CommitResult):
    """`buffers` are the files that still hold the person's text, because it was not applied.

    `commits` are all those made while watching.
    """

    status: Literal[
        "unchanged", "drafted", "committed", "red", "needs_approval", "refused", "interrupted"
    ]
    diff: str = ""
    buffers: list[Path] = field(default_factory=list)
    commits: list[str] = field(default_factory=list)


UNCHANGED = EditableResult(ok=True, status="unchanged", text="Nothing changed.")
_DRAFTED = "Your edit is in the draft. `stuart commit -m MESSAGE` commits it."


def apply_save(
    workspace: Workspace, session: EditorSession, contents: Contents, options: EditOptions
) -> EditableResult:
    """Commit or draft the buffers' contents. Raises Refused if they cannot be read or merged."""
    edited = session.edited(contents, workspace.committed)
    if not session.opened.differences(edited) and not session.applied.differences(edited):
        return UNCHANGED
    with caught_up(workspace):
        if options.commit:
            return _commit_save(workspace, session, edited, options)
        draft = workspace.draft
        joined = replace(draft, tree=_merged(session, edited, draft.tree))
        workspace.keep(joined)
        session.mark_applied(edited)
        diff = unified_diff(draft.tree, joined.tree)
        return EditableResult(ok=True, status="drafted", text=_DRAFTED, diff=diff)


def _commit_save(
    workspace: Workspace, session: EditorSession, edited: Tree, options: EditOptions
) -> EditableResult:
    """Commit the edit alone, or else with the whole draft, if it may depend on that."""
    draft, committed = workspace.draft, workspace.committed
    joined = replace(draft, tree=_merged(session, edited, draft.tree))
    own = record_changes(session.opened, edited) or record_changes(session.applied, edited)
    needs_draft = shows_draft(session, draft, own) or bool(
        merge_trees(session.applied, committed, edited).conflicts
    )
    if needs_draft:
        mine, approve = joined, _approval(workspace, draft, own, options)
        workspace.keep(joined)
        session.mark_applied(edited)
    else:
        mine, approve = Draft(committed, _merged(session, edited, committed)), always
    if not mine.paths:
        session.mark_applied(edited)
        return UNCHANGED

    message = options.message or f"Edit {listed(_headline_names(mine.changes()), 3)}"
    alone = None if needs_draft else mine
    attempt = commit(workspace, message, approve=approve, origin=Origin.EDITABLE, draft=alone)
    fields = vars(attempt.result())
    if attempt.needs_approval:
        return EditableResult(status="needs_approval", **fields)
    if attempt.commit is None:
        return EditableResult(status="red", **fields)
    # A formatter's changes are not somebody else's work, which the next save must merge with.
    as_typed = [path for path in edited.stamps if mine.tree.stamp(path) == edited.stamp(path)]
    formatted = {path: workspace.committed.get(path) for path in as_typed}
    session.mark_applied(edited.changed(formatted))
    return EditableResult(status="committed", **fields)


def _merged(session: EditorSession, edited: Tree, tree: Tree) -> Tree:
    merged = merge_trees(session.applied, tree, edited)
    if merged.conflicts:
        raise Refused(
            f"{listed(merged.conflicting_names)} changed underneath the buffer, in the same lines. "
            "Open it afresh with `stuart editable`, and copy your edit across."
        )
    changes: dict[str, File | None] = dict(merged.changes)
    for path, file in merged.changes.items():
        if file and path not in tree:
            check_new_path(tree, path)
            changes = (new_module(tree, path)[1] if path.endswith(".py") else {}) | changes
    return tree.changed(changes)


def shows_draft(session: EditorSession, draft: Draft, own: Sequence[Change]) -> bool:
    """Whether the buffers show any of the draft's changes, which the edit may then depend on."""
    choice = session.choice
    names = {*choice.names, *(change.name for change in own)}
    members = tuple(f"{name}." for name in names)
    return any(
        change.path not in choice.positions
        or change.path not in draft.base
        or change.kind is Kind.IMPORT
        or change.name in names
        or change.name.startswith(members)
        or any(name.startswith(f"{change.name}.") for name in names)
        for change in draft.changes()
        if change.path in choice.files
    )


def _approval(
    workspace: Workspace, draft: Draft, own: Sequence[Change], options: EditOptions
) -> ApproveTests:
    """Approve the changes to tests that the person typed, and ask about any others."""
    typed = {name for change in own for name in (change.name, change.old_name)}
    earlier = set(workspace.gate.test_changes(candidate_of(draft))) - typed
    edits_tests = any(workspace.gate.is_test(draft.tree, change.path) for change in own)

    def approve(names: Sequence[str], diff: str) -> bool:
        is_own = earlier.isdisjoint(names) and (edits_tests or typed.issuperset(names))
        return is_own or options.approve(names, diff)

    return approve


def _headline_names(changes: Sequence[Change]) -> list[str]:
    named = [change.name for change in changes if "@" not in change.name]
    return named or list(dict.fromkeys(change.name.rpartition(":")[0] for change in changes))
