"""Which of a plan's tasks can run together."""

from collections.abc import Sequence
from itertools import takewhile

from stuart.agent.decisions import Task
from stuart.agent.state import AskState


def in_waves(done: Sequence[Task], planned: Sequence[Task]) -> list[Task]:
    """The whole plan, with each task as early as those that it is `after` allow."""
    if all(task.after is None for task in planned):
        return [*done, *planned]
    needs = [_places_needed(task, place) for place, task in enumerate(planned)]
    depths: list[int] = []
    for needed in needs:
        depths.append(max((depths[place] + 1 for place in needed), default=0))
    order = sorted(range(len(planned)), key=depths.__getitem__)
    numbers = {place: number for number, place in enumerate(order, len(done) + 1)}
    return [
        *done,
        *(
            planned[place].model_copy(update={"after": tuple(map(numbers.get, needs[place]))})
            for place in order
        ),
    ]


def _places_needed(task: Task, place: int) -> list[int]:
    """Counted from 0. A task that does not say what it is after needs the one before it."""
    if task.after is not None:
        return [number - 1 for number in task.after]
    return [place - 1] if place else []


def next_wave(state: AskState) -> list[Task]:
    """The next tasks that need only finished ones. None while a task is under way."""

    def is_ready(task: Task) -> bool:
        return task.after is not None and max(task.after, default=0) <= state.finished

    is_under_way = state.current.selection is not None
    return [] if is_under_way else list(takewhile(is_ready, state.tasks[state.finished :]))
