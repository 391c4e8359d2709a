"""Totals and statistics over the results of many problems."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

from stuart.agent.usage import Tally
from stuart.lab.job import ProblemResult

SIGNIFICANCE = 0.05
_Z = NormalDist().inv_cdf(0.975)
_ORDER = {"easy": 0, "medium": 1, "hard": 2}


@dataclass(frozen=True)
class Spending:
    """`cost` is in dollars, and None if any price was unknown."""

    requests: int
    prompt_tokens: int
    completion_tokens: int
    tokens: int
    cost: float | None


@dataclass(frozen=True)
class RunFigures:
    """Rates count only the scored problems. What another agent spent is unknown, and None."""

    passed: int
    scored: int
    server_failures: int
    setup_errors: int
    capped: int
    pass_rate: float | None
    interval: tuple[float, float] | None
    attempts: int
    rejected_calls: int
    largest_request: int | None
    requests: int | None
    prompt_tokens: int | None
    completion_tokens: int | None
    tokens: int | None
    cost: float | None


def interval(passed: int, scored: int) -> tuple[float, float]:
    """Wilson's 95% interval for a pass rate, which stays sound at 0% and 100%."""
    spread = _Z * math.sqrt(passed * (scored - passed) / scored + _Z**2 / 4)
    middle, weight = passed + _Z**2 / 2, scored + _Z**2
    return round(max(middle - spread, 0) / weight, 4), round((middle + spread) / weight, 4)


def sign_test(gained: int, lost: int) -> float:
    """The chance that a profile that is no better would gain at least this many problems."""
    changed = gained + lost
    return sum(math.comb(changed, more) for more in range(gained, changed + 1)) / (1 << changed)


def spending_of(tallies: Sequence[Tally]) -> Spending:
    total = Tally()
    for tally in tallies:
        total.include(tally)
    return Spending(
        total.requests, total.prompt_tokens, total.completion_tokens, total.tokens, total.cost
    )


def figures_of(results: Sequence[ProblemResult]) -> RunFigures:
    outcomes = Counter(result.outcome for result in results)
    passed, scored = outcomes["passed"], outcomes["passed"] + outcomes["failed"]
    tallies = [result.usage for result in results if result.usage]
    largest = max((result.largest_request or 0 for result in results), default=0)
    spent = vars(spending_of(tallies)) | {"largest_request": largest}
    return RunFigures(
        passed=passed,
        scored=scored,
        server_failures=outcomes["server_failure"],
        setup_errors=outcomes["setup_error"],
        capped=outcomes["capped"],
        pass_rate=passed / scored if scored else None,
        interval=interval(passed, scored) if scored else None,
        attempts=sum(result.attempts for result in results),
        rejected_calls=sum(result.rejected_calls for result in results),
        **(spent if len(tallies) == len(results) else dict.fromkeys(spent)),
    )


def by_difficulty(results: Sequence[ProblemResult]) -> dict[str, RunFigures]:
    levels = {result.difficulty for result in results}
    return {
        level: figures_of([result for result in results if result.difficulty == level])
        for level in sorted(levels, key=lambda level: (_ORDER.get(level, len(_ORDER)), level))
    }
