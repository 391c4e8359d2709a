"""The draft between commands: one JSON file that holds both sides of each changed file."""

import base64
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from stuart.errors import StuartError
from stuart.layout import write_atomically
from stuart.records.model import File, Mode
from stuart.records.paths import path_problem
from stuart.records.split import read_file
from stuart.records.tree import Tree
from stuart.workspace.draft import Draft


@dataclass(frozen=True)
class SavedDraft:
    """`draft` holds the changed files alone. `head` is the commit that it was last based on."""

    head: str | None
    draft: Draft


def save_draft(path: Path, draft: Draft, head: str | None) -> None:
    paths = draft.paths
    if not paths:
        path.unlink(missing_ok=True)
        return
    saved = {
        "head": head,
        "before": encoded(draft.base.files(paths)),
        "after": encoded(draft.tree.files(paths)),
        "renames": draft.renames,
        "mechanical": sorted(draft.mechanical),
    }
    write_atomically(path, json.dumps(saved).encode())


def load_draft(path: Path) -> SavedDraft | None:
    try:
        saved = json.loads(path.read_bytes())
        before, after = Tree.of(decoded(saved["before"])), Tree.of(decoded(saved["after"]))
        draft = Draft(before, after, dict(saved["renames"]), frozenset(saved["mechanical"]))
        return SavedDraft(saved["head"], draft)
    except FileNotFoundError:
        return None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise StuartError(f"The draft in {path} is damaged. Delete that file to go on.") from None


def encoded(files: Iterable[File]) -> list[list[str]]:
    """Files as rows that JSON can hold."""
    return [[file.path, file.mode, base64.b64encode(file.data).decode()] for file in files]


def decoded(rows: Iterable[list[str]]) -> Iterator[File]:
    for path, mode, data in rows:
        if problem := path_problem(path):
            raise ValueError(problem)
        yield read_file(path, base64.b64decode(data), Mode(mode))
