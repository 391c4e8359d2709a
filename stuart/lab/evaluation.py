"""Attempt many problems, saving each result as it arrives."""

import math
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

from stuart.errors import ModelError, StuartError
from stuart.events import Emit, Notice, Progress
from stuart.lab.budget import Budget, OverBudget
from stuart.lab.events import ProblemAttempted
from stuart.lab.job import Conditions, Job, ProblemResult, SetUpError
from stuart.lab.pools import Pool
from stuart.lab.problem import AnyProblem, Problem
from stuart.lab.runs import ResultFolder

MAX_FAILURES_IN_A_ROW = 3


def evaluate(
    problems: Sequence[AnyProblem],
    conditions: Conditions,
    saved: ResultFolder,
    pool: Pool,
    emit: Emit,
    budget: Budget,
) -> list[ProblemResult]:
    """Attempt the problems with no saved score, until the budget ends or failures repeat."""
    results = {problem.id: result for problem in problems if (result := saved.get(problem.id))}
    scored = {name for name, result in results.items() if result.is_scored}
    waiting = deque(problem for problem in problems if problem.id not in scored)
    # Each job under way, with the dollars that are set aside for it.
    running: dict[Future[ProblemResult], float] = {}
    failures, announced = 0, set[str]()
    while running or (waiting and budget.left > 0):
        emit(Progress("Problems", len(problems) - len(waiting) - len(running), len(problems)))
        while waiting and len(running) < pool.width:
            most, free = conditions.settings.max_cost, budget.left - sum(running.values())
            if running and free < most:
                break
            allowance = min(most, free) if math.isfinite(free) else None
            problem = _without_reference(waiting.popleft())
            folder = saved.checkpoints(problem.id)
            job = Job(problem=problem, conditions=conditions, allowance=allowance, folder=folder)
            running[pool.submit(job)] = allowance or 0
        ended, _ = wait(running, return_when=FIRST_COMPLETED)
        for future in sorted(ended, key=lambda future: future.exception() is not None):
            del running[future]
            result = saved.put(future.result())
            results[result.id] = result
            budget.spent += result.cost_since(result.started)
            for notice in set(result.notices) - announced:
                announced.add(notice)
                emit(Notice(notice))
            emit(ProblemAttempted(result))
            if result.is_scored:
                failures = 0
            elif _is_costly(result):
                failures += 1
            if failures >= MAX_FAILURES_IN_A_ROW:
                waiting.clear()
    emit(Progress("Problems", len(problems), len(problems)))
    return [results[problem.id] for problem in problems if problem.id in results]


def shortfall(results: Sequence[ProblemResult], total: int, budget: Budget) -> StuartError | None:
    """Why some of `total` problems have no verdict, if any has none."""
    if sum(result.is_scored for result in results) == total:
        return None
    last = {result.outcome: result.reason for result in results}
    if "server_failure" in last:
        return ModelError(last["server_failure"])
    return SetUpError(last["setup_error"]) if "setup_error" in last else OverBudget(budget.ending)


def _without_reference(problem: AnyProblem) -> AnyProblem:
    return problem.model_copy(update={"reference": {}}) if isinstance(problem, Problem) else problem


def _is_costly(unscored: ProblemResult) -> bool:
    """A set-up that fails before any work is cheap, and may be one problem's alone."""
    has_asked = unscored.usage is not None and unscored.usage.requests > 0
    return unscored.outcome == "server_failure" or has_asked or unscored.attempts > 0
