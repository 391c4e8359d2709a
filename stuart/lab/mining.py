"""Make problems from a repository's own commits, and keep them as files."""

from collections import Counter
from pathlib import Path

import tomlkit
from pydantic import TypeAdapter

from stuart.errors import StuartError
from stuart.events import Emit, Notice, Step
from stuart.git import Repository
from stuart.lab import sets
from stuart.lab.adoption import temporary_project
from stuart.lab.commit_tests import CommitTests, Unsuitable
from stuart.lab.commits import GitCommit, belongs_to_tests, history
from stuart.lab.job import Conditions
from stuart.lab.problem import AnyProblem, CommitProblem
from stuart.lab.reading import reading
from stuart.lab.runs import write_json
from stuart.layout import read_text, write_atomically
from stuart.wording import counted, title_of

MAX_COMMITS = 2000
MAX_SOURCE_FILES, MAX_SOURCE_LINES, MAX_FILES = 5, 200, 20
# An old commit's dependencies often no longer install, and each try takes a while.
_MAX_SET_UP_FAILURES_IN_A_ROW = 5
_NO_SET_UP = "its parent could not be set up"

PassedOver = dict[str, int]
"""How many commits were not suitable, by reason."""


def problems_from_git(
    repository: Repository, count: int, conditions: Conditions, run_folder: Path, emit: Emit
) -> tuple[list[AnyProblem], PassedOver]:
    """The last `count` suitable commits. A resumed run keeps those that it began with."""
    folder, record = run_folder / "problems", run_folder / "passed-over.json"
    if not record.exists():
        problems, passed_over = _mine(repository, count, conditions, emit)
        if not problems:
            reasons = reasons_of(passed_over)
            raise StuartError(f"No commit of {repository.folder} is suitable. {reasons}")
        folder.mkdir(exist_ok=True)
        for problem in problems:
            write_atomically(folder / f"{problem.id}.toml", _as_toml(problem).encode())
        write_json(record, passed_over)
    with reading(record):
        return sets.load(folder), TypeAdapter(PassedOver).validate_json(read_text(record))


def reasons_of(passed_over: PassedOver) -> str:
    reasons = (f"{count:,} as {why}" for why, count in Counter(passed_over).most_common())
    total = counted(sum(passed_over.values()), "commit")
    return f"Passed over {total}: {'; '.join(reasons)}."


def _mine(
    repository: Repository, count: int, conditions: Conditions, emit: Emit
) -> tuple[list[CommitProblem], PassedOver]:
    found: list[CommitProblem] = []
    passed_over, failures, home = Counter[str](), 0, repository.folder
    with temporary_project(conditions.settings, home, conditions.hidden_paths) as project:
        for commit in history(repository, MAX_COMMITS):
            if why := _objection(commit):
                passed_over[why] += 1
                continue
            emit(Step(f"Trying the tests of {commit.id[:10]}: {title_of(commit.message)}"))
            name = f"{home.name[:80].strip('.')}-{commit.id[:10]}"
            problem = CommitProblem(id=name, repo=home, commit=commit.id, request=commit.message)
            try:
                CommitTests.verified(problem, project)
            except StuartError as error:
                why = error.why if isinstance(error, Unsuitable) else _NO_SET_UP
                passed_over[why] += 1
                emit(Notice(str(error)))
            else:
                found.append(problem)
            failures = failures + 1 if why == _NO_SET_UP else 0
            if failures == _MAX_SET_UP_FAILURES_IN_A_ROW:
                emit(Notice(f"Looked no further: {failures} commits in a row could not be set up."))
                break
            if len(found) == count:
                break
    return found, dict(passed_over)


def _objection(commit: GitCommit) -> str:
    """Why a commit is not suitable, as far as that shows without running anything."""
    if commit.parents != 1:
        return "it is a merge" if commit.parents else "it has no parent"
    tests = set(filter(belongs_to_tests, commit.lines))
    source = [
        size for path, size in commit.lines.items() if path.endswith(".py") and path not in tests
    ]
    if not source:
        return "it changes no Python source"
    if not tests:
        return "it changes no test"
    is_modest = len(source) <= MAX_SOURCE_FILES and sum(source) <= MAX_SOURCE_LINES
    if not is_modest or len(commit.lines) > MAX_FILES:
        return "it is too large"
    return "" if commit.message else "it has no message"


def _as_toml(problem: CommitProblem) -> str:
    request = tomlkit.string(problem.request, multiline="\n" in problem.request)
    return tomlkit.dumps({"repo": str(problem.repo), "commit": problem.commit, "request": request})
