"""Uncommitted work, and the JSON file that keeps both sides of it between commands."""

import base64
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from stuart.edit.edit import Edit
from stuart.errors import StuartError
from stuart.layout import write_atomically
from stuart.records.changes import Change, fingerprint, record_changes
from stuart.records.model import File, Mode, Module, Record
from stuart.records.paths import path_problem
from stuart.records.split import read_file
from stuart.records.tree import Tree


@dataclass(frozen=True)
class Draft:
    """`tree` is `base` with the edits so far.

    `mechanical` holds the fingerprints of records that only renames and moves have changed: such
    changes to a test need no approval.
    """

    base: Tree
    tree: Tree
    renames: Mapping[str, str] = field(default_factory=dict)
    mechanical: frozenset[str] = frozenset()

    @property
    def paths(self) -> list[str]:
        return self.base.differences(self.tree)

    def changes(self) -> list[Change]:
        return record_changes(self.base, self.tree, self.renames)

    def with_edit(self, edit: Edit) -> "Draft":
        tree = self.tree.changed(edit.changes)
        if not edit.renames:
            return replace(self, tree=tree)
        earlier = {old: edit.renames.get(new, new) for old, new in self.renames.items()}
        fresh = {old: new for old, new in edit.renames.items() if old not in self.renames.values()}
        renames = {old: new for old, new in (earlier | fresh).items() if old != new}
        mechanical = self.mechanical.union(self._still_mechanical(tree, edit.renames))
        return Draft(self.base, tree, renames, mechanical)

    def with_other(self, other: "Draft", merged: Tree) -> "Draft":
        """Two drafts as one, given their merged tree."""
        renames = {**self.renames, **other.renames}
        return Draft(self.base, merged, renames, self.mechanical | other.mechanical)

    def _still_mechanical(self, tree: Tree, renames: Mapping[str, str]) -> Iterator[str]:
        for change in record_changes(self.tree, tree, renames):
            origin = self.tree.find(change.old_name) if change.old_name else None
            path = origin.path if origin else change.path
            if change.before and change.after and self._is_unedited(path, change.before):
                yield fingerprint(change.path, change.after)

    def _is_unedited(self, path: str, record: Record) -> bool:
        mark, committed = fingerprint(path, record), self.base.get(path)
        records = committed.records if isinstance(committed, Module) else ()
        return mark in self.mechanical or any(fingerprint(path, old) == mark for old in records)


def without_conflicts(draft: Draft, base: Tree) -> Draft:
    """The draft on another base, less its changes to the records that are in conflict there."""
    from stuart.merge.trees import merge_avoiding_conflicts

    changes = merge_avoiding_conflicts(draft.base, base, draft.tree)
    return replace(draft, base=base, tree=base.changed(changes))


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
        "before": files_to_json(draft.base.files(paths)),
        "after": files_to_json(draft.tree.files(paths)),
        "renames": draft.renames,
        "mechanical": sorted(draft.mechanical),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, json.dumps(saved).encode())


def load_draft(path: Path) -> SavedDraft | None:
    try:
        saved = json.loads(path.read_bytes())
        before, after = (
            Tree.of(files_from_json(saved["before"])),
            Tree.of(files_from_json(saved["after"])),
        )
        draft = Draft(before, after, dict(saved["renames"]), frozenset(saved["mechanical"]))
        return SavedDraft(saved["head"], draft)
    except FileNotFoundError:
        return None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise StuartError(f"The draft in {path} is damaged. Delete that file to go on.") from None


def files_to_json(files: Iterable[File]) -> list[list[str]]:
    return [[file.path, file.mode, base64.b64encode(file.data).decode()] for file in files]


def files_from_json(rows: Iterable[list[str]]) -> Iterator[File]:
    for path, mode, data in rows:
        if problem := path_problem(path):
            raise ValueError(problem)
        yield read_file(path, base64.b64decode(data), Mode(mode))
