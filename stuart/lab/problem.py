"""A problem for the agent, and the order in which problems are tried."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, TypeVar

from pydantic import BaseModel, Field, model_validator

from stuart.gate.pytest.settings import PytestSettings
from stuart.records.paths import path_problem

SHIPPED = Path(__file__).resolve().with_name("shipped")
UNRATED = "unrated"
HIDDEN_TESTS = "tests/test_hidden.py"

Files = dict[str, str]


class Problem(BaseModel, frozen=True):
    """The agent gets `request`, `description` and `start`, and nothing else.

    `tests` are the hidden files. `reference` is the whole solved project, if the set has one.
    """

    id: str = Field(min_length=1, max_length=200)
    difficulty: str = Field(default=UNRATED, min_length=1, max_length=40)
    request: str = Field(pattern=r"\S")
    description: str = ""
    start: Files = {}
    tests: Files = Field(min_length=1)
    reference: Files = {}

    @property
    def test_modules(self) -> list[str]:
        return [*filter(PytestSettings((), {}, ()).names_test_module, self.tests)]

    @model_validator(mode="after")
    def _is_usable(self) -> "Problem":
        for path in (*self.start, *self.tests, *self.reference):
            if reason := path_problem(path):
                raise ValueError(f"{path!r} cannot be in a project, because {reason}")
        if not self.test_modules:
            raise ValueError("none of its tests is named test_*.py or *_test.py")
        # Raises for text that cannot be stored, such as half of a surrogate pair.
        self.model_dump_json()
        return self


class CommitProblem(BaseModel, frozen=True):
    """The agent gets `request`, and the files of the commit's parent."""

    difficulty: ClassVar[str] = UNRATED

    id: str = Field(min_length=1, max_length=200)
    repo: Path
    commit: str
    request: str = Field(pattern=r"\S")


class Checkpoint(BaseModel, frozen=True):
    """`test_timeout` is for each test."""

    name: str
    spec: str = Field(pattern=r"\S")
    test_modules: tuple[str, ...]
    test_timeout: float


class CheckpointProblem(BaseModel, frozen=True):
    """A program that is built in steps. `assets` are paths in `folder` that the agent gets."""

    id: str = Field(min_length=1, max_length=200)
    difficulty: str = Field(min_length=1, max_length=40)
    folder: Path
    entry_file: str
    checkpoints: tuple[Checkpoint, ...]
    test_packages: tuple[str, ...]
    assets: dict[str, str]


AnyProblem = Problem | CommitProblem | CheckpointProblem
_Kind = TypeVar("_Kind", bound=AnyProblem)


def shuffled(problems: Sequence[_Kind], seed: int) -> list[_Kind]:
    """A seeded order in which every prefix has about the whole set's mix of difficulties."""
    chance = random.Random(seed)
    groups: dict[str, list[_Kind]] = {}
    for problem in sorted(problems, key=lambda problem: problem.id):
        groups.setdefault(problem.difficulty, []).append(problem)
    places: dict[str, float] = {}
    for group in groups.values():
        chance.shuffle(group)
        places |= {problem.id: (rank + 0.5) / len(group) for rank, problem in enumerate(group)}
    return sorted(problems, key=lambda problem: (places[problem.id], problem.id))
