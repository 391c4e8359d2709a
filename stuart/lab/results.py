"""What `eval` and `evolve` return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stuart.lab.archive import Generation
from stuart.lab.figures import RunFigures, Spending
from stuart.lab.job import Baseline, ProblemResult
from stuart.results import Result


@dataclass(frozen=True, kw_only=True)
class EvalResult(RunFigures, Result):
    """Not `ok` if a problem got no verdict. `text` is the table of figures.

    `passed_over` counts the commits that `from_git` did not find suitable, by reason.
    """

    total: int
    not_run: int
    passed_over: dict[str, int]
    by_difficulty: dict[str, RunFigures]
    problems: tuple[ProblemResult, ...]
    baseline: Baseline | None
    pad: int
    seed: int
    max_steps: int
    folder: Path

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"problems": [*map(_problem_as_json, self.problems)]}


def _problem_as_json(problem: ProblemResult) -> dict[str, Any]:
    stored = problem.model_dump(mode="json", exclude={"transcript", "notices"})
    checkpoints = [*map(_problem_as_json, problem.checkpoints)]
    return stored | {"checkpoints": checkpoints, "passed": problem.passed}


@dataclass(frozen=True)
class Confirmation:
    """How a generation did on the held-out problems, compared with the starting profile."""

    generation: int
    total: int
    passed: int
    start_passed: int
    gained: int
    lost: int
    p_value: float


@dataclass(frozen=True, kw_only=True)
class EvolveResult(Result):
    """`best` is a generation's number, and `winner` its profile's folder if it was confirmed."""

    generations: tuple[Generation, ...]
    best: int
    training: tuple[str, ...]
    held_out: tuple[str, ...]
    confirmation: Confirmation | None
    winner: Path | None
    usage: Spending
    folder: Path
    report: Path

    def as_json(self) -> dict[str, Any]:
        generations = [generation.model_dump(exclude={"files"}) for generation in self.generations]
        return super().as_json() | {"generations": generations}
