"""`stuart drafts`: the named drafts that hold work, or wait for a person."""

from dataclasses import dataclass

from stuart.agent.memory import recall
from stuart.agent.side_by_side import INNER_DRAFT
from stuart.agent.state import saved_state
from stuart.layout import Layout
from stuart.results import Result
from stuart.store.history import Entry
from stuart.wording import listed, on_draft, title_of
from stuart.workspace.draft import load_draft


@dataclass(frozen=True)
class NamedDraft:
    """`ask` is the request that it is for, if any. `status` and `reason` are how that ended."""

    name: str
    changes: list[Entry]
    ask: str
    status: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class DraftsResult(Result):
    drafts: list[NamedDraft]


def drafts(layout: Layout) -> DraftsResult:
    names = (name for name in layout.draft_names if not name.startswith(INNER_DRAFT))
    found = [draft for name in names if (draft := _read(layout.with_draft(name)))]
    text = "\n".join(map(_described, found)) or "There is no named draft."
    return DraftsResult(drafts=found, text=text)


def _read(layout: Layout) -> NamedDraft | None:
    saved, state, name = load_draft(layout.draft), saved_state(layout), layout.draft_name
    last = next(reversed(recall(layout)), None)
    changes = list(map(Entry.of, saved.draft.changes())) if saved else []
    if state and state.has_draft and not saved:
        # The ask's work has been committed or discarded.
        return None
    if last and (last.status == "needs_answer" or (state and state.text == last.text)):
        return NamedDraft(name, changes, last.text, last.status, on_draft(last.said, name))
    if state:
        return NamedDraft(name, changes, state.text, "unfinished", "")
    return NamedDraft(name, changes, "", "", "") if saved else None


def _described(draft: NamedDraft) -> str:
    lines = [draft.name]
    if draft.ask:
        lines.append(f"{draft.status}: {title_of(draft.ask)}")
    if draft.changes:
        lines.append(listed(map(str, draft.changes)))
    return "\n  ".join([*lines, *draft.reason.splitlines()])
