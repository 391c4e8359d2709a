"""Evolve a profile on some problems, and confirm the best on the others."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from stuart.errors import ModelError, StuartError
from stuart.events import Emit, Event
from stuart.lab.archive import Archive, Generation, Selection
from stuart.lab.evaluation import evaluate
from stuart.lab.figures import chance_of, spent
from stuart.lab.job import Conditions, ProblemResult
from stuart.lab.meta import propose
from stuart.lab.pools import Pool
from stuart.lab.problem import Problem
from stuart.lab.profiles import write_files
from stuart.lab.report import write_report
from stuart.lab.runs import ResultFolder, write_json


@dataclass(frozen=True)
class Judged(Event):
    generation: Generation


@dataclass(frozen=True)
class Split:
    """The meta role learns from `training`, and never hears of `held_out`."""

    training: Sequence[Problem]
    held_out: Sequence[Problem]

    @classmethod
    def of(cls, shuffled: Sequence[Problem], held_out: int | None) -> "Split":
        count = held_out or max(len(shuffled) // 3, 1)
        if count >= len(shuffled):
            raise StuartError(
                f"Holding out {count} of {len(shuffled)} problems leaves none to learn from. "
                "Use more problems, or a lower --held-out."
            )
        return cls(shuffled[count:], shuffled[:count])


@dataclass(frozen=True)
class Confirmation:
    """A generation against the starting profile, on the held-out problems."""

    generation: int
    total: int
    passed: int
    start_passed: int
    gained: int
    lost: int
    p_value: float


@dataclass
class Evolution:
    archive: Archive
    split: Split
    conditions: Conditions
    pool: Pool
    emit: Emit

    def run(self, generations: int, selection: Selection) -> dict[str, Any]:
        """Go on until the archive has this many generations after the start. Returns a summary."""
        archive, winner = self.archive, self.archive.folder / "winner"
        if not archive.generations:
            first = Generation(number=0, files=self.conditions.profile, summary="The start")
            archive.keep(first)
        if archive.generations[-1].is_pending:
            self._judge(archive.generations[-1])
        while len(archive.generations) <= generations and archive.best.score != 1:
            parent = archive.parent(selection, self.conditions.seed)
            child = propose(archive, parent, self._training(parent), self.conditions)
            archive.keep(child)
            self._judge(child)
        confirmation = self._confirm(archive.best) if archive.best.number else None
        shutil.rmtree(winner, ignore_errors=True)
        if confirmation and confirmation.gained > confirmation.lost:
            return self._publish(confirmation, write_files(winner, archive.best.files))
        return self._publish(confirmation)

    def _judge(self, generation: Generation) -> None:
        if generation.is_pending:
            results = self._training(generation)
            score = sum(one.passed for one in results) / len(results)
            generation = generation.model_copy(update={"score": score})
            self.archive.keep(generation)
        self._publish()
        self.emit(Judged(generation))

    def _confirm(self, best: Generation) -> Confirmation:
        before, after = (
            {
                result.id
                for result in self._results(
                    one, self.split.held_out, self.archive.held_out_journal(one.number)
                )
                if result.passed
            }
            for one in (self.archive.generations[0], best)
        )
        gained, lost, total = len(after - before), len(before - after), len(self.split.held_out)
        return Confirmation(
            best.number, total, len(after), len(before), gained, lost, chance_of(gained, lost)
        )

    def _training(self, generation: Generation) -> list[ProblemResult]:
        journal = self.archive.journal(generation.number)
        return self._results(generation, self.split.training, journal)

    def _results(
        self, generation: Generation, problems: Sequence[Problem], journal: ResultFolder
    ) -> list[ProblemResult]:
        conditions = self.conditions.model_copy(update={"profile": generation.files})
        results = evaluate(problems, conditions, journal, self.pool, self.emit)
        for result in results:
            if not result.is_scored:
                raise ModelError(result.reason)
        return results

    def _publish(
        self, confirmation: Confirmation | None = None, winner: Path | None = None
    ) -> dict[str, Any]:
        archive, split = self.archive, self.split
        usage = [one.usage for one in archive.generations]
        for number in range(len(archive.generations)):
            for journal, problems in (
                (archive.journal(number), split.training),
                (archive.held_out_journal(number), split.held_out),
            ):
                usage += [kept.usage for one in problems if (kept := journal.get(one.id))]
        summary = {
            "generations": [one.model_dump(exclude={"files"}) for one in archive.generations],
            "best": archive.best.number,
            "training": [one.id for one in split.training],
            "held_out": [one.id for one in split.held_out],
            "confirmation": confirmation and asdict(confirmation),
            "winner": winner and str(winner),
            "usage": spent(usage),
            "folder": str(archive.folder),
            "report": str(archive.folder / "report.html"),
        }
        write_json(archive.folder / "summary.json", summary)
        write_report(archive.folder / "report.html", summary)
        return summary
