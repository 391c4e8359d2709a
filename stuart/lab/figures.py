"""What a set of results adds up to."""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import Any

from stuart.agent.usage import Tally
from stuart.lab.job import ProblemResult

_Z = NormalDist().inv_cdf(0.975)
_ORDER = {"easy": 0, "medium": 1, "hard": 2}


def interval(passed: int, scored: int) -> tuple[float, float]:
    """Wilson's 95% interval for a pass rate, which stays sound at 0% and 100%."""
    spread = _Z * math.sqrt(passed * (scored - passed) / scored + _Z**2 / 4)
    middle, weight = passed + _Z**2 / 2, scored + _Z**2
    return round(max(middle - spread, 0) / weight, 4), round((middle + spread) / weight, 4)


def chance_of(gained: int, lost: int) -> float:
    """How often a profile that is no better would gain this many: a one-sided sign test."""
    changed = gained + lost
    return sum(math.comb(changed, more) for more in range(gained, changed + 1)) / (1 << changed)


def spent(tallies: Iterable[Tally]) -> dict[str, Any]:
    """`cost` is in dollars, and None if any price was unknown."""
    parts = list(tallies)
    costs = [part.cost for part in parts if part.cost is not None]
    return {
        "requests": sum(part.requests for part in parts),
        "prompt_tokens": sum(part.prompt_tokens for part in parts),
        "completion_tokens": sum(part.completion_tokens for part in parts),
        "tokens": sum(part.tokens for part in parts),
        "cost": sum(costs) if len(costs) == len(parts) else None,
    }


def figures(results: Sequence[ProblemResult]) -> dict[str, Any]:
    """Rates are over the problems that were scored: a server failure is no wrong answer."""
    passed, scored = sum(one.passed for one in results), sum(one.is_scored for one in results)
    return {
        "passed": passed,
        "scored": scored,
        "server_failures": len(results) - scored,
        "pass_rate": passed / scored if scored else None,
        "interval": interval(passed, scored) if scored else None,
        "attempts": sum(one.attempts for one in results),
        "rejected_calls": sum(one.rejected_calls for one in results),
        "largest_request": max((one.largest_request for one in results), default=0),
    } | spent(one.usage for one in results)


def summary(results: Sequence[ProblemResult], total: int) -> dict[str, Any]:
    levels = sorted({one.difficulty for one in results}, key=lambda d: (_ORDER.get(d, 3), d))
    return figures(results) | {
        "total": total,
        "not_run": total - len(results),
        "by_difficulty": {
            level: figures([one for one in results if one.difficulty == level]) for level in levels
        },
        "problems": [
            one.model_dump(mode="json", exclude={"transcript", "notices"}) | {"passed": one.passed}
            for one in results
        ],
    }
