"""A run's folder: what it was started with, and each result as soon as it is known."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from stuart.errors import Refused, StuartError
from stuart.lab.job import ProblemResult
from stuart.lab.outside import reading
from stuart.layout import read_text, write_atomically
from stuart.records.model import digest_of

_IDENTITY = "run.json"

Identity = Mapping[str, Any]


@contextmanager
def open_run(home: Path, out: Path | None, identity: Identity, *, resume: bool) -> Iterator[Path]:
    """Hold `out`, or else a numbered folder in `home`: a new one, or the last that matches."""
    folder = out or (_last_match(home, identity) if resume else _new(home))
    stated = _identity_of(folder)
    if stated is None and resume:
        raise StuartError(f"There is no run to resume in {folder}. Leave out --resume.")
    if stated is None and folder.exists() and any(not p.match(".*") for p in folder.iterdir()):
        raise StuartError(f"{folder} is not empty. Give --out a new folder.")
    if stated is not None and not resume:
        raise StuartError(f"{folder} holds a run. Go on with --resume, or give another --out.")
    if stated is not None and (changed := _differences(stated, identity)):
        raise StuartError(
            f"The run in {folder} had another {changed}. Restore that, or start a new run."
        )
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise Refused(f"Another command is running in {folder}. Wait for it to end.") from None
    try:
        write_json(folder / _IDENTITY, identity)
        yield folder
    finally:
        lock.release()


def write_json(path: Path, data: object) -> None:
    write_atomically(path, json.dumps(data, indent=2).encode() + b"\n")


class ResultFolder:
    """One file for each problem, replaced whole, so that none can be half kept or kept twice."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, problem: str) -> ProblemResult | None:
        path = self._path(problem, "json")
        with reading(path):
            return ProblemResult.model_validate_json(read_text(path)) if path.exists() else None

    def put(self, result: ProblemResult) -> ProblemResult:
        """Returns the result as it is kept, with its transcript in a file of its own."""
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.transcript(result.id), result.transcript.encode())
        text = result.model_dump_json(indent=2, exclude={"transcript"})
        write_atomically(self._path(result.id, "json"), text.encode())
        return result.model_copy(update={"transcript": ""})

    def transcript(self, problem: str) -> Path:
        return self._path(problem, "md")

    def _path(self, problem: str, suffix: str) -> Path:
        name = re.sub(r"[^a-z0-9_]+", "-", problem.lower())[:80]
        mark = "" if name == problem else f".{digest_of(problem.encode())[:10]}"
        return self._folder / f"{name}{mark}.{suffix}"


def _new(home: Path) -> Path:
    if not home.exists():
        home.mkdir(parents=True, exist_ok=True)
        write_atomically(home / ".gitignore", b"*\n")
    for number in count(max(_numbers(home), default=0) + 1):
        try:
            (home / str(number)).mkdir()
        except FileExistsError:
            continue
        break
    return home / str(number)


def _last_match(home: Path, identity: Identity) -> Path:
    """With no match, the last run of all, so that the refusal can say what differs."""
    folders = [home / str(number) for number in sorted(_numbers(home), reverse=True)]
    matching = (folder for folder in folders if _identity_of(folder) == identity)
    return next(matching, folders[0] if folders else home)


def _numbers(home: Path) -> list[int]:
    return [int(path.name) for path in home.glob("*") if re.fullmatch("[1-9][0-9]*", path.name)]


def _identity_of(folder: Path) -> Identity | None:
    path = folder / _IDENTITY
    if not path.is_file():
        return None
    with reading(path):
        stated = json.loads(read_text(path))
        if not isinstance(stated, dict):
            raise ValueError("it is not a JSON object")
    return stated


def _differences(old: Identity, new: Identity) -> str:
    return ", ".join(key for key in {**old, **new} if old.get(key) != new.get(key))
