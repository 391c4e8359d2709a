"""Attempt many problems, saving each result as it arrives."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

from stuart.events import Emit, Notice, Progress
from stuart.lab.events import ProblemAttempted
from stuart.lab.job import Conditions, Job, ProblemResult
from stuart.lab.pools import Pool
from stuart.lab.problem import Problem
from stuart.lab.runs import ResultFolder

MAX_FAILURES_IN_A_ROW = 3


def evaluate(
    problems: Sequence[Problem],
    conditions: Conditions,
    saved: ResultFolder,
    pool: Pool,
    emit: Emit,
) -> list[ProblemResult]:
    """Attempt the problems with no saved score. Stops early if the server keeps failing."""
    results = {problem.id: result for problem in problems if (result := saved.get(problem.id))}
    scored = {name for name, result in results.items() if result.is_scored}
    waiting = deque(problem for problem in problems if problem.id not in scored)
    running: set[Future[ProblemResult]] = set()
    failures, announced = 0, set[str]()
    while waiting or running:
        emit(Progress("Problems", len(problems) - len(waiting) - len(running), len(problems)))
        for _ in range(min(len(waiting), pool.width - len(running))):
            unsolved = waiting.popleft().model_copy(update={"reference": {}})
            running.add(pool.submit(Job(problem=unsolved, conditions=conditions)))
        ended, running = wait(running, return_when=FIRST_COMPLETED)
        for future in sorted(ended, key=lambda future: future.exception() is not None):
            result = saved.put(future.result())
            results[result.id] = result
            for notice in set(result.notices) - announced:
                announced.add(notice)
                emit(Notice(notice))
            emit(ProblemAttempted(result))
            failures = 0 if result.is_scored else failures + 1
            if failures >= MAX_FAILURES_IN_A_ROW:
                waiting.clear()
    emit(Progress("Problems", len(problems), len(problems)))
    return [results[problem.id] for problem in problems if problem.id in results]
