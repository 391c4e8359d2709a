"""Attempt many problems, keeping each result as it comes."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any

from stuart.events import Emit, Event, Notice, Progress
from stuart.lab.job import Conditions, Job, ProblemResult
from stuart.lab.pools import Pool
from stuart.lab.problem import Problem, digest_of_all
from stuart.lab.profiles import in_full
from stuart.lab.runs import ResultFolder
from stuart.records.model import digest_of

MAX_FAILURES_IN_A_ROW = 3


@dataclass(frozen=True)
class Attempted(Event):
    result: ProblemResult


def identity_of(problems: Sequence[Problem], conditions: Conditions) -> dict[str, Any]:
    """The profile's digest covers Stuart's own prompts, which an upgrade can change."""
    profile = digest_of(repr(sorted(in_full(conditions.profile).items())).encode())
    return conditions.identity() | {"set": digest_of_all(problems), "profile": profile}


def evaluate(
    problems: Sequence[Problem],
    conditions: Conditions,
    journal: ResultFolder,
    pool: Pool,
    emit: Emit,
) -> list[ProblemResult]:
    """Attempt what the journal has no score for. Stops early if the server keeps failing."""
    results = {one.id: kept for one in problems if (kept := journal.get(one.id))}
    waiting = deque(
        one for one in problems if not (one.id in results and results[one.id].is_scored)
    )
    running: set[Future[ProblemResult]] = set()
    failures, told = 0, set[str]()
    while waiting or running:
        emit(Progress("Problems", len(problems) - len(waiting) - len(running), len(problems)))
        for _ in range(min(len(waiting), pool.width - len(running))):
            unsolved = waiting.popleft().model_copy(update={"reference": {}})
            running.add(pool.submit(Job(problem=unsolved, conditions=conditions)))
        ended, running = wait(running, return_when=FIRST_COMPLETED)
        for future in sorted(ended, key=lambda one: one.exception() is not None):
            result = journal.put(future.result())
            results[result.id] = result
            for notice in set(result.notices) - told:
                told.add(notice)
                emit(Notice(notice))
            emit(Attempted(result))
            failures = 0 if result.is_scored else failures + 1
            if failures >= MAX_FAILURES_IN_A_ROW:
                waiting.clear()
    emit(Progress("Problems", len(problems), len(problems)))
    return [results[one.id] for one in problems if one.id in results]
