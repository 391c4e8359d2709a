"""How the draft and the files on disk differ from the database."""

from dataclasses import dataclass

from stuart.results import Result
from stuart.store.history import Entry
from stuart.sync.drift import drift, drift_advice, unfinished_merge
from stuart.wording import counted, listing, on_draft
from stuart.workspace.workspace import StrandedDraft, Workspace


@dataclass(frozen=True, kw_only=True)
class StatusResult(Result):
    """`drift` was changed on disk, outside Stuart. A `stranded` draft cannot be applied now."""

    draft: list[Entry]
    drift: list[Entry]
    stranded: bool


@dataclass(frozen=True, kw_only=True)
class CheckResult(Result):
    ok: bool
    files: int
    drift: list[Entry]


def status(workspace: Workspace) -> StatusResult:
    lines, stranded = [], ""
    try:
        changes = workspace.draft.changes()
    except StrandedDraft as error:
        saved, stranded = workspace.saved_draft(), str(error)
        changes = saved.draft.changes() if saved else []
    outside = drift(workspace, quick=True)
    drafted, drifted = list(map(Entry.of, changes)), list(map(Entry.of, outside))
    if drafted:
        advice = stranded or "`stuart commit -m MESSAGE` commits it; `stuart discard` drops it."
        if not stranded and workspace.layout.stopped_ask.exists():
            advice = f"`stuart ask --resume` goes on with the ask that stopped. {advice}"
        lines += ["In the draft:", *(f"  {entry}" for entry in drafted)]
        lines.append(on_draft(advice, workspace.layout.draft_name))
    if how_to_finish := unfinished_merge(workspace):
        # Conflict markers would read as a list of removed records.
        lines.append(how_to_finish)
    elif drifted:
        lines += ["Changed on disk:", listing(drifted), drift_advice(workspace, outside)]
    waiting, repository = workspace.uncommitted(), workspace.repository
    if waiting and repository and not how_to_finish and waiting.intersection(repository.staged()):
        lines.append("Stuart's last commit is only staged in git. Finish it with `git commit`.")
    text = "\n".join(lines) or "No draft, and the files equal the database."
    return StatusResult(draft=drafted, drift=drifted, stranded=bool(stranded), text=text)


def check(workspace: Workspace) -> CheckResult:
    """Raises StuartError if the database is damaged."""
    workspace.store.verify()
    changes, files = drift(workspace), len(workspace.committed.stamps)
    if not changes:
        text = f"The database is sound and equals the tree: {counted(files, 'file')}."
        return CheckResult(ok=True, files=files, drift=[], text=text)
    drifted = list(map(Entry.of, changes))
    error = f"The files differ from the database. {drift_advice(workspace, changes)}"
    return CheckResult(ok=False, files=files, drift=drifted, text=listing(drifted), error=error)
