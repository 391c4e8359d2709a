"""What an editing operation returns: the changed files, and a summary of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from stuart.records.changes import Action, record_changes
from stuart.records.model import Kind, Module
from stuart.records.tree import Changes, Tree
from stuart.wording import counted, listed


@dataclass(frozen=True)
class Edit:
    """What one tool call does to the tree.

    `names` are the records or files it wrote. `renames` maps old full names to new ones, and is
    set only by a rename or a move. `warnings` list what the tool could not prove.
    """

    changes: Changes
    summary: str
    names: tuple[str, ...] = ()
    renames: Mapping[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()


def edit_of(tree: Tree, changes: Changes, subject: str, warnings: Sequence[str] = ()) -> Edit:
    """The edit that makes `changes`, with a summary by record."""
    after = tree.changed(changes)
    changes = {path: changes[path] for path in tree.differences(after)}
    if not changes:
        return Edit({}, f"No change: {subject} already reads that way", (subject,))
    found = record_changes(tree, after)
    actions = {change.name: change.action for change in found}
    phrases: dict[Action, dict[str, None]] = {action: {} for action in Action}
    for change in found:
        owner = change.name.rpartition(".")[0] if ":" in change.name else ""
        if change.kind is Kind.IMPORT:
            phrases[Action.CHANGED][f"the imports of {after.name_of(change.path)}"] = None
        elif not (":" in owner and actions.get(owner) is change.action is not Action.CHANGED):
            phrases[change.action][change.name] = None
    summary = "; ".join(
        f"{action} {listed(names, 3)}" for action, names in phrases.items() if names
    )
    written = tuple(change.name for change in found if change.action is not Action.REMOVED)
    return Edit(changes, summary[0].upper() + summary[1:], written, warnings=tuple(warnings))


def renamed_records(tree: Tree, old: str, new: str) -> dict[str, str]:
    """The new name of each record called `old`, and of each member of one."""
    found = tree.find(old)
    if not (found and found.record and isinstance(found.file, Module)):
        return {}
    qualname = found.record.qualname
    return {
        tree.name_of(found.path, record.name): new + record.name.removeprefix(qualname)
        for record in found.file.records
        if f"{record.qualname}.".startswith(f"{qualname}.")
    }


def refactored(
    changes: Changes, summary: str, renames: dict[str, str], warnings: Sequence[str]
) -> Edit:
    """The edit of a rename or a move."""
    files = counted(len(changes), "file")
    return Edit(changes, f"{summary} ({files})", tuple(renames.values()), renames, tuple(warnings))
