"""A named draft that conflicts with later commits gives way, and its roles redo that part."""

from stuart.agent.decisions import CodeSelection, Task
from stuart.agent.events import Remark
from stuart.agent.journal import Journal
from stuart.agent.roles import Roles
from stuart.agent.state import TaskState
from stuart.merge.trees import merge_trees
from stuart.records.changes import unified_diff
from stuart.wording import listed
from stuart.workspace.draft import without_conflicts

_DETAIL = (
    "Another commit has changed {} too, so this request's change to that was taken out. "
    "The rest is in place. Make that change again, and keep what the other commit did."
)


def redo_conflicts(roles: Roles, journal: Journal) -> None:
    workspace, state, is_test = roles.workspace, journal.state, roles.views.is_test
    saved, base = workspace.saved_draft(), workspace.committed
    # The draft of another branch is refused when it is read.
    if not saved or (saved.head and saved.head not in workspace.base.commit_ids):
        return
    if not (merged := merge_trees(saved.draft.base, base, saved.draft.tree)).conflicts:
        return
    names, paths = merged.conflicting_names, [conflict.path for conflict in merged.conflicts]
    journal.note_dropped(unified_diff(saved.draft.base, saved.draft.tree))
    workspace.keep(without_conflicts(saved.draft, base))
    code = [path for path in paths if not is_test(path)]
    has_lost_tests = len(code) < len(paths)
    if state.finished == len(state.tasks):
        journal.begin_task()
        kind = ("feature" if code else "test") if has_lost_tests else "chore"
        title, detail = "Redo what was in conflict", _DETAIL.format(listed(names))
        state.tasks.append(Task.model_validate({"title": title, "detail": detail, "kind": kind}))
        state.current = TaskState(selection=CodeSelection(tuple(names)))
    progress = state.current
    progress.is_done_if_green = False
    if has_lost_tests:
        progress.is_tester_done = progress.has_tests = False
    if code:
        own = saved.draft.base.changed({path: saved.draft.tree.get(path) for path in code})
        progress.conflict = unified_diff(saved.draft.base, own)
    journal.save()
    roles.emit(Remark("gate", f"A later commit conflicts in {listed(names)}, so that is redone."))
