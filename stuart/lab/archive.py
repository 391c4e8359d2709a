"""Every profile that an evolution has tried, with its lineage and its score."""

import random
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from stuart.agent.usage import Tally
from stuart.lab.problem import Files
from stuart.lab.profiles import write_files
from stuart.lab.reading import reading
from stuart.lab.runs import ResultFolder
from stuart.layout import read_text, write_atomically

ParentSelection = Literal["best", "score_prop", "random", "latest"]
# So that a profile that solves nothing can still be a parent.
_LEAST_WEIGHT = 0.01


class Generation(BaseModel, frozen=True):
    """One profile that was tried. Number 0 is the starting profile.

    `files` override Stuart's own. `usage` is what the meta role spent on writing them.
    """

    number: int
    parent: int | None = None
    files: Files = {}
    summary: str = ""
    patch: str = ""
    rejected: str = ""
    score: float | None = None
    usage: Tally = Field(default_factory=Tally)

    @property
    def is_pending(self) -> bool:
        return self.score is None and not self.rejected


class Archive:
    """A generation exists once its `generation.json` does, which is written last and atomically."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.generations: list[Generation] = []
        while (path := self.folder_of(len(self.generations)) / "generation.json").exists():
            with reading(path):
                self.generations.append(Generation.model_validate_json(read_text(path)))

    def folder_of(self, number: int) -> Path:
        return self.folder / "generations" / str(number)

    def training_results(self, number: int) -> ResultFolder:
        return ResultFolder(self.folder_of(number) / "results")

    def held_out_results(self, number: int) -> ResultFolder:
        return ResultFolder(self.folder_of(number) / "held-out")

    def save(self, generation: Generation) -> None:
        folder = write_files(self.folder_of(generation.number), {"patch.diff": generation.patch})
        if generation.score is not None:
            write_files(folder / "profile", generation.files)
        write_atomically(folder / "generation.json", generation.model_dump_json(indent=2).encode())
        self.generations[generation.number : generation.number + 1] = [generation]

    @property
    def best(self) -> Generation:
        """The highest scorer. The earliest wins a tie, so the starting profile must be beaten."""
        return max(self._scored, key=lambda generation: generation.score or 0)

    def parent(self, selection: ParentSelection, seed: int) -> Generation:
        """The next generation's parent. A resumed run makes the same choice."""
        chance, scored = random.Random(f"{seed}/{len(self.generations)}"), self._scored
        match selection:
            case "best":
                return self.best
            case "latest":
                return scored[-1]
            case "random":
                return chance.choice(scored)
            case "score_prop":
                weights = [max(generation.score or 0, _LEAST_WEIGHT) for generation in scored]
                return chance.choices(scored, weights)[0]

    @property
    def _scored(self) -> list[Generation]:
        return [generation for generation in self.generations if generation.score is not None]
