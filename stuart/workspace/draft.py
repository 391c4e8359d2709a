"""Uncommitted work, as an immutable value."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from stuart.edit.edit import Edit
from stuart.records.changes import Change, fingerprint, record_changes
from stuart.records.model import Module, Record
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

    def _still_mechanical(self, tree: Tree, renames: Mapping[str, str]) -> Iterator[str]:
        for change in record_changes(self.tree, tree, renames):
            origin = self.tree.find(change.old_name) if change.old_name else None
            path = origin.path if origin else change.path
            if change.before and change.after and self._is_unedited(path, change.before):
                yield fingerprint(change.path, change.after)

    def _is_unedited(self, path: str, record: Record) -> bool:
        mark, committed = fingerprint(path, record), self.base.get(path)
        records = committed.records if isinstance(committed, Module) else ()
        return mark in self.mechanical or any(fingerprint(path, one) == mark for one in records)
