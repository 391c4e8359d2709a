"""Resolve a draft's conflicts with later changes, in the person's editor."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from stuart.editable.applying import EditableResult
from stuart.editable.buffers import WholeFile
from stuart.editable.editor import Editor, editor_command
from stuart.errors import Refused
from stuart.merge.trees import Conflict, merge_trees
from stuart.person import Person
from stuart.records.changes import unified_diff
from stuart.records.model import File, digest_of
from stuart.workspace.workspace import Workspace

_LABELS = ("the project", "the draft")
_MARKER = re.compile(rb"^(<{7} the project|>{7} the draft)", re.MULTILINE)
_RESOLVED = (
    "The conflicts are resolved in the draft. `stuart ask --resume` goes on with a stopped ask, "
    "and `stuart commit -m MESSAGE` commits."
)


def resolve(workspace: Workspace, person: Person, *, quiet: bool) -> EditableResult:
    """With no editor, the files are only written, and a second call takes them in."""
    saved, base = workspace.saved_draft(), workspace.committed
    merged = saved and merge_trees(saved.draft.base, base, saved.draft.tree, _LABELS)
    if not (saved and merged and merged.conflicts):
        raise Refused("The draft has no conflict. `stuart status` shows it.")
    marked = b"".join(conflict.marked.data for conflict in merged.conflicts)
    folder = workspace.layout.beside_draft("conflicts") / digest_of(marked)[:8]
    places = [_written(folder, conflict) for conflict in merged.conflicts]
    if command := editor_command(on_terminal=person.at_terminal):
        Editor(command, places, quiet=quiet).wait()
    changes = dict(merged.changes)
    try:
        for conflict, place in zip(merged.conflicts, places, strict=True):
            old = base.get(conflict.path) or saved.draft.tree.get(conflict.path) or conflict.marked
            changes[conflict.path] = _resolved(workspace, old, place)
    except Refused as refusal:
        kept = ", ".join(map(str, places))
        text = f"{refusal}\nYour text is kept in {kept}. Then run `stuart editable --conflicts`."
        return EditableResult(ok=False, status="refused", text=text, buffers=places)
    with workspace.drafting():
        now = workspace.saved_draft()
        if now is None or now.draft.tree.differences(saved.draft.tree):
            raise Refused(f"The draft changed meanwhile. Your text is kept in {folder}.")
        workspace.keep(replace(saved.draft, base=base, tree=base.changed(changes)))
    shutil.rmtree(folder)
    diff = unified_diff(workspace.committed, workspace.tree)
    return EditableResult(ok=True, status="drafted", text=_RESOLVED, diff=diff)


def _written(folder: Path, conflict: Conflict) -> Path:
    place = folder / conflict.path
    if not place.exists():
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_bytes(conflict.marked.data)
    return place


def _resolved(workspace: Workspace, old: File, place: Path) -> File | None:
    """A file that was deleted or emptied leaves the project."""
    data = place.read_bytes() if place.exists() else b""
    if _MARKER.search(data):
        raise Refused(f"{old.path} still has conflict markers. Keep the lines that you want.")
    return WholeFile(old).read(data, workspace.committed)[0] if data.strip() else None
