"""Work on a draft whose planned tasks are done: a repair, a refactoring, and stronger tests."""

from collections.abc import Iterable
from contextlib import suppress

from stuart.agent.decisions import CodeSelection, Task
from stuart.agent.journal import Journal
from stuart.agent.judging import judge
from stuart.agent.profile import Briefing
from stuart.agent.roles import Roles
from stuart.agent.state import TaskState
from stuart.agent.usage import CapReached
from stuart.gate.verdict import Verdict
from stuart.llm.messages import NoTools
from stuart.workspace.committing import candidate_of

_GAPS_SHOWN = 12
_REPAIR = Task(
    title="Make the tests pass",
    detail="The work for the request is in place, but the failures below remain. Fix the code.",
    kind="chore",
)


def add_repair_if_red(roles: Roles, journal: Journal) -> None:
    """Add a task to fix a finished draft that a merge or a person's edit has turned red."""
    if not judge(roles, journal.state.aim, whole=True).ok:
        _add_task(journal, _REPAIR, roles.views.changed_since(roles.workspace.committed))
        journal.state.current.is_done_if_green = True


def refactor(roles: Roles, journal: Journal) -> None:
    """The refactorer's work is kept only if it is green, and changes no further test."""
    workspace, state = roles.workspace, journal.state
    green, is_better = workspace.draft, False
    approved = set(workspace.gate.test_changes(candidate_of(green)))
    names = roles.views.changed_since(green.base)
    try:
        with suppress(CapReached, NoTools):
            is_finished, _ = roles.write_code(Briefing(state.text), names, role="refactorer")
            if is_finished:
                verdict = judge(roles, state.aim, whole=True)
                is_better = verdict.ok and approved.issuperset(verdict.test_changes)
    finally:
        if not is_better:
            journal.go_back_to(green, "refactorer", "The refactoring")
    state.refactor = False


def add_task_for_gaps(journal: Journal, verdict: Verdict) -> bool:
    """Have the tester catch the survivors and run the untested changes. False if there are none."""
    untested, survivors = verdict.untested[:_GAPS_SHOWN], verdict.strength.survivors[:_GAPS_SHOWN]
    if not (untested or survivors):
        return False
    lines = ["Add tests of the requested behaviour that close these gaps."]
    lines += (f"- No test runs {name}." for name in untested)
    lines += (
        f"- The tests pass with this mistake in {survivor.name}: {survivor.mutation}"
        for survivor in survivors
    )
    task = Task(title="Strengthen the tests", detail="\n".join(lines), kind="test")
    _add_task(journal, task, dict.fromkeys([*untested, *(survivor.name for survivor in survivors)]))
    return True


def _add_task(journal: Journal, task: Task, names: Iterable[str]) -> None:
    """The `names` stand in for an architect's selection."""
    journal.begin_task()
    journal.state.tasks.append(task)
    journal.state.current = TaskState(selection=CodeSelection(tuple(names)))
