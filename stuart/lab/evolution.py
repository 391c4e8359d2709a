"""Evolve a profile on some problems, and confirm the best on the others."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stuart.errors import StuartError
from stuart.events import Emit, Notice
from stuart.lab.archive import Archive, Generation, ParentSelection
from stuart.lab.budget import Budget
from stuart.lab.evaluation import evaluate, shortfall
from stuart.lab.events import GenerationJudged
from stuart.lab.figures import SIGNIFICANCE, sign_test, spending_of
from stuart.lab.job import Conditions, ProblemResult
from stuart.lab.meta import propose
from stuart.lab.pools import Pool
from stuart.lab.problem import Problem
from stuart.lab.profiles import PROFILE_FAULT, write_files
from stuart.lab.report import write_page
from stuart.lab.results import Confirmation, EvolveResult
from stuart.lab.runs import ResultFolder, write_json


@dataclass(frozen=True)
class Split:
    """The meta role learns from `training`, and never sees `held_out`."""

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


@dataclass
class Evolution:
    archive: Archive
    split: Split
    conditions: Conditions
    pool: Pool
    emit: Emit
    budget: Budget

    def run(self, generations: int, selection: ParentSelection) -> EvolveResult:
        """Add generations until this many follow the starting one, then confirm the best."""
        archive, winner = self.archive, self.archive.folder / "winner"
        if sign_test(len(self.split.held_out), 0) > SIGNIFICANCE:
            self.emit(Notice("With under 5 held-out problems, no winner can be confirmed."))
        if not archive.generations:
            archive.save(Generation(number=0, files=self.conditions.profile, summary="The start"))
        if archive.generations[-1].is_pending:
            self._judge(archive.generations[-1])
        while len(archive.generations) <= generations and archive.best.score != 1:
            parent = archive.parent(selection, self.conditions.seed)
            self.budget.require_some()
            child = propose(archive, parent, self._training_results(parent), self.conditions)
            self.budget.charge(child.usage)
            archive.save(child)
            self._judge(child)
        confirmation = self._confirm(archive.best) if archive.best.number else None
        shutil.rmtree(winner, ignore_errors=True)
        if confirmation and self._is_convincing(confirmation):
            return self._write_summary(confirmation, write_files(winner, archive.best.files))
        return self._write_summary(confirmation)

    def _judge(self, generation: Generation) -> None:
        if generation.is_pending:
            results = self._training_results(generation)
            score = sum(result.passed for result in results) / len(results)
            fault = _fault_in(results) if generation.number else ""
            generation = generation.model_copy(
                update={"rejected": fault} if fault else {"score": score}
            )
            self.archive.save(generation)
        self._write_summary()
        self.emit(GenerationJudged(generation))

    def _confirm(self, best: Generation) -> Confirmation:
        before, after = map(self._held_out_passes, (self.archive.generations[0], best))
        gained, lost, total = len(after - before), len(before - after), len(self.split.held_out)
        return Confirmation(
            best.number, total, len(after), len(before), gained, lost, sign_test(gained, lost)
        )

    def _is_convincing(self, confirmation: Confirmation) -> bool:
        """A resumed run may have tried other leaders on these problems, each a chance of luck."""
        archive, held_out = self.archive, self.split.held_out
        saved = map(archive.held_out_results, range(1, len(archive.generations)))
        tried = sum(bool(results.get(held_out[0].id)) for results in saved)
        own = self._results(archive.best, held_out, archive.held_out_results(archive.best.number))
        return confirmation.p_value * tried <= SIGNIFICANCE and not _fault_in(own)

    def _held_out_passes(self, generation: Generation) -> set[str]:
        saved = self.archive.held_out_results(generation.number)
        results = self._results(generation, self.split.held_out, saved)
        return {result.id for result in results if result.passed}

    def _training_results(self, generation: Generation) -> list[ProblemResult]:
        saved = self.archive.training_results(generation.number)
        return self._results(generation, self.split.training, saved)

    def _results(
        self, generation: Generation, problems: Sequence[Problem], saved: ResultFolder
    ) -> list[ProblemResult]:
        conditions = self.conditions.model_copy(update={"profile": generation.files})
        results = evaluate(problems, conditions, saved, self.pool, self.emit, self.budget)
        if error := shortfall(results, len(problems), self.budget):
            raise error
        return results

    def _write_summary(
        self, confirmation: Confirmation | None = None, winner: Path | None = None
    ) -> EvolveResult:
        archive, split = self.archive, self.split
        usage = [generation.usage for generation in archive.generations]
        for number in range(len(archive.generations)):
            for saved, problems in (
                (archive.training_results(number), split.training),
                (archive.held_out_results(number), split.held_out),
            ):
                found = (saved.get(problem.id) for problem in problems)
                usage += [result.usage for result in found if result and result.usage]
        result = EvolveResult(
            generations=tuple(archive.generations),
            best=archive.best.number,
            training=tuple(problem.id for problem in split.training),
            held_out=tuple(problem.id for problem in split.held_out),
            confirmation=confirmation,
            winner=winner,
            usage=spending_of(usage),
            folder=archive.folder,
            report=archive.folder / "report.html",
        )
        write_json(archive.folder / "summary.json", result.as_json())
        write_page(result)
        return result


def _fault_in(results: Sequence[ProblemResult]) -> str:
    return next((result.reason for result in results if result.status == PROFILE_FAULT), "")
