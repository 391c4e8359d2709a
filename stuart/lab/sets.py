"""Find out what kind of problem set a path is, and read Stuart's own kind."""

from collections import Counter
from pathlib import Path

from pydantic import BaseModel

from stuart.errors import StuartError
from stuart.lab import outside
from stuart.lab.problem import HIDDEN_TESTS, SHIPPED, UNRATED, Files, Problem
from stuart.layout import read_toml

_KINDS = (
    "Give a .jsonl or .json file, which may be gzipped, "
    "or a folder of Exercism exercises or of .toml problems."
)


class _Edit(BaseModel, extra="forbid"):
    """With no `old`, `new` is the whole file."""

    path: str
    old: str | None = None
    new: str


class _Stated(BaseModel, extra="forbid"):
    difficulty: str = UNRATED
    project: str | None = None
    request: str
    tests: str
    faults: list[_Edit] = []
    reference: list[_Edit] = []


class _Project(BaseModel, extra="forbid"):
    description: str = ""
    files: Files = {}


def load(path: Path = SHIPPED) -> list[Problem]:
    if not path.exists():
        raise StuartError(f"There is no problem set {path}. {_KINDS}")
    if path.is_dir():
        problems = outside.exercism(path) or [*map(_own, sorted(path.glob("*.toml")))]
    elif path.name.endswith((".jsonl", ".jsonl.gz")):
        problems = outside.json_lines(path)
    else:
        problems = outside.json_list(path) if path.name.endswith((".json", ".json.gz")) else []
    if not problems:
        raise StuartError(f"Found no problems in {path}. {_KINDS}")
    name, count = Counter(problem.id for problem in problems).most_common(1)[0]
    if count > 1:
        raise StuartError(f"{path} has {count} problems named {name!r}. Give each its own name.")
    return problems


def _own(path: Path) -> Problem:
    with outside.reading(path):
        stated, project = _Stated.model_validate(read_toml(path)), _Project()
        if stated.project:
            file = path.parent / "projects" / f"{stated.project}.toml"
            if not file.is_file():
                raise ValueError(f"its project {file} is missing")
            project = _Project.model_validate(read_toml(file))
        reference = _edited(project.files, stated.reference)
        old_tests = {
            name: text
            for name, text in reference.items()
            if name.startswith("tests/") or name == "conftest.py"
        }
        return Problem(
            id=path.stem,
            difficulty=stated.difficulty,
            request=stated.request.strip(),
            description=project.description,
            start=_edited(project.files, stated.faults),
            tests=old_tests | {HIDDEN_TESTS: stated.tests},
            reference=reference,
        )


def _edited(files: Files, edits: list[_Edit]) -> Files:
    files = dict(files)
    for edit in edits:
        text = files.get(edit.path, "")
        if edit.old is not None and text.count(edit.old) != 1:
            raise ValueError(f"{edit.old!r} does not occur exactly once in {edit.path}")
        files[edit.path] = edit.new if edit.old is None else text.replace(edit.old, edit.new)
    return files
