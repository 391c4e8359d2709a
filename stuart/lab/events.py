"""The progress that an evaluation and an evolution report."""

from dataclasses import dataclass

from stuart.events import Event
from stuart.lab.archive import Generation
from stuart.lab.job import ProblemResult


@dataclass(frozen=True)
class ProblemAttempted(Event):
    result: ProblemResult


@dataclass(frozen=True)
class GenerationJudged(Event):
    generation: Generation
