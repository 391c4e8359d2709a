"""A run's folder: what it was started with, and each result as soon as it is known."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from stuart.errors import ModelError, Refused, StuartError
from stuart.lab.budget import OverBudget
from stuart.lab.job import Conditions, ProblemResult, SetUpError
from stuart.lab.problem import AnyProblem
from stuart.lab.profiles import with_defaults
from stuart.lab.reading import reading
from stuart.layout import read_text, write_atomically
from stuart.records.model import digest_of

_IDENTITY = "run.json"
# These change where a model is reached and how long it is waited for, but not what it answers.
_INCIDENTAL = {"base_url", "api_key", "request_timeout", "sandbox"}

# Its keys are the names of options and settings, which differ between versions.
Identity = dict[str, object]


def identity_of(problems: Sequence[AnyProblem], conditions: Conditions) -> Identity:
    """What must be the same for results to be counted together. It holds no secret."""
    apart = {"settings", "hidden_paths", "agent", "allow_install"}
    options = conditions.model_dump(mode="json", exclude=apart)
    # Only if given, so that runs from before these options still resume.
    if conditions.allow_install:
        options["allow_install"] = True
    if conditions.agent:
        # The command may hold a key.
        options["agent"] = digest_of(os.fsencode(conditions.agent.command))
    settings = conditions.settings.model_dump(mode="json", exclude=_INCIDENTAL)
    for role in settings["roles"].values():
        del role["base_url"]
    problem_set = digest_of("".join(problem.model_dump_json() for problem in problems).encode())
    # This covers Stuart's own prompts too, which an upgrade can change.
    profile = digest_of(repr(sorted(with_defaults(conditions.profile).items())).encode())
    own = {} if conditions.agent else settings | {"profile": profile}
    return options | own | {"set": problem_set}


@contextmanager
def open_run(home: Path, out: Path | None, identity: Identity, *, resume: bool) -> Iterator[Path]:
    """Lock `out`, or else a numbered folder in `home`: a new one, or the last that matches."""
    folder = out or (_last_match(home, identity) if resume else _new_folder(home))
    stored = _read_identity(folder)
    if stored is None and resume:
        raise StuartError(f"There is no run to resume in {folder}. Leave out --resume.")
    names = os.listdir(folder) if folder.exists() else []
    if stored is None and any(not name.startswith(".") for name in names):
        raise StuartError(f"{folder} is not empty. Give --out a new folder.")
    if stored is not None and not resume:
        raise StuartError(f"{folder} holds a run. Go on with --resume, or give another --out.")
    if (
        stored is not None
        and (changed := _differences(stored, identity))
        and _is_set_up_fixed(folder)
    ):
        raise StuartError(
            f"The run in {folder} had another {changed}. Restore that, or start a new run."
        )
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise Refused(f"Another command is running in {folder}. Wait for it to end.") from None
    advice = f"What is finished is kept in {folder}; the same command with --resume goes on."
    try:
        write_json(folder / _IDENTITY, identity)
        yield folder
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"Interrupted. {advice}") from None
    except (ModelError, SetUpError, OverBudget) as error:
        raise type(error)(f"{error} {advice}") from None
    finally:
        lock.release()


def _is_set_up_fixed(folder: Path) -> bool:
    """A run whose every result is unscored may still have its set-up corrected."""
    results = ResultFolder(folder / "results")
    found = [results.get(path.stem) for path in (folder / "results").glob("*.json")]
    return not found or any(result and (result.is_scored or result.checkpoints) for result in found)


def write_json(path: Path, data: object) -> None:
    write_atomically(path, json.dumps(data, indent=2).encode() + b"\n")


class ResultFolder:
    """One file for each problem, written atomically, so a kill leaves no partial result."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, problem: str) -> ProblemResult | None:
        path = self._path(problem, "json")
        with reading(path):
            return ProblemResult.model_validate_json(read_text(path)) if path.exists() else None

    def put(self, result: ProblemResult) -> ProblemResult:
        """Save the result and its transcript as two files. Returns it without the transcript."""
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.transcript(result.id), result.transcript.encode())
        text = result.model_dump_json(indent=2, exclude={"transcript"})
        write_atomically(self._path(result.id, "json"), text.encode())
        return result.model_copy(update={"transcript": ""})

    def transcript(self, problem: str) -> Path:
        return self._path(problem, "md")

    def checkpoints(self, problem: str) -> Path:
        return self._path(problem, "checkpoints")

    def _path(self, problem: str, suffix: str) -> Path:
        name = re.sub(r"[^a-z0-9_]+", "-", problem.lower())[:80]
        mark = "" if name == problem else f".{digest_of(problem.encode())[:10]}"
        return self._folder / f"{name}{mark}.{suffix}"


def _new_folder(home: Path) -> Path:
    if not home.exists():
        home.mkdir(parents=True, exist_ok=True)
        write_atomically(home / ".gitignore", b"*\n")
    for number in count(max(_numbers(home), default=0) + 1):
        # Another command may take the number first.
        with suppress(FileExistsError):
            (home / str(number)).mkdir()
            break
    return home / str(number)


def _last_match(home: Path, identity: Identity) -> Path:
    """The last run with this identity, or else the last run, so a refusal can say what differs."""
    folders = [home / str(number) for number in sorted(_numbers(home), reverse=True)]
    matching = (folder for folder in folders if _read_identity(folder) == identity)
    return next(matching, folders[0] if folders else home)


def _numbers(home: Path) -> list[int]:
    return [int(path.name) for path in home.glob("*") if re.fullmatch("[1-9][0-9]*", path.name)]


def _read_identity(folder: Path) -> Identity | None:
    path = folder / _IDENTITY
    if not path.is_file():
        return None
    with reading(path):
        stored = json.loads(read_text(path))
        if not isinstance(stored, dict):
            raise ValueError("it is not a JSON object")
    return stored


def _differences(old: Identity, new: Identity) -> str:
    return ", ".join(key for key in {**old, **new} if old.get(key) != new.get(key))
