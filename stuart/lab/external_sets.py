"""Problem sets that users already have: HumanEval, Exercism, and a plain JSON list."""

import gzip
import json
import re
from itertools import filterfalse
from pathlib import Path

from pydantic import BaseModel, Field

from stuart.lab.hidden_tests import as_script, hidden_files
from stuart.lab.problem import UNRATED, Files, Problem
from stuart.lab.reading import reading
from stuart.layout import read_text
from stuart.markup import fenced
from stuart.records.paths import MAX_FILE_BYTES
from stuart.records.syntax import parse

_SOLUTION = "solution.py"
_NAMED_FOR_TESTS = re.compile(r"(?<![a-z])tests?(?![a-z])")
_INSTRUCTIONS = ("introduction.md", "instructions.md", "instructions.append.md")
_DEEPEST_EXERCISE = 3


class _HumanEvalTask(BaseModel):
    task_id: str
    prompt: str
    entry_point: str = Field(pattern=r"^\w+$")
    test: str
    canonical_solution: str = ""


class _ListEntry(BaseModel, coerce_numbers_to_str=True):
    problem_id: str
    description: str
    function_signature: str
    test_code: str = Field(pattern=r"\bsolution\b")
    difficulty: str = UNRATED


class _ExerciseFiles(BaseModel):
    solution: list[str] = Field(min_length=1)
    test: list[str] = Field(min_length=1)
    editor: list[str] = []


class _Exercise(BaseModel):
    files: _ExerciseFiles


class _TrackExercise(BaseModel):
    slug: str
    difficulty: int | None = None


class _Exercises(BaseModel):
    practice: list[_TrackExercise] = []


class _Track(BaseModel):
    exercises: _Exercises = _Exercises()


def json_lines(path: Path) -> list[Problem]:
    problems = []
    for number, line in enumerate(_text(path).split("\n"), 1):
        if line.strip():
            with reading(f"Line {number} of {path}"):
                problems.append(_from_json(json.loads(line)))
    return problems


def json_list(path: Path) -> list[Problem]:
    with reading(path):
        entries = json.loads(_text(path))
        if not isinstance(entries, list):
            raise ValueError("it is not a JSON list")
    problems = []
    for number, entry in enumerate(entries, 1):
        with reading(f"Entry {number} of {path}"):
            problems.append(_from_json(entry))
    return problems


def exercism(folder: Path) -> list[Problem]:
    """Read one exercise, a folder of them, or a track, either cloned or downloaded."""
    configs = [
        config
        for depth in range(_DEEPEST_EXERCISE + 1)
        for meta in (".meta", ".exercism")
        for config in sorted(folder.resolve().glob(f"{'*/' * depth}{meta}/config.json"))
    ]
    difficulties: dict[Path, dict[str, str]] = {}
    problems = {}
    for config in configs:
        exercise = config.parent.parent
        if exercise.parent not in difficulties:
            difficulties[exercise.parent] = _difficulties(exercise.parent)
        with reading(config):
            files = _Exercise.model_validate_json(_text(config)).files
            # A downloaded workspace holds the exercises of every language.
            if any(name.endswith(".py") for name in files.test):
                difficulty = difficulties[exercise.parent].get(exercise.name, UNRATED)
                problems[exercise] = _from_exercise(exercise, files, difficulty)
    return list(problems.values())


def _from_json(entry: object) -> Problem:
    if not isinstance(entry, dict):
        raise ValueError("it is not a JSON object")
    if "task_id" in entry and "problem_id" not in entry:
        return _from_human_eval(_HumanEvalTask.model_validate(entry))
    return _from_entry(_ListEntry.model_validate(entry))


def _from_human_eval(task: _HumanEvalTask) -> Problem:
    name, stub = task.entry_point, task.prompt
    try:
        parse(stub)
    except SyntaxError:
        # With no docstring, the function has no body.
        stub = f"{stub.rstrip()}\n    pass\n"
    # The checks use the prompt's helper functions, which a solution must not get to redefine.
    script = f"{stub}\n\nfrom solution import {name}\n\n{task.test}\n\ncheck({name})\n"
    return Problem(
        id=task.task_id,
        request=f"Write the body of `{name}` in the module `solution`.\n\n{fenced(task.prompt)}",
        start={_SOLUTION: stub},
        tests=as_script(script),
        reference={_SOLUTION: task.prompt + task.canonical_solution},
    )


def _from_entry(entry: _ListEntry) -> Problem:
    wanted = f"Write this in a module `solution`:\n\n{fenced(entry.function_signature)}"
    return Problem(
        id=entry.problem_id,
        difficulty=entry.difficulty.lower(),
        request=f"{entry.description}\n\n{wanted}",
        tests=hidden_files(entry.test_code),
    )


def _from_exercise(folder: Path, files: _ExerciseFiles, difficulty: str) -> Problem:
    pages = [page for name in _INSTRUCTIONS if (page := folder / ".docs" / name).is_file()]
    instructions = "\n\n".join(_text(page).strip() for page in pages or [folder / "README.md"])
    # Exercism shows students the tests, so its editor's files include their expected values.
    shown = [*files.solution, *filterfalse(_NAMED_FOR_TESTS.search, files.editor)]
    beside = [path.name for path in sorted(folder.glob("*.py"))]
    fixed = [name for name in (*files.test, *files.editor, *beside) if name not in files.solution]
    wanted = f"Solve this in {', '.join(files.solution)}, keeping the names that are there."
    return Problem(
        id=folder.name,
        difficulty=difficulty,
        request=f"{instructions}\n\n{wanted}",
        start=_read_files(folder, shown),
        tests=_read_files(folder, fixed),
    )


def _difficulties(exercises: Path) -> dict[str, str]:
    """A track rates its practice exercises from 1 to 10, two folders above them."""
    config = exercises.parent.parent / "config.json"
    if exercises.name != "practice" or not config.is_file():
        return {}
    with reading(config):
        listed = _Track.model_validate_json(_text(config)).exercises.practice
    return {
        exercise.slug: "easy" if rating <= 3 else "medium" if rating <= 7 else "hard"
        for exercise in listed
        if (rating := exercise.difficulty)
    }


def _read_files(folder: Path, names: list[str]) -> Files:
    for name in names:
        if not (folder / name).resolve().is_relative_to(folder.resolve()):
            raise ValueError(f"{name} is outside the exercise")
    return {name: read_text(folder / name) for name in names}


def _text(path: Path) -> str:
    with reading(path), gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ValueError(f"it is over {MAX_FILE_BYTES >> 20} MB")
        return data.decode("utf-8-sig")
