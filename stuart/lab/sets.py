"""Load a problem set of any kind. Stuart's own kind, a folder of .toml files, is read here."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from stuart.errors import StuartError
from stuart.lab import external_sets, slop_code_bench
from stuart.lab.commits import repository_at
from stuart.lab.problem import (
    HIDDEN_TESTS,
    SHIPPED,
    UNRATED,
    AnyProblem,
    CommitProblem,
    Files,
    Problem,
)
from stuart.lab.reading import reading
from stuart.layout import read_toml

_KINDS = (
    "Give a .jsonl or .json file, which may be gzipped, "
    "or a folder of Exercism exercises, SlopCodeBench problems or .toml problems."
)


class _ReferenceEdit(BaseModel, extra="forbid"):
    """With no `old`, `new` is the whole file."""

    path: str
    old: str | None = None
    new: str


class _ProblemFile(BaseModel, extra="forbid"):
    difficulty: str = UNRATED
    project: str | None = None
    request: str
    tests: str
    faults: list[_ReferenceEdit] = []
    reference: list[_ReferenceEdit] = []


class _ProjectFile(BaseModel, extra="forbid"):
    description: str = ""
    files: Files = {}


class _CommitFile(BaseModel, extra="forbid"):
    repo: Path
    commit: str
    request: str


def load(path: Path = SHIPPED) -> list[AnyProblem]:
    problems: Sequence[AnyProblem]
    if not path.exists():
        raise StuartError(f"There is no problem set {path}. {_KINDS}")
    if path.is_dir():
        problems = (
            slop_code_bench.problems_in(path)
            or external_sets.exercism(path)
            or [*map(_from_toml, sorted(path.glob("*.toml")))]
        )
    elif path.name.endswith((".jsonl", ".jsonl.gz")):
        problems = external_sets.json_lines(path)
    elif path.name.endswith((".json", ".json.gz")):
        problems = external_sets.json_list(path)
    else:
        problems = []
    if not problems:
        raise StuartError(f"Found no problems in {path}. {_KINDS}")
    name, count = Counter(problem.id for problem in problems).most_common(1)[0]
    if count > 1:
        raise StuartError(f"{path} has {count} problems named {name!r}. Give each its own name.")
    return list(problems)


def _from_toml(path: Path) -> AnyProblem:
    with reading(path):
        table = read_toml(path)
        if "repo" in table or "commit" in table:
            return _from_a_commit(path, _CommitFile.model_validate(table))
        written, project = _ProblemFile.model_validate(table), _ProjectFile()
        if written.project:
            file = path.parent / "projects" / f"{written.project}.toml"
            if not file.is_file():
                raise ValueError(f"its project {file} is missing")
            project = _ProjectFile.model_validate(read_toml(file))
        reference = _edited(project.files, written.reference)
        old_tests = {
            name: text
            for name, text in reference.items()
            if name.startswith("tests/") or name == "conftest.py"
        }
        return Problem(
            id=path.stem,
            difficulty=written.difficulty,
            request=written.request.strip(),
            description=project.description,
            start=_edited(project.files, written.faults),
            tests=old_tests | {HIDDEN_TESTS: written.tests},
            reference=reference,
        )


def _from_a_commit(path: Path, written: _CommitFile) -> CommitProblem:
    try:
        repository = repository_at(path.parent / os.path.expanduser(written.repo))
    except StuartError:
        raise ValueError(f"its repo {written.repo} is not a git repository with commits") from None
    commit = repository.resolve(written.commit)
    if not (commit and repository.resolve(f"{commit}^")):
        raise ValueError(f"{written.repo} has no commit {written.commit!r} with a parent")
    return CommitProblem(
        id=path.stem, repo=repository.folder, commit=commit, request=written.request.strip()
    )


def _edited(files: Files, edits: list[_ReferenceEdit]) -> Files:
    files = dict(files)
    for edit in edits:
        text = files.get(edit.path, "")
        if edit.old is not None and text.count(edit.old) != 1:
            raise ValueError(f"{edit.old!r} does not occur exactly once in {edit.path}")
        files[edit.path] = edit.new if edit.old is None else text.replace(edit.old, edit.new)
    return files
